"""Conversion of stored samples to upright 8-bit sRGB pixels: bit depth, ICC profile and orientation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from limbal.errors import UnreadableImage
from limbal.formats.images.headers import BAND_PIXELS, HEADER_ERRORS, TiffTag
from limbal.formats.images.segments import iterate_tiff_directories

CANDIDATE_DEPTHS = (8, 10, 12, 14, 16, 24, 32)
# The side in pixels of the smallest bright square that counts as image content. Hot pixels, rows and columns are
# thinner, and a corneal reflection is wider.
MIN_HIGHLIGHT_SIDE = 4
MAX_OUTLIER_FRACTION = 0.01
# Floats overshoot their white level after filtering, and far more in high dynamic range.
FLOAT_OVERSHOOT, MAX_UNIT_FLOAT = 1.25, 8.0
# In 8-bit levels. Gamma 2.2 deviates from sRGB by 9, gamma 1.8 by 19 and a linear curve by 73.
MAX_TONE_DEVIATION = 12
# The flip code of each EXIF orientation, after orientations 5 to 8 have been transposed.
EXIF_FLIP_CODES = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


@dataclass(slots=True)
class StoredImage:
    """A decoder's output.

    Attributes:
        samples: (H, W) or (H, W, C) of any integer or float type: grey or RGB, then any extra channels.
        white_levels: the sample values that the file declares may be white, ascending; empty if it declares none.
        source_depth: the file's bit depth, if the decoder has already scaled it to 8 bits.
    """

    samples: np.ndarray
    is_lossy: bool | None = False
    white_levels: tuple[int, ...] = ()
    source_depth: int | None = None
    is_min_white: bool = False
    icc_profile: bytes | None = None
    orientation: int = 1


def iterate_bands(height: int, width: int) -> Iterator[slice]:
    """Yield slices of rows that are small enough for their temporary arrays not to count."""
    band_height = max(BAND_PIXELS // width, 1)
    return (slice(top, min(top + band_height, height)) for top in range(0, height, band_height))


def convert_to_8_bit(image: StoredImage, bit_depth: int | None) -> tuple[np.ndarray, int]:
    """Return contiguous (H, W) or (H, W, 3) uint8 pixels, and the bit depth that scaled them.

    Args:
        bit_depth: the significant bits of samples that are wider than 8 bits and have no `white_levels`.
    """
    samples = image.samples
    if samples.ndim == 3:
        samples = samples[..., 0] if samples.shape[2] < 3 else samples[..., :3]
    black_level = _select_black_level(samples)
    white_level = -2 * black_level - 1 if black_level else _select_white_level(samples, image.white_levels, bit_depth)
    is_unit_float = white_level == 1 and samples.dtype.kind == "f"
    used_depth = image.source_depth or (8 * samples.itemsize if is_unit_float else white_level.bit_length())
    profile = image.icc_profile if image.icc_profile and _compute_tone_curve(image.icc_profile) is not None else None
    if samples.dtype == np.uint8 and white_level == 255 and not image.is_min_white and not profile:
        if samples.ndim == 3 and image.samples.shape[2] == 4 and image.samples.flags.c_contiguous:
            return cv2.cvtColor(image.samples, cv2.COLOR_RGBA2RGB), used_depth  # ten times as fast as NumPy's copy
        return np.ascontiguousarray(samples), used_depth
    pixels = np.empty(samples.shape, np.uint8)
    for rows in iterate_bands(*samples.shape[:2]):
        band = samples[rows].astype(np.float32, order="C")
        if samples.dtype.kind == "f" and not np.isfinite(band).all():
            raise UnreadableImage("The image contains samples that are NaN or infinite.")
        if black_level:
            band -= black_level
        np.clip(band, 0, white_level, out=band)
        if image.is_min_white:
            np.subtract(white_level, band, out=band)
        if profile:
            # The curve is applied at 16 bits, because 8 linear bits cannot resolve a dark iris.
            band *= 65535 / white_level
            pixels[rows] = _apply_profile(np.rint(band, out=band).astype(np.uint16), profile)
        else:
            pixels[rows] = cv2.convertScaleAbs(band, alpha=255 / white_level)
    return pixels, used_depth


def _select_black_level(samples: np.ndarray) -> int:
    """0, or the type's minimum if signed samples span its range. Dark-frame subtraction leaves only small negatives."""
    if samples.dtype.kind != "i":
        return 0
    minimum = np.iinfo(samples.dtype).min
    return minimum if np.mean(samples[::4, ::4] < minimum // 4) > MAX_OUTLIER_FRACTION else 0


def _select_white_level(samples: np.ndarray, declared_levels: tuple[int, ...], bit_depth: int | None) -> int:
    """The lowest candidate for white that is not below the image's highlights."""
    if len(declared_levels) == 1:
        return declared_levels[0]
    if samples.itemsize == 1:
        return np.iinfo(samples.dtype).max
    candidates = declared_levels or [2**depth - 1 for depth in ([bit_depth] if bit_depth else CANDIDATE_DEPTHS)]
    highlight_level = _measure_highlight_level(samples)
    if samples.dtype.kind == "f":
        if highlight_level <= MAX_UNIT_FLOAT:
            return 1
        highlight_level /= FLOAT_OVERSHOOT
    else:
        candidates = [min(level, np.iinfo(samples.dtype).max) for level in candidates]
    return next((level for level in candidates if highlight_level <= level), candidates[-1])


def _measure_highlight_level(samples: np.ndarray) -> float:
    """The highest level that a square of `MIN_HIGHLIGHT_SIDE` reaches throughout: the maximum of the erosion."""
    kernel = np.ones([min(MIN_HIGHLIGHT_SIDE, side) for side in samples.shape[:2]], np.uint8)
    dtype = np.uint16 if samples.dtype.str[1:] == "u2" else np.float32
    bands = (np.ascontiguousarray(samples[rows], dtype) for rows in iterate_bands(*samples.shape[:2]))
    return max(float(cv2.erode(band, kernel, borderValue=(0, 0, 0, 0)).max()) for band in bands)


def _transform_to_srgb(samples: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert (H, W) or (H, W, 3) uint16 samples, in the profile's colour space, to (H, W, 3) uint8."""
    import imagecodecs

    return imagecodecs.cms_transform(
        samples,
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace="gray" if samples.ndim == 2 else "rgb",
        outcolorspace="rgb",
        outdtype=np.uint8,
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        # The precomputed tables of an optimized transform are too coarse for the shadows of a linear profile.
        flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE,
    )


def _is_rgb_profile(profile: bytes) -> bool:
    return profile[16:20] == b"RGB "


@lru_cache(maxsize=2)
def _compute_tone_curve(profile: bytes) -> np.ndarray | None:
    """The (65536,) uint8 sRGB level of each 16-bit grey; None if that is near the identity, or the profile unusable."""
    ramp = np.arange(0, 2**16, 51, dtype=np.uint16)[np.newaxis]
    try:
        levels = _transform_to_srgb(np.dstack([ramp] * 3) if _is_rgb_profile(profile) else ramp, profile)[0, :, 1]
    except RuntimeError, ValueError:
        return None
    if np.abs(levels - ramp[0] / 257).max() <= MAX_TONE_DEVIATION:
        return None
    return np.rint(np.interp(np.arange(2**16), ramp[0], levels)).astype(np.uint8)


def _apply_profile(samples: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert (H, W) or (H, W, 3) uint16 samples to uint8 sRGB of the same shape."""
    if samples.ndim == 3 and _is_rgb_profile(profile):
        return _transform_to_srgb(samples, profile)
    tone_curve = _compute_tone_curve(profile)
    assert tone_curve is not None
    return tone_curve[samples]


def convert_cmyk_to_rgb(inverted_cmyk: np.ndarray) -> np.ndarray:
    """Convert (H, W, 4) unsigned samples, in which 0 is full ink, to RGB in place. Channel 3 becomes meaningless."""
    white_level = np.iinfo(inverted_cmyk.dtype).max
    for rows in iterate_bands(*inverted_cmyk.shape[:2]):
        band = inverted_cmyk[rows]
        band[..., :3] = np.rint(band[..., :3] * (band[..., 3:] / np.float32(white_level)))
    return inverted_cmyk


def read_exif_orientation(exif: bytes | memoryview) -> int:
    """The orientation, 1 to 8, in TIFF-structured EXIF data. Corrupt metadata does not invalidate the pixels."""
    try:
        return next(iterate_tiff_directories(exif)).get_integer(TiffTag.ORIENTATION, 1)
    except (*HEADER_ERRORS, StopIteration):
        return 1


def apply_exif_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn (H, W) or (H, W, 3) uint8 pixels upright, with at most one copy."""
    flip_code = EXIF_FLIP_CODES.get(orientation)
    if orientation not in (5, 6, 7, 8):
        return pixels if flip_code is None else cv2.flip(pixels, flip_code)
    transposed = cv2.transpose(pixels)
    return transposed if flip_code is None else cv2.flip(transposed, flip_code, transposed)
