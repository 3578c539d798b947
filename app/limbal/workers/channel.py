"""The parent's end of one worker: its process, whose standard input and output carry the frames."""

import asyncio
import os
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
STDIN_DESCRIPTOR = 0


class WorkerChannel(asyncio.SubprocessProtocol):
    """Carries one frame to the worker and one outcome back at a time."""

    def __init__(self) -> None:
        self._has_exited = asyncio.Event()
        self.is_open = True
        self._on_outcome: Callable[[Outcome[Any], int], None] | None = None
        self._buffer: ChunkBuffer | None = None
        self._frame_size = 0

    @classmethod
    async def start(cls, setup_frame: list[Blob]) -> Self:
        """Start a worker, and wait until it has loaded its models."""
        command = sys.executable, "-P", "-m", "limbal.workers.process"
        _, channel = await asyncio.get_running_loop().subprocess_exec(
            cls, *command, stderr=None, env=os.environ | WORKER_ENVIRONMENT, start_new_session=True
        )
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
            self._input.writelines(frame)
        else:
            self._report_crash()

    def kill(self) -> None:
        self.is_open = False
        with suppress(ProcessLookupError):
            self._transport.kill()

    async def wait_for_exit(self) -> int | None:
        """The exit status. If this is cancelled, the worker is killed."""
        try:
            await self._has_exited.wait()
            return self._transport.get_returncode()
        finally:
            self.kill()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.SubprocessTransport", transport)
        self._input = cast("asyncio.WriteTransport", self._transport.get_pipe_transport(STDIN_DESCRIPTOR))
        self.process_id = self._transport.get_pid()

    def connection_lost(self, exc: Exception | None) -> None:
        """The process has exited, and its pipes are closed."""
        self._has_exited.set()
        self._transport.close()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if not self._on_outcome:  # its crash was reported already
            return
        if self._buffer is None:
            # The worker writes the header in one call to an empty pipe, so it arrives whole.
            self._frame_size = FRAME_HEADER.size + sum(FRAME_HEADER.unpack_from(data))
            self._buffer = ChunkBuffer(self._frame_size)
        self._buffer.append(data)
        if self._buffer.size == self._frame_size:
            self._deliver_outcome(decode_outcome(self._buffer.get_view()), self._frame_size)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._report_crash()

    def _report_crash(self) -> None:
        self.kill()
        self._deliver_outcome(Outcome.from_error(WorkerCrashed("The worker process died. Retry the request.")))

    def _deliver_outcome(self, outcome: Outcome[Any], byte_count: int = 0) -> None:
        on_outcome, self._on_outcome, self._buffer = self._on_outcome, None, None
        if on_outcome:
            on_outcome(outcome, byte_count)
