"""JSON log lines on standard error. A thread writes them, so that a blocked or closed stream delays no request."""

import json
import logging
import os
import queue
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from limbal.errors import format_traceback

STDERR_DESCRIPTOR = 2
MAX_QUEUED_WRITES = 1000
CLOSE_TIMEOUT_SECONDS = 1


def format_log_line(unix_time: float, level: str, message: str, fields: Mapping[str, object]) -> str:
    timestamp = datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": timestamp, "level": level, "message": message, **fields}) + "\n"


class LogWriter(logging.Handler):
    """Lines that cannot be queued or written are dropped and counted."""

    def __init__(self) -> None:
        super().__init__()
        self.dropped_line_count = 0
        self._queue: queue.Queue[str] = queue.Queue(MAX_QUEUED_WRITES)
        self._thread = threading.Thread(target=self._write_queued_lines, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        fields = getattr(record, "fields", {})
        if record.exc_info and record.exc_info[1]:
            fields = {"trace": format_traceback(record.exc_info[1])} | fields
        self.write_lines(format_log_line(record.created, record.levelname.lower(), record.getMessage(), fields))

    def write_lines(self, lines: str) -> None:
        try:
            self._queue.put_nowait(lines)
        except queue.Full, queue.ShutDown:
            self.dropped_line_count += lines.count("\n")

    def close(self) -> None:
        self._queue.shutdown()
        self._thread.join(CLOSE_TIMEOUT_SECONDS)
        super().close()

    def _write_queued_lines(self) -> None:
        with suppress(queue.ShutDown):
            while True:
                data = self._queue.get().encode()
                try:
                    while data:
                        data = data[os.write(STDERR_DESCRIPTOR, data) :]
                except OSError:
                    self.dropped_line_count += data.count(b"\n")
