"""The frames of an image file: pages, an animation, a collection, or concatenated images."""

import io
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from limbal.errors import TooLarge, UnreadableImage, UnsupportedFormat
from limbal.formats.images.headers import (
    DECODE_ERRORS,
    JPEG_FRAME_MARKERS,
    detect_format,
    match_pnm_header,
    read_page_headers,
)
from limbal.formats.images.segments import JPEG_EOI, JPEG_SOS, iterate_jpeg_segments, read_png_chunks

if TYPE_CHECKING:
    from PIL import Image

MAX_FRAME_COUNT = 2**14
MAX_JPEG_SEGMENT_COUNT = 16 * MAX_FRAME_COUNT  # in all frames together
TOO_MANY_FRAMES = f"The file is over the limit of {MAX_FRAME_COUNT:,} frames. `limbal track` reads any number."
JPEG_SIGNATURE = b"\xff\xd8\xff"
# The metadata of a gain map or a depth map, which a phone appends to its photograph.
AUXILIARY_IMAGE = re.compile(rb"hdrgm:|urn:iso:std:iso:ts:21496|AuxiliaryImageType")
AVIF_SEQUENCE = re.compile(rb"(?s)....ftyp(?:....){0,12}?avis")


class FrameIndex:
    """The frames of one file, for one thread. It keeps an animation's decoder, so frames in order decode once each."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameIndex, (self.data,)

    @cached_property
    def frame_count(self) -> int:
        """Without thumbnails and auxiliary images; 1 for an unreadable file. Raises `TooLarge` for too many."""
        try:
            frame_count = self._count_frames()
        except (UnreadableImage, UnsupportedFormat, *DECODE_ERRORS):
            return 1
        if frame_count > MAX_FRAME_COUNT:
            raise TooLarge(TOO_MANY_FRAMES)
        return max(frame_count, 1)

    def get_frame_bytes(self, index: int) -> bytes:
        """One of a file's concatenated images."""
        return self.data[self._spans[index]]

    def _count_frames(self) -> int:
        data = self.data
        match detect_format(data):
            case "TIFF":
                return len(read_page_headers(data, "TIFF"))
            case "JPEG" if data.find(JPEG_SIGNATURE, 2) > 0:
                return len(self._spans)
            case "PGM/PPM":
                return len(self._spans)
            case "PNG" if data.find(b"acTL", 0, data.find(b"IDAT")) > 0:
                # An image without a frame control chunk before it is a further, default image.
                types = list(chunks := read_png_chunks(data))
                return int.from_bytes(chunks[b"acTL"][:4]) + (types.index(b"fcTL") > types.index(b"IDAT"))
            case "WebP" if data[12:16] == b"VP8X" and data[20] & 2:
                return sum(1 for _ in islice(_iterate_webp_frames(data), MAX_FRAME_COUNT + 1))
            case "AVIF" if AVIF_SEQUENCE.match(data):
                return getattr(self.animation, "n_frames", 1)
            case "HEIC":
                import pillow_heif

                return len(pillow_heif.open_heif(data))
        return 1

    @cached_property
    def _spans(self) -> list[slice]:
        iterate_spans = _iterate_jpeg_spans if self.data.startswith(JPEG_SIGNATURE) else _iterate_pnm_spans
        return list(islice(iterate_spans(self.data), MAX_FRAME_COUNT + 1))

    @cached_property
    def animation(self) -> Image.Image:
        from PIL import AvifImagePlugin, PngImagePlugin, WebPImagePlugin

        image_types: dict[str, Callable[[io.BytesIO], Image.Image]] = {
            "PNG": PngImagePlugin.PngImageFile,
            "WebP": WebPImagePlugin.WebPImageFile,
            "AVIF": AvifImagePlugin.AvifImageFile,
        }
        return image_types[detect_format(self.data)](io.BytesIO(self.data))


def _iterate_jpeg_spans(data: bytes) -> Iterator[slice]:
    """The first image, and each later one of its size that is no auxiliary image."""
    view, start, segment_count = memoryview(data), 0, 0
    first_layout = None
    while start >= 0:
        layout, stop, metadata_stop = None, len(data), None
        for marker, payload, offset in iterate_jpeg_segments(view[start:]):
            segment_count += 1
            if marker in JPEG_FRAME_MARKERS:
                layout = layout or bytes(payload[:6])
            elif marker == JPEG_SOS:
                metadata_stop = metadata_stop or start + offset
            elif marker == JPEG_EOI:
                stop = start + offset + 2
        if segment_count > MAX_JPEG_SEGMENT_COUNT:
            raise TooLarge(TOO_MANY_FRAMES)
        if start == 0:
            first_layout = layout
        if start == 0 or (layout == first_layout and not AUXILIARY_IMAGE.search(data, start, metadata_stop or start)):
            yield slice(start, stop)
        start = data.find(JPEG_SIGNATURE, stop)


def _iterate_pnm_spans(data: bytes) -> Iterator[slice]:
    """Binary images that repeat the first one's header, as a pipe of frames has them."""
    header = match_pnm_header(data)[0]
    width, height, channel_count, bit_depth, _ = read_page_headers(data, "PGM/PPM")[0]
    length = len(header) + width * height * channel_count * (1 if bit_depth <= 8 else 2)
    for start in range(0, len(data), length):
        if not data.startswith(header, start):
            return
        yield slice(start, start + length)


def _iterate_webp_frames(data: bytes) -> Iterator[int]:
    """The offset of each frame's chunk."""
    offset = 12
    for _ in range(2 * MAX_FRAME_COUNT):
        if offset >= len(data):
            return
        if data.startswith(b"ANMF", offset):
            yield offset
        length = int.from_bytes(data[offset + 4 : offset + 8], "little")
        offset += 8 + length + length % 2
