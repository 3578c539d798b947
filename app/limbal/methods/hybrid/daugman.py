"""Daugman's integro-differential operator, as modified in section 2 of Tikhonova and Pavelyeva (2020)."""

from dataclasses import dataclass

import cv2
import numpy as np

from limbal.geometry import Circle, Point
from limbal.imaging.polar import apply_circular_median, get_unit_vectors
from limbal.imaging.sampling import sample_points

# Lengths are in pixels of a crop that is centred on the iris, whose radius is about 105 as in the paper's images.
# The spacing of the centres in each pass. The first pass covers the whole search space.
GRID_STEPS = (4.0, 2.0, 1.0, 0.4)
WHOLE_CIRCLE = np.linspace(0, 2 * np.pi, 64, endpoint=False)
ARC_POINT_COUNT = 48
EDGE_QUANTILE, IRIS_LEVEL_QUANTILE = 0.3, 0.8
OUTLINE_RAY_COUNT = 256
OUTLINE_MARGIN = 0.12  # of the pupil's radius

_GLINT_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
# The offset keeps the noise of black pixels from dominating.
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 30)


@dataclass(frozen=True)
class SearchSpace:
    """The circles that the operator tries for one boundary, and its smoothing, in pixels.

    Attributes:
        max_offset: of a circle's centre from the search's origin, along each axis.
        prior_scales: the x and y offsets at which a circle's response is halved.
    """

    min_radius: float
    max_radius: float
    max_offset: float
    prior_scales: tuple[float, float]
    sigma: float


PUPIL_SEARCH = SearchSpace(min_radius=10, max_radius=82, max_offset=32, prior_scales=(28, 28), sigma=1.0)
# Side arcs barely constrain the height of the limbus, so its vertical prior is the narrower one.
LIMBUS_SEARCH = SearchSpace(min_radius=88, max_radius=120, max_offset=16, prior_scales=(20, 8), sigma=3.0)


def remove_glints(crop: np.ndarray) -> np.ndarray:
    """A morphological opening of an (H, W) uint8 crop."""
    return cv2.morphologyEx(crop, cv2.MORPH_OPEN, _GLINT_KERNEL)


