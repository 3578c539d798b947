"""Samples of an eye's parts at fixed positions relative to its circles. Points are complex numbers x + iy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.sampling import sample_points

# (2, 12) unit vectors on the left and right, mostly below the horizontal, where eyelids seldom reach.
SIDE_DIRECTIONS = np.exp(1j * np.radians([np.linspace(190, 140, 12), np.linspace(-10, 40, 12)]))
_ALL_DIRECTIONS = np.exp(2j * np.pi * np.arange(SIDE_DIRECTIONS.size) / SIDE_DIRECTIONS.size)
_DEPTHS = np.linspace(0.15, 0.85, 4)[:, None]


class Quantiles(NamedTuple):
    """Grey levels at one sixth, one half and five sixths of a sorted sample."""

    low: float
    median: float
    high: float


class EyeLevels(NamedTuple):
    pupil: Quantiles
    iris: Quantiles
    sclera: Quantiles


def sample_side_arcs(grey: np.ndarray, circle: Circle, relative_radii: Sequence[float]) -> np.ndarray:
    """(radii, 2, 12) float32 levels of an (H, W) image on the left and right arcs, at multiples of `circle.r`."""
    points = complex(circle.x, circle.y) + circle.r * np.outer(relative_radii, SIDE_DIRECTIONS)
    return sample_points(grey, points.real, points.imag).astype(np.float32).reshape(-1, *SIDE_DIRECTIONS.shape)


def measure_eye_levels(grey: np.ndarray, pupil: Circle, limbus: Circle) -> EyeLevels:
    """`grey` is an (H, W) uint8 image, in whose pixels the circles are."""
    pupil_centre, limbus_centre, sides = complex(pupil.x, pupil.y), complex(limbus.x, limbus.y), SIDE_DIRECTIONS.ravel()
    pupil_contour = pupil_centre + pupil.r * sides
    points = np.concatenate(
        [
            pupil_centre + pupil.r * _DEPTHS * _ALL_DIRECTIONS,
            pupil_contour + _DEPTHS * (limbus_centre + limbus.r * sides - pupil_contour),
            limbus_centre + limbus.r * (1.05 + 0.2 * _DEPTHS) * sides,
        ]
    )
    levels = np.sort(sample_points(grey, points.real, points.imag).reshape(3, -1).astype(np.float32))
    sixth = levels.shape[1] // 6
    return EyeLevels(*(Quantiles(*part) for part in levels[:, sixth :: 2 * sixth].tolist()))
