"""Sampling along rays: the pupil's edge and its true contour."""

import math
from collections.abc import Sequence
from functools import cache
from operator import sub
from statistics import median_low

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse, Eyelids
from limbal.imaging.eyelids import are_rows_unoccluded, compute_aperture_mask
from limbal.imaging.sampling import sample_points

OUTLINE_POINTS = 64
# The pupil's edge is searched at these multiples of its fitted radius.
_SEARCH_RADII = np.linspace(0.76, 1.24, 25, dtype=np.float32)[:, None]
# Maps a ray to its smoothed derivative, with a mild prior for the fitted radius.
_DERIVATIVE_FILTER = np.gradient(cv2.GaussianBlur(np.eye(25, dtype=np.float32), (1, 5), 0), axis=0)
_DERIVATIVE_FILTER *= np.exp(-(((_SEARCH_RADII - 1) / 0.25) ** 2))
_MOMENT_FILTER = np.hstack([np.ones_like(_SEARCH_RADII), _SEARCH_RADII]).T
# Grey levels, and a fraction of the iris's level: the least median step across a visible pupil edge.
MIN_PUPIL_STEP, MIN_RELATIVE_PUPIL_STEP = 3.0, 0.06
MIN_RESOLVED_PUPIL_RADIUS = 2.0  # pixels
# Ray angles in the lower half and a little above it, where the upper eyelid seldom reaches.
_EDGE_ANGLES = np.linspace(-0.3, np.pi + 0.3, 25, dtype=np.float32)
_EDGE_DIRECTIONS = np.array([np.cos(_EDGE_ANGLES), np.sin(_EDGE_ANGLES), np.ones_like(_EDGE_ANGLES)])


@cache
def get_unit_vectors(count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count,) float32 cosines and sines of evenly spaced angles, from +x towards +y."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False, dtype=np.float32)
    return np.cos(angles), np.sin(angles)


_UNIT_VECTORS = np.array(get_unit_vectors(OUTLINE_POINTS))
_SEARCH_GRID = np.insert((_UNIT_VECTORS[:, None] * _SEARCH_RADII).reshape(2, -1), 2, 1, axis=0)  # homogeneous
_UNIT_POINTS = np.insert(_UNIT_VECTORS, 2, 1, axis=0)
_FITTED_ROW = len(_SEARCH_RADII) // 2


def compute_ring_positions(rings: Sequence[tuple[Circle, float]], directions: np.ndarray) -> np.ndarray:
    """(2, len(rings), N) float32 x and y on `rings`, each of which is a centre and a radius.

    Args:
        directions: (3, N) float32 cosines, sines and ones.
    """
    terms = [term for centre, radius in rings for term in (radius, 0.0, centre.x)]
    terms += [term for centre, radius in rings for term in (0.0, radius, centre.y)]
    return np.array(terms, np.float32).reshape(-1, 3).dot(directions).reshape(2, len(rings), -1)


def trace_pupil_contour(grey: np.ndarray, pupil: Ellipse, eyelids: Eyelids) -> np.ndarray:
    """The steepest radial gradient near the ellipse on each ray, or the ellipse itself where no edge shows.

    Args:
        grey: (H, W) uint8.

    Returns:
        (OUTLINE_POINTS, 2) x and y in pixels.
    """
    cos, sin = math.cos(math.radians(2 * pupil.angle)), math.sin(math.radians(2 * pupil.angle))
    mean, spread = (pupil.major + pupil.minor) / 2, (pupil.major - pupil.minor) / 2
    # The symmetric map from the unit circle to the ellipse, which turns no ray by more than the eccentricity.
    transform = np.array(
        [[mean + spread * cos, spread * sin, pupil.x], [spread * sin, mean - spread * cos, pupil.y]], np.float32
    )
    x, y = transform.dot(_SEARCH_GRID).reshape(2, -1, OUTLINE_POINTS)
    rays = sample_points(grey, x, y)
    # Clipping at the iris's median keeps a reflection's edge from outweighing the pupil's.
    gradient = _DERIVATIVE_FILTER.dot(
        np.minimum(rays.astype(np.float32), sorted(rays[-1].tobytes())[OUTLINE_POINTS // 2])
    )
    peaks = np.maximum.reduce(gradient)
    total, moment = _MOMENT_FILTER.dot(np.maximum(gradient - 0.7 * peaks, 1e-6))
    has_edge = peaks > 0.25 * sum(peaks.tolist()) / OUTLINE_POINTS
    if not are_rows_unoccluded(eyelids, pupil.y - pupil.major, pupil.y + pupil.major):
        has_edge &= compute_aperture_mask(eyelids, x[_FITTED_ROW], y[_FITTED_ROW])
    scale = moment / total
    scale[~has_edge] = 1
    points = _UNIT_POINTS.copy()
    points[:2] *= apply_circular_median(scale)
    return transform.dot(points).T


def is_pupil_edge_visible(grey: np.ndarray, pupil: Circle, limbus: Circle) -> bool:
    """Whether the level of an (H, W) uint8 image steps consistently across the pupil's circle, in either direction."""
    offset = min(0.08 * limbus.r, 0.4 * pupil.r)
    x, y = compute_ring_positions([(pupil, pupil.r - offset), (pupil, pupil.r + offset)], _EDGE_DIRECTIONS)
    inner, outer = sample_points(grey, x, y).tolist()
    step, level = median_low(map(sub, outer, inner, strict=True)), median_low(outer)
    return pupil.r >= MIN_RESOLVED_PUPIL_RADIUS and abs(step) >= MIN_PUPIL_STEP + MIN_RELATIVE_PUPIL_STEP * level


def apply_circular_median(values: np.ndarray) -> np.ndarray:
    """A periodic five-point median filter on (N,) values, which removes an eyelash's spike from a contour."""
    wrapped = np.concatenate([values[-2:], values, values[:2]], dtype=np.float32)
    return cv2.medianBlur(wrapped[None], 5)[0, 2:-2]
