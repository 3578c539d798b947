"""Eyelid fitting: parabolas through the boundary of the visible iris, where that lies inside the limbus."""

import math
from collections.abc import Sequence
from functools import reduce
from math import sumprod
from operator import and_, ge, le, mul

import numpy as np

from limbal.geometry import Circle, Eyelid, Eyelids, Point
from limbal.imaging.fitting import solve_three_equations
from limbal.imaging.sampling import Window

UPPER, LOWER = 1, -1  # the sign of y from each eyelid towards the pupil
CURVE_POINT_COUNT = 25
COLUMN_STRIDE = 2
# In iris radii: how far inside the limbus an edge must lie, and over what width, to be an eyelid.
MIN_OCCLUSION_DEPTH = 0.025
MIN_OCCLUSION_WIDTH = 0.2
# A short edge barely constrains the curvature, so the fit has a prior on it.
PRIOR_CURVATURE = 0.18
PRIOR_WEIGHT = 0.002
LINEAR_RIDGE_RATIO = 5e-4  # of the prior's weight, on the slope and the intercept
OUTLIER_SCALE = 0.05  # iris radii

_CURVE_POSITIONS = np.linspace(-1, 1, CURVE_POINT_COUNT).tolist()


def build_eyelid(parabola: Sequence[float], limbus: Circle, side: int, line: Sequence[float] | None = None) -> Eyelid:
    """`parabola` and `line` are polynomial coefficients, highest power first, in iris radii from the limbus centre.

    The default `line` is the least-squares line through the part of the parabola that crosses the iris.
    """
    curvature, slope, intercept = parabola
    curve = [(u, (curvature * u + slope) * u + intercept) for u in _CURVE_POSITIONS]
    if line is None:
        inside = [u for u, v in curve if u * u + v * v <= 1] or _CURVE_POSITIONS
        midpoint, half_width = (inside[-1] + inside[0]) / 2, (inside[-1] - inside[0]) / 2
        line = slope + 2 * curvature * midpoint, intercept + curvature * (half_width**2 / 3 - midpoint**2)
    slope, intercept = line
    half_chord = math.sqrt(max(1 + slope**2 - intercept**2, 0))
    cut = (intercept + side * abs(slope) * half_chord) / (1 + slope**2)
    x, y, r = limbus.x, limbus.y, limbus.r
    return Eyelid(
        line=((x - r, y + r * (intercept - slope)), (x + r, y + r * (intercept + slope))),
        curve=tuple([(x + r * u, y + r * v) for u, v in curve]),
        cut_y=y + r * cut,
    )


def fit_eyelids(visible_logits: np.ndarray, limbus_logits: np.ndarray, window: Window, limbus: Circle) -> Eyelids:
    """A few dozen points decide each eyelid, so plain Python is faster than arrays.

    Args:
        visible_logits: (height, width) float32 on `window`, positive on the visible iris and pupil.
        limbus_logits: the same, positive inside the whole limbus.
        limbus: in image pixels.
    """
    circle = window.map_circle_from_image(limbus)
    x, y, r = circle.x, circle.y, circle.r
    visible_extents, limbus_extents = _find_column_extents(visible_logits), _find_column_extents(limbus_logits)
    eyelids = []
    for end, side in enumerate((UPPER, LOWER)):
        occluded: list[Point] = []
        unoccluded: list[Point] = []
        for column, extent in visible_extents.items():
            if column in limbus_extents:
                # In iris radii, and flipped for the lower eyelid.
                edge_v, limbus_v = side * (extent[end] - y) / r, side * (limbus_extents[column][end] - y) / r
                # The depth is measured radially, since the limbus is steep at its sides.
                is_occluded = (edge_v - limbus_v) * abs(limbus_v) > MIN_OCCLUSION_DEPTH
                (occluded if is_occluded else unoccluded).append(((column - x) / r, edge_v))
        is_eyelid = len(occluded) * COLUMN_STRIDE > MIN_OCCLUSION_WIDTH * r
        parabola = [side * term for term in _fit_parabola(occluded, unoccluded)] if is_eyelid else None
        eyelids.append(build_eyelid(parabola, limbus, side) if parabola else None)
    return Eyelids(*eyelids)


