"""The pupil, by Canny and the circular Hough transform inside the limbus: section 3 of Ohmaid et al. (2020)."""

import numpy as np

from limbal.geometry import Circle
from limbal.methods.unsupervised.hough import (
    CircleGrid,
    Edges,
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
CANNY_SIGMA = 0.025
HALF_WEIGHT_SLOPE = 2.9  # of the crop's contrast, per iris radius
# A pupil under a flash: its typical radius, the range of radii, and the search's extent about the expected centre.
CONSTRICTED_RATIO, CONSTRICTED_RATIO_RANGE, CONSTRICTED_MARGIN = 0.22, (0.13, 0.45), 0.16
# Its votes are halved at this offset in iris radii, and at this logarithm of the ratio to the typical radius.
OFFSET_PRIOR_SCALE, RADIUS_PRIOR_SCALE = 0.2, 0.6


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
    mean_circle = Circle(centre.x, centre.y, (min_radius + max_radius) / 2)
    edges = _detect_edges_near(crop, limbus, mean_circle, (max_radius - min_radius + margin) / 2)
    grid = CircleGrid.from_centre(np.arange(min_radius, max_radius, 0.8), centre.x, centre.y, margin, margin)
    offsets = np.hypot(np.array(grid.rows)[:, None] - limbus.y, np.array(grid.columns) - limbus.x)
    is_inside = offsets + grid.radii[:, None, None] < MAX_PUPIL_EXTENT * limbus.r
    return find_peak_circle(compute_circle_accumulator(edges, grid) * is_inside, grid)


def estimate_constricted_pupil(limbus: Circle, glint: Circle) -> Circle:
    """The prior for a pupil under a flash, whose centre is near both `glint` and the centre of `limbus`."""
    return Circle((glint.x + limbus.x) / 2, (glint.y + limbus.y) / 2, CONSTRICTED_RATIO * limbus.r)


def find_constricted_pupil(crop: np.ndarray, limbus: Circle, glint: Circle) -> tuple[Circle, float]:
    """The best small circle around the `glint` of a flash, and its votes.

    The glint leaves only a thin ring of such a pupil, so without priors the collarette or an eyelid would outvote it.

    Args:
        crop: (H, W) uint8 without glints. The circles are in its pixels.
    """
    estimate = estimate_constricted_pupil(limbus, glint)
    x, y, margin = estimate.x, estimate.y, CONSTRICTED_MARGIN * limbus.r
    radii = np.arange(*np.multiply(CONSTRICTED_RATIO_RANGE, limbus.r))
    grid = CircleGrid.from_centre(radii, x, y, margin, margin)
    edges = _detect_edges_near(crop, limbus, Circle(x, y, 0), radii[-1] + margin)
    offsets = np.hypot(np.array(grid.rows)[:, None] - y, np.array(grid.columns) - x) / (OFFSET_PRIOR_SCALE * limbus.r)
    deviations = np.log(radii / estimate.r)[:, None, None] / RADIUS_PRIOR_SCALE
    return find_peak_circle(compute_circle_accumulator(edges, grid) / (1 + offsets**2) / (1 + deviations**2), grid)


def _detect_edges_near(crop: np.ndarray, limbus: Circle, circle: Circle, margin: float) -> Edges:
    """The outward edges within `margin` pixels of `circle`. Canny runs only on their bounding box, for speed."""
    sigma = CANNY_SIGMA * limbus.r
    extent = circle.r + margin + 3 * sigma
    left, top = max(int(circle.x - extent), 0), max(int(circle.y - extent), 0)
    patch = crop[top : int(circle.y + extent) + 2, left : int(circle.x + extent) + 2]
    edges = detect_canny_edges(patch, sigma, HALF_WEIGHT_SLOPE / limbus.r * compute_contrast(crop))
    return Edges(edges.x + left, edges.y + top, edges.angle, edges.weight).select_near_circle(circle, margin)
