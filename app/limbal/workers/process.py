"""A worker's main loop. The pool starts it as `python -m limbal.workers.process`."""

import gc
import os
import pickle
import signal
import threading
import time
from typing import Any, BinaryIO

from limbal.errors import LimbalError
from limbal.operations.base import Context
from limbal.operations.outcome import Outcome
from limbal.workers.jobs import build_context, run_job
from limbal.workers.messages import FRAME_HEADER, encode_outcome

READ_BUFFER_BYTES = 256 * 1024  # an ordinary frame then takes one system call
STDIN_DESCRIPTOR, STDOUT_DESCRIPTOR, STDERR_DESCRIPTOR = 0, 1, 2
PARENT_POLL_SECONDS = 1


def _read_frame(reader: BinaryIO) -> tuple[Any, list[bytes]]:
    header = reader.read(FRAME_HEADER.size)
    if not header:
        os._exit(0)
    message, blob_sizes = pickle.loads(reader.read(FRAME_HEADER.unpack(header)[0]))
    return message, [reader.read(size) for size in blob_sizes]


def _write_outcome(writer: BinaryIO, outcome: Outcome[Any]) -> None:
    writer.writelines(encode_outcome(outcome))
    writer.flush()


def _exit_with_parent(parent_process_id: int) -> None:
    """An idle worker exits when its standard input closes. This thread also ends one that hangs in a job."""
    while os.getppid() == parent_process_id:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(0)


def _load_context(reader: BinaryIO) -> Context:
    (settings, weights_name, models), _ = _read_frame(reader)
    context = build_context(settings, opens_gallery=True)
    context.pipeline.weights_name, context.pipeline.stored_models = weights_name, models
    context.pipeline.preload_models(settings.methods)
    if context.registry:
        context.registry.get_replica().start_loading()
    return context


def main() -> None:
    # The parent decides when to stop, so that running jobs can finish.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    with open(STDIN_DESCRIPTOR, "rb", READ_BUFFER_BYTES) as reader, open(os.dup(STDOUT_DESCRIPTOR), "wb") as writer:
        null_descriptor = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null_descriptor, STDOUT_DESCRIPTOR)  # whatever a library prints must not enter a frame
        try:
            context = _load_context(reader)
        except LimbalError as error:
            _write_outcome(writer, Outcome.from_error(error))
            return
        # Image libraries quote damaged files on standard error, which is the service's log.
        os.dup2(null_descriptor, STDERR_DESCRIPTOR)
        gc.freeze()
        _write_outcome(writer, Outcome())
        while True:
            _write_outcome(writer, run_job(context, *_read_frame(reader)))


if __name__ == "__main__":
    main()
