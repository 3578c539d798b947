"""The format, size and decoding memory of an image file, from its headers alone. Standard library only."""

import math
import re
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from limbal.errors import InputError, InvalidParameter, TooLarge, UnreadableImage, UnsupportedFormat
from limbal.formats.images.segments import (
    TiffDirectory,
    iterate_jpeg_segments,
    iterate_tiff_directories,
    read_boxes,
    read_webp_chunks,
)
from limbal.schemas.options import FORMATS, MAX_PIXELS, MAX_SIDE

# What the parsers raise on a truncated or corrupt header.
HEADER_ERRORS = (struct.error, ValueError, LookupError, ArithmeticError)
# What the libraries raise on a truncated or corrupt file.
DECODE_ERRORS = (*HEADER_ERRORS, OSError, SyntaxError, TypeError, EOFError, RuntimeError)
# 1.3 GiB at MAX_PIXELS, which admits 8-bit RGBA JPEG 2000 and leaves room in a 2 GiB container.
MAX_DECODED_BYTES_PER_PIXEL = 22
# The temporary arrays of a band in `samples.py`, per sample of the band.
BAND_PIXELS, BAND_BYTES_PER_SAMPLE = 2**18, 16
# Pillow's RGBA canvas, its previous state, and the area to restore.
ANIMATION_BYTES_PER_PIXEL = 12

JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
JPEG2000_CODESTREAM_SIGNATURE = b"\xff\x4f\xff\x51"
JPEG2000_COD = 0xFF52
# OpenJPEG's state for each code block, and for each component of each tile.
JPEG2000_BLOCK_BYTES, JPEG2000_TILE_BYTES = 600, 12_000
PNG_CHANNEL_COUNTS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
PNM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,10})" * 3 + rb"(?:#[^\r\n]*+)?\s")
MAX_PNM_HEADER_BYTES = 2**16


class TiffTag(IntEnum):
    NEW_SUBFILE_TYPE = 254
    SUBFILE_TYPE = 255
    WIDTH = 256
    HEIGHT = 257
    BITS_PER_SAMPLE = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    ORIENTATION = 274
    SAMPLES_PER_PIXEL = 277
    ROWS_PER_STRIP = 278
    MAX_SAMPLE_VALUE = 281
    PLANAR_CONFIGURATION = 284
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    IMAGE_DEPTH = 32997
    ICC_PROFILE = 34675


class ImageHeader(NamedTuple):
    """`bit_depth` is that of the stored samples. `work_bytes` is what the decoder allocates besides its output."""

    width: int
    height: int
    channel_count: int
    bit_depth: int
    work_bytes: int = 0

    @property
    def peak_bytes(self) -> int:
        """The decoder's output, with its work memory or with the 8-bit and the rotated copies that follow it."""
        pixel_count = self.width * self.height
        sample_bytes = pixel_count * self.channel_count * _compute_sample_size(self.bit_depth)
        copy_bytes = pixel_count * (1 if self.channel_count < 3 else 3)
        band_bytes = min(pixel_count, BAND_PIXELS) * self.channel_count * BAND_BYTES_PER_SAMPLE
        return sample_bytes + max(self.work_bytes, copy_bytes) + band_bytes


def _compute_sample_size(bit_depth: int) -> int:
    """The bytes of the smallest NumPy type that holds `bit_depth` bits."""
    return 1 << (max(bit_depth - 1, 0) // 8).bit_length()


def _read_jpeg_header(data: bytes) -> ImageHeader:
    for marker, payload, _ in iterate_jpeg_segments(data):
        if marker in JPEG_FRAME_MARKERS:
            bit_depth, height, width, channel_count = struct.unpack_from(">BHHB", payload)
            # A file of several scans is buffered as 16-bit coefficients, and a file with a warning is copied.
            return ImageHeader(
                width, height, channel_count, bit_depth, 2 * (width * height * channel_count + len(data))
            )
    raise ValueError("no frame header")


def _read_png_header(data: bytes) -> ImageHeader:
    width, height, bit_depth, colour_type = struct.unpack_from(">IIBB", data, 16)
    # A tRNS chunk adds an alpha channel.
    return ImageHeader(width, height, PNG_CHANNEL_COUNTS[colour_type] + (colour_type < 4), bit_depth)


def _read_bmp_header(data: bytes) -> ImageHeader:
    width, height = struct.unpack_from("<HH" if data[14] == 12 else "<Ii", data, 18)
    return ImageHeader(width, abs(height), 3, 8, 4 * width * abs(height))


def match_pnm_header(data: bytes) -> re.Match[bytes]:
    """The groups are the type digit, the width, the height and the maximum value."""
    if not (match := PNM_HEADER.match(data, 0, MAX_PNM_HEADER_BYTES)) or not 0 < int(match[4]) < 2**16:
        raise ValueError("invalid PNM header")
    return match


def _read_pnm_header(data: bytes) -> ImageHeader:
    pnm_type, width, height, max_value = map(int, match_pnm_header(data).groups())
    text_bytes = 4 * len(data) if pnm_type in (2, 3) else 0
    return ImageHeader(width, height, 3 if pnm_type in (3, 6) else 1, max_value.bit_length(), text_bytes)


def _read_webp_header(data: bytes) -> ImageHeader:
    chunks = read_webp_chunks(data)
    if canvas := chunks.get(b"VP8X"):
        width, height = (int.from_bytes(canvas[offset : offset + 3], "little") + 1 for offset in (4, 7))
    elif b"VP8L" in chunks:
        (bits,) = struct.unpack_from("<I", chunks[b"VP8L"], 1)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", chunks[b"VP8 "], 6))
    return ImageHeader(width, height, 4, 8, (12 if b"ANIM" in chunks else 5) * width * height)


def _read_heif_header(data: bytes) -> ImageHeader:
    """HEIC and AVIF. The largest item stands for the primary one; the others are its tiles, thumbnails and maps."""
    boxes = read_boxes(data)
    width, height = max((struct.unpack_from(">II", box, 4) for box in boxes[b"ispe"]), key=math.prod)
    bit_depth = max((box[5] for box in boxes.get(b"pixi", [])), default=8)
    return ImageHeader(width, height, 4, bit_depth, (12 if bit_depth == 8 else 13) * width * height)


def find_jpeg2000_codestream(data: bytes) -> memoryview:
    return memoryview(data) if data.startswith(JPEG2000_CODESTREAM_SIGNATURE) else read_boxes(data)[b"jp2c"][0]


def find_jpeg2000_coding_style(codestream: memoryview) -> memoryview:
    """The payload of the main header's COD segment (ISO/IEC 15444-1, A.6.1)."""
    offset = 2
    for _ in range(256):
        marker, length = struct.unpack_from(">HH", codestream, offset)
        if marker == JPEG2000_COD:
            return codestream[offset + 4 : offset + 2 + length]
        offset += 2 + length
    raise ValueError("no COD segment")


def _read_jpeg2000_header(data: bytes) -> ImageHeader:
    codestream = find_jpeg2000_codestream(data)
    right, bottom, left, top, tile_width, tile_height, _, _, channel_count, precision = struct.unpack_from(
        ">8IHB", codestream, 8
    )
    width, height = right - left, bottom - top
    style = find_jpeg2000_coding_style(codestream)
    # A precinct that is smaller than the nominal code block splits it.
    block_area_log2 = min([style[6] + style[7] + 4, *((size & 15) + (size >> 4) for size in style[10:])])
    tile_count = math.ceil(width / tile_width) * math.ceil(height / tile_height)
    tile_area = min(tile_width, width) * min(tile_height, height)
    # OpenJPEG holds 32-bit planes of the image, and of one tile if there are several.
    plane_bytes = 4 * (width * height + (tile_area if tile_count > 1 else 0))
    state_bytes = (tile_area >> block_area_log2) * JPEG2000_BLOCK_BYTES + tile_count * JPEG2000_TILE_BYTES
    if not data.startswith(JPEG2000_CODESTREAM_SIGNATURE) and (palettes := read_boxes(data).get(b"pclr")):
        channel_count += palettes[0][2]
    work_bytes = channel_count * (plane_bytes + state_bytes) + 2 * len(data)
    return ImageHeader(width, height, channel_count, (precision & 0x7F) + 1, work_bytes)


def list_tiff_pages(data: bytes) -> list[TiffDirectory]:
    """The directories that are neither thumbnails nor transparency masks, or the first one if all are."""
    directories = list(iterate_tiff_directories(data))
    return [
        directory
        for directory in directories
        if not directory.get_integer(TiffTag.NEW_SUBFILE_TYPE) & 0b101
        and directory.get_integer(TiffTag.SUBFILE_TYPE) != 2
    ] or [directories[0]]


def is_tiff_grey_or_rgb(page: TiffDirectory) -> bool:
    """False for palette, CMYK, YCbCr and Lab samples, which need a colour conversion."""
    return page.get_integer(TiffTag.PHOTOMETRIC, 1) <= 2


def _read_tiff_page_header(page: TiffDirectory) -> ImageHeader:
    width, height = page.get_integer(TiffTag.WIDTH), page.get_integer(TiffTag.HEIGHT)
    bit_depth = page.get_integer(TiffTag.BITS_PER_SAMPLE, 1)
    channel_count = page.get_integer(TiffTag.SAMPLES_PER_PIXEL, 1) * page.get_integer(TiffTag.IMAGE_DEPTH, 1)
    tile_area = page.get_integer(TiffTag.TILE_WIDTH) * page.get_integer(TiffTag.TILE_HEIGHT)
    strip_area = width * min(page.get_integer(TiffTag.ROWS_PER_STRIP, height), height)
    work_bytes = (tile_area or strip_area) * channel_count * _compute_sample_size(bit_depth)
    if not is_tiff_grey_or_rgb(page):  # Pillow's image and its rotated copy
        channel_count, work_bytes = max(channel_count, 3), work_bytes + 8 * width * height
    return ImageHeader(width, height, channel_count, bit_depth, work_bytes)


def _read_single_page(read_header: Callable[[bytes], ImageHeader]) -> Callable[[bytes], list[ImageHeader]]:
    return lambda data: [read_header(data)]


# Each format's signature, and the function that reads the headers of its pages.
HEADER_READERS: dict[str, tuple[re.Pattern[bytes], Callable[[bytes], list[ImageHeader]]]] = {
    "JPEG": (re.compile(rb"\xff\xd8\xff"), _read_single_page(_read_jpeg_header)),
    "PNG": (re.compile(rb"\x89PNG"), _read_single_page(_read_png_header)),
    "BMP": (re.compile(rb"BM"), _read_single_page(_read_bmp_header)),
    "TIFF": (re.compile(rb"II[*+]\0|MM\0[*+]"), lambda data: list(map(_read_tiff_page_header, list_tiff_pages(data)))),
    "JPEG 2000": (re.compile(rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"), _read_single_page(_read_jpeg2000_header)),
    "WebP": (re.compile(rb"(?s)RIFF....WEBP"), _read_single_page(_read_webp_header)),
    "PGM/PPM": (re.compile(rb"P[2356]\s"), _read_single_page(_read_pnm_header)),
    # The codec's brand is the major brand or one of the compatible brands that follow it.
    "AVIF": (re.compile(rb"(?s)....ftyp(?:....){0,12}?avi[fs]"), _read_single_page(_read_heif_header)),
    "HEIC": (re.compile(rb"(?s)....ftyp(?:....){0,12}?he[iv][cxms]"), _read_single_page(_read_heif_header)),
}


def detect_format(data: bytes) -> str:
    """The name in `FORMATS` of an image file's format."""
    if not data:
        raise UnreadableImage("The file is empty.")
    for format_name, (signature, _) in HEADER_READERS.items():
        if signature.match(data):
            return format_name
    raise UnsupportedFormat(
        f"The file is in none of the supported formats: {', '.join(FORMATS)}. `limbal track` reads videos."
    )


def read_page_headers(data: bytes, format_name: str) -> list[ImageHeader]:
    try:
        return HEADER_READERS[format_name][1](data)
    except HEADER_ERRORS:
        raise UnreadableImage(f"The {format_name} file's header is truncated or corrupt.") from None


def read_header(data: bytes, format_name: str, max_pixels: int, page: int = 0) -> ImageHeader:
    """The header of one page, checked against the limits."""
    headers = read_page_headers(data, format_name)
    if page and format_name != "TIFF":  # the first header bounds every frame
        header = headers[0]
        work_bytes = max(header.work_bytes, ANIMATION_BYTES_PER_PIXEL * header.width * header.height)
        headers, page = [header._replace(work_bytes=work_bytes)], 0
    if not 0 <= page < len(headers):
        raise InvalidParameter(f"Page index {page} is out of range: the file's page count is {len(headers)}.")
    _check_header(headers[page], max_pixels)
    return headers[page]


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise TooLarge(f"The image is {width}x{height}, over the limit of {max_pixels:,} pixels.")
    if max(width, height) > MAX_SIDE:
        raise TooLarge(f"The image is {width}x{height}, over the limit of {MAX_SIDE:,} pixels a side.")


def _check_header(header: ImageHeader, max_pixels: int) -> None:
    if min(header.width, header.height, header.channel_count, header.bit_depth) < 1:
        raise UnreadableImage("The file's header is truncated or corrupt: it declares an image without samples.")
    check_size(header.width, header.height, max_pixels)
    max_bytes = MAX_DECODED_BYTES_PER_PIXEL * max(max_pixels, MAX_PIXELS)
    if header.peak_bytes > max_bytes:
        raise TooLarge(
            f"Decoding {header.width}x{header.height} pixels with {header.channel_count} channels of "
            f"{header.bit_depth} bits needs {header.peak_bytes >> 20:,} MiB, over the limit of {max_bytes >> 20:,} MiB."
        )


def estimate_image_cost(data: bytes, max_pixels: int = MAX_PIXELS, page: int = 0) -> tuple[int, int]:
    """The pixel count of a page and the peak bytes of decoding it; zeros if `decode_image` refuses its header."""
    try:
        header = read_header(data, detect_format(data), max_pixels, page)
    except InputError:
        return 0, 0
    return header.width * header.height, header.peak_bytes
