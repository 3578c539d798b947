"""One request and its response, directly on ASGI."""

import asyncio
from contextlib import suppress

from starlette.types import Receive, Scope, Send

from limbal.service.responses import Header, Response
from limbal.settings import MIB

COMMON_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
DISCONNECT_MESSAGE = "client disconnected"  # of the CancelledError that stops its request
# A large response is sent in chunks, each of which the client must read within the upload timeout.
SEND_CHUNK_BYTES = MIB
DISCARD_TIMEOUT_SECONDS = 10


class Exchange:
    """`read_lock` is shared: one chunk of one upload is read in each event loop iteration, so a flood delays little."""

    __slots__ = (
        "_read_lock",
        "_receive",
        "_send",
        "has_started_reading",
        "has_unread_body",
        "headers",
        "key_name",
        "scope",
    )

    def __init__(self, scope: Scope, receive: Receive, send: Send, read_lock: asyncio.Lock) -> None:
        self.scope, self._receive, self._send, self._read_lock = scope, receive, send, read_lock
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.key_name = ""  # of the API key, once the access policy has accepted it
        self.has_started_reading = False
        self.has_unread_body = b"content-length" in self.headers or b"transfer-encoding" in self.headers

    async def read_chunk(self) -> bytes:
        """The next chunk of the body. Call it while `has_unread_body`."""
        if self.has_started_reading:
            async with self._read_lock:
                await asyncio.sleep(0)
        self.has_started_reading = True
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise asyncio.CancelledError(DISCONNECT_MESSAGE)
        self.has_unread_body = message["more_body"]
        return message["body"]

    async def send_response(self, response: Response, extra_headers: list[Header]) -> None:
        """Return once the body has left the process. If `has_unread_body`, `discard_body` must follow."""
        size = sum(map(len, response.chunks))
        headers = [*response.headers, *COMMON_HEADERS, *extra_headers]
        if response.status != 204:
            headers.append((b"content-length", b"%d" % size))
        # A client that still waits for "100 Continue" may or may not send its body.
        if self.has_unread_body and not self.has_started_reading and b"expect" in self.headers:
            headers.append((b"connection", b"close"))
        await self._send({"type": "http.response.start", "status": response.status, "headers": headers})
        last_chunk = b""
        if size <= SEND_CHUNK_BYTES:
            last_chunk = b"".join(response.chunks)
        else:
            for view in (memoryview(chunk) for chunk in response.chunks):
                for start in range(0, len(view), SEND_CHUNK_BYTES):
                    chunk = view[start : start + SEND_CHUNK_BYTES]
                    await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
        await self._send({"type": "http.response.body", "body": last_chunk, "more_body": self.has_unread_body})

    async def discard_body(self) -> None:
        """uvicorn would discard it with no flow control, or close on unread bytes, which loses the response."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_TIMEOUT_SECONDS):
                while self.has_unread_body:
                    await self.read_chunk()
        await self._send({"type": "http.response.body"})
