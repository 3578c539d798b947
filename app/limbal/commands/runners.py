"""Runs operations in this process, in a pool of workers or on a service. Each runner imports only what it needs."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from limbal import __version__
from limbal.commands.inputs import InputFile
from limbal.inference.manifest import load_served_models
from limbal.operations.base import Context, Operation, Part
from limbal.operations.local import run_locally
from limbal.operations.outcome import Outcome
from limbal.settings import Settings, load_settings

if TYPE_CHECKING:
    from limbal.client import Client

MAX_IN_PROCESS_FILE_COUNT = 32
MAX_IN_PROCESS_BYTES = 4 * 2**20
# Finished outcomes that may wait for an earlier, slower one, as a multiple of the concurrency.
REORDER_FACTOR = 8


class Runner(Protocol):
    concurrency: int

    def submit_operation(self, operation: Operation[Any, Any], parts: Sequence[Part]) -> Future[Outcome[Any]]: ...

    def describe_configuration(self) -> object:
        """A value whose `repr` changes whenever the same operation on the same file might give another result."""


class InProcessRunner:
    concurrency = 1

    def __init__(self, settings: Settings, opens_gallery: bool = False) -> None:
        self._settings, self._opens_gallery = settings, opens_gallery

    @cached_property
    def _context(self) -> Context:
        # Thread pools cost more to start than they save.
        for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
            os.environ.setdefault(name, "1")
        from limbal.workers.jobs import build_context

        context = build_context(self._settings, self._opens_gallery)
        for method in self._settings.methods:
            context.pipeline.load_method(method)
        return context

    def submit_operation(self, operation: Operation[Any, Any], parts: Sequence[Part]) -> Future[Outcome[Any]]:
        return build_finished_future(run_locally(self._context, operation, parts))

    def describe_configuration(self) -> object:
        return _describe_settings(self._settings)


class PoolRunner:
    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings, self._resources = settings, resources
        self.concurrency = 2 * settings.workers  # a worker's next job is ready while the last one's files are written

    @cached_property
    def submit_operation(self) -> Callable[[Operation[Any, Any], Sequence[Part]], Future[Outcome[Any]]]:
        """The pool starts with the first job, on an event loop in another thread."""
        from anyio.from_thread import start_blocking_portal

        from limbal.workers.executor import PoolExecutor
        from limbal.workers.pool import WorkerPool

        portal = self._resources.enter_context(start_blocking_portal())
        pool = self._resources.enter_context(portal.wrap_async_context_manager(WorkerPool(self._settings)))
        return lambda operation, parts: portal.start_task_soon(operation.execute, PoolExecutor(pool), parts)

    def describe_configuration(self) -> object:
        return _describe_settings(self._settings)


def _describe_settings(settings: Settings) -> object:
    models = load_served_models(settings.models_dir, settings.methods)
    hashes = {name: model.entry.sha256 for name, model in models.items()}
    return __version__, hashes, settings.quality_profile, settings.quality


def open_runner(arguments: Namespace, files: Sequence[InputFile], resources: ExitStack) -> Runner:
    """The runner that suits `--url`, `--workers` and the amount of work. Closing `resources` stops it."""
    settings = load_settings(workers=getattr(arguments, "workers", None), methods=[arguments.parameters.method])
    if arguments.url:
        from limbal.commands.service_runner import ServiceRunner

        return ServiceRunner(resources.enter_context(build_client(arguments.url)), 2 * settings.workers, resources)
    if len(files) <= 1 or is_small_workload(file.path for file in files):
        return InProcessRunner(settings)
    return PoolRunner(settings.model_copy(update={"workers": min(settings.workers, len(files))}), resources)


def run_single_operation(arguments: Namespace, operation: Operation[Any, Any], parts: Sequence[Part]) -> bytes:
    """The rendered response, from this process or from `--url`. Raises the operation's error."""
    with ExitStack() as resources:
        return b"".join(open_runner(arguments, [], resources).submit_operation(operation, parts).result().get_body())


def build_client(url: str) -> Client:
    from limbal.client import Client

    return Client(url, api_key=os.environ.get("LIMBAL_TOKEN"))


def is_small_workload(paths: Iterable[str | Path]) -> bool:
    """Whether this process would finish these files before workers have started."""
    paths = list(islice(paths, MAX_IN_PROCESS_FILE_COUNT + 1))
    byte_count = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    return len(paths) <= MAX_IN_PROCESS_FILE_COUNT and byte_count <= MAX_IN_PROCESS_BYTES


def build_finished_future(outcome: Outcome[Any]) -> Future[Outcome[Any]]:
    future: Future[Outcome[Any]] = Future()
    future.set_result(outcome)
    return future


def collect_outcomes[T](
    submissions: Iterable[tuple[T, Future[Outcome[Any]]]], concurrency: int
) -> Iterator[tuple[T, Outcome[Any]]]:
    """Yield each outcome in order, and advance `submissions` only while fewer than `concurrency` jobs are running."""
    pending: deque[tuple[T, Future[Outcome[Any]]]] = deque()
    for submission in submissions:
        pending.append(submission)
        while pending and (pending[0][1].done() or len(pending) >= REORDER_FACTOR * concurrency):
            key, future = pending.popleft()
            yield key, future.result()
        if len(running := [future for _, future in pending if not future.done()]) >= concurrency:
            wait(running, return_when=FIRST_COMPLETED)
    for key, future in pending:
        yield key, future.result()
