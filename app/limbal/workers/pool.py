"""A pool in which each worker dies, is killed and is replaced alone."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from limbal.errors import DeadlineExceeded, LimbalError, Overloaded
from limbal.inference.manifest import load_served_models, read_weights_name
from limbal.operations.base import Job
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import Blob
from limbal.schemas.options import METHOD_MODELS
from limbal.settings import Settings
from limbal.workers.channel import WorkerChannel
from limbal.workers.memory import Lease, MemoryBudget
from limbal.workers.messages import JobMessage, encode_frame

RESTART_DELAY_SECONDS = 1
# Deadlines are polled, which spares each job a timer.
POLL_INTERVAL_SECONDS = 0.1

logger = logging.getLogger("limbal")


@dataclass(slots=True, eq=False)
class _Submission:
    job: Job[Any, Any]
    files: Sequence[Blob]
    is_base64: bool
    lease: Lease | None
    future: asyncio.Future[Outcome[Any]]
    deadline: float
    required_bytes: int = 0


class WorkerPool:
    """Use as `async with`. Jobs start in order, except that one which waits for memory does not delay small ones."""

    def __init__(
        self,
        settings: Settings,
        queue_timeout_seconds: float = math.inf,
        on_worker_start: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`on_worker_start` is called with the process ID of each new worker."""
        self.settings, self._on_worker_start = settings, on_worker_start
        self.budget = MemoryBudget(settings.max_bytes_in_flight, settings.memory_budget_bytes)
        self.workers: set[WorkerChannel] = set()
        self.restart_count = 0
        self.gallery_pool: WorkerPool | None = None  # takes the jobs that use the gallery
        # Shared by all batches and enrollments, so that a single request waits for one job a worker at most.
        self.batch_semaphore = asyncio.Semaphore(settings.workers)
        # Read once, so that a replacement worker loads the same weights even if the files have changed.
        self._models = load_served_models(settings.models_dir, settings.methods)
        self.model_hashes = {name: model.entry.sha256 for name, model in self._models.items()}
        has_method_models = any(METHOD_MODELS[method] for method in settings.methods)
        self.weights_name = read_weights_name(settings.models_dir) if has_method_models else None
        self._worker_count = settings.workers
        self._worker_settings = settings.model_copy(update={"api_keys": None, "gallery": None})
        self._queue_timeout_seconds = queue_timeout_seconds
        self._idle_workers: list[WorkerChannel] = []
        self._queue: deque[_Submission] = deque()
        self._memory_queue: deque[_Submission] = deque()
        self._running: dict[WorkerChannel, _Submission] = {}
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def queue_depth(self) -> int:
        return len(self._queue) + len(self._memory_queue)

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        starts = [self._start_worker() for _ in range(self._worker_count)]
        results = await asyncio.gather(*starts, return_exceptions=True)
        supervisors = [self._supervise_worker(result) for result in results if isinstance(result, WorkerChannel)]
        self._tasks = [asyncio.create_task(coroutine) for coroutine in (self._enforce_deadlines(), *supervisors)]
        await asyncio.sleep(0)
        for result in results:
            if isinstance(result, BaseException):
                await self.__aexit__()
                raise result
        return self

    async def __aexit__(self, *_: object) -> None:
        workers = list(self.workers)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for worker in workers:
            await worker.wait_for_exit()

    def submit_job[R](
        self, job: Job[Any, R], files: Sequence[Blob], lease: Lease | None = None, is_base64: bool = False
    ) -> asyncio.Future[Outcome[R]]:
        """Submit a job. A worker's failure is an outcome too. If cancelled while it is queued, the job never starts.

        Args:
            lease: is charged for the size of the outcome.
        """
        if job.uses_gallery and self.gallery_pool:
            return self.gallery_pool.submit_job(job, files, lease)
        future = self._loop.create_future()
        deadline = time.monotonic() + self._queue_timeout_seconds
        self._queue.append(_Submission(job, files, is_base64, lease, future, deadline))
        self._start_jobs()
        return future

    def _start_jobs(self) -> None:
        while self._idle_workers:
            has_memory = self._memory_queue and self.budget.has_capacity(self._memory_queue[0].required_bytes)
            queue = self._memory_queue if has_memory else self._queue
            if not queue:
                return
            if queue[0].future.done():
                queue.popleft()
            elif (worker := self._idle_workers.pop()).is_open:
                self._running[worker] = submission = queue.popleft()
                self.budget.reserved_bytes += submission.required_bytes
                submission.deadline = time.monotonic() + self.settings.deadline_seconds
                budget_bytes = None if submission.required_bytes else self.budget.max_total_bytes
                message = JobMessage(submission.job, submission.is_base64, budget_bytes)
                worker.send_frame(encode_frame(message, submission.files), partial(self._finish_job, worker))

    def _finish_job(self, worker: WorkerChannel, outcome: Outcome[Any], byte_count: int) -> None:
        submission = self._running.pop(worker)
        self.budget.reserved_bytes -= submission.required_bytes
        self._idle_workers.append(worker)
        if outcome.required_bytes:
            submission.required_bytes = outcome.required_bytes
            submission.deadline = time.monotonic() + self._queue_timeout_seconds
            self._memory_queue.append(submission)
        elif not submission.future.done():
            try:
                if submission.lease and not outcome.error:
                    submission.lease.acquire(byte_count)
            except LimbalError as error:
                outcome = Outcome.from_error(error)
            submission.future.set_result(outcome)
        self._start_jobs()

    async def _enforce_deadlines(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            self._expire_jobs(time.monotonic())
            self._start_jobs()  # a sent response may have freed memory

    def _expire_jobs(self, now: float) -> None:
        for worker, submission in self._running.items():
            if now > submission.deadline:
                worker.kill()
                _fail_job(submission, DeadlineExceeded(f"The job exceeded {self.settings.deadline_seconds:g} s."))
        for queue, resource in ((self._queue, "worker"), (self._memory_queue, "memory")):
            for submission in [entry for entry in queue if now > entry.deadline or entry.future.done()]:
                queue.remove(submission)
                _fail_job(submission, Overloaded(f"No {resource} was free within {self._queue_timeout_seconds:g} s."))

    async def _supervise_worker(self, worker: WorkerChannel) -> None:
        """Keep one slot of the pool filled."""
        while True:
            self.workers.add(worker)
            self._on_worker_start(worker.process_id)
            self._idle_workers = [other for other in self._idle_workers if other.is_open] + [worker]
            self._start_jobs()
            try:
                exit_status = await worker.wait_for_exit()
            finally:
                self.workers.remove(worker)
            self.restart_count += 1
            logger.warning("worker exited and is being replaced", extra={"fields": {"exit_status": exit_status}})
            worker = await self._start_replacement()

    async def _start_worker(self) -> WorkerChannel:
        setup = (self._worker_settings, self.weights_name, self._models)
        return await WorkerChannel.start(encode_frame(setup))

    async def _start_replacement(self) -> WorkerChannel:
        while True:
            try:
                return await self._start_worker()
            except (LimbalError, OSError) as error:
                logger.error("worker did not start: %s", error)
                await asyncio.sleep(RESTART_DELAY_SECONDS)


class GalleryPool(WorkerPool):
    """One worker that holds the gallery's index and segments nothing, so that no image waits for a search."""

    def __init__(self, image_pool: WorkerPool) -> None:
        super().__init__(image_pool.settings, image_pool._queue_timeout_seconds, image_pool._on_worker_start)
        self.budget, self._models, self._worker_count = image_pool.budget, image_pool._models, 1
        self._worker_settings = self.settings.model_copy(update={"api_keys": None, "methods": []})


def _fail_job(submission: _Submission, error: LimbalError) -> None:
    if not submission.future.done():
        submission.future.set_result(Outcome.from_error(error))
