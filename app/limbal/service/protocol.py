"""Corrections to uvicorn's protocol: upgrade requests, silent, half-closed and departed clients, unread responses."""

import asyncio
import socket
import time
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from limbal.errors import BadRequest
from limbal.service.exchange import COMMON_HEADERS, DISCONNECT_MESSAGE
from limbal.service.responses import build_error_response
from limbal.settings import Settings

MAX_HEAD_BYTES = 64 * 1024
FIRST_REQUEST_TIMEOUT_SECONDS = 10
DISCONNECT_POLL_SECONDS = 0.05
FIRST_RESPONSE_BYTE = b"H"  # of "HTTP/1.1"


class _ProbedTransport:
    """A transport to which `FIRST_RESPONSE_BYTE` has been written ahead of the response."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._offset = transport, len(FIRST_RESPONSE_BYTE)
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        self._transport.write(data[self._offset :])
        self._offset = 0


class HttpProtocol(HttpToolsProtocol):
    """uvicorn's h11 protocol also keeps the body of an upgrade request, but takes 1.7 times the CPU."""

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings = settings
        self._task: asyncio.Task[None] | None = None
        self._send_timer: asyncio.TimerHandle | None = None
        self._head_size = 0
        self.last_receive_time = time.monotonic()

    @property
    def waits_for_client(self) -> bool:
        return not self.cycle or self.cycle.response_complete or self.cycle.more_body

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # any unsent byte then pauses writing
        timeout = min(FIRST_REQUEST_TIMEOUT_SECONDS, self._settings.upload_timeout_seconds)
        self.timeout_keep_alive_task = self.loop.call_later(timeout, self.timeout_keep_alive_handler)
        if len(self.connections) > self._settings.max_connections:
            # Evict the client that has been silent longest, so that idle connections cannot lock out the probes.
            candidates = (
                other for other in self.connections if isinstance(other, HttpProtocol) and other.waits_for_client
            )
            evicted = min(candidates, key=lambda connection: connection.last_receive_time)
            self.connections.discard(evicted)
            evicted.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.resume_writing()
        if self._task and not self.cycle.response_complete:
            self._task.cancel(DISCONNECT_MESSAGE)  # and with it the request's queued jobs

    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection open if its last request is complete and has no response yet.

        A client that has half-closed and one that has disconnected both send FIN. Only the latter answers data with a
        reset, so the response's first byte is sent at once.
        """
        cycle = self.cycle
        if not cycle or cycle.response_complete or (cycle.more_body and not self.pipeline):
            return False
        cycle.keep_alive = False
        if not cycle.response_started and not self.pipeline and cycle.transport is self.transport:
            self.transport.write(FIRST_RESPONSE_BYTE)
            cycle.transport = cast("asyncio.Transport", _ProbedTransport(self.transport))
            self._poll_for_reset()
        return True

    def _poll_for_reset(self) -> None:
        if self.transport.is_closing():
            return
        if self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.transport.abort()
        else:
            self.loop.call_later(DISCONNECT_POLL_SECONDS, self._poll_for_reset)

    def data_received(self, data: bytes | memoryview) -> None:
        """Unlike uvicorn's, this leaves the idle timer running until a request's head is complete."""
        self.last_receive_time = time.monotonic()
        self._head_size += len(data)
        try:
            while self.parser:
                try:
                    self.parser.feed_data(data)
                    break
                except httptools.HttpParserUpgrade as upgrade:
                    data = self._decline_upgrade() + data[upgrade.args[0] :]
        except httptools.HttpParserError:
            self.send_400_response("The request is not valid HTTP/1.1.")
        if self._head_size > MAX_HEAD_BYTES:
            self.send_400_response(f"The request line and headers exceed {MAX_HEAD_BYTES:,} bytes.")
        elif self.cycle and not self.cycle.more_body and not self.pipeline:
            self.flow.resume_reading()  # only a connection that is being read reports a disconnect

    def on_body(self, body: bytes) -> None:
        self._head_size = 0
        if self.cycle.response_started and not self.cycle.response_complete:
            # A refused upload is discarded at the application's pace, and buffers nothing.
            self.flow.pause_reading()
            body = b""
        super().on_body(body)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._head_size = 0
        self._unset_keepalive_if_required()
        self._task = self.loop.create_task(cycle.run_asgi(app))
        self._task.add_done_callback(self.tasks.discard)
        self.tasks.add(self._task)

    def _should_upgrade(self) -> bool:
        return True  # uvicorn then leaves the request to `_decline_upgrade`

    def _decline_upgrade(self) -> bytes:
        """The last request's head without its `Upgrade` header, for a new parser.

        llhttp skips the body of a request for an upgrade, which Java and `curl --http2` make with every upload.
        """
        lines = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        if len(lines) == len(self.headers):
            raise httptools.HttpParserError("CONNECT is not supported")
        request_line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([request_line, *lines, b"", b""])

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            response = build_error_response(BadRequest(msg))
            lines = [b"%b: %b" % header for header in (*response.headers, *COMMON_HEADERS, (b"connection", b"close"))]
            self.transport.write(b"\r\n".join([b"HTTP/1.1 400 Bad Request", *lines, b"", *response.chunks]))
            self.transport.close()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._send_timer = self.loop.call_later(self._settings.upload_timeout_seconds, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._send_timer:
            self._send_timer.cancel()
