"""The grey levels with which an ISO/IEC 19794-6 type 7 image replaces the eyelids and the sclera."""

import numpy as np

from limbal.geometry import Circle

PAINTED_LID, PAINTED_SCLERA = 128, 200
PAINT_TOLERANCE = 2  # grey levels, for lossy compression
# Of the samples. A photograph can have much of one level, but is not flat at both.
MIN_PAINTED_FRACTIONS = {PAINTED_LID: 0.2, PAINTED_SCLERA: 0.01}
# In iris radii: the extent of a type 7 crop from the iris's centre, and the spacing of the samples.
HALF_WIDTH, HALF_HEIGHT, SAMPLE_SPACING = 1.6, 1.2, 0.06


def detect_paint(grey: np.ndarray, limbus: Circle) -> bool:
    """Whether an (H, W) uint8 image has both painted levels around the iris."""
    rows, columns = (
        slice(max(int(centre - extent * limbus.r), 0), max(int(centre + extent * limbus.r), 0))
        for centre, extent in ((limbus.y, HALF_HEIGHT), (limbus.x, HALF_WIDTH))
    )
    stride = int(SAMPLE_SPACING * limbus.r) + 1
    samples = grey[rows, columns][::stride, ::stride].ravel()
    counts = np.bincount(samples, minlength=256)
    return all(
        counts[level - PAINT_TOLERANCE : level + PAINT_TOLERANCE + 1].sum() > fraction * len(samples)
        for level, fraction in MIN_PAINTED_FRACTIONS.items()
    )
