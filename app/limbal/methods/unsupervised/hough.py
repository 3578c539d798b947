"""Canny edge detection and the Hough transforms: section 2.2 of Ohmaid et al. (2020)."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limbal.geometry import Circle

# In radians. An edge votes only for circles whose outward normal is within this angle of its gradient.
ANGLE_TOLERANCE = 0.33
VOTE_SPACING = 2.5  # pixels between one edge's votes at the largest radius
# In radians. The limbus's two arcs are centred below the horizontal, away from the upper eyelid.
SIDE_ARC_OFFSET, SIDE_ARC_HALF_WIDTH = 0.25, 0.78
# Added to each side's votes, so that a circle with one occluded side keeps a non-zero geometric mean.
SIDE_VOTE_FLOOR = 0.03
# cv2.Canny takes integer gradients, so they are scaled until the half-weight slope has this magnitude.
HALF_WEIGHT_MAGNITUDE = 64
CANNY_THRESHOLDS = (12, 24)
PEAK_CENTROID_LEVEL = 0.6  # of the peak's votes

_PARABOLA_POSITIONS = np.linspace(-1, 1, 25)
_BINOMIAL_KERNEL = np.array([0.25, 0.5, 0.25], np.float32)


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge pixels as (N,) float32 arrays: coordinates, gradient angle in radians, and a weight from 0 to 1."""

    x: np.ndarray
    y: np.ndarray
    angle: np.ndarray
    weight: np.ndarray

    def select(self, mask: np.ndarray) -> Edges:
        indices = mask.nonzero()[0]  # faster than four boolean selections
        return Edges(self.x[indices], self.y[indices], self.angle[indices], self.weight[indices])

    def select_near_circle(self, circle: Circle, margin: float) -> Edges:
        """The edges within `margin` pixels of `circle` whose gradient points outwards."""
        dx, dy = self.x - circle.x, self.y - circle.y
        distance = np.sqrt(dx * dx + dy * dy)
        is_outward = dx * np.cos(self.angle) + dy * np.sin(self.angle) > 0.6 * distance
        return self.select(is_outward & (abs(distance - circle.r) < margin))

    def downscale(self, factor: float) -> Edges:
        """The edges on a grid whose cells are `factor` pixels wide, with the same total weight per cell of length."""
        offset = (factor - 1) / 2
        return Edges((self.x - offset) / factor, (self.y - offset) / factor, self.angle, self.weight / factor)

    def weigh_by_gradient(self, dx: np.ndarray, dy: np.ndarray) -> Edges:
        """The same edges, weighted by the slope of another image along their normals, from `compute_gradient`."""
        indices = (self.y * dx.shape[1] + self.x).astype(int)
        slope = np.maximum(dx.take(indices) * np.cos(self.angle) + dy.take(indices) * np.sin(self.angle), 0)
        return Edges(self.x, self.y, self.angle, slope / (slope + HALF_WEIGHT_MAGNITUDE))

    def draw_weights(self, shape: tuple[int, ...]) -> np.ndarray:
        """A float32 array of `shape`, zero except on the edges."""
        weights = np.zeros(shape, np.float32)
        weights[self.y.astype(int), self.x.astype(int)] = self.weight
        return weights


@dataclass(frozen=True, eq=False)
class CircleGrid:
    """The parameter space of a circular Hough transform: (R,) ascending radii and the centres' ranges, in pixels."""

    radii: np.ndarray
    rows: range
    columns: range

    @classmethod
    def from_centre(cls, radii: np.ndarray, x: float, y: float, x_margin: float, y_margin: float) -> CircleGrid:
        rows = range(round(y - y_margin), round(y + y_margin) + 1)
        return cls(radii, rows, range(round(x - x_margin), round(x + x_margin) + 1))


def compute_contrast(image: np.ndarray) -> float:
    """The standard deviation of an (H, W) image in grey levels, with a floor for blank images."""
    return cv2.meanStdDev(image)[1].item() + 2


