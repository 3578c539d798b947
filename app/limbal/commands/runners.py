"""Runs jobs in this process, in a pool of workers or on a service. Each imports only what it needs, when first used."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from limbal import __version__
from limbal.commands.inputs import InputFile
from limbal.inference.manifest import read_model_hashes
from limbal.schemas.options import Method
from limbal.settings import Settings, load_settings
from limbal.workers.messages import Job, Outcome

if TYPE_CHECKING:
    from limbal.client import Client
    from limbal.segmenter import Segmenter

# Up to both limits, the jobs take less time than workers take to start.
MAX_IN_PROCESS_FILE_COUNT = 32
MAX_IN_PROCESS_BYTES = 4 * 2**20
# Finished outcomes that may wait for an earlier, slower one, as a multiple of the concurrency.
REORDER_FACTOR = 8


class Runner(Protocol):
    concurrency: int

    def submit_job(self, job: Job, content: bytes) -> Future[Outcome]: ...

    def describe_configuration(self) -> object:
        """A value whose `repr` changes whenever the same job on the same file might give another result."""


class InProcessRunner:
    concurrency = 1

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def segmenter(self) -> Segmenter:
        for name in (
            "OPENBLAS_NUM_THREADS",
            "OPENCV_FOR_THREADS_NUM",
        ):  # thread pools cost more to start than they save
            os.environ.setdefault(name, "1")
        from limbal.workers.jobs import build_segmenter

        segmenter = build_segmenter(self._settings)
        segmenter.load(self._settings.methods)
        return segmenter

    def submit_job(self, job: Job, content: bytes) -> Future[Outcome]:
        segmenter = self.segmenter
        from limbal.workers.jobs import run_job

        return build_finished_future(run_job(segmenter, job, [content]))

    def describe_configuration(self) -> object:
        return _describe_settings(self._settings)


class PoolRunner:
    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings, self._resources = settings, resources
        self.concurrency = 2 * settings.workers  # a worker's next job is ready while the last one's files are written

    @cached_property
    def submit_job(self) -> Callable[[Job, bytes], Future[Outcome]]:
        """The pool starts with the first job, on an event loop in another thread."""
        from anyio.from_thread import start_blocking_portal

        from limbal.workers.pool import WorkerPool

        portal = self._resources.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
        pool = self._resources.enter_context(portal.wrap_async_context_manager(WorkerPool(self._settings)))
        return lambda job, content: portal.start_task_soon(pool.run, job, content)

    def describe_configuration(self) -> object:
        return _describe_settings(self._settings)


def _describe_settings(settings: Settings) -> object:
    hashes = read_model_hashes(settings.models_dir, settings.methods)
    return __version__, hashes, settings.quality_profile, settings.quality


def open_runner(arguments: Namespace, files: Sequence[InputFile], resources: ExitStack) -> Runner:
    """The runner that suits `--url`, `--workers` and the amount of work. Closing `resources` stops it."""
    settings = load_settings(workers=arguments.workers, methods=[arguments.parameters.method])
    if arguments.url:
        from limbal.commands.service_runner import ServiceRunner

        return ServiceRunner(resources.enter_context(_build_client(arguments.url)), 2 * settings.workers, resources)
    if len(files) == 1 or (len(files) <= MAX_IN_PROCESS_FILE_COUNT and _sum_sizes(files) <= MAX_IN_PROCESS_BYTES):
        return InProcessRunner(settings)
    return PoolRunner(settings.model_copy(update={"workers": min(settings.workers, len(files))}), resources)


def build_backend(url: str | None, method: Method) -> Client | Segmenter:
    """For a command that makes one call: the client and the library have the same methods."""
    return _build_client(url) if url else InProcessRunner(load_settings(methods=[method])).segmenter


def _build_client(url: str) -> Client:
    from limbal.client import Client

    return Client(url, api_key=os.environ.get("LIMBAL_TOKEN"))


def _sum_sizes(files: Sequence[InputFile]) -> int:
    return sum(os.path.getsize(file.path) for file in files if os.path.isfile(file.path))


def build_finished_future(outcome: Outcome) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future


def collect_outcomes[T](
    submissions: Iterable[tuple[T, Future[Outcome]]], concurrency: int
) -> Iterator[tuple[T, Outcome]]:
    """Yield each outcome in order, and advance `submissions` only while fewer than `concurrency` jobs are running."""
    pending: deque[tuple[T, Future[Outcome]]] = deque()
    for submission in submissions:
        pending.append(submission)
        while pending and (pending[0][1].done() or len(pending) >= REORDER_FACTOR * concurrency):
            key, future = pending.popleft()
            yield key, future.result()
        if len(running := [future for _, future in pending if not future.done()]) >= concurrency:
            wait(running, return_when=FIRST_COMPLETED)
    for key, future in pending:
        yield key, future.result()
