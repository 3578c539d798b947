"""Circle and ellipse fits. `points` is (N, 2) x and y in pixels, and `weights` is (N,)."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse

# The mean distance, in pixels, from a region's boundary to the centres of its contour pixels.
CONTOUR_INSET = 0.45
MIN_GAZE_RADIUS = 12.0  # pixels
FRONTAL_AXIS_RATIO = 0.97


def compute_median(values: np.ndarray) -> np.ndarray:
    """The upper median along the last axis, at a tenth of the overhead of `np.median`."""
    return np.sort(values)[..., values.shape[-1] // 2]


def build_ellipse(x: float, y: float, xx: float, xy: float, yy: float) -> Ellipse:
    """From its shape matrix, whose eigenvalues are the squared semi-axes."""
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    major, minor = (math.sqrt(max(eigenvalue, 1e-9)) for eigenvalue in (mean + spread, mean - spread))
    return Ellipse(float(x), float(y), major, minor, math.degrees(math.atan2(2 * xy, xx - yy)) / 2)


def fit_moment_ellipse(region: np.ndarray) -> Ellipse | None:
    """The ellipse with a region's centroid, area and eccentricity; None for an empty region.

    Args:
        region: (H, W) float32 weights from 0 to 1, or an (N, 2) int32 contour.
    """
    moments = cv2.moments(region)
    area, xx, xy, yy = (moments[name] for name in ("m00", "mu20", "mu11", "mu02"))
    determinant = xx * yy - xy * xy
    if area < 1 or determinant <= 0:
        return None
    scale = area / math.pi / math.sqrt(determinant)
    return build_ellipse(moments["m10"] / area, moments["m01"] / area, scale * xx, scale * xy, scale * yy)


def fit_ellipse(points: np.ndarray, regularization: float = 0.0, weights: np.ndarray | None = None) -> Ellipse:
    """Algebraic least squares. `regularization` penalizes eccentricity, which stabilizes a fit to short arcs."""
    weights = np.ones(len(points)) if weights is None else weights
    origin = points.mean(0)
    scale = float(np.sqrt(((points - origin) ** 2).sum(1).mean())) or 1.0
    x, y = ((points - origin) / scale).T
    # x² + y² = a (x² - y²) + 2 b x y + 2 c x + 2 d y + e, which is a circle when a = b = 0.
    design = np.stack([x * x - y * y, 2 * x * y, 2 * x, 2 * y, np.ones_like(x)])
    ridge = np.diag([regularization, regularization, 0, 0, 0]) * weights.sum() + 1e-9 * np.eye(5)
    a, b, c, d, e = np.linalg.solve((design * weights) @ design.T + ridge, (design * weights) @ (x * x + y * y))
    if math.hypot(a, b) > 0.9:  # nearly a parabola
        return fit_ellipse(points, 4 * regularization + 1e-3, weights)
    inverse = np.linalg.inv([[1 - a, -b], [-b, 1 + a]])
    centre = inverse @ (c, d)
    shape_matrix = inverse * (e + centre @ (c, d)) * scale**2
    centre_x, centre_y = origin + scale * centre
    return build_ellipse(centre_x, centre_y, shape_matrix[0, 0], shape_matrix[0, 1], shape_matrix[1, 1])


def solve_three_equations(rows: np.ndarray | Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """The solution of a 3x4 augmented matrix; zeros if it is singular. NumPy's solver takes four times as long."""
    matrix = np.asarray(rows, float)
    is_solved, solution = cv2.solve(matrix[:, :3], matrix[:, 3:])
    x, y, z = solution.ravel().tolist() if is_solved else (0.0, 0.0, 0.0)
    return x, y, z


def fit_circle(points: np.ndarray, weights: np.ndarray) -> Circle:
    """Kåsa's fit: weighted least squares on x² + y² = a x + b y + c."""
    design = np.empty((4, len(points)))
    design[:2], design[2] = points.T, 1
    design[3] = design[0] * design[0] + design[1] * design[1]
    a, b, c = solve_three_equations((design[:3] * weights.astype(float)).dot(design.T))
    return Circle(a / 2, b / 2, math.sqrt(max(c + (a * a + b * b) / 4, 0)))


def compute_elliptical_radius(ellipse: Ellipse, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """0 at the ellipse's centre and 1 on its boundary. `x` and `y` are pixel coordinates that broadcast."""
    cos, sin = math.cos(math.radians(ellipse.angle)), math.sin(math.radians(ellipse.angle))
    dx, dy = x - ellipse.x, y - ellipse.y
    u = dx * (cos / ellipse.major) + dy * (sin / ellipse.major)
    v = dy * (cos / ellipse.minor) - dx * (sin / ellipse.minor)
    return np.sqrt(u * u + v * v)  # several times as fast as `hypot`


def extract_boundary_points(mask: np.ndarray) -> np.ndarray:
    """The (N, 2) midpoints between the pixels of an (H, W) boolean mask and their outside neighbours, unordered."""
    rows, columns = np.nonzero(mask[:, 1:] != mask[:, :-1])
    horizontal_transitions = np.stack([columns + 0.5, rows], 1)
    rows, columns = np.nonzero(mask[1:] != mask[:-1])
    return np.concatenate([horizontal_transitions, np.stack([columns, rows + 0.5], 1)])


def estimate_off_axis_degrees(limbus: Ellipse) -> float | None:
    """The gaze angle that foreshortens a circular limbus to this ellipse; None if it is too small to measure."""
    if limbus.minor < MIN_GAZE_RADIUS:
        return None
    # Even a frontal limbus is a little wider than tall, so a vertical compression is discounted by that much.
    frontal_ratio = 1 - (1 - FRONTAL_AXIS_RATIO) * math.cos(math.radians(limbus.angle)) ** 2
    return math.degrees(math.acos(min(limbus.minor / limbus.major / frontal_ratio, 1)))