def compute_gradient(image: np.ndarray, sigma: float, half_weight_slope: float) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) float32 x and y derivatives; `half_weight_slope` grey levels per pixel give HALF_WEIGHT_MAGNITUDE."""
    kernel = cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma, cv2.CV_32F)
    smooth = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel)
    scale = HALF_WEIGHT_MAGNITUDE / 8 / half_weight_slope
    return cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=scale), cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=scale)


def detect_canny_edges(image: np.ndarray, sigma: float, half_weight_slope: float) -> Edges:
    """The Canny edges of an (H, W) image. A slope of `half_weight_slope` grey levels per pixel gets a weight of 0.5."""
    dx, dy = compute_gradient(image, sigma, half_weight_slope)
    edge_map = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), *CANNY_THRESHOLDS, L2gradient=True)
    indices = (edge_map.ravel() > 0).nonzero()[0]
    dx, dy = dx.take(indices), dy.take(indices)
    magnitude = np.sqrt(dx * dx + dy * dy)
    y, x = np.array(np.divmod(indices, image.shape[1]), np.float32)
    return Edges(x, y, np.arctan2(dy, dx), magnitude / (magnitude + HALF_WEIGHT_MAGNITUDE))


def compute_circle_accumulator(edges: Edges, grid: CircleGrid, arc_radians: float = 2 * np.pi) -> np.ndarray:
    """The circular Hough transform H(x, y, r) of equations 3 to 5, for circles that are darker inside.

    Returns:
        (radii, rows, columns) float32 votes; about 1 for full-weight edges along an arc of `arc_radians`.
    """
    angle_count = math.ceil(2 * ANGLE_TOLERANCE * grid.radii[-1] / VOTE_SPACING) | 1
    angle_step = 2 * ANGLE_TOLERANCE / angle_count
    angles = edges.angle + (np.arange(angle_count, dtype=np.float32)[:, None] - angle_count // 2) * angle_step
    # A border of two cells takes the votes that fall outside the grid, and is removed after the smoothing.
    depth, height, width = len(grid.radii), len(grid.rows) + 4, len(grid.columns) + 4
    radii = grid.radii.astype(np.float32)[:, None, None]
    x = (edges.x + (2.5 - grid.columns.start) - radii * np.cos(angles)).clip(0.0, width - 1.0).astype(np.int32)
    cells = (edges.y + (2.5 - grid.rows.start) - radii * np.sin(angles)).clip(0.0, height - 1.0).astype(np.int32)
    cells *= width
    cells += x
    cells += np.arange(0, depth * height * width, height * width, dtype=np.int32)[:, None, None]
    weights = np.empty(cells.shape, np.float32)
    weights[:] = edges.weight * (2 * angle_step / arc_radians)
    votes = np.zeros((depth * height, width), np.float32)
    np.add.at(votes.ravel(), cells.ravel(), weights.ravel())
    # No real boundary is an exact circle, so a vote also counts for the neighbouring centres.
    return cv2.sepFilter2D(votes, -1, _BINOMIAL_KERNEL, _BINOMIAL_KERNEL).reshape(depth, height, width)[:, 2:-2, 2:-2]


def compute_limbus_accumulator(edges: Edges, grid: CircleGrid) -> np.ndarray:
    """The circular transform of the near-vertical edges alone, as the geometric mean of the left and right arcs.

    With a sum, one strong side, such as a shadow's edge, would outvote two moderate ones.
    """
    left, right = (
        compute_circle_accumulator(
            edges.select(np.cos(edges.angle - angle) > math.cos(SIDE_ARC_HALF_WIDTH)), grid, 2 * SIDE_ARC_HALF_WIDTH
        )
        + SIDE_VOTE_FLOOR
        for angle in (np.pi - SIDE_ARC_OFFSET, SIDE_ARC_OFFSET)
    )
    left *= right
    np.sqrt(left, left)
    left -= SIDE_VOTE_FLOOR
    return left


def find_peak_circle(votes: np.ndarray, grid: CircleGrid) -> tuple[Circle, float]:
    """The accumulator's maximum and its votes. The centroid of the peak gives sub-pixel parameters."""
    peak = np.unravel_index(votes.argmax(), votes.shape)
    neighbourhood = tuple(slice(max(index - 2, 0), index + 3) for index in map(int, peak))
    weights = np.maximum(votes[neighbourhood] - PEAK_CENTROID_LEVEL * votes[peak], 1e-9)
    offsets = np.indices(weights.shape).reshape(3, -1) @ weights.ravel() / weights.sum()
    depth, row, column = (part.start + offset for part, offset in zip(neighbourhood, offsets.tolist(), strict=True))
    radius = float(np.interp(depth, range(len(grid.radii)), grid.radii))
    return Circle(grid.columns.start + column, grid.rows.start + row, radius), float(votes[peak])


def find_hough_parabola(
    edge_weights: np.ndarray,
    limbus: Circle,
    curvatures: np.ndarray,
    slopes: np.ndarray,
    intercepts: tuple[float, float],
) -> tuple[np.ndarray, float]:
    """The parabolic Hough transform; with a single curvature of 0, the linear Hough transform.

    Args:
        edge_weights: (H, W) float32.
        intercepts: the two ends of the range to search.

    Returns:
        The (3,) coefficients of v = curvature u² + slope u + intercept, in iris radii from the centre of `limbus`,
        and the mean edge weight along that curve.
    """
    margin = round(limbus.r)
    padded = cv2.copyMakeBorder(cv2.transpose(edge_weights), 0, 0, margin, margin, cv2.BORDER_CONSTANT)
    u = _PARABOLA_POSITIONS
    min_intercept, row_count = min(intercepts), round(abs(intercepts[1] - intercepts[0]) * limbus.r)
    columns = np.rint(limbus.x + limbus.r * u).astype(int).clip(0, len(padded) - 1)
    v = curvatures[:, None, None] * u**2 + slopes[:, None] * u + min_intercept
    rows = np.rint(margin + limbus.y + limbus.r * v).astype(int).clip(0, padded.shape[1] - row_count)
    votes = np.full(len(u), 1 / len(u), np.float32) @ sliding_window_view(padded, row_count, 1)[columns, rows]
    curvature_index, slope_index, row = peak = np.unravel_index(votes.argmax(), votes.shape)
    coefficients = curvatures[curvature_index], slopes[slope_index], min_intercept + row / limbus.r
    return np.array(coefficients), float(votes[peak])
