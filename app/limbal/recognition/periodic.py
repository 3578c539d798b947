"""Removes stripes, halftones and other periodic patterns. They are peaks in the spectrum, and an iris has none."""

from functools import cache

import cv2
import numpy as np

# In pixels of the decimated crop. Coarser structure is illumination, which no iris code reads.
HIGH_PASS_BOX = 19, 19
# Power over the geometric mean at the same frequency magnitude. A pattern must reach the first, which the noise of a
# clean iris seldom does; its side lobes and harmonics are then removed down to the second.
MIN_PEAK_RATIO, MIN_SIDE_LOBE_RATIO = 32.0, 12.0
# In cycles a pixel. Below it, the shadows of the eyelids make peaks too.
MIN_FREQUENCY = 0.035
MAX_ITERATIONS = 6


@cache
def _get_frequency_bins(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of a flattened real spectrum: each element's annulus, each annulus's size, and which elements are searched."""
    frequencies = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)).ravel()
    annuli = np.minimum(frequencies * size / 2, size / 4).astype(np.intp)
    return annuli, np.bincount(annuli), (frequencies >= MIN_FREQUENCY) & (frequencies < 0.4)


def _compute_peak_ratios(spectrum: np.ndarray) -> np.ndarray:
    annuli, counts, is_searched = _get_frequency_bins(len(spectrum))
    powers = np.abs(spectrum).ravel() ** 2 + 1e-3
    backgrounds = np.exp(np.bincount(annuli, np.log(powers)) / counts).astype(np.float32)
    return (powers / backgrounds.take(annuli) * is_searched).reshape(spectrum.shape)


def remove_periodic_pattern(crop: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, float]:
    """An (H, W) uint8 `crop` without its pattern, and the pattern's fraction of the texture's power under `mask`.

    A crop without a pattern is returned as it is. The mask spreads each peak into side lobes, so peaks are subtracted
    repeatedly, as in Högbom's CLEAN.
    """
    height, width = crop.shape
    shape = (cv2.getOptimalDFTSize(max(height, width) // 2 + 4) * 2,) * 2
    weights: np.ndarray = cv2.blur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (3, 3)) * np.float32(1 / 255)
    texture = crop - cv2.blur(crop * weights, HIGH_PASS_BOX) / (cv2.blur(weights, HIGH_PASS_BOX) + 1e-6)
    # The code has the same weight everywhere, so a pattern matters most where the iris is smooth.
    variances = cv2.blur(texture**2 * weights, (9, 9)) / (cv2.blur(weights, (9, 9)) + 1e-6)
    weights /= np.sqrt(np.abs(variances) + 0.25)
    weights /= weights.max() + 1e-6
    pattern = np.zeros_like(texture)
    for iteration in range(MAX_ITERATIONS):
        spectrum = np.fft.rfft2((texture - pattern) * weights, shape)
        ratios = _compute_peak_ratios(spectrum)
        if not iteration:
            if ratios.max() < MIN_PEAK_RATIO:
                return crop, 0.0
            gains = np.zeros_like(ratios)
        gains = np.maximum(gains, ratios > MIN_SIDE_LOBE_RATIO)
        pattern += 1.5 * np.fft.irfft2(spectrum * gains, shape)[:height, :width]
    fraction = 1 - np.square((texture - pattern) * weights).sum() / np.square(texture * weights).sum()
    return np.clip(np.rint(crop - pattern), 1, 255).astype(np.uint8), float(fraction)