def _find_column_extents(logits: np.ndarray) -> dict[int, tuple[float, float]]:
    """By column, at COLUMN_STRIDE: the sub-pixel rows at which (H, W) `logits` are first and last positive."""
    height, columns = len(logits), logits.T[::COLUMN_STRIDE].ravel()
    values, is_positive, extents = columns.data, (columns > 0).tobytes(), {}
    for start in range(0, len(values), height):
        if (first := is_positive.find(1, start, start + height)) >= 0:
            last = is_positive.rfind(1, first, start + height)
            top, bottom = values[first], values[last]
            extents[start // height * COLUMN_STRIDE] = (
                first - start - (top / (top - values[first - 1]) if first > start else 1),
                last - start + (bottom / (bottom - values[last + 1]) if last + 1 < start + height else 1),
            )
    return extents


def _fit_parabola(occluded: list[Point], unoccluded: list[Point]) -> tuple[float, float, float]:
    """The coefficients through the `occluded` points, by one round of reweighted least squares.

    The second solution adds the `unoccluded` points that the first would hide, and down-weights outliers.
    """
    prior_weight = PRIOR_WEIGHT * (len(occluded) + 1)
    a, b, c = _solve_weighted([(u, v, 1.0) for u, v in occluded], prior_weight)
    weighted = [
        (u, v, 1 / (1 + (residual / OUTLIER_SCALE) ** 2))
        for points, min_residual in ((occluded, -math.inf), (unoccluded, 0))
        for u, v in points
        if (residual := (a * u + b) * u + c - v) > min_residual
    ]
    return _solve_weighted(weighted, prior_weight)


def _solve_weighted(points: list[tuple[float, float, float]], prior_weight: float) -> tuple[float, float, float]:
    """The least-squares parabola through `points`, which are u, v and a weight, with the prior on its curvature."""
    u, v, weights = zip(*points, strict=True)
    first = list(map(mul, weights, u, strict=True))
    second = list(map(mul, first, u, strict=True))
    third = list(map(mul, second, u, strict=True))
    # The weighted sums of the powers 0 to 4 of u.
    s0, s1, s2, s3, s4 = sum(weights), sum(first), sum(second), sum(third), sumprod(third, u)
    ridge = LINEAR_RIDGE_RATIO * prior_weight
    return solve_three_equations(
        [
            (s4 + prior_weight, s3, s2, sumprod(second, v) + prior_weight * PRIOR_CURVATURE),
            (s3, s2 + ridge, s1, sumprod(first, v)),
            (s2, s1, s0 + ridge, sumprod(weights, v)),
        ]
    )


def are_rows_unoccluded(eyelids: Eyelids, top: float, bottom: float) -> bool:
    """Whether neither curve enters the rows from `top` to `bottom`; far cheaper than `compute_aperture_mask`."""
    upper, lower = ([y for _, y in eyelid.curve] if eyelid else [] for eyelid in (eyelids.upper, eyelids.lower))
    return max(upper, default=top) <= top and min(lower, default=bottom) >= bottom


def compute_aperture_mask(eyelids: Eyelids, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """True at the points between the two curves. `x` and `y` are pixel coordinates that broadcast."""
    comparisons = (eyelids.upper, ge), (eyelids.lower, le)
    masks = [compare(y, _evaluate_curve(eyelid, x)) for eyelid, compare in comparisons if eyelid]
    return reduce(and_, masks) if masks else np.ones(np.broadcast(x, y).shape, bool)


def _evaluate_curve(eyelid: Eyelid, x: np.ndarray) -> np.ndarray:
    """The y of the parabola through the curve's middle and ends, which stays level beyond them."""
    (left, left_y), (middle, middle_y), (right, right_y) = (eyelid.curve[i] for i in (0, len(eyelid.curve) // 2, -1))
    slope = (right_y - left_y) / (right - left)
    curvature = (slope - (middle_y - left_y) / (middle - left)) / (right - middle) if middle < right else 0
    dx = np.minimum(np.maximum(x - left, 0), right - left)
    return (curvature * dx + (slope - curvature * (right - left))) * dx + left_y
