"""The inputs of the `verdict` model. Stored models read them by name, so a changed feature needs a new name.

None depends on the frame outside the iris, which differs between sensors and says nothing about matching.
"""

import math
from collections.abc import Mapping
from itertools import product

import cv2
import numpy as np

from limbal.geometry import Ellipse
from limbal.imaging.sampling import Window, sample_points
from limbal.quality.focus import Bands
from limbal.recognition.encoding import BLACK_OFFSET, standardize_sheet
from limbal.recognition.normalization import compute_rubber_sheet_grid
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT, SATURATED_LEVEL
from limbal.results import IrisInstance

LINEAR_MEASURES = (
    "usable_iris_area",
    "clear_iris_area",
    "iris_pupil_contrast",
    "pupil_dilation",
    "concentricity",
    "iris_sharpness",
    "interlace_comb",
    "iris_brightness",
    "flat_iris_area",
    "glare",
    "iris_in_frame",
)
# A larger radius in pixels, a higher confidence, or a limbus that is rounder does not help matching. Pixels that are
# not square give up to this ratio of its axes.
MAX_RADIUS, MAX_CONFIDENCE, MAX_AXIS_RATIO = 72, 0.8, 0.78
AMPLITUDE_FLOOR = 0.01  # grey levels
# The lower edges of the spectrum's bins, as indices of the cosine transform of the sheet's inner or outer half.
RADIAL_BINS, ANGULAR_BINS = (0, 2, 5, 9), (0, 20, 40, 72, 128)
# The pupil's edge is sampled to this many iris radii on either side, and averaged over each sector.
EDGE_EXTENT, EDGE_RING_COUNT, EDGE_SECTOR_COUNT, EDGE_RAY_COUNT = 0.13, 13, 12, 96

_HALVES = ("inner", "outer")
_SPECTRUM_NAMES = [f"{half}_power_{row}_{column}" for half, row, column in product(_HALVES, RADIAL_BINS, ANGULAR_BINS)]


def _build_bin_matrix(edges: tuple[int, ...], size: int) -> np.ndarray:
    """(bins, size) float32, 1 where an index lies in a bin."""
    return np.add.reduceat(np.eye(size, dtype=np.float32), edges)


_RADIAL_SUMS = _build_bin_matrix(RADIAL_BINS, RING_COUNT // 2)
_ANGULAR_SUMS = _build_bin_matrix(ANGULAR_BINS, RAY_COUNT).T.copy()


def compute_features(
    iris: IrisInstance,
    values: Mapping[str, float | None],
    bands: Bands,
    window: Window,
    crop: np.ndarray,
    mask: np.ndarray,
) -> dict[str, float]:
    """NaN where one cannot be measured. `window`, `crop` and `mask` are those of `decimate_iris`."""
    pupil, limbus = (window.map_ellipse_from_image(ellipse) for ellipse in (iris.pupil_ellipse, iris.limbus_ellipse))
    level = (values["iris_brightness"] or 0) + BLACK_OFFSET
    features = {name: math.nan if (value := values[name]) is None else value for name in LINEAR_MEASURES}
    for name in ("noise", "residual", "fine", "coarse", "fine_peak", "pupil_fine", "pupil_coarse"):
        features[f"log_{name}_contrast"] = math.log((getattr(bands, name) + AMPLITUDE_FLOOR) / level)
    return (
        features
        | {
            "log_level": math.log(level),
            "log_radius": math.log(min(iris.limbus.r, MAX_RADIUS)),
            "log_crop_radius": math.log(iris.limbus.r / window.scale),
            "axis_ratio": min(limbus.minor / limbus.major, MAX_AXIS_RATIO),
            "confidence": min(iris.confidence, MAX_CONFIDENCE),
            "pupil_visible": float(iris.pupil_visible),
            "anisotropy": bands.anisotropy,
        }
        | _measure_texture(crop, mask, pupil, limbus)
        | _measure_pupil_edge(crop, pupil, limbus)
    )


def _measure_texture(crop: np.ndarray, mask: np.ndarray, pupil: Ellipse, limbus: Ellipse) -> dict[str, float]:
    """Of the encoder's input. An iris's texture is radial, sparse and strongest near the pupil; noise is not."""
    x, y = compute_rubber_sheet_grid(pupil, limbus, RING_COUNT, RAY_COUNT)
    is_valid = cv2.remap(mask & cv2.inRange(crop, (1,), (SATURATED_LEVEL - 1,)), x, y, cv2.INTER_NEAREST)
    textures, weights, _ = standardize_sheet(sample_points(crop, x, y) & is_valid).reshape(3, 2, -1, RAY_COUNT)
    features, spectra = {}, []
    for half, texture, weight in zip(_HALVES, textures, weights, strict=True):
        count, power = cv2.countNonZero(weight), cv2.norm(texture, cv2.NORM_L2SQR) + 1
        features[f"{half}_area"] = math.sqrt(count / weight.size)
        features[f"{half}_power"] = power / (count + 1)
        features[f"{half}_uniformity"] = cv2.norm(texture, cv2.NORM_L1) / math.sqrt(power * (count + 1))
        spectra.append(_RADIAL_SUMS @ np.square(cv2.dct(texture)) @ _ANGULAR_SUMS / power)
    return features | dict(zip(_SPECTRUM_NAMES, np.log(np.ravel(spectra) + 1e-3).tolist(), strict=True))


def _measure_pupil_edge(crop: np.ndarray, pupil: Ellipse, limbus: Ellipse) -> dict[str, float]:
    """The steepest part of the edge's whole step, in three sectors by rank. Noise hides blur, but not from this."""
    extent = EDGE_EXTENT * limbus.circle.r
    inner, outer = (
        Ellipse(pupil.x, pupil.y, pupil.major + offset, pupil.minor + offset, pupil.angle)
        for offset in (-extent, extent)
    )
    samples = sample_points(crop, *compute_rubber_sheet_grid(inner, outer, EDGE_RING_COUNT, EDGE_RAY_COUNT))
    profiles = samples.reshape(EDGE_RING_COUNT, EDGE_SECTOR_COUNT, -1).sum(2, np.float32)
    steps = abs(profiles[2:] - profiles[:-2])
    slopes = sorted((steps.max(0) / (steps.sum(0) + 1)).tolist())
    return {"edge_slope_low": slopes[2], "edge_slope_median": slopes[6], "edge_slope_high": slopes[-2]}
