"""`limbal segment`: files and directories to masks, JSON and a summary."""

import hashlib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from limbal.commands.inputs import InputFile, find_input_files, read_input_file, require_input_files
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
from limbal.workers.messages import Job, Outcome


def run_command(arguments: Namespace) -> int:
    files = require_input_files([file for file in find_input_files(arguments.paths) if not is_output_image(file.path)])
    job = Job("segment", arguments.parameters, ("json", "mask", "overlay") if arguments.overlay else ("json", "mask"))
    with SignalGuard() as guard, ExitStack() as resources:
        runner = open_runner(arguments, files, resources)
        configuration = repr((runner.describe_configuration(), job.parameters))
        with lock_directory(arguments.out):
            run = SegmentRun(job, runner, configuration, OutputDirectory(arguments.out), guard)
            try:
                run.process_files(files)
            finally:
                with guard.defer_signals():
                    run.directory.write_summary()
    counts = run.counts
    totals = f"{counts['segmented']} segmented, {counts['skipped']} already done, {counts['failed']} failed"
    print(f"{totals}. See {arguments.out}.")
    return 1 if counts["failed"] else 0


@dataclass
class SegmentRun:
    """`configuration` is everything but a file's content that determines its result."""

    job: Job
    runner: Runner
    configuration: str
    directory: OutputDirectory
    guard: SignalGuard
    counts: Counter[str] = field(default_factory=Counter)

    def process_files(self, files: list[InputFile]) -> None:
        for paths, outcome in collect_outcomes(self._submit_jobs(files), self.runner.concurrency):
            if outcome.error:
                self._record_failure(paths.source, outcome.error)
                continue
            with self.guard.defer_signals():
                self.directory.write_outcome(paths, outcome)
            self.counts["segmented"] += 1

    def _submit_jobs(self, files: list[InputFile]) -> Iterator[tuple[OutputPaths, Future[Outcome]]]:
        """One job for each file whose outputs are not current."""
        for file in track_progress(files):
            try:
                content = read_input_file(file.path)
                content_hash = hashlib.sha256(content).hexdigest()
                with self.guard.defer_signals():
                    paths = self.directory.claim_paths(file, content_hash)
            except InputError as error:
                self._record_failure(file.path, error)
                continue
            fingerprint = hashlib.sha256((self.configuration + content_hash).encode()).hexdigest()
            if paths.is_current(fingerprint, self.job.artifacts):
                self.directory.add_summary_row(paths)
                self.counts["skipped"] += 1
                continue
            job = replace(self.job, document_fields=build_source_field(file.path, content_hash, fingerprint))
            yield paths, self.runner.submit_job(job, content)

    def _record_failure(self, source: str, error: LimbalError) -> None:
        self.counts["failed"] += 1
        self.directory.summary.add_failure(source, error)
        report_failure(source, error)
