"""Detection of loss in JPEG 2000 files with the reversible wavelet, whose headers do not state it."""

import numpy as np

CROP_SIDE = 256
MIN_COEFFICIENT_COUNT = 100
# Photographs give ratios above 0.85 when lossless, and below 0.35 when cut to nine tenths of that size or less.
MAX_LOSSY_RATIO, MIN_LOSSLESS_RATIO = 0.4, 0.75


def detect_dropped_bit_planes(samples: np.ndarray, origin: tuple[int, int], has_colour_transform: bool) -> bool | None:
    """Whether an encoder dropped bit planes to meet a size; None if the image has too little detail to tell.

    Rate control first drops the last bit plane of the finest diagonal subband (HH), which leaves no coefficient of
    magnitude 1 there. The same filter at the other three phases of the grid gives the count to expect.

    Args:
        samples: (H, W) or (H, W, C) integers, as decoded.
        origin: the (y, x) of the first sample on the codestream's reference grid.
    """
    top, left = (max(side - CROP_SIDE, 0) // 2 for side in samples.shape[:2])
    top, left = top + (top + origin[0]) % 2, left + (left + origin[1]) % 2
    crop = np.atleast_3d(samples[top : top + CROP_SIDE, left : left + CROP_SIDE])
    planes = np.moveaxis(crop, 2, 0)[: 1 if crop.shape[2] < 3 else 3].astype(np.int32, order="C")
    if has_colour_transform and len(planes) == 3:  # the reversible component transform of ISO/IEC 15444-1
        red, green, blue = planes
        planes = np.stack([(red + 2 * green + blue) >> 2, blue - green, red - green])
    # The high-pass lifting step of the 5/3 wavelet, vertical and then horizontal, without subsampling.
    vertical = planes[:, 1:-1] - ((planes[:, :-2] + planes[:, 2:]) >> 1)
    is_unit = np.abs(vertical[..., 1:-1] - ((vertical[..., :-2] + vertical[..., 2:]) >> 1)) == 1
    counts = np.array([is_unit[:, y::2, x::2].sum((1, 2)) for y in (0, 1) for x in (0, 1)])
    expected_counts = counts[1:].max(0)
    is_informative = expected_counts >= MIN_COEFFICIENT_COUNT
    if not is_informative.any():
        return None
    ratio = (counts[0, is_informative] / expected_counts[is_informative]).min()
    return None if MAX_LOSSY_RATIO < ratio < MIN_LOSSLESS_RATIO else bool(ratio <= MAX_LOSSY_RATIO)
