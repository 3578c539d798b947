"""Correlations of iris codes at every rotation, in units that make those of unrelated irises about standard normal."""

from functools import cache
from typing import NamedTuple

import numpy as np

# Correlations are interpolated to this many rotations.
ROTATION_COUNT = 256
# In cycles around the iris. Slower changes come from the eyelids and the lighting, which different eyes share.
MIN_FREQUENCY = 9
# The overlap of two masks varies slowly with their rotation.
OVERLAP_FREQUENCY_COUNT = 8
# Of a code's size. A smaller overlap is scored as if it were this large.
MIN_OVERLAP_FRACTION = 0.06
# The fraction of the rings, from the pupil outwards, that a printed contact lens leaves clear.
INNER_RING_FRACTION = 0.19

ROTATION_DEGREES = (np.arange(ROTATION_COUNT) * (360 / ROTATION_COUNT) + 180) % 360 - 180
MAX_SMALL_ROTATION_DEGREES = 22.5
IS_SMALL_ROTATION = abs(ROTATION_DEGREES) <= MAX_SMALL_ROTATION_DEGREES


class Spectra(NamedTuple):
    """Of N codes, along the angle: (frequencies, N, rows) complex64. Rows are ordered by ring, then by channel.

    Attributes:
        signs: from MIN_FREQUENCY, and divided by the fourth root of each code's correlation area.
        masks: from 0 to OVERLAP_FREQUENCY_COUNT.
    """

    signs: np.ndarray
    masks: np.ndarray

    def select_codes(self, codes: slice) -> Spectra:
        return Spectra(self.signs[:, codes], self.masks[:, codes])

    def select_inner_rings(self, shape: tuple[int, int, int]) -> Spectra:
        """`shape` is a code's channels, rings and angles."""
        row_count = shape[0] * round(INNER_RING_FRACTION * shape[1])
        return Spectra(self.signs[..., :row_count], self.masks[..., :row_count])


@cache
def _get_fourier_basis(sample_count: int, first_frequency: int, end_frequency: int) -> np.ndarray:
    """(sample_count, 2 frequencies) float32: cosines and negated sines, interleaved as complex numbers are.

    At these sizes a matrix product is several times faster than an FFT.
    """
    phases = np.outer(np.arange(sample_count), np.arange(first_frequency, end_frequency)) * (2 * np.pi / sample_count)
    return np.exp(-1j * phases).astype(np.complex64).view(np.float32)


def compute_spectra(code: np.ndarray, correlation_area: float) -> Spectra:
    """Of one (channels, rings, angles) `code`."""
    angle_count = code.shape[-1]
    rows = code.swapaxes(0, 1).reshape(-1, angle_count).astype(np.float32)
    signs = rows @ _get_fourier_basis(angle_count, MIN_FREQUENCY, angle_count // 2) * correlation_area**-0.25
    masks = np.abs(rows) @ _get_fourier_basis(angle_count, 0, OVERLAP_FREQUENCY_COUNT)
    masks[:, 0] *= 0.5**0.5  # unlike the other frequencies, 0 has no negative counterpart
    return Spectra(*(np.ascontiguousarray(values.view(np.complex64).T[:, None]) for values in (signs, masks)))


def synthesize_rows(spectra: Spectra, angle_count: int) -> np.ndarray:
    """(rows, angle_count) float32: one code without its low frequencies, interpolated to `angle_count` angles."""
    end_frequency = MIN_FREQUENCY + len(spectra.signs)
    coefficients = np.ascontiguousarray(spectra.signs[:, 0].T).view(np.float32) / end_frequency
    return coefficients @ _get_fourier_basis(angle_count, MIN_FREQUENCY, end_frequency).T


def _correlate_spectra(references: np.ndarray, probes: np.ndarray, first_frequency: int) -> np.ndarray:
    cross_spectra = (references.conj() @ probes.swapaxes(1, 2)).reshape(len(probes), -1)
    basis = _get_fourier_basis(ROTATION_COUNT, first_frequency, first_frequency + len(probes))
    sums = np.ascontiguousarray(cross_spectra.T).view(np.float32) @ basis.T
    return sums.reshape(references.shape[1], probes.shape[1], ROTATION_COUNT)


def compute_scores(references: Spectra, probes: Spectra) -> np.ndarray:
    """(references, probes, ROTATION_COUNT) float32, at each clockwise rotation of the probe.

    A score is the sum of the bits' products over the root of their number (Daugman 2007) and of the correlation area.
    """
    half_angle_count, row_count = len(probes.signs) + MIN_FREQUENCY, probes.signs.shape[2]
    overlaps = _correlate_spectra(references.masks, probes.masks, 0)
    # Both correlations are too large by the factor `half_angle_count`.
    np.maximum(overlaps, MIN_OVERLAP_FRACTION * 2 * row_count * half_angle_count**2, out=overlaps)
    overlaps *= half_angle_count
    return _correlate_spectra(references.signs, probes.signs, MIN_FREQUENCY) / np.sqrt(overlaps, out=overlaps)


def estimate_correlation_area(code: np.ndarray) -> float:
    """The number of bits for each independent one in a (channels, rings, angles) code.

    It is the sum of the squared autocorrelation, over all pairs of channels and the neighbouring positions.
    """
    channel_count, _, angle_count = code.shape
    signs = code.reshape(channel_count, -1).astype(np.float32)
    lags = [*range(1, 6), *range(angle_count - 2, angle_count + 3), 2 * angle_count]
    products = np.array([signs[:, :-lag] @ signs[:, lag:].T for lag in lags])
    total = np.square(signs @ signs.T).sum() + 2 * np.square(products).sum()
    return max(float(total * channel_count / max(int(np.count_nonzero(code)), 1) ** 2), 1.0)
