"""The limbus, by Canny and the circular Hough transform on the regions: section 2.2 of Ohmaid et al. (2020)."""

from dataclasses import dataclass

import numpy as np

from limbal.geometry import Circle
from limbal.methods.unsupervised.hough import (
    CircleGrid,
    Edges,
    compute_contrast,
    compute_gradient,
    compute_limbus_accumulator,
    detect_canny_edges,
    find_peak_circle,
)
from limbal.methods.unsupervised.regions import Regions
from limbal.methods.unsupervised.sectors import sample_side_arcs

CANNY_SIGMA = 1.2  # pixels
HALF_WEIGHT_SLOPE = 0.9  # of the crop's contrast, per iris radius
LABEL_SLOPE = 0.1  # labels per pixel, low enough for Canny to keep every border
# In iris radii: the search's extent about the candidate.
RADIUS_MARGIN, CENTRE_MARGIN = 0.2, 0.2
# Side arcs barely constrain the height, so votes are halved at these x and y offsets, in iris radii, from a visible
# pupil's centre or else from the candidate's.
PUPIL_PRIOR_SCALES, CANDIDATE_PRIOR_SCALES = (0.22, 0.14), (0.6, 0.4)
# A border misses the limbus if it has fewer votes, or less than this fraction of the candidate's grey-level step.
MIN_BORDER_VOTES, MIN_STEP_FRACTION = 0.1, 0.75


@dataclass(frozen=True, eq=False)
class LimbusFit:
    """`edges` are those that voted for `limbus`."""

    limbus: Circle
    edges: Edges


def find_limbus(grey: np.ndarray, regions: Regions, candidate: Circle, pupil: Circle | None) -> LimbusFit:
    """Try the border of the two regions, then the borders of all classes, and last the edges of `grey` itself.

    Args:
        grey: the (H, W) uint8 crop that was clustered. The circles are in its pixels.
        pupil: None if no pupil is visible.
    """
    gradient = compute_gradient(grey, CANNY_SIGMA, _compute_half_weight_slope(grey, candidate))
    min_step = MIN_STEP_FRACTION * measure_limbus_step(grey, candidate)
    for labels in (~regions.iris_mask, regions.class_ranks):
        # A class also ends where the grey level changes slowly, and such a border gets a low weight.
        edges = detect_canny_edges(labels.astype(np.uint8), CANNY_SIGMA, LABEL_SLOPE).weigh_by_gradient(*gradient)
        limbus, votes = _find_circle(edges, candidate, pupil)
        if votes >= MIN_BORDER_VOTES and measure_limbus_step(grey, limbus) >= min_step:
            return LimbusFit(limbus, edges)
    return find_limbus_in_grey(grey, candidate, pupil)


def find_limbus_in_grey(grey: np.ndarray, candidate: Circle, pupil: Circle | None) -> LimbusFit:
    """Plain Canny and Hough, for a limbus that no class border follows."""
    edges = detect_canny_edges(grey, CANNY_SIGMA, _compute_half_weight_slope(grey, candidate))
    limbus, votes = _find_circle(edges, candidate, pupil)
    return LimbusFit(limbus if votes > 0.01 else candidate, edges)


def measure_limbus_step(grey: np.ndarray, limbus: Circle) -> float:
    """The geometric mean, over the two sides, of the median rise in grey levels across `limbus`."""
    inner, outer = sample_side_arcs(grey, limbus, (0.92, 1.08))
    left, right = np.maximum(np.sort(outer - inner)[:, inner.shape[1] // 2], 0) + 0.5
    return float(left * right) ** 0.5


def _compute_half_weight_slope(grey: np.ndarray, limbus: Circle) -> float:
    return HALF_WEIGHT_SLOPE * compute_contrast(grey) / limbus.r


def _find_circle(edges: Edges, candidate: Circle, pupil: Circle | None) -> tuple[Circle, float]:
    centre, (scale_x, scale_y) = (pupil, PUPIL_PRIOR_SCALES) if pupil else (candidate, CANDIDATE_PRIOR_SCALES)
    radii = np.arange((1 - RADIUS_MARGIN) * candidate.r, (1 + RADIUS_MARGIN) * candidate.r, 0.9)
    margin = CENTRE_MARGIN * candidate.r
    grid = CircleGrid.from_centre(radii, centre.x, centre.y, margin, margin)
    votes = compute_limbus_accumulator(edges.select_near_circle(candidate, 1.75 * margin), grid)
    dx, dy = (np.array(grid.columns) - centre.x) / scale_x, (np.array(grid.rows)[:, None] - centre.y) / scale_y
    return find_peak_circle(votes / (1 + (dx * dx + dy * dy) / candidate.r**2), grid)
