"""The captures in a file, which is an image or a record, and their pixels."""

import numpy as np

from limbal.errors import UnreadableImage
from limbal.formats.capture import Capture, RawLayout
from limbal.formats.images.decoding import DecodedImage, decode_array, decode_image
from limbal.formats.images.frames import FrameIndex
from limbal.formats.images.headers import check_size
from limbal.formats.records.codecs import read_record

MAX_BIT_DEPTH = 16


def read_captures(data: bytes, all_pages: bool = False) -> list[Capture]:
    """A record's images, or an image file's first page, or with `all_pages` each of its frames."""
    if captures := read_record(data):
        return captures
    frames = FrameIndex(data)
    return [Capture(data, page=page, frames=frames) for page in range(frames.frame_count if all_pages else 1)]


def decode_capture(capture: Capture, max_pixels: int, bit_depth: int | None = None) -> DecodedImage:
    """`bit_depth` applies to 16-bit samples whose significant bits neither the record nor the payload declares."""
    if isinstance(capture.payload, np.ndarray):
        return decode_array(capture.payload, max_pixels, bit_depth)
    if capture.raw_layout:
        return _decode_raw(capture.payload, capture.raw_layout, capture.bit_depth or 0, max_pixels, bit_depth)
    decoded = decode_image(capture.payload, max_pixels, bit_depth, capture.page, capture.frames)
    # The declared depth is only a lower bound, since a 16-bit PNG may have been scaled to its full range.
    if decoded.bit_depth < (capture.bit_depth or 0) < MAX_BIT_DEPTH:
        decoded = decode_image(capture.payload, max_pixels, capture.bit_depth, capture.page)
    height, width = decoded.pixels.shape[:2]
    # 0 is "not stated", and EXIF orientation may have transposed the image.
    if (size := capture.declared_size) and all(size) and sorted(size) != sorted((width, height)):
        raise UnreadableImage(f"The record's width and height are {size[0]}x{size[1]}; its image is {width}x{height}.")
    return decoded


def _decode_raw(
    payload: bytes, layout: RawLayout, declared_depth: int, max_pixels: int, bit_depth: int | None
) -> DecodedImage:
    check_size(layout.width, layout.height, max_pixels)
    # Writers give the depth of a colour pixel either for one channel or for all three.
    depth = declared_depth // layout.channel_count if declared_depth > MAX_BIT_DEPTH else declared_depth
    if not 1 <= depth <= MAX_BIT_DEPTH:
        raise UnreadableImage(f"The record's bit depth is {declared_depth}; raw samples have 1 to 16 bits.")
    dtype = np.dtype("u1" if depth <= 8 else ">u2")
    expected_length = layout.width * layout.height * layout.channel_count * dtype.itemsize
    if not payload or len(payload) != expected_length:
        raise UnreadableImage(
            f"The record's image length is {len(payload)}; its width {layout.width}, height {layout.height} and "
            f"bit depth {declared_depth} give {expected_length} bytes of raw samples."
        )
    samples = np.frombuffer(payload, dtype).reshape(layout.height, layout.width, layout.channel_count)
    if depth % 8 and samples.max() >= 2**depth:
        raise UnreadableImage(f"The record's raw samples, read as big-endian, exceed its bit depth of {depth}.")
    return decode_array(samples, max_pixels, bit_depth if bit_depth and depth == MAX_BIT_DEPTH else depth)
