"""Resampling, and coordinate transforms between an image and the windows in which the methods work."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from limbal.geometry import Box, Circle, Ellipse, Eyelid, Eyelids, Point

# Bilinear sampling aliases above this scale, so a lower pyramid level is sampled instead.
MAX_BILINEAR_SCALE = 1.7


@dataclass(frozen=True, slots=True)
class Window:
    """An axis-aligned sampling grid: its pixel (column, row) lies at (x + scale column, y + scale row) in the image."""

    x: float
    y: float
    scale: float
    width: int
    height: int

    @classmethod
    def from_centre(cls, x: float, y: float, side: float, size: int) -> Window:
        """A square of `size` pixels that covers `side` image pixels about (x, y)."""
        scale = side / size
        half_extent = scale * (size - 1) / 2
        return cls(x - half_extent, y - half_extent, scale, size, size)

    @classmethod
    def from_letterbox(cls, shape: tuple[int, ...], size: int) -> Window:
        """The smallest square that contains an image of `shape`."""
        height, width = shape[:2]
        return cls.from_centre((width - 1) / 2, (height - 1) / 2, max(width, height), size)

    @classmethod
    def from_shape(cls, shape: tuple[int, ...], size: int) -> Window:
        """A whole image of `shape`, with `size` pixels along its longer side."""
        height, width = shape[:2]
        return cls(0, 0, 1, width, height).resize(size / max(width, height))

    @property
    def matrix(self) -> np.ndarray:
        """The (2, 3) affine transform from this window to the image."""
        return _build_matrix(self.x, self.y, self.scale)

    @property
    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """The image coordinates of its pixels: (1, width) x and (height, 1) y, float32."""
        offsets = self.scale * np.arange(max(self.width, self.height), dtype=np.float32)
        return self.x + offsets[None, : self.width], self.y + offsets[: self.height, None]

    def translate(self, dx: float, dy: float) -> Window:
        return Window(self.x + dx, self.y + dy, self.scale, self.width, self.height)

    def crop(self, left: int, top: int, width: int, height: int) -> Window:
        return Window(self.x + self.scale * left, self.y + self.scale * top, self.scale, width, height)

    def resize(self, factor: float) -> Window:
        """The same area with `factor` times as many pixels a side."""
        scale = self.scale / factor
        offset = (scale - self.scale) / 2
        width, height = max(round(self.width * factor), 1), max(round(self.height * factor), 1)
        return Window(self.x + offset, self.y + offset, scale, width, height)

    def map_circle_to_image(self, circle: Circle) -> Circle:
        return Circle(self.x + self.scale * circle.x, self.y + self.scale * circle.y, self.scale * circle.r)

    def map_circle_from_image(self, circle: Circle) -> Circle:
        return Circle((circle.x - self.x) / self.scale, (circle.y - self.y) / self.scale, circle.r / self.scale)

    def map_eyelids_from_image(self, eyelids: Eyelids) -> Eyelids:
        def map_point(point: Point) -> Point:
            return (point[0] - self.x) / self.scale, (point[1] - self.y) / self.scale

        def map_eyelid(eyelid: Eyelid) -> Eyelid:
            start, end = map(map_point, eyelid.line)
            return Eyelid((start, end), tuple(map(map_point, eyelid.curve)), map_point((0, eyelid.cut_y))[1])

        return Eyelids(*(map_eyelid(eyelid) if eyelid else None for eyelid in (eyelids.upper, eyelids.lower)))

    def map_ellipse_from_image(self, ellipse: Ellipse) -> Ellipse:
        centre = self.map_circle_from_image(ellipse.circle)
        return Ellipse(centre.x, centre.y, ellipse.major / self.scale, ellipse.minor / self.scale, ellipse.angle)

    def map_ellipse_to_image(self, ellipse: Ellipse) -> Ellipse:
        x, y = self.x + self.scale * ellipse.x, self.y + self.scale * ellipse.y
        return Ellipse(x, y, ellipse.major * self.scale, ellipse.minor * self.scale, ellipse.angle)

    def compute_box(self, shape: tuple[int, ...]) -> Box:
        """The rows and columns of an image of `shape` that the window covers."""

        def compute_range(origin: float, count: int, limit: int) -> slice:
            first, last = origin - self.scale / 2, origin + self.scale * (count - 0.5)
            return slice(min(max(math.ceil(first), 0), limit), min(max(math.floor(last) + 1, 0), limit))

        return compute_range(self.y, self.height, shape[0]), compute_range(self.x, self.width, shape[1])

    def resample_to_image(self, values: np.ndarray, box: Box) -> np.ndarray:
        """Resample (height, width) `values` on this window to a non-empty `box` of the image's pixels."""
        rows, columns = box
        x, y = (columns.start - self.x) / self.scale, (rows.start - self.y) / self.scale
        return warp_affine(
            values, _build_matrix(x, y, 1 / self.scale), columns.stop - columns.start, rows.stop - rows.start
        )


@dataclass(frozen=True)
class CropSpec:
    """A square crop of `size` pixels about the iris, in which the limbus has a radius of `radius` pixels."""

    size: int
    radius: float

    def build_window(self, limbus: Circle) -> Window:
        return Window.from_centre(limbus.x, limbus.y, self.size * limbus.r / self.radius, self.size)


def _build_matrix(x: float, y: float, scale: float) -> np.ndarray:
    return np.array((scale, 0.0, x, 0.0, scale, y)).reshape(2, 3)


def warp_affine(
    image: np.ndarray,
    matrix: np.ndarray,
    width: int,
    height: int,
    interpolation: int = cv2.INTER_LINEAR,
    fill: float | None = None,
) -> np.ndarray:
    """Sample `image` at the (2, 3) `matrix` times each output pixel. The border is `fill`, or else replicated."""
    return cv2.warpAffine(
        image,
        matrix,
        (width, height),
        flags=interpolation | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
        borderValue=(fill or 0,) * 4,
    )


def sample_points(image: np.ndarray, x: np.ndarray, y: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Sample `image` at 2-D arrays of pixel coordinates, with a replicated border."""
    x, y = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
    return cv2.remap(image, x, y, interpolation, None, cv2.BORDER_REPLICATE)


class ImagePyramid:
    """An image and its 2x downsamplings, built on demand, so that any window is cheap and free of aliasing."""

    def __init__(self, image: np.ndarray) -> None:
        self.shape = image.shape
        self._levels = [image]

    def sample(self, window: Window) -> np.ndarray:
        image, factor = self._select_level(window.scale)
        x, y = (window.x + 0.5) / factor - 0.5, (window.y + 0.5) / factor - 0.5
        return warp_affine(image, _build_matrix(x, y, window.scale / factor), window.width, window.height)

    def warp_affine(self, matrix: np.ndarray, width: int, height: int, fill: float | None = None) -> np.ndarray:
        image, factor = self._select_level(math.hypot(matrix[0, 0], matrix[1, 0]))
        level_matrix = matrix / factor
        level_matrix[:, 2] += 0.5 / factor - 0.5
        return warp_affine(image, level_matrix, width, height, fill=fill)

    def _select_level(self, scale: float) -> tuple[np.ndarray, int]:
        """The finest level that does not alias at `scale`, and its downsampling factor."""
        level = 0
        while scale / 2**level > MAX_BILINEAR_SCALE and min(self._levels[level].shape[:2]) >= 2:
            level += 1
            if level == len(self._levels):
                self._levels.append(_downsample_2x(self._levels[-1]))
        return self._levels[level], 2**level


def _downsample_2x(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
