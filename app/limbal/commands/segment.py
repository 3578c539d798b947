"""`limbal segment`: files and directories to masks, JSON and a summary."""

import base64
import hashlib
import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from limbal.commands.inputs import (
    InputFile,
    find_input_files,
    read_input_file,
    report_further_frames,
    require_input_files,
)
from limbal.commands.output_checksums import Document
from limbal.commands.output_directory import (
    OutputDirectory,
    OutputPaths,
    build_source_field,
    is_output_image,
    lock_directory,
)
from limbal.commands.reporting import report_failure, track_progress
from limbal.commands.runners import Runner, collect_outcomes, open_runner
from limbal.commands.signals import SignalGuard
from limbal.errors import InputError, LimbalError
from limbal.operations.outcome import Outcome
from limbal.operations.segment import SegmentIris
from limbal.schemas.parameters import SegmentParameters


def run_command(arguments: Namespace) -> int:
    files = require_input_files([file for file in find_input_files(arguments.paths) if not is_output_image(file.path)])
    writes_coco = arguments.coco or arguments.coco_rle
    if writes_coco:
        from limbal.commands.annotations import check_annotations, write_annotations

        check_annotations(arguments.out, files, overwrite=arguments.overwrite)
    with SignalGuard() as guard, ExitStack() as resources:
        runner = open_runner(arguments, files, resources)
        configuration = repr((runner.describe_configuration(), arguments.parameters))
        with lock_directory(arguments.out):
            run = SegmentRun(
                arguments.parameters,
                arguments.overlay,
                writes_coco,
                runner,
                configuration,
                OutputDirectory(arguments.out, arguments.overwrite),
                guard,
            )
            try:
                run.process_files(files)
            finally:
                with guard.defer_signals():
                    run.directory.write_summary()
            if writes_coco:
                write_annotations(arguments.out, files, run.directory, uses_run_lengths=arguments.coco_rle)
    counts = run.counts
    totals = f"{counts['segmented']} segmented, {counts['skipped']} already done, {counts['failed']} failed"
    print(f"{totals}. See {arguments.out}.")
    return 1 if counts["failed"] else 0


@dataclass
class SegmentRun:
    """`configuration` is everything but a file's content that determines its result."""

    parameters: SegmentParameters
    writes_overlay: bool
    needs_layers: bool
    runner: Runner
    configuration: str
    directory: OutputDirectory
    guard: SignalGuard
    counts: Counter[str] = field(default_factory=Counter)

    def process_files(self, files: list[InputFile]) -> None:
        for (paths, source_field), outcome in collect_outcomes(self._submit_jobs(files), self.runner.concurrency):
            try:
                with self.guard.defer_signals():
                    self._write_outcome(paths, source_field, outcome)
            except LimbalError as error:
                self._record_failure(paths.source, error)
            else:
                self.counts["segmented"] += 1

    def _write_outcome(self, paths: OutputPaths, source_field: Document, outcome: Outcome[Any]) -> None:
        if outcome.error and not paths.has_fingerprint(source_field["source"]["fingerprint"]):
            self.directory.remove_outdated_outputs(paths)
        document = source_field | json.loads(b"".join(outcome.get_body()))
        images = {"mask": base64.b64decode(document["mask_png"])}
        if self.writes_overlay:
            images["overlay"] = base64.b64decode(document["overlay_png"])
            if "overlay" not in self.parameters.include:
                del document["overlay_png"]
        self.directory.write_result(paths, document, images)

    def _submit_jobs(
        self, files: list[InputFile]
    ) -> Iterator[tuple[tuple[OutputPaths, Document], Future[Outcome[Any]]]]:
        """One job for each file whose outputs are not current."""
        include = (*self.parameters.include, "overlay") if self.writes_overlay else self.parameters.include
        include = (*include, "layers") if self.needs_layers else include
        operation = SegmentIris(self.parameters.model_copy(update={"include": include}), renders=True)
        for file in track_progress(files):
            try:
                content = read_input_file(file.path)
                content_hash = hashlib.sha256(content).hexdigest()
                with self.guard.defer_signals():
                    paths = self.directory.claim_paths(file, content_hash)
            except InputError as error:
                # The results of a deleted input cannot be computed again, so they remain.
                if os.path.exists(file.path) and (listed_paths := self.directory.find_listed_paths(file.path)):
                    self.directory.remove_outdated_outputs(listed_paths)
                self._record_failure(file.path, error)
                continue
            report_further_frames(file.path, content)
            fingerprint = hashlib.sha256((self.configuration + content_hash).encode()).hexdigest()
            image_names = ("mask", "overlay") if self.writes_overlay else ("mask",)
            lacks_layers = self.needs_layers and "layers_png" not in (paths.document or {})
            if not lacks_layers and self.directory.is_current(paths, fingerprint, image_names):
                self.directory.add_summary_row(paths)
                self.counts["skipped"] += 1
                continue
            source_field = build_source_field(file.path, content_hash, fingerprint)
            yield (paths, source_field), self.runner.submit_operation(operation, [("image", content)])

    def _record_failure(self, source: str, error: LimbalError) -> None:
        self.counts["failed"] += 1
        self.directory.summary.add_failure(source, error)
        report_failure(source, error)
