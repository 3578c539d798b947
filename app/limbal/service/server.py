"""Runs the application under uvicorn, with JSON logs and a shutdown that loses no request."""

import asyncio
import gc
import logging
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from typing import Any, cast

import uvicorn
import uvloop

from limbal.service.access import check_gallery_exposure
from limbal.service.app import Application
from limbal.service.logs import STDERR_DESCRIPTOR, LogWriter
from limbal.service.protocol import HttpProtocol
from limbal.settings import MIB, Settings
from limbal.workers.pool import GalleryPool, WorkerPool

# After SIGTERM, a connection that was just accepted has this long to send its request.
IDLE_GRACE_SECONDS = 0.5
RESERVED_DESCRIPTORS, DESCRIPTORS_PER_WORKER = 64, 4
RETAINED_HEAP_BYTES = 4 * MIB


class DrainingServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in self.servers:
            # Closing resets the connections that wait to be accepted, so choose a moment when there are none.
            deadline = time.monotonic() + IDLE_GRACE_SECONDS
            while select.select(listener.sockets, [], [], 0)[0] and time.monotonic() < deadline:
                await asyncio.sleep(0)
            listener.close()
        await asyncio.sleep(IDLE_GRACE_SECONDS)
        await super().shutdown(sockets)
        if self.server_state.tasks:  # cancelled at the drain's timeout; each still answers 503
            await asyncio.wait(self.server_state.tasks, timeout=IDLE_GRACE_SECONDS)


def serve(settings: Settings) -> None:
    check_gallery_exposure(settings)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would put uploads on disk; workers inherit this
    _fill_standard_descriptors()
    # Once glibc has freed a block of this size, it keeps twice as much, and a photograph's copies cause no page faults.
    bytearray(RETAINED_HEAP_BYTES // 2)
    settings = settings.model_copy(update={"max_connections": _fit_connections_to_descriptor_limit(settings)})
    with closing(LogWriter()) as log_writer:
        logging.basicConfig(level=settings.log_level.upper(), handlers=[log_writer])
        logging.captureWarnings(True)
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes malformed bodies
        uvloop.run(_run_server(settings, log_writer))


def _fill_standard_descriptors() -> None:
    """A socket must not get the number of a closed standard stream, or the log would be written to it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= STDERR_DESCRIPTOR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _fit_connections_to_descriptor_limit(settings: Settings) -> int:
    """Raise the soft limit on open files as far as needed, and return how many connections it allows."""
    overhead = RESERVED_DESCRIPTORS + DESCRIPTORS_PER_WORKER * settings.workers
    required = settings.max_connections + overhead
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft_limit, hard_limit = (required if limit == resource.RLIM_INFINITY else min(limit, required) for limit in limits)
    if soft_limit < hard_limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, limits[1]))
    return max(hard_limit - overhead, 1)


def _set_batch_scheduling(process_id: int) -> None:
    """Otherwise a worker that wakes preempts the parent, and the other workers wait for their jobs."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(process_id, os.SCHED_BATCH, os.sched_param(0))


async def _start_pools(settings: Settings, stack: AsyncExitStack) -> WorkerPool:
    """The image workers and any gallery's worker start together."""
    pool = WorkerPool(settings, settings.deadline_seconds, _set_batch_scheduling)
    pool.gallery_pool = GalleryPool(pool) if settings.gallery else None
    starts = [stack.enter_async_context(each_pool) for each_pool in (pool, pool.gallery_pool) if each_pool]
    for result in await asyncio.gather(*starts, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
    return pool


async def _run_server(settings: Settings, log_writer: LogWriter) -> None:
    async with AsyncExitStack() as stack:
        pool = await _start_pools(settings, stack)
        application = Application(pool, log_writer)
        config = uvicorn.Config(
            application,
            settings.host,
            settings.port,
            http=cast(Any, partial(HttpProtocol, settings)),
            ws="none",
            lifespan="off",
            workers=1,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_graceful_shutdown=settings.drain_seconds,
        )
        # uvicorn handles these while it serves and then raises them again, which would lose the last log lines.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: None)
        gc.freeze()
        await DrainingServer(config).serve()
        application.metrics.flush()
