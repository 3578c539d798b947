"""The loop of `irises` and `iso`: one operation, and one line of JSON, for each input file."""

from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from limbal.commands.inputs import InputFile, read_input_file, report_further_frames
from limbal.commands.reporting import print_json, report_failure, track_progress
from limbal.commands.runners import build_finished_future, collect_outcomes, open_runner
from limbal.errors import InputError, LimbalError, NoIris
from limbal.operations.base import Operation
from limbal.operations.outcome import Outcome


def run_batch(
    arguments: Namespace,
    files: list[InputFile],
    operation: Operation[Any, Any],
    write_outcome: Callable[[InputFile, Outcome[Any]], None],
) -> int:
    """Call `write_outcome` for each success, in order, and print each failure. Returns the exit status."""

    def submit_file(file: InputFile) -> tuple[InputFile, Future[Outcome[Any]]]:
        try:
            content = read_input_file(file.path)
        except InputError as error:
            return file, build_finished_future(Outcome.from_error(error))
        report_further_frames(file.path, content)
        return file, runner.submit_operation(operation, [("image", content)])

    exit_status = 0
    with ExitStack() as resources:
        runner = open_runner(arguments, files, resources)
        for file, outcome in collect_outcomes(map(submit_file, track_progress(files)), runner.concurrency):
            try:
                if outcome.error:
                    raise outcome.error
                write_outcome(file, outcome)
            except LimbalError as error:
                exit_status = 1
                reason = {"reason": error.reason} if isinstance(error, NoIris) else {}
                print_json({"source": file.path, "code": error.code, "detail": str(error)} | reason)
                report_failure(file.path, error)
    return exit_status
