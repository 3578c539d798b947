"""A 512-byte summary of an iris code, from which its correlation with another follows at every rotation.

It holds, for each angular frequency of a band, the leading principal components of the code's rows. A rotation of
the iris only shifts the phase of each frequency.
"""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT, Sheet

# Stored descriptors are computed again when this changes. Increment it with any change to their meaning.
DESCRIPTOR_VERSION = 1
FIRST_FREQUENCY, FREQUENCY_COUNT = 8, 32  # cycles around the iris
COMPONENT_COUNT = 8
# A quantized descriptor: int8, with each component's real and imaginary part.
SHAPE = FREQUENCY_COUNT, 2 * COMPONENT_COUNT
# The length of a quantized descriptor. Its elements then saturate at four standard deviations.
QUANTIZED_LENGTH = 720
ROTATION_COUNT = 128
WHITENING_EXPONENT = -0.25  # of a component's variance
NOISE_SHEET_COUNT = 48
NOISE_SIGMA = 1.0, 1.5  # rays, rings: an iris's texture is elongated radially
COVARIANCE_RADIUS = 4  # each frequency's covariance is pooled with that of this many neighbours on each side

_FREQUENCIES = np.arange(FIRST_FREQUENCY, FIRST_FREQUENCY + FREQUENCY_COUNT)
# (ROTATION_COUNT, FREQUENCY_COUNT): the inverse Fourier transform of a cross spectrum.
PHASORS = np.exp(2j * np.pi / ROTATION_COUNT * np.outer(np.arange(ROTATION_COUNT), _FREQUENCIES)).astype(np.complex64)


def _compute_spectrum(code: np.ndarray) -> np.ndarray:
    """(FREQUENCY_COUNT, rows) complex64, from a (channels, rings, angles) code."""
    return np.fft.rfft(code.reshape(-1, code.shape[-1]).astype(np.float32)).T[_FREQUENCIES]


@lru_cache(1)
def fit_projection(encoder: IrisEncoder) -> bytes:
    """A (FREQUENCY_COUNT, rows, COMPONENT_COUNT) complex64 array, fitted to the codes of seeded noise.

    The covariance of a code's rows comes from the encoder's filters more than from the iris, so no image is needed.
    """
    random, spectra = np.random.default_rng(0), []
    for _ in range(NOISE_SHEET_COUNT):
        white_noise = random.standard_normal((RING_COUNT, RAY_COUNT), np.float32)
        noise = cv2.GaussianBlur(white_noise, (0, 0), NOISE_SIGMA[0], sigmaY=NOISE_SIGMA[1])
        levels = np.clip(128 + 15 * noise / noise.std(), 1, 255).astype(np.uint8)
        spectra.append(_compute_spectrum(encoder.encode_sheet(Sheet(levels)).code))
    samples = np.stack(spectra, 1)
    covariances = samples.conj().swapaxes(1, 2) @ samples
    pooled = [
        covariances[max(index - COVARIANCE_RADIUS, 0) : index + COVARIANCE_RADIUS + 1].mean(0)
        for index in range(FREQUENCY_COUNT)
    ]
    variances, vectors = np.linalg.eigh(pooled)
    projection = vectors[..., -COMPONENT_COUNT:] * variances[:, None, -COMPONENT_COUNT:] ** WHITENING_EXPONENT
    return bytes(projection.astype("<c8").tobytes())


def compute_descriptor(projection: bytes, codes: Sequence[np.ndarray]) -> np.ndarray:
    """(FREQUENCY_COUNT, COMPONENT_COUNT) complex64 of unit length: the sum over `codes`, rotated onto the first."""
    matrices = np.frombuffer(projection, "<c8").reshape(FREQUENCY_COUNT, -1, COMPONENT_COUNT)
    total, *others = ((_compute_spectrum(code)[:, None] @ matrices)[:, 0] for code in codes)
    for other in others:
        rotation = (PHASORS @ (total.conj() * other).sum(1)).real.argmax()
        total = total + other * PHASORS[rotation, :, None]
    descriptor: np.ndarray = total / max(float(np.linalg.norm(total)), 1e-9)
    return descriptor


def quantize_descriptor(descriptor: np.ndarray) -> bytes:
    values = np.ascontiguousarray(descriptor, np.complex64).view(np.float32) * QUANTIZED_LENGTH
    return bytes(np.clip(np.rint(values), -127, 127).astype(np.int8).tobytes())
