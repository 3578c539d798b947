"""Runs an operation in this process."""

from collections.abc import Sequence
from typing import Any

from limbal.operations.base import Context, File, Job, Operation, Part
from limbal.operations.outcome import Outcome


class LocalExecutor:
    concurrency = 1
    max_frame_count: int | None = None

    def __init__(self, context: Context) -> None:
        self._context, self.quality_profile = context, context.pipeline.quality_profile

    async def run_job[R](self, job: Job[Any, R], *files: File) -> Outcome[R]:
        try:
            inputs = job.read_inputs(files)
        except self._context.caught_errors as error:
            return Outcome.from_error(error)
        return job.run(self._context, inputs)

    async def run_jobs[R](self, submissions: Sequence[tuple[Job[Any, R], File]]) -> list[Outcome[R]]:
        return [await self.run_job(job, file) for job, file in submissions]


def run_locally[R](context: Context, operation: Operation[Any, R], parts: Sequence[Part]) -> Outcome[R]:
    """`LocalExecutor` never suspends, so this needs no event loop, and may be called from within one."""
    try:
        operation.execute(LocalExecutor(context), parts).send(None)
    except StopIteration as stop:
        outcome: Outcome[R] = stop.value
        return outcome
    except context.caught_errors as error:
        return Outcome.from_error(error)
    raise RuntimeError(f"{type(operation).__name__}.execute awaited something other than its executor.")
