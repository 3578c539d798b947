"""Black or white bars along the image's edges: letterboxing, and the zero padding of a cropped record."""

import numpy as np

from limbal.geometry import Box

# Grey levels. Other constant levels are not padding: a type 7 record paints its eyelids and sclera with them.
MAX_BLACK_LEVEL, MIN_WHITE_LEVEL = 24, 248
LEVEL_TOLERANCE = 3  # for lossy compression
SAMPLES_PER_LINE = 48
MIN_CONTENT_SIZE = 8  # pixels


def find_content_box(grey: np.ndarray) -> Box:
    """The rows and columns of an (H, W) uint8 image that are not padding."""
    return _find_content_rows(grey), _find_content_rows(grey.T)


def _find_content_rows(grey: np.ndarray) -> slice:
    start, stop = _count_leading_padding_rows(grey), len(grey) - _count_leading_padding_rows(grey[::-1])
    return slice(start, stop) if stop - start >= MIN_CONTENT_SIZE else slice(0, len(grey))


def _count_leading_padding_rows(grey: np.ndarray) -> int:
    level = grey.item(0, grey.shape[1] // 2)
    if MAX_BLACK_LEVEL < level < MIN_WHITE_LEVEL:
        return 0
    samples = grey[:, :: max(grey.shape[1] // SAMPLES_PER_LINE, 1)]
    return int((abs(samples.astype(np.int16) - level) > LEVEL_TOLERANCE).argmax()) // samples.shape[1]
