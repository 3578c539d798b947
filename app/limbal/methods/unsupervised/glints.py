"""Corneal glints, which hide part of the pupil. Crops are (H, W) uint8, and circles are in their pixels."""

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.methods.unsupervised.sectors import sample_side_arcs

# In iris radii. Only a saturated glint gets the large opening, which would also merge the pupil with the eyelashes.
MAX_FAINT_GLINT_RADIUS, MAX_SATURATED_GLINT_RADIUS = 0.07, 0.15
BLOOM_WIDTH = 0.04
# In iris radii from the centre: the half-sides of the squares in which saturated glints are filled and searched for.
FILL_EXTENT, SEARCH_EXTENT = 0.65, 0.4
# A saturated glint is brighter than the iris by this fraction of the distance to white.
SATURATION_RATIO = 0.3
TYPICAL_GLINT_RADIUS = 0.06  # of a flash, in iris radii


def remove_glints(crop: np.ndarray, limbus: Circle) -> np.ndarray:
    """A copy of `crop` in which morphological openings give each glint the level of its surroundings."""
    iris_level = float(sample_side_arcs(crop, limbus, (0.8,)).mean())
    box, filled = _compute_central_box(limbus, FILL_EXTENT), crop.copy()
    is_saturated = crop[box] > int(iris_level + SATURATION_RATIO * (255 - iris_level))
    mask = cv2.dilate(is_saturated.view(np.uint8), _build_kernel(BLOOM_WIDTH * limbus.r))
    opened = cv2.morphologyEx(crop, cv2.MORPH_OPEN, _build_kernel(MAX_SATURATED_GLINT_RADIUS * limbus.r))
    np.copyto(filled[box], opened[box], where=mask.view(bool))
    return cv2.morphologyEx(filled, cv2.MORPH_OPEN, _build_kernel(MAX_FAINT_GLINT_RADIUS * limbus.r, cv2.MORPH_ELLIPSE))


def find_central_glint(crop: np.ndarray, without_glints: np.ndarray, limbus: Circle) -> tuple[Circle, float]:
    """The strongest glint near the centre of `limbus`, and its mean height above `without_glints` in grey levels."""
    rows, columns = box = _compute_central_box(limbus, SEARCH_EXTENT)
    radius = TYPICAL_GLINT_RADIUS * limbus.r
    heights = cv2.blur(crop[box] - without_glints[box], (2 * round(radius) + 1,) * 2)
    _, height, _, (x, y) = cv2.minMaxLoc(heights)
    return Circle(columns.start + x, rows.start + y, radius), height


def _compute_central_box(limbus: Circle, extent: float) -> tuple[slice, slice]:
    margin = extent * limbus.r
    rows, columns = (slice(round(centre - margin), round(centre + margin) + 1) for centre in (limbus.y, limbus.x))
    return rows, columns


def _build_kernel(radius: float, shape: int = cv2.MORPH_RECT) -> np.ndarray:
    return cv2.getStructuringElement(shape, (2 * round(radius) + 1,) * 2)
