"""Anatomical coordinates (u, v), in iris radii, for the pixels of an image."""

import math
from functools import cached_property
from types import EllipsisType
from typing import Self

import cv2
import numpy as np

from training.synthetic.fields import Rng, Shape, compute_gaussian, generate_noise

Region = tuple[EllipsisType, slice, slice]


class Grid:
    """`matrix` (2, 3) maps (u, v, 1) to the pixel (x, y) of an image of `shape`. v increases towards the chin."""

    def __init__(self, matrix: np.ndarray, shape: Shape) -> None:
        self.matrix, self.shape = matrix, shape
        self.scale = math.hypot(*matrix[:, 1])  # pixels per iris radius

    @cached_property
    def u(self) -> np.ndarray:
        return self._compute_coordinate(0)

    @cached_property
    def v(self) -> np.ndarray:
        return self._compute_coordinate(1)

    def _compute_coordinate(self, axis: int) -> np.ndarray:
        dx, dy, offset = cv2.invertAffineTransform(self.matrix)[axis].tolist()
        y, x = (np.arange(size, dtype=np.float32) for size in self.shape)
        return (x * dx + offset) + (y * dy)[:, None]

    def project_points(self, u: np.ndarray | float, v: np.ndarray | float) -> np.ndarray:
        """Pixel positions (..., 2) of coordinates of equal shape."""
        return np.stack([u, v], -1) @ self.matrix[:, :2].T + self.matrix[:, 2]

    def move_origin(self, u: float, v: float) -> Self:
        return type(self)(np.column_stack([self.matrix[:, :2], self.project_points(u, v)]), self.shape)

    def crop_region(self, left: float, top: float, right: float, bottom: float) -> tuple[Region, Self]:
        """The index and grid of the pixels that cover a (u, v) box: at least 4 x 4, even outside the image."""
        corners = self.project_points(np.array([left, right, right, left]), np.array([top, top, bottom, bottom]))
        size = np.array(self.shape[::-1])
        start = np.clip(corners.min(0).astype(int), 0, size - 4)
        (x0, y0), (x1, y1) = start.tolist(), np.clip(corners.max(0).astype(int) + 2, start + 4, size).tolist()
        return np.s_[..., y0:y1, x0:x1], type(self)(self.matrix - [[0, 0, x0], [0, 0, y0]], (y1 - y0, x1 - x0))

    def reduce_resolution(self, factor: float) -> Self:
        """A grid of the same extent, aligned as `cv2.resize` aligns it, with `factor` times fewer pixels a side."""
        height, width = (max(round(size / factor), 4) for size in self.shape)
        ratio = np.array([[width / self.shape[1]], [height / self.shape[0]]])
        return type(self)(self.matrix * ratio + (ratio - 1) * [0, 0, 0.5], (height, width))

    def widen_edge(self, width: float) -> float:
        """`width` in iris radii, increased so that an edge spans at least one pixel."""
        return math.hypot(width, 0.9 / self.scale)

    def compute_blob(self, u: float, v: float, width: float, height: float) -> np.ndarray:
        return compute_gaussian(self.u - u, width) * compute_gaussian(self.v - v, height)

    def generate_texture(self, rng: Rng, period: float, aspect: float = 1.0) -> np.ndarray:
        """Noise with features `period` iris radii high and `aspect` times as wide."""
        pixels = max(period * self.scale, 1.5)
        return generate_noise(rng, self.shape, self.shape[0] / pixels, self.shape[1] / (pixels * aspect))
