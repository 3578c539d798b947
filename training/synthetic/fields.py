"""Random values, noise fields and compositing. A `planes` array is float32 (channels, height, width), from 0 to 1."""

import cv2
import numpy as np

Rng = np.random.Generator
Shape = tuple[int, int]


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_bernoulli(rng: Rng, probability: float) -> bool:
    return bool(rng.random() < probability)


def blur_image(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma).reshape(image.shape) if sigma > 0.25 else image


def generate_noise(rng: Rng, shape: Shape, row_count: float, column_count: float | None = None) -> np.ndarray:
    """Smooth float32 noise of about unit deviation, interpolated from `row_count` x `column_count` samples."""
    rows = max(round(row_count), 2)
    columns = max(round(column_count or row_count * shape[1] / shape[0]), 2)
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def generate_fractal_noise(rng: Rng, shape: Shape, roughness: float = 0.6) -> np.ndarray:
    """Float32 noise of unit deviation in which each octave has `roughness` times the amplitude of the previous one."""
    field: np.ndarray = np.zeros((2, 2), np.float32)
    for octave in range(1, int(np.log2(min(shape))) + 1):
        size = (round(2**octave * shape[1] / shape[0]) + 1, 2**octave)
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
        field = field + roughness ** (octave - 1) * rng.standard_normal(field.shape, np.float32)
    return cv2.resize(field / field.std(), shape[::-1], interpolation=cv2.INTER_CUBIC)


def compute_exp(exponent: np.ndarray) -> np.ndarray:
    """Several times as fast as `np.exp`. The limits keep products of results out of the slow subnormal range."""
    return cv2.exp(exponent.clip(-20, 20)).reshape(exponent.shape)


def compute_step(distance: np.ndarray, width: float) -> np.ndarray:
    """A sigmoid that is 0.5 where `distance` is 0 and 0.88 where it is `width` / 2."""
    return 1 / (1 + compute_exp(distance * float(-4 / width)))


def compute_gaussian(distance: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """1 where `distance` is 0 and 1 / e where it is `width`."""
    return compute_exp(np.square(distance) * (-1 / (width * width)))


def blend_planes(planes: np.ndarray, source: np.ndarray | float, alpha: np.ndarray | float) -> None:
    """Composite `source` over `planes` in place, with the opacity `alpha` (height, width)."""
    difference = source - planes
    difference *= alpha
    planes += difference


def tint_planes(planes: np.ndarray, transmittance: np.ndarray | float, alpha: np.ndarray) -> None:
    """Multiply `planes` in place by `transmittance`, with the opacity `alpha` (height, width)."""
    factor = (transmittance - 1) * alpha
    factor += 1
    planes *= factor


def resize_planes(planes: np.ndarray, shape: Shape) -> np.ndarray:
    resized = np.empty((len(planes), *shape), np.float32)
    for source, destination in zip(planes.astype(np.float32, copy=False), resized, strict=True):
        cv2.resize(source, shape[::-1], destination)
    return resized
