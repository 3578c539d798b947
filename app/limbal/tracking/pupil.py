"""Fits the pupil's ellipse to its edge in the full-resolution frame.

The network draws the pupil on a coarse grid, so its diameter jitters by about three times as much as this fit's.
"""

import math
from typing import NamedTuple

import numpy as np

from limbal.detection.refinement import CropPrediction, IrisDetection
from limbal.geometry import Ellipse
from limbal.imaging.fitting import build_ellipse, compute_median
from limbal.imaging.polar import get_unit_vectors
from limbal.imaging.sampling import Window, sample_points

RAY_COUNT, MIN_RAY_COUNT = 64, 8
# Each ray is sampled at these multiples of the estimate's radius.
RAY_RADII, RAY_STEP = np.linspace(0.76, 1.24, 25, dtype=np.float32, retstep=True)
EDGE_ROW = len(RAY_RADII) // 2
# From the pupil's level, 0, to the iris's, 1. A blurred edge lies at 0.5 with a linear sensor, and higher with gamma.
EDGE_LEVEL, EDGE_RAMP_WIDTH = 0.55, 0.5
# As fractions of the contrast: a ray whose inner or outer level deviates this much from the median has no weight.
MAX_LEVEL_DEVIATIONS = np.array([[0.5], [0.7]], np.float32)
# In pupil radii: the Cauchy scale of each reweighting round, and the correction below which no further pass runs.
OUTLIER_SCALES, MAX_FINAL_CORRECTION = (0.04, 0.02), 0.04
MAX_PASS_COUNT = 3
# In rays: the weights of the priors on the size, the centre and the two terms of the eccentricity.
PRIOR_WEIGHTS = np.array([0.05, 0.05, 0.05, 1.0, 1.0])

_COSINES, _SINES = get_unit_vectors(RAY_COUNT)
_RAY_GRID = np.insert(np.array([np.outer(RAY_RADII, _COSINES).ravel(), np.outer(RAY_RADII, _SINES).ravel()]), 2, 1, 0)
# To first order, the radius of an ellipse near the unit circle is a sum of these harmonics.
_HARMONICS = np.array([np.ones(RAY_COUNT), _COSINES, _SINES, _COSINES**2 - _SINES**2, 2 * _COSINES * _SINES])


class PupilFit(NamedTuple):
    """`edge_support` is the weighted fraction of the contour on which the edge was measured, from 0 to 1."""

    ellipse: Ellipse
    edge_support: float


def fit_pupil_edge(grey: np.ndarray, detection: IrisDetection) -> PupilFit:
    """The whole pupil, dark or bright, in an (H, W) uint8 frame. It is the network's estimate if no edge shows."""
    fit = PupilFit(detection.pupil, 0.0)
    for _ in range(MAX_PASS_COUNT):
        estimate = fit.ellipse
        fit = _correct_estimate(grey, estimate, detection)
        if fit.ellipse.circle.compute_max_distance(estimate.circle) < MAX_FINAL_CORRECTION * estimate.major:
            break
    return fit


def _correct_estimate(grey: np.ndarray, estimate: Ellipse, detection: IrisDetection) -> PupilFit:
    """One robust least-squares step, in the coordinates in which `estimate` is the unit circle."""
    eccentricity = _compute_eccentricity(estimate)
    linear = _build_stretch(0, *eccentricity) * ((estimate.major + estimate.minor) / 2)
    transform = np.column_stack([linear, (estimate.x, estimate.y)])
    x, y = transform.astype(np.float32).dot(_RAY_GRID).reshape(2, -1, RAY_COUNT)
    is_clear = _find_clear_points(detection.prediction, x[None, EDGE_ROW], y[None, EDGE_ROW])
    if (clear_count := np.count_nonzero(is_clear)) < MIN_RAY_COUNT:
        return PupilFit(estimate, 0.0)
    offsets, edge_weights = _locate_edges(sample_points(grey, x, y).astype(np.float32), is_clear)
    if np.count_nonzero(edge_weights) < MIN_RAY_COUNT:
        return PupilFit(estimate, 0.0)
    # Half a contour leaves the eccentricity open. Gaze foreshortens the limbus equally, so that supplies the prior.
    prior = np.zeros(len(_HARMONICS))
    prior[3:] = min(2 - 2 * clear_count / RAY_COUNT, 1) * (
        _compute_eccentricity(detection.limbus_ellipse) - eccentricity
    )
    residuals = offsets - compute_median(offsets[edge_weights > 0])
    for scale in OUTLIER_SCALES:
        weights = edge_weights / (1 + (residuals / scale) ** 2)
        design = _HARMONICS * weights
        terms = np.linalg.solve(
            design @ _HARMONICS.T + np.diag(PRIOR_WEIGHTS), design @ offsets + PRIOR_WEIGHTS * prior
        )
        residuals = offsets - terms @ _HARMONICS
    size, dx, dy, *stretch = terms.tolist()
    axes = linear @ _build_stretch(size, *stretch)
    (xx, xy), (_, yy) = (axes @ axes.T).tolist()
    centre_x, centre_y = transform @ (dx, dy, 1)
    return PupilFit(build_ellipse(centre_x, centre_y, xx, xy, yy), float(weights.sum()) / RAY_COUNT)


def _locate_edges(rays: np.ndarray, is_clear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edge's offset from the estimate on each of the (radius, angle) `rays`, in radii, and its weight, 0 to 1."""
    levels = np.array([rays[:3].sum(0) / 3, rays[-4:].sum(0) / 4])
    pupil_level, iris_level = compute_median(levels[:, is_clear]).tolist()
    contrast = iris_level - pupil_level or math.inf
    deviations = (levels - [[pupil_level], [iris_level]]) / (MAX_LEVEL_DEVIATIONS * contrast)
    weights = np.maximum(1 - deviations**2, 0).prod(0) * is_clear * math.isfinite(contrast)
    # Integrating a ramp about the threshold gives the crossing with sub-sample precision and little noise.
    thresholds = pupil_level + EDGE_LEVEL * (levels[1] - pupil_level)
    ramp = np.minimum(np.maximum((thresholds - rays) / (EDGE_RAMP_WIDTH * contrast), -0.5), 0.5)
    return RAY_STEP * ramp.sum(0), weights


def _find_clear_points(prediction: CropPrediction, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(N,) bool: whether no eyelid, lash or reflection covers each of the (1, N) image points."""

    def sample_logits(logits: np.ndarray, window: Window) -> np.ndarray:
        return sample_points(logits, (x - window.x) / window.scale, (y - window.y) / window.scale)[0]

    occluder_logits = np.maximum(prediction.lash_logits, prediction.reflection_logits)
    is_visible = sample_logits(prediction.visible_logits, prediction.region_window) > 0
    return is_visible & (sample_logits(occluder_logits, prediction.window) < 0)


def _compute_eccentricity(ellipse: Ellipse) -> np.ndarray:
    """The coefficients of cos 2θ and sin 2θ in the ellipse's radius, relative to its mean radius."""
    angle, amplitude = (
        math.radians(2 * ellipse.angle),
        (ellipse.major - ellipse.minor) / (ellipse.major + ellipse.minor),
    )
    return np.array([amplitude * math.cos(angle), amplitude * math.sin(angle)])


def _build_stretch(size: float, cosine_term: float, sine_term: float) -> np.ndarray:
    """The symmetric (2, 2) matrix that adds these harmonics to the radius of the unit circle."""
    return np.array([[1 + size + cosine_term, sine_term], [sine_term, 1 + size - cosine_term]])
