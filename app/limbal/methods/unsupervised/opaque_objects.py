"""Opaque objects over the iris, recognized by their lack of texture or by their grey level."""

import cv2
import numpy as np

MIN_OBJECT_SIZE = 0.13  # iris radii
MAX_FLAT_RANGE = 1  # grey levels, which allows for rounding
# A heavily compressed iris has flat blocks too, but at its own level. Grey levels, plus a fraction of that level.
MIN_FLAT_DIFFERENCE, MIN_RELATIVE_FLAT_DIFFERENCE = 10, 0.08
# A noisy object lies outside the middle two thirds of the iris's levels by this multiple of their range,
# and by MIN_OUTLIER_DIFFERENCE grey levels.
OUTLIER_RANGE_MULTIPLE, MIN_OUTLIER_DIFFERENCE = 0.8, 20
SAMPLE_STRIDE = 4


def find_opaque_objects(crop: np.ndarray, iris_logits: np.ndarray, radius: float) -> list[np.ndarray]:
    """The (H, W) bool masks of the objects that are darker and brighter than the iris, or no masks if there is none.

    Args:
        crop: (H, W) uint8.
        iris_logits: float32 over the same area at any resolution, positive on the visible iris without the pupil.
        radius: the limbus's, in pixels of `crop`.
    """
    size = round(MIN_OBJECT_SIZE * radius) | 1
    kernel = np.ones((size, size), np.uint8)
    minima, maxima = cv2.erode(crop, kernel), cv2.dilate(crop, kernel)
    is_iris = cv2.resize((iris_logits > 0).view(np.uint8), crop.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    is_flat = maxima - minima <= MAX_FLAT_RANGE
    is_sampled = (is_iris & ~is_flat)[::SAMPLE_STRIDE, ::SAMPLE_STRIDE]
    levels = np.sort(crop[::SAMPLE_STRIDE, ::SAMPLE_STRIDE][is_sampled], kind="stable").tobytes()
    if not levels:
        return []
    low, median, high = (levels[sixths * len(levels) // 6] for sixths in (1, 3, 5))
    outlier_margin = round(max(OUTLIER_RANGE_MULTIPLE * (high - low), MIN_OUTLIER_DIFFERENCE))
    flat_margin = round(MIN_FLAT_DIFFERENCE + MIN_RELATIVE_FLAT_DIFFERENCE * median)
    is_dark = (maxima < low - outlier_margin) | is_flat & (maxima < median - flat_margin)
    is_bright = (minima > high + outlier_margin) | is_flat & (minima > median + flat_margin)
    if not np.count_nonzero((is_dark | is_bright) & is_iris):
        return []
    # The dilation is wider than the erosion, to cover an object's blurred edge.
    kernel = np.ones((size + 2, size + 2), np.uint8)
    return [cv2.dilate((centres & is_iris).view(np.uint8), kernel).view(bool) for centres in (is_dark, is_bright)]
