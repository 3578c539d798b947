"""Lets a command finish a group of writes, and run its cleanup, before a signal ends it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

# Those of them that the platform has.
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class SignalGuard:
    """Within `with`, a stop signal raises `KeyboardInterrupt`. On exit, it is delivered to its previous handler."""

    def __init__(self) -> None:
        self._received_signal: int | None = None
        self._is_deferring = False
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._previous_handlers[number] = signal.signal(number, self._handle_signal)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)
        if self._received_signal:
            signal.raise_signal(self._received_signal)

    @contextmanager
    def defer_signals(self) -> Iterator[None]:
        self._is_deferring = True
        try:
            yield
        finally:
            self._is_deferring = False
        if self._received_signal:
            raise KeyboardInterrupt

    def _handle_signal(self, number: int, _frame: object) -> None:
        self._received_signal = number
        if not self._is_deferring:
            raise KeyboardInterrupt
