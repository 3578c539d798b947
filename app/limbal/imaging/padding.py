"""Black or white bars along the image's edges: letterboxing, and the zero padding of a cropped record."""

import numpy as np

from limbal.geometry import Box

# Grey levels. Other constant levels are not padding: a type 7 record paints its eyelids and sclera with them.
MAX_BLACK_LEVEL, MIN_WHITE_LEVEL = 24, 248
LEVEL_TOLERANCE = 3  # for lossy compression
SAMPLES_PER_LINE = 48
MIN_CONTENT_SIZE = 8  # pixels
# A bar ends in a straight edge, where dark or saturated content fades. This fraction of a line must step by more than
# LEVEL_TOLERANCE, within this many rows of the first one that is not constant: compression rings before an edge.
MIN_EDGE_FRACTION, EDGE_SEARCH_ROWS = 0.4, 17


def find_content_box(grey: np.ndarray) -> Box:
    """The rows and columns of an (H, W) uint8 image that are not padding."""
    rows, columns = _find_varying_rows(grey), _find_varying_rows(grey.T)
    return _verify_bars(grey[:, columns], rows), _verify_bars(grey[rows].T, columns)


def _find_varying_rows(grey: np.ndarray) -> slice:
    start, stop = _count_leading_constant_rows(grey), len(grey) - _count_leading_constant_rows(grey[::-1])
    return slice(start, stop) if stop - start >= MIN_CONTENT_SIZE else slice(0, len(grey))


def _count_leading_constant_rows(grey: np.ndarray) -> int:
    level = grey.item(0, grey.shape[1] // 2)
    if MAX_BLACK_LEVEL < level < MIN_WHITE_LEVEL:
        return 0
    deviations = _sample_deviations(grey, level)
    return int((deviations > LEVEL_TOLERANCE).argmax()) // deviations.shape[1]


def _verify_bars(grey: np.ndarray, rows: slice) -> slice:
    """`rows`, extended to the image's border on each side that has no edge."""
    start = rows.start if _has_edge(grey, rows.start) else 0
    return slice(start, rows.stop if _has_edge(grey[::-1], len(grey) - rows.stop) else len(grey))


def _has_edge(grey: np.ndarray, bar_height: int) -> bool:
    if not bar_height:
        return False
    band = grey[bar_height - 1 : bar_height + EDGE_SEARCH_ROWS]
    deviations = _sample_deviations(band, grey.item(0, grey.shape[1] // 2))
    return bool((deviations[2:] - deviations[:-2] > LEVEL_TOLERANCE).mean(1).max() >= MIN_EDGE_FRACTION)


def _sample_deviations(grey: np.ndarray, level: int) -> np.ndarray:
    """The int16 absolute differences from `level`, in about SAMPLES_PER_LINE columns."""
    return abs(grey[:, :: max(grey.shape[1] // SAMPLES_PER_LINE, 1)].astype(np.int16) - level)
