"""The parent's end of one worker: its process and its socket."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, cast

from limbal.errors import ConfigurationError, WorkerCrashed
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import Blob
from limbal.settings import MIB
from limbal.workers.memory import ChunkBuffer
from limbal.workers.messages import FRAME_HEADER, decode_outcome

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc then reuses the memory of images up to 12 megapixels without page faults, and returns that of larger ones.
    "MALLOC_MMAP_THRESHOLD_": str(36 * MIB),
    "MALLOC_TRIM_THRESHOLD_": str(64 * MIB),
}
START_TIMEOUT_SECONDS = 60


class WorkerChannel(asyncio.Protocol):
    """Carries one frame to the worker and one outcome back at a time."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.is_open = True
        self._on_outcome: Callable[[Outcome[Any], int], None] | None = None
        self._buffer: ChunkBuffer | None = None
        self._frame_size = 0

    @classmethod
    async def start(cls, setup_frame: list[Blob]) -> Self:
        """Start a worker, and wait until it has loaded its models."""
        loop = asyncio.get_running_loop()
        parent_socket, worker_socket = socket.socketpair()
        with worker_socket:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "limbal.workers.process", str(worker_socket.fileno())),
                stdin=asyncio.subprocess.PIPE,
                pass_fds=[worker_socket.fileno()],
                env=os.environ | WORKER_ENVIRONMENT,
                start_new_session=True,
            )
        _, channel = await loop.create_connection(lambda: cls(process), sock=parent_socket)
        outcomes: asyncio.Queue[Outcome[Any]] = asyncio.Queue()
        try:
            channel.send_frame(setup_frame, lambda outcome, _: outcomes.put_nowait(outcome))
            if error := (await asyncio.wait_for(outcomes.get(), START_TIMEOUT_SECONDS)).error:
                raise ConfigurationError(f"A worker did not start: {error}")
        except BaseException:
            channel.kill()
            await channel.wait_for_exit()
            raise
        return channel

    def send_frame(self, frame: list[Blob], on_outcome: Callable[[Outcome[Any], int], None]) -> None:
        """`on_outcome` is called exactly once, even if the worker dies, with the outcome and its size in bytes."""
        self._on_outcome = on_outcome
        if self.is_open:
            self._transport.writelines(frame)
        else:
            self.connection_lost(None)

    def kill(self) -> None:
        self.is_open = False
        with suppress(ProcessLookupError):
            self.process.kill()

    async def wait_for_exit(self) -> int:
        try:
            return await self.process.wait()
        finally:
            self.kill()
            self._transport.abort()
            if self.process.stdin:
                self.process.stdin.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        if self._buffer is None:
            # The worker writes the header in one call to an empty socket, so it arrives whole.
            self._frame_size = FRAME_HEADER.size + sum(FRAME_HEADER.unpack_from(data))
            self._buffer = ChunkBuffer(self._frame_size)
        self._buffer.append(data)
        if self._buffer.size == self._frame_size:
            self._deliver_outcome(decode_outcome(self._buffer.get_view()), self._frame_size)

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill()
        self._deliver_outcome(Outcome.from_error(WorkerCrashed("The worker process died. Retry the request.")))

    def _deliver_outcome(self, outcome: Outcome[Any], byte_count: int = 0) -> None:
        on_outcome, self._on_outcome, self._buffer = self._on_outcome, None, None
        if on_outcome:
            on_outcome(outcome, byte_count)
