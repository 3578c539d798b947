"""Runs the jobs of one request in the pool."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, cast

from limbal.operations.base import File, Job
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import Blob
from limbal.workers.memory import Lease
from limbal.workers.pool import WorkerPool


class PoolExecutor:
    """`lease` is charged for the outcomes, and `on_outcome` is called with each. No file may be an array."""

    def __init__(
        self,
        pool: WorkerPool,
        lease: Lease | None = None,
        on_outcome: Callable[[Outcome[Any]], None] = lambda _: None,
        is_base64: bool = False,
    ) -> None:
        self._pool, self._lease, self._on_outcome, self._is_base64 = pool, lease, on_outcome, is_base64
        self.concurrency, self.quality_profile = pool.settings.workers, pool.settings.quality_profile
        self.max_frame_count: int | None = pool.settings.max_batch_images

    async def run_job[R](self, job: Job[Any, R], *files: File) -> Outcome[R]:
        outcome = await self._pool.submit_job(job, cast("Sequence[Blob]", files), self._lease, self._is_base64)
        self._on_outcome(outcome)
        return outcome

    async def run_jobs[R](self, submissions: Sequence[tuple[Job[Any, R], File]]) -> list[Outcome[R]]:
        async def run_throttled(job: Job[Any, R], file: File) -> Outcome[R]:
            async with self._pool.batch_semaphore:
                return await self.run_job(job, file)

        return await asyncio.gather(*(run_throttled(job, file) for job, file in submissions))
