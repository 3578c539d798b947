"""The loop of `irises` and `iso`: one job, and one line of JSON, for each input file."""

from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace

from limbal.commands.inputs import InputFile, read_input_file
from limbal.commands.reporting import print_json, report_failure, track_progress
from limbal.commands.runners import build_finished_future, collect_outcomes, open_runner
from limbal.errors import InputError, LimbalError, NoIris
from limbal.workers.messages import Job, Outcome


def run_batch(
    arguments: Namespace, files: list[InputFile], job: Job, write_outcome: Callable[[InputFile, Outcome], None]
) -> int:
    """Call `write_outcome` for each success, in order, and print each failure. Returns the exit status."""

    def submit_file(file: InputFile) -> tuple[InputFile, Future[Outcome]]:
        try:
            content = read_input_file(file.path)
        except InputError as error:
            return file, build_finished_future(Outcome.from_error(error))
        return file, runner.submit_job(replace(job, document_fields={"source": file.path}), content)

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
