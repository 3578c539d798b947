"""The pupil, by Canny and the circular Hough transform inside the limbus: section 3 of Ohmaid et al. (2020)."""

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.methods.unsupervised.hough import (
    CircleGrid,
    compute_circle_accumulator,
    compute_contrast,
    detect_canny_edges,
    find_peak_circle,
)
from limbal.methods.unsupervised.proposals import MAX_PUPIL_RATIO, MIN_PUPIL_RATIO

# In iris radii.
MAX_PUPIL_OFFSET = 0.3
MAX_PUPIL_EXTENT = 0.92
REFINEMENT_MARGIN = 0.06
MAX_GLINT_RADIUS = 0.07
CANNY_SIGMA = 0.025
HALF_WEIGHT_SLOPE = 2.9  # of the crop's contrast, per iris radius


def remove_glints(crop: np.ndarray, iris_radius: float) -> np.ndarray:
    """A morphological opening of an (H, W) uint8 crop."""
    size = 2 * round(MAX_GLINT_RADIUS * iris_radius) + 1
    return cv2.morphologyEx(crop, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)))


def find_pupil(crop: np.ndarray, limbus: Circle, estimate: Circle | None = None) -> tuple[Circle, float]:
    """The best circle inside `limbus`, near `estimate` if there is one, and its votes.

    Args:
        crop: (H, W) uint8 without glints. The circles are in its pixels.
    """
    if estimate:
        centre, margin = estimate, REFINEMENT_MARGIN * limbus.r
        min_radius, max_radius = max(estimate.r - margin, 2), estimate.r + margin
    else:
        centre, margin = limbus, MAX_PUPIL_OFFSET * limbus.r
        min_radius, max_radius = MIN_PUPIL_RATIO * limbus.r, MAX_PUPIL_RATIO * limbus.r
    edges = detect_canny_edges(crop, CANNY_SIGMA * limbus.r, HALF_WEIGHT_SLOPE / limbus.r * compute_contrast(crop))
    mean_circle = Circle(centre.x, centre.y, (min_radius + max_radius) / 2)
    edges = edges.select_near_circle(mean_circle, (max_radius - min_radius + margin) / 2)
    grid = CircleGrid.from_centre(np.arange(min_radius, max_radius, 0.8), centre.x, centre.y, margin, margin)
    offsets = np.hypot(np.array(grid.rows)[:, None] - limbus.y, np.array(grid.columns) - limbus.x)
    is_inside = offsets + grid.radii[:, None, None] < MAX_PUPIL_EXTENT * limbus.r
    return find_peak_circle(compute_circle_accumulator(edges, grid) * is_inside, grid)
