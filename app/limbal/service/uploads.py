"""Reads a request's body into memory, within its limits. Nothing is written to disk."""

import asyncio
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing

from limbal.errors import BadRequest, TooLarge, UnsupportedFormat, UploadTimeout
from limbal.service.exchange import Exchange
from limbal.service.forms import Form, MultipartReader, parse_boundary, parse_single_file
from limbal.service.routes import ImageRoute
from limbal.settings import Settings
from limbal.workers.memory import ChunkBuffer, Lease

INFLATED_ENCODINGS = (b"gzip", b"x-gzip", b"deflate")
UNSUPPORTED_ENCODINGS = (b"br", b"zstd", b"compress")  # other values are mistakes, such as a character set
INFLATED_CHUNK_BYTES = 256 * 1024
GZIP_OR_ZLIB_WINDOW_BITS = 32 + zlib.MAX_WBITS


class _Inflater:
    def __init__(self) -> None:
        self.decompressor = zlib.decompressobj(GZIP_OR_ZLIB_WINDOW_BITS)

    def inflate_chunk(self, data: bytes) -> Iterator[bytes]:
        """Yield small chunks, so that a decompression bomb neither blocks the event loop nor fills memory."""
        while data:
            if self.decompressor.eof:  # gzip allows several members
                self.decompressor = zlib.decompressobj(GZIP_OR_ZLIB_WINDOW_BITS)
            try:
                yield self.decompressor.decompress(data, INFLATED_CHUNK_BYTES)
            except zlib.error:
                raise BadRequest("The body is not valid gzip, which its Content-Encoding declares.") from None
            data = self.decompressor.unused_data or self.decompressor.unconsumed_tail


async def read_form(route: ImageRoute, exchange: Exchange, settings: Settings, lease: Lease) -> Form:
    limit, headers = settings.max_request_bytes, exchange.headers
    declared_size = limit if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))
    _check_size(declared_size, limit)
    encoding = headers.get(b"content-encoding", b"").lower()
    if encoding in UNSUPPORTED_ENCODINGS:
        raise UnsupportedFormat(f"Content-Encoding {encoding.decode()} is not supported; use gzip.")
    inflater = _Inflater() if encoding in INFLATED_ENCODINGS else None
    buffer = ChunkBuffer(limit if inflater else declared_size)
    if boundary := parse_boundary(headers.get(b"content-type", b"")):
        max_file_count = settings.max_batch_images if route.repeats_parts else None
        with closing(MultipartReader(boundary, buffer, route.part_names, max_file_count)) as reader:
            await _read_body(exchange, settings, lease, inflater, reader.write)
        return reader.build_form()
    if not route.takes_single_file:
        raise BadRequest(f"{route.path} takes a multipart form with parts named {', '.join(route.part_names)}.")
    await _read_body(exchange, settings, lease, inflater, buffer.append)
    return parse_single_file(buffer.get_view())


async def _read_body(
    exchange: Exchange, settings: Settings, lease: Lease, inflater: _Inflater | None, write: Callable[[bytes], None]
) -> None:
    """`max_request_bytes` limits the size both as sent and as inflated."""
    received_size = 0
    try:
        async with asyncio.timeout(settings.upload_timeout_seconds):
            while exchange.has_unread_body:
                data = await exchange.read_chunk()
                received_size += len(data)
                for chunk in inflater.inflate_chunk(data) if inflater else [data]:
                    _check_size(max(received_size, lease.byte_count + len(chunk)), settings.max_request_bytes)
                    lease.acquire(len(chunk))
                    write(chunk)
                    if inflater:
                        await asyncio.sleep(0)
                data = chunk = b""  # not held while the upload waits for its next chunk
    except TimeoutError:
        raise UploadTimeout(f"The upload took longer than {settings.upload_timeout_seconds:g} s.") from None
    if inflater and not inflater.decompressor.eof:
        raise BadRequest("The gzip body is truncated.")


def _check_size(byte_count: int, limit: int) -> None:
    if byte_count > limit:
        raise TooLarge(f"The request is over the limit of {limit:,} bytes.")