def locate_pupil(image: np.ndarray) -> Circle:
    """Equation 1 on whole circles, anywhere in the iris of a square uint8 `image`."""
    centre = (len(image) - 1) / 2
    # On a logarithmic scale the pupil's edge outweighs the edges between brighter regions, such as an eyelid's.
    # Clipping at the iris's level removes the edges of large reflections.
    lower_iris = image[len(image) * 2 // 5 : -len(image) // 5 : 4, len(image) // 6 : -len(image) // 6 : 4]
    iris_level = np.sort(lower_iris, None)[int(IRIS_LEVEL_QUANTILE * lower_iris.size)]
    log_image = cv2.LUT(image, np.minimum(_LOG_LEVELS, _LOG_LEVELS[iris_level]))
    return maximize_operator(log_image, (centre, centre), PUPIL_SEARCH, WHOLE_CIRCLE)


def locate_limbus(image: np.ndarray, pupil: Circle, iris_centre: Point, side_arcs: np.ndarray) -> Circle:
    """Equation 1 on `side_arcs`, about the midpoint between `pupil` and `iris_centre` in an (H, W) uint8 `image`."""
    origin = (pupil.x + iris_centre[0]) / 2, (pupil.y + iris_centre[1]) / 2
    return maximize_operator(image.astype(np.float32), origin, LIMBUS_SEARCH, side_arcs)


def measure_edge_step(image: np.ndarray, circle: Circle, angles: np.ndarray, offset: float) -> float:
    """The rise in log grey level, from `offset` pixels inside `circle` to as far outside, that most `angles` exceed.

    The operator takes a mean, which a short, strong edge can dominate; this quantile needs an edge on both sides.
    """
    radii = np.array([[circle.r - offset], [circle.r + offset]])
    samples = sample_points(image, circle.x + radii * np.cos(angles), circle.y + radii * np.sin(angles))
    inner, outer = _LOG_LEVELS[samples]
    return float(np.sort(outer - inner)[int(EDGE_QUANTILE * len(angles))])


def apply_integro_differential_operator(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, radii: np.ndarray, angles: np.ndarray, sigma: float
) -> np.ndarray:
    """Equation 1: the Gaussian-smoothed radial derivative of the mean grey level along each contour.

    Args:
        image: (H, W) float32.
        x, y: (C, 1) float32 centres in pixels.
        radii: (R,) evenly spaced, in pixels, as is `sigma`.
        angles: (A,) points of the contour in radians.

    Returns:
        (C, R) float32, on an arbitrary scale.
    """
    spacing = radii[1] - radii[0]
    margin = int(np.ceil(2.4 * sigma / spacing))
    sampled_radii = np.maximum(radii[0] + spacing * np.arange(-margin, len(radii) + margin), 0)
    dx, dy = (np.outer(sampled_radii, axis(angles)).astype(np.float32).ravel() for axis in (np.cos, np.sin))
    integrals = sample_points(image, x + dx, y + dy).reshape(-1, len(angles)) @ np.ones(len(angles), np.float32)
    offsets = np.arange(-margin, margin + 1, dtype=np.float32) * float(spacing / sigma)
    gaussian_derivative = offsets * np.exp(-(offsets**2) / 2)
    return cv2.filter2D(integrals.reshape(len(x), -1), -1, gaussian_derivative[None])[:, margin:-margin]


def maximize_operator(image: np.ndarray, origin: Point, space: SearchSpace, angles: np.ndarray) -> Circle:
    """The circle of `space` with the greatest response in an (H, W) float32 `image`, searched from coarse to fine."""
    (centre_x, centre_y), margin, min_radius, max_radius = origin, space.max_offset, space.min_radius, space.max_radius
    (origin_x, origin_y), (scale_x, scale_y) = origin, space.prior_scales
    for step in GRID_STEPS:
        is_coarse = step == GRID_STEPS[0]
        offsets = step * np.arange(-round(margin / step), round(margin / step) + 1, dtype=np.float32)
        x, y = (centre_x + offsets).repeat(len(offsets)), np.tile(centre_y + offsets, len(offsets))
        spacing = max(step, 1)
        radii = np.arange(min_radius, max_radius + spacing, spacing)
        response = apply_integro_differential_operator(
            cv2.blur(image, (5, 5)) if is_coarse else image,
            x[:, None],
            y[:, None],
            radii,
            angles[:: 3 if is_coarse else 1],
            max(space.sigma, 0.8 * step),
        )
        prior = 1 / (1 + ((x - origin_x) / scale_x) ** 2 + ((y - origin_y) / scale_y) ** 2)
        centre_index, radius_index = divmod(int((response * prior[:, None]).argmax()), len(radii))
        centre_x, centre_y, radius = float(x[centre_index]), float(y[centre_index]), float(radii[radius_index])
        margin = step
        min_radius, max_radius = max(radius - step - 1, space.min_radius), radius + step + 1
    before, peak, after = response[centre_index].take([radius_index - 1, radius_index, radius_index + 1], mode="clip")
    vertex = np.clip((before - after) / min(2 * (before - 2 * peak + after), -1e-6), -0.5, 0.5)
    return Circle(centre_x, centre_y, radius + float(vertex))


def compute_side_arcs(image: np.ndarray, pupil: Circle) -> np.ndarray:
    """Equation 2: (ARC_POINT_COUNT,) angles on four arcs, which divide 90 degrees by their quadrants' mean intensity.

    Eyelashes and shadows darken a quadrant, so its arc is the shortest.
    """
    row, column = round(pupil.y), round(pupil.x)
    quadrants = (image[row:, column:], image[row:, :column], image[:row, :column], image[:row, column:])
    intensities = np.array([cv2.mean(quadrant)[0] if quadrant.size else 0 for quadrant in quadrants]) + 1e-6
    lower_right, lower_left, upper_left, upper_right = np.pi / 2 * intensities / intensities.sum()
    right_count = round(ARC_POINT_COUNT * (upper_right + lower_right) / (np.pi / 2))
    right_arc = np.linspace(-upper_right, lower_right, right_count)
    return np.concatenate([right_arc, np.pi + np.linspace(-lower_left, upper_left, ARC_POINT_COUNT - right_count)])


def refine_pupil_boundary(image: np.ndarray, pupil: Circle) -> np.ndarray:
    """Figure 2: the Canny edge of the polar image that is nearest to `pupil` on each ray of an (H, W) uint8 `image`.

    Returns:
        (OUTLINE_RAY_COUNT,) radii in pixels; the circle's own on a ray without an edge.
    """
    margin = max(round(OUTLINE_MARGIN * pupil.r), 2)
    offsets = np.arange(-margin - 2, margin + 2.1, 0.5)
    cos, sin = get_unit_vectors(OUTLINE_RAY_COUNT)
    radii = (pupil.r + offsets)[:, None]
    polar = cv2.GaussianBlur(sample_points(image, pupil.x + radii * cos, pupil.y + radii * sin), (7, 7), 0)
    gradient = cv2.Sobel(polar, cv2.CV_32F, 0, 1)
    median_peak = max(float(np.median(gradient.max(0))), 1.0)
    edges = cv2.Canny(polar, 0.4 * median_peak, 0.7 * median_peak) > 0
    edges &= (gradient > 0) & (abs(offsets) <= margin)[:, None]
    nearest = np.where(edges, abs(offsets)[:, None], np.inf).argmin(0)
    return pupil.r + apply_circular_median(np.where(edges.any(0), offsets[nearest], 0))
