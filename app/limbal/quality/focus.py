"""Defocus, motion, noise and lost detail, measured on the iris alone."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.fitting import compute_median
from limbal.imaging.sampling import sample_points

# In iris radii: the finest of three Gaussians an octave apart, and the distance kept from the mask's edge.
FINE_SIGMA, MASK_EROSION = 0.016, 0.08
# Below this radius in pixels, the fine band lies above the Nyquist frequency.
MIN_SHARPNESS_RADIUS = 28
MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 64, 3500
# An amplitude is the mean of this fraction of the absolute responses; the largest may be unmasked eyelashes.
TRIMMED_FRACTION = 0.8
# Strong texture keeps the ratio high under a moderate blur, which empties the band above the finest Gaussian. So the
# ratio is capped by that band's, times this gain, at which the cap rarely applies to a sharp image.
RESIDUAL_GAIN = 1.1
COMB_ROW_COUNT, FLAT_ROW_COUNT, ANISOTROPY_SAMPLE_COUNT = 64, 48, 1500

# Immerkaer's noise estimation kernel, scaled to unit gain for white noise.
_NOISE_KERNEL = np.array([1, -2, 1], np.float32) / np.float32(math.sqrt(6))
_TRIMMED_MEAN_RATIO = 0.7  # to the whole mean, for the absolute value of a normal variable
# (2, 1, N) x and y in pupil radii: a grid that stays clear of the pupil's edge.
_GRID = np.mgrid[-0.6:0.6:13j, -0.6:0.6:13j].astype(np.float32)
_PUPIL_POINTS = _GRID[:, None, np.hypot(*_GRID) < 0.65]


class Bands(NamedTuple):
    """Amplitudes of the usable iris in grey levels, each NaN if too little of it is visible.

    Attributes:
        noise: the deviation of white noise that would give its finest detail.
        residual, fine, coarse: above the finest Gaussian, and between the three Gaussians.
        fine_peak: the mean of the fine band's largest responses.
        pupil_fine, pupil_coarse: the medians of those bands in the pupil, which has noise but no texture.
        anisotropy: the fine band's greatest difference in four directions, over that across it. Motion raises it.
        sharpness: `fine` over `coarse`, each less the noise in its band.
    """

    noise: float = math.nan
    residual: float = math.nan
    fine: float = math.nan
    coarse: float = math.nan
    fine_peak: float = math.nan
    pupil_fine: float = math.nan
    pupil_coarse: float = math.nan
    anisotropy: float = math.nan
    sharpness: float = math.nan


def measure_bands(crop: np.ndarray, mask: np.ndarray, pupil: Circle, radius: float) -> Bands:
    """`crop` and `mask` are those of `decimate_iris`; `pupil` and the iris's `radius` are in their pixels."""
    kernels, erosion_kernel, noise_gains = _build_filters(max(round(radius), 1))
    indices = cv2.erode(mask, erosion_kernel, borderValue=0).ravel().view(bool).nonzero()[0]
    if len(indices) < MIN_SAMPLE_COUNT:
        return Bands()
    crop, indices = crop.astype(np.float32), indices[:: len(indices) // MAX_SAMPLE_COUNT + 1].copy()
    filtered = [cv2.sepFilter2D(crop, -1, kernel, kernel) for kernel in kernels]
    responses = np.array([plane.take(indices) for plane in (crop, *filtered)])
    noise = cv2.norm(responses[4], cv2.NORM_L1) / len(indices)
    bands = abs(responses[:3] - responses[1:4])
    kept_count = int(TRIMMED_FRACTION * len(indices))
    bands.partition(kept_count)
    residual, fine, coarse = (cv2.norm(band[:kept_count], cv2.NORM_L1) / kept_count for band in bands)
    fine_power, coarse_power = (
        amplitude**2 - gain * (_TRIMMED_MEAN_RATIO * noise) ** 2
        for amplitude, gain in zip((fine, coarse), noise_gains, strict=True)
    )
    sharpness = 0.0
    if min(fine_power, coarse_power) >= 1e-6:
        sharpness = min(math.sqrt(fine_power / coarse_power), RESIDUAL_GAIN * residual / coarse)
    fine_band, x, y = filtered[0] - filtered[1], *(pupil.r * _PUPIL_POINTS + np.float32([[[pupil.x]], [[pupil.y]]]))
    pupil_bands = abs(
        np.vstack([sample_points(band, x, y, cv2.INTER_NEAREST) for band in (fine_band, filtered[1] - filtered[2])])
    )
    pupil_fine, pupil_coarse = compute_median(pupil_bands).tolist()
    return Bands(
        noise * math.sqrt(math.pi / 2),
        residual,
        fine,
        coarse,
        cv2.norm(bands[1, kept_count:], cv2.NORM_L1) / (len(indices) - kept_count),
        pupil_fine,
        pupil_coarse,
        _compute_anisotropy(fine_band, indices[:: len(indices) // ANISOTROPY_SAMPLE_COUNT + 1]),
        sharpness,
    )


def _compute_anisotropy(band: np.ndarray, indices: np.ndarray) -> float:
    width = band.shape[1]
    neighbours = band.take(indices + np.array([[0], [1], [width], [width + 1], [width - 1]]), mode="clip")
    # The root discounts eyelashes.
    differences = np.sqrt(abs(neighbours[1:] - neighbours[0])).sum(1).tolist()
    return max(max(pair) / (min(pair) + 1e-6) for pair in (differences[:2], differences[2:])) ** 2


@cache
def _build_filters(radius: int) -> tuple[list[np.ndarray], np.ndarray, list[float]]:
    """The separable kernels, the erosion's kernel, and the power gains of the two bands for white noise."""
    sigmas = [FINE_SIGMA * radius * 2**octave for octave in range(3)]
    gaussians = [cv2.getGaussianKernel(2 * math.ceil(2.5 * sigma) + 1, sigma, cv2.CV_32F) for sigma in sigmas]
    padded = [np.pad(kernel @ kernel.T, (len(gaussians[-1]) - len(kernel)) // 2) for kernel in gaussians]
    side = 2 * round(MASK_EROSION * radius) + 1
    noise_gains = (np.diff(padded, axis=0) ** 2).sum((1, 2)).tolist()
    return [*gaussians, _NOISE_KERNEL], np.ones((side, side), np.uint8), noise_gains


def compute_interlace_comb(crop: np.ndarray) -> float | None:
    """The RMS difference of adjacent rows of an (H, W) uint8 `crop`, over that of rows of the same field.

    It is 0.5 for smooth shading and 1 for white noise, and exceeds 1 only if the two fields differ.
    """
    step = len(crop) // COMB_ROW_COUNT | 1  # odd, so that both fields are visited
    above, middle, below = crop[:-2:step], crop[1:-1:step], crop[2::step]
    return cv2.norm(above, middle) / max(cv2.norm(above, below), 1) if above.size else None


def compute_flat_area(crop: np.ndarray, is_usable: np.ndarray) -> float | None:
    """The percentage of an (H, W) uint8 `crop`'s usable pixels that lie in a 2x2 block of one level."""
    step = len(crop) // FLAT_ROW_COUNT | 1  # odd, so that every row of a JPEG block is visited
    above, below, is_usable = crop[:-1:step], crop[1::step], is_usable[:-1:step, 1:]
    is_equal = above == below
    is_flat = is_equal[:, 1:] & is_equal[:, :-1] & (above[:, 1:] == above[:, :-1]) & is_usable
    return 100 * int(np.count_nonzero(is_flat)) / count if (count := int(np.count_nonzero(is_usable))) else None
