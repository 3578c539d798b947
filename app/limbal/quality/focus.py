"""Defocus and motion, measured on the iris alone."""

import math
from functools import cache

import cv2
import numpy as np

from limbal.imaging.decimation import decimate_iris
from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance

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
COMB_ROW_COUNT = 64

# Immerkaer's noise estimation kernel, scaled to unit gain for white noise.
_NOISE_KERNEL = np.array([1, -2, 1], np.float32) / np.float32(math.sqrt(6))
_TRIMMED_MEAN_RATIO = 0.7  # to the whole mean, for the absolute value of a normal variable


def compute_iris_sharpness(source: SourceImage, iris: IrisInstance) -> float | None:
    """The ratio of the amplitudes of two differences of Gaussians, each less the noise in its band.

    None if too little of the iris is visible.
    """
    window, crop, mask = decimate_iris(source, iris)
    kernels, erosion_kernel, noise_gains = _build_filters(round(iris.limbus.r / window.scale))
    indices = cv2.erode(mask, erosion_kernel, borderValue=0).ravel().view(bool).nonzero()[0]
    if len(indices) < MIN_SAMPLE_COUNT:
        return None
    crop, indices = crop.astype(np.float32), indices[:: len(indices) // MAX_SAMPLE_COUNT + 1].copy()
    filtered = [cv2.sepFilter2D(crop, -1, kernel, kernel) for kernel in kernels]
    responses = np.array([plane.take(indices) for plane in (crop, *filtered)])
    noise = _TRIMMED_MEAN_RATIO * cv2.norm(responses[4], cv2.NORM_L1) / len(indices)
    bands = abs(responses[:3] - responses[1:4])
    kept_count = int(TRIMMED_FRACTION * len(indices))
    bands.partition(kept_count)
    residual, fine, coarse = (cv2.norm(band[:kept_count], cv2.NORM_L1) / kept_count for band in bands)
    fine_power, coarse_power = fine**2 - noise_gains[0] * noise**2, coarse**2 - noise_gains[1] * noise**2
    if min(fine_power, coarse_power) < 1e-6:
        return 0.0
    return min(math.sqrt(fine_power / coarse_power), RESIDUAL_GAIN * residual / coarse)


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
