"""Decoding of image files and arrays to upright 8-bit pixels."""

from dataclasses import dataclass

import numpy as np

from limbal.errors import InvalidParameter, UnreadableImage
from limbal.formats.images.decoders import decode_page
from limbal.formats.images.frames import FrameIndex
from limbal.formats.images.headers import DECODE_ERRORS, check_size, detect_format, read_header
from limbal.formats.images.samples import StoredImage, apply_exif_orientation, convert_to_8_bit
from limbal.schemas.options import MAX_PIXELS


@dataclass(frozen=True, slots=True)
class DecodedImage:
    """An image as the methods take it.

    Attributes:
        pixels: (H, W) grey or (H, W, 3) RGB, uint8, upright.
        bit_depth: the depth that scaled the samples; the width of the type for floats from 0 to 1.
        is_lossy: whether the encoding discarded data; None if the source does not tell.
    """

    pixels: np.ndarray
    bit_depth: int
    is_lossy: bool | None


def decode_image(
    data: bytes,
    max_pixels: int = MAX_PIXELS,
    bit_depth: int | None = None,
    page: int = 0,
    frames: FrameIndex | None = None,
) -> DecodedImage:
    """Decode an image file.

    Args:
        bit_depth: the significant bits of a 16-bit file that does not declare them. None infers them.
        page: the index among the file's frames, thumbnails excluded.
        frames: the file's index, if the caller decodes several frames.
    """
    format_name = detect_format(data)
    header = read_header(data, format_name, max_pixels, page)
    try:
        image = decode_page(frames or FrameIndex(data), format_name, header, page)
    except DECODE_ERRORS:
        raise UnreadableImage(f"The {format_name} file is truncated or corrupt.") from None
    return _convert_stored_image(image, bit_depth)


def decode_array(array: np.ndarray, max_pixels: int = MAX_PIXELS, bit_depth: int | None = None) -> DecodedImage:
    """Convert an array as `decode_image` converts a file's samples.

    Args:
        array: (H, W), or (H, W, C) with 1, 3 (RGB) or 4 (RGBA) channels; integers or floats in any byte order.
        bit_depth: the significant bits, 1 to 16. None infers them.
    """
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise InvalidParameter(
            f"An array's shape must be (height, width) or (height, width, 1, 3 or 4 channels), not {array.shape}."
        )
    if not array.size or array.dtype.kind not in "uif":
        raise InvalidParameter("An array must contain at least one pixel, as integers or floats.")
    check_size(array.shape[1], array.shape[0], max_pixels)
    white_levels = (2**bit_depth - 1,) if bit_depth and bit_depth < 8 else ()
    return _convert_stored_image(StoredImage(array, white_levels=white_levels), bit_depth)


def _convert_stored_image(image: StoredImage, bit_depth: int | None) -> DecodedImage:
    # Replacing the samples frees them before the rotation allocates its copy.
    image.samples, used_depth = convert_to_8_bit(image, bit_depth)
    return DecodedImage(apply_exif_orientation(image.samples, image.orientation), used_depth, image.is_lossy)
