"""PNG encoding. ISA-L deflates a mask twelve times as fast as the zlib inside OpenCV or Pillow."""

import struct
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from isal import isal_zlib

from limbal.geometry import Box

NO_FILTER, UP_FILTER = 0, 2
GREY_COLOUR_TYPE, RGB_COLOUR_TYPE = 0, 2
BAND_PIXELS = 2**20 // 3  # 1 MiB in RGB
ZERO_BLOCK_ROW_COUNT = 32
ZLIB_HEADER, FINAL_BLOCK, ADLER32_MODULUS = b"\x78\x01", b"\x03\x00", 65521


def encode_png(pixels: np.ndarray, *, use_up_filter: bool = False) -> bytes:
    """Encode a PNG without metadata.

    Args:
        pixels: (H, W) grey or (H, W, 3) RGB, uint8.
        use_up_filter: store differences between rows, which compresses photographs better and masks worse.
    """
    return encode_png_in_bands(lambda rows: pixels[rows], pixels.shape, use_up_filter=use_up_filter)


def encode_png_in_bands(
    render_rows: Callable[[slice], np.ndarray], shape: tuple[int, ...], *, use_up_filter: bool = False
) -> bytes:
    """`encode_png` for an image that is never whole in memory: `render_rows` returns the pixels of a slice of rows."""
    height, width = shape[:2]
    compressor, compressed = isal_zlib.compressobj(1), bytearray()
    band_height, previous_row = max(BAND_PIXELS // width, 1), np.zeros(1, np.uint8)
    filter_type = UP_FILTER if use_up_filter else NO_FILTER
    for top in range(0, height, band_height):
        band = render_rows(slice(top, top + band_height))
        rows = band.reshape(len(band), -1)
        scanlines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        scanlines[:, 0] = filter_type
        if use_up_filter:
            np.subtract(rows[0], previous_row, scanlines[0, 1:])
            np.subtract(rows[1:], rows[:-1], scanlines[1:, 1:])
            previous_row = rows[-1]
        else:
            scanlines[:, 1:] = rows
        compressed += compressor.compress(scanlines.data)
    compressed += compressor.flush()
    return _build_file(width, height, GREY_COLOUR_TYPE if band.ndim == 2 else RGB_COLOUR_TYPE, compressed)


def encode_sparse_png(values: np.ndarray, box: Box, shape: tuple[int, ...]) -> bytes:
    """A grey PNG of `shape` that holds the (h, w) uint8 `values` in `box` and zeros elsewhere.

    Only the rows about `box` are compressed. The others are copies of one cached deflate block.
    """
    (height, width), (rows, columns) = shape, box
    blocks_above, top = divmod(rows.start, ZERO_BLOCK_ROW_COUNT)
    blocks_below, bottom = divmod(height - rows.stop, ZERO_BLOCK_ROW_COUNT)
    block_size = ZERO_BLOCK_ROW_COUNT * (width + 1)
    zero_block = _deflate_zeros(block_size)
    blocks, checksum = [zero_block * blocks_above], _extend_adler32(1, blocks_above * block_size)
    band_height = max(3 * BAND_PIXELS // width, 1)
    for start in range(0, len(values), band_height):
        margins = top * (start == 0), bottom * (start + band_height >= len(values))
        # The extra column on the left is each scanline's filter type, 0.
        band = values[start : start + band_height]
        scanlines = cv2.copyMakeBorder(band, *margins, columns.start + 1, width - columns.stop, cv2.BORDER_CONSTANT)
        blocks.append(_deflate_block(scanlines.data))
        checksum = isal_zlib.adler32(scanlines.data, checksum)
    trailer = struct.pack(">I", _extend_adler32(checksum, blocks_below * block_size))
    blocks += zero_block * blocks_below, FINAL_BLOCK
    return _build_file(width, height, GREY_COLOUR_TYPE, b"".join((ZLIB_HEADER, *blocks, trailer)))


def _deflate_block(data: bytes | memoryview) -> bytes:
    """Raw deflate that ends on a byte boundary and refers to nothing before it, so that blocks can be concatenated."""
    compressor = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush(isal_zlib.Z_FULL_FLUSH)


@lru_cache(maxsize=32)
def _deflate_zeros(size: int) -> bytes:
    return _deflate_block(bytes(size))


def _extend_adler32(checksum: int, zero_count: int) -> int:
    high, low = divmod(checksum, 2**16)
    return (high + zero_count * low) % ADLER32_MODULUS * 2**16 + low


def _build_file(width: int, height: int, colour_type: int, compressed: bytes | bytearray) -> bytes:
    header = struct.pack(">IIBBxxx", width, height, 8, colour_type)
    chunks = [*_build_chunk(b"IHDR", header), *_build_chunk(b"IDAT", compressed), *_build_chunk(b"IEND", b"")]
    return b"".join([b"\x89PNG\r\n\x1a\n", *chunks])


def _build_chunk(chunk_type: bytes, data: bytes | bytearray) -> tuple[bytes | bytearray, ...]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(chunk_type))
    return struct.pack(">I", len(data)), chunk_type, data, struct.pack(">I", checksum)
