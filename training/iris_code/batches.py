"""Batches of augmented sheets. Each is of one sensor, so that no impostor differs by its sensor alone."""

import cv2
import numpy as np

from limbal.recognition.encoding import standardize_sheet
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT
from training.iris_code.extraction import IrisSet

# Added to each eye's mean loss to give its sampling weight: easy eyes give almost no gradient.
BASE_SAMPLING_WEIGHT = 0.25
SHADOW_DEVIATIONS, LENS_DEVIATIONS = (0.015, 0.16), (0.08, 0.25)  # in log levels
LENS_FIRST_RINGS = 6, 14
_RAYS, _RINGS = np.meshgrid(np.arange(RAY_COUNT, dtype=np.float32), np.arange(RING_COUNT, dtype=np.float32))


def sample_batch(
    irises: IrisSet, eye_losses: np.ndarray, eye_count: int, sheets_per_eye: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3, RING_COUNT, RAY_COUNT) float32 inputs, and the (N,) index of each one's eye in `irises.eye_indices`."""
    weights = BASE_SAMPLING_WEIGHT + np.minimum(eye_losses, 2)
    inputs, eyes = [], []
    for eye in generator.choice(len(weights), min(eye_count, len(weights)), replace=False, p=weights / weights.sum()):
        direction = generator.choice([-1, 1])
        for index in generator.permutation(irises.eye_indices[eye])[:sheets_per_eye]:
            inputs.append(standardize_sheet(augment_sheet(irises.sheets[index].levels, generator))[..., ::direction])
            eyes.append(eye)
    return np.stack(inputs), np.array(eyes)


def build_noise_batch(generator: np.random.Generator) -> np.ndarray:
    """(8, 3, RING_COUNT, RAY_COUNT) float32 inputs of random texture, about as fine as that of an iris."""
    noise = cv2.GaussianBlur(generator.normal(128, 30, (8 * RING_COUNT, RAY_COUNT)), (0, 0), 1.2).astype(np.uint8)
    return np.stack([standardize_sheet(levels) for levels in np.split(noise, 8)])


def _draw_shadows(generator: np.random.Generator) -> np.ndarray:
    """(RING_COUNT, RAY_COUNT) factors: dark lines that fan out from above the eye, as unmasked eyelashes do."""
    radii, phases = 0.4 + 0.6 / RING_COUNT * _RINGS, _RAYS[:1] * np.float32(2 * np.pi / RAY_COUNT)
    x, y = radii * np.cos(phases), radii * np.sin(phases)
    positions = (x + generator.normal(0, 0.3) * y) / (1 + generator.uniform(0, 0.4) * y)
    lines = generator.exponential(1, (1, 400)) * (generator.random((1, 400)) < 0.12)
    profile = cv2.GaussianBlur(lines, (0, 1), generator.uniform(1.2, 3))[0]
    strength = np.exp(generator.uniform(*np.log(SHADOW_DEVIATIONS))) / (profile.std() + 1e-6)
    return np.exp(-strength * profile.take((200 + 100 * positions).astype(np.intp), mode="wrap") * (1 - 0.4 * y))


def _draw_lens(generator: np.random.Generator) -> np.ndarray:
    """(RING_COUNT, RAY_COUNT) factors: the print of a contact lens, which leaves the inner rings clear."""
    white_noise = generator.standard_normal((RING_COUNT, RAY_COUNT), np.float32)
    noise = cv2.GaussianBlur(white_noise, (0, 0), generator.uniform(0.7, 1.8))
    coverage = ((_RINGS - generator.uniform(*LENS_FIRST_RINGS)) / 2).clip(0, 1)
    return np.exp(generator.uniform(*LENS_DEVIATIONS) * coverage * noise / noise.std())


def augment_sheet(levels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Imitate another dilation, errors of the boundaries, defocus, eyelash shadows, a lens, low contrast and noise."""
    is_valid = levels > 0
    planes: np.ndarray = np.dstack([levels, is_valid]).astype(np.float32)
    if generator.random() < 0.5:
        depths, phases = _RINGS[:, :1] / (RING_COUNT - 1), _RAYS[:1] * np.float32(2 * np.pi / RAY_COUNT)
        dilation, *offsets = generator.normal(0, [1.0, 0.5, 0.5]).tolist()
        shifts = dilation * np.sin(np.pi * depths) + depths * (
            offsets[0] * np.cos(phases) + offsets[1] * np.sin(phases)
        )
        planes = cv2.remap(planes, _RAYS, _RINGS + shifts, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        is_valid = planes[..., 1] > 0.5
    if generator.random() < 0.3:
        sigma = generator.uniform(0.5, 2.0)
        planes = cv2.GaussianBlur(planes, (0, 0), sigma * generator.uniform(0.7, 1.3), sigmaY=sigma)
    values = planes[..., 0] / (planes[..., 1] + 1e-6)
    if generator.random() < 0.35:
        values *= _draw_shadows(generator)
    if generator.random() < 0.05:
        values *= _draw_lens(generator)
    if generator.random() < 0.4:
        noise = cv2.GaussianBlur(generator.standard_normal(levels.shape, np.float32), (0, 0), 0.7)
        values = values * generator.uniform(0.4, 1) + generator.uniform(0, 4) * noise
    return (np.clip(values + 0.5, 1, 255) * is_valid).astype(np.uint8)
