"""Measures an overlay that two captures share, such as dirt on a window or a watermark, in their pupils.

A pupil has no texture of its own. So what two pupils share lies over the eyes, and over the irises too.
"""

from typing import NamedTuple

import cv2
import numpy as np

from limbal.geometry import Ellipse
from limbal.imaging.fitting import compute_median
from limbal.imaging.sampling import sample_points

# The patch's side in samples, and in limbus radii.
PATCH_SIZE, PATCH_EXTENT = 32, 0.9
# The int8 value of one deviation of the iris's texture, and the largest value in those deviations.
PATCH_UNIT, MAX_DEVIATIONS = 32, 2.5
HIGH_PASS_BOX = 7, 7
# In pixels: the margin kept from the pupil's edge and from reflections, whose halos are alike in every eye.
MARGIN_KERNEL = np.ones((5, 5), np.uint8)
MIN_REFLECTION_STEP = 40  # grey levels above the pupil's median
MAX_OFFSET = 4  # samples
# Added to the number of samples that two patches share, so that a small overlap has a small correlation.
PRIOR_SAMPLE_COUNT = 20

_OFFSETS = np.linspace(-PATCH_EXTENT / 2, PATCH_EXTENT / 2, PATCH_SIZE, dtype=np.float32)


class SharedOverlay(NamedTuple):
    """Of two pupil patches at their best offset. `covariance` is in units of the irises' variance."""

    correlation: float
    covariance: float
    sample_count: float


def _apply_high_pass(levels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    weights = (mask > 0).astype(np.float32)
    texture = levels - cv2.blur(levels * weights, HIGH_PASS_BOX) / (cv2.blur(weights, HIGH_PASS_BOX) + 1e-6)
    return cv2.GaussianBlur(texture * weights, (3, 3), 0) * weights


def extract_pupil_patch(crop: np.ndarray, iris_mask: np.ndarray, pupil: Ellipse, limbus: Ellipse) -> np.ndarray:
    """(PATCH_SIZE, PATCH_SIZE) int8: the texture of the pupil in an (H, W) uint8 `crop`, 0 where it is masked."""
    mask = np.zeros_like(crop)
    cv2.ellipse(mask, ((pupil.x, pupil.y), (2 * pupil.major - 2, 2 * pupil.minor - 2), pupil.angle), 1, -1)
    left, top, width, height = cv2.boundingRect(mask)
    if not width or not cv2.hasNonZero(iris_mask):
        return np.zeros((PATCH_SIZE, PATCH_SIZE), np.int8)
    deviation = 1.48 * compute_median(np.abs(_apply_high_pass(crop, iris_mask)[iris_mask > 0][::3])) + 0.1
    levels, mask = (plane[top : top + height, left : left + width] for plane in (crop, mask))
    mask &= levels < int(compute_median(levels[mask > 0])) + MIN_REFLECTION_STEP
    texture = _apply_high_pass(levels, cv2.erode(mask, MARGIN_KERNEL, borderValue=0))
    x, y = np.meshgrid(pupil.x - left + limbus.major * _OFFSETS, pupil.y - top + limbus.major * _OFFSETS)
    patch = sample_points(texture, x, y) / deviation
    # An overlay is spread over the pupil. What remains of a reflection or an eyelid is local, and is clipped.
    limit = min(2 * float(compute_median(np.abs(patch[patch != 0]))), MAX_DEVIATIONS) if patch.any() else 0
    return np.rint(PATCH_UNIT * patch.clip(-limit, limit)).astype(np.int8)


def measure_shared_overlay(reference_patch: bytes, probe_patch: bytes) -> SharedOverlay:
    reference, probe = (
        np.frombuffer(patch, np.int8).reshape(PATCH_SIZE, -1) / np.float32(PATCH_UNIT)
        for patch in (reference_patch, probe_patch)
    )
    reference = np.pad(reference, MAX_OFFSET)
    reference_mask, probe_mask = np.sign(abs(reference)), np.sign(abs(probe))
    products, counts, reference_energies, probe_energies = (
        cv2.matchTemplate(first, second, cv2.TM_CCORR)
        for first, second in (
            (reference, probe),
            (reference_mask, probe_mask),
            (reference**2, probe_mask),
            (reference_mask, probe**2),
        )
    )
    counts = np.maximum(counts, 0)
    correlations = (
        products / np.sqrt(abs(reference_energies * probe_energies) + 1e-3) * counts / (counts + PRIOR_SAMPLE_COUNT)
    )
    best = int(correlations.argmax())
    return SharedOverlay(correlations.item(best), products.item(best) / max(counts.item(best), 1), counts.item(best))
