"""The iris code: the signs of the `iris_code` model's responses to the rubber sheet."""

import hashlib
import math

import cv2
import numpy as np

from limbal.inference.manifest import FALLBACK_WEIGHTS, get_bundled_models_directory, read_model
from limbal.inference.session import open_session
from limbal.recognition.correlation import (
    IS_SMALL_ROTATION,
    compute_scores,
    compute_spectra,
    estimate_correlation_area,
)
from limbal.recognition.sheets import Sheet, extract_sheet
from limbal.recognition.template import Calibration, Template
from limbal.results import Segmentation

# Increase it whenever a sheet and a model give another template, or a template other bytes.
ENCODING_VERSION = 2
# Added before the logarithm, which would otherwise amplify the noise of dark pixels.
BLACK_OFFSET = 10
# Rays by rings. The illumination is a mean along one ring, so that circular edges, which every eye has, cancel.
EROSION_BOX, ILLUMINATION_BOX, CONTRAST_BOX = (3, 1), (25, 1), (25, 9)
# In log levels. Keeps the rounding noise of a blank iris from being amplified into texture.
CONTRAST_FLOOR = 0.008
CONTRAST_LAG, INNER_RINGS, OUTER_RINGS = 3, slice(2, 7), slice(14, 28)

_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + BLACK_OFFSET)
_EROSION_KERNEL = np.ones(EROSION_BOX[::-1], np.uint8)
_PADDING = 32


def standardize_sheet(levels: np.ndarray) -> np.ndarray:
    """The model's input: a sheet's log `levels` less their local mean and over their local deviation.

    Returns:
        (3, RING_COUNT, RAY_COUNT) float32: that texture, its mask, and the deviation. Masked texture is 0, so that
        it adds no edges.
    """
    padded = cv2.copyMakeBorder(levels, 0, 0, _PADDING, _PADDING, cv2.BORDER_WRAP)
    weights = (cv2.erode(padded, _EROSION_KERNEL) > 0).astype(np.float32)

    def compute_local_mean(values: np.ndarray, box: tuple[int, int]) -> np.ndarray:
        return cv2.blur(values, box) / (cv2.blur(weights, box) + 1e-6)

    texture = cv2.LUT(padded, _LOG_LEVELS) * weights
    texture -= compute_local_mean(texture, ILLUMINATION_BOX) * weights
    deviations = np.sqrt(np.abs(compute_local_mean(texture * texture, CONTRAST_BOX)) + CONTRAST_FLOOR**2)
    texture /= deviations
    return np.stack([plane[:, _PADDING:-_PADDING] for plane in (texture, weights, deviations)])


def _measure_contrast(levels: np.ndarray) -> float:
    """The logarithm of the mean step between valid samples CONTRAST_LAG rays apart, over their level."""
    first, second = levels[:, CONTRAST_LAG:], levels[:, :-CONTRAST_LAG]
    is_valid = cv2.min(first, second)
    step, level = (cv2.mean(values, is_valid)[0] for values in (cv2.absdiff(first, second), first))
    return math.log(step / (level + BLACK_OFFSET) + CONTRAST_FLOOR / 4)


class IrisEncoder:
    """`identity` is a hash that two encoders share only if they give the same templates."""

    def __init__(self, model: bytes) -> None:
        self.identity = hashlib.sha256(model + bytes([ENCODING_VERSION])).hexdigest()
        self._session = open_session(model)
        self._plane_count = self._session.get_inputs()[0].shape[1]
        metadata = self._session.get_modelmeta().custom_metadata_map
        if "pattern_model" not in metadata:
            fallback = open_session(read_model(get_bundled_models_directory(FALLBACK_WEIGHTS), "iris_code"))
            metadata = fallback.get_modelmeta().custom_metadata_map | metadata
        self.calibration = Calibration(float(metadata["threshold_score"]), metadata["pattern_model"])

    def encode_iris(self, result: Segmentation) -> Template:
        return self.encode_sheet(extract_sheet(result))

    def encode_sheet(self, sheet: Sheet) -> Template:
        planes = standardize_sheet(sheet.levels)[: self._plane_count]
        code, mirrored_code = self._compute_code(planes), self._compute_code(planes[..., ::-1])
        area = estimate_correlation_area(code)
        spectra = compute_spectra(code, area)
        mirror_score = compute_scores(spectra, compute_spectra(mirrored_code, area)).max()
        rotation_score = compute_scores(spectra, spectra)[..., ~IS_SMALL_ROTATION].max()
        # Each product of two bits counts twice in a code's score against itself.
        symmetry = float(max(mirror_score, rotation_score)) / math.sqrt(2)
        bits = np.packbits([code > 0, code < 0]).tobytes()
        inner, outer = (_measure_contrast(sheet.levels[rings]) for rings in (INNER_RINGS, OUTER_RINGS))
        patch, periodic_fraction = sheet.pupil_patch.tobytes(), sheet.periodic_fraction
        return Template(code.shape, bits, patch, area, symmetry, periodic_fraction, inner, outer, self.calibration)

    def _compute_code(self, planes: np.ndarray) -> np.ndarray:
        """A response between -1 and 1 has an unreliable sign, and is masked."""
        responses = self._session.run(None, {"sheet": np.ascontiguousarray(planes[None])})[0][0]
        return (responses > 1).view(np.int8) - (responses < -1).view(np.int8)
