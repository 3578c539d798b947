"""`limbal evaluate`: one line of JSON for each labelled directory, and rows and a report on request."""

import json
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from limbal.errors import InvalidParameter
from limbal.evaluation.datasets import read_dataset
from limbal.evaluation.report import REPORT_HEAD, render_report
from limbal.evaluation.rows import ROWS_HEAD, render_rows
from limbal.evaluation.run import evaluate_dataset, predict_entry
from limbal.formats.files import write_atomically
from limbal.settings import load_settings
from limbal.workers.jobs import build_segmenter


def run_command(arguments: Namespace) -> int:
    parameters = arguments.parameters
    settings = load_settings(workers=arguments.workers)
    if arguments.report:
        _check_output_path(arguments.report, "--report", (".html", ".htm"), REPORT_HEAD)
    if arguments.rows:
        _check_output_path(arguments.rows, "--rows", (".csv",), ROWS_HEAD)
    datasets = {str(directory): read_dataset(directory, arguments.kind) for directory in arguments.directories}
    segmenter = build_segmenter(settings)
    segmenter.load([parameters.method])
    segment = partial(segmenter.irises, **dict(parameters))
    encoder, evaluations = segmenter.pipeline.iris_encoder, []
    for name, entries in datasets.items():
        if unlabelled_count := sum(not entry.has_label for entry in entries):
            hint = "a mask is labels/NAME.png for images/NAME.*, or is in annotations.json"
            print(f"{name}: {unlabelled_count} images have no label; {hint}", file=sys.stderr)
        evaluation = evaluate_dataset(name, entries, segment, encoder, settings.workers, parameters.bit_depth)
        evaluations.append(evaluation)
        for case in evaluation.cases:
            if case.error:
                print(f"{str(case.entry.path)!r} was not scored: {case.error}", file=sys.stderr)
        print(json.dumps({"folder": name, "method": parameters.method} | evaluation.metrics), flush=True)
    if arguments.rows:
        write_atomically(arguments.rows, render_rows(evaluations).encode())
    if arguments.report:
        predict = partial(predict_entry, segment=segment, bit_depth=parameters.bit_depth)
        page = render_report(evaluations, parameters.method, predict)
        write_atomically(arguments.report, page.encode(errors="backslashreplace"))
    return int(any(case.error for evaluation in evaluations for case in evaluation.cases))


def _check_output_path(path: Path, flag: str, suffixes: tuple[str, ...], head: str) -> None:
    """Fail before the evaluation runs, not after it. A file that starts with `head` is an earlier output."""
    if path.suffix.lower() not in suffixes or not path.parent.is_dir():
        raise InvalidParameter(f"{flag} must name a {suffixes[0]} file in a directory that exists.")
    if path.exists() and path.stat().st_size and not path.read_bytes().startswith(head.encode()):
        raise InvalidParameter(f"{path} exists and is not an output of this command. Choose another {flag}.")
