"""What differs between cameras: light, optics, sensor, compression and colour."""

import cv2
import numpy as np

from limbal.imaging.colour import compute_chroma, convert_to_grey
from training.synthetic.fields import Rng, blur_image, generate_noise, sample_bernoulli, sample_log_uniform

# In grey levels. Keeps the tint of black pixels finite.
BLACK_OFFSET = 8


def apply_sensor_augmentation(rng: Rng, image: np.ndarray, limbus_radius: float, strength: float) -> np.ndarray:
    """Return (H, W) float32 grey levels as another camera would record them. `image` may be overwritten."""
    shape, radius = image.shape, max(limbus_radius, 12)

    def is_applied(probability: float) -> bool:
        return sample_bernoulli(rng, probability * strength)

    if is_applied(0.6):
        image *= np.exp(rng.uniform(0, 0.35) * generate_noise(rng, shape, rng.uniform(2, 5)))
    if is_applied(0.15):  # veiling glare of a spectacle lens
        image += rng.uniform(10, 60) * np.maximum(generate_noise(rng, shape, rng.uniform(2, 6)), 0)
    if is_applied(0.25):
        image = blur_image(image, radius * sample_log_uniform(rng, 0.006, 0.05))
    elif is_applied(0.07):  # motion blur
        kernel = np.ones((1, 2 * int(radius * rng.uniform(0.02, 0.08)) + 1), np.float32)
        image = cv2.filter2D(image, -1, (kernel if sample_bernoulli(rng, 0.5) else kernel.T) / kernel.size)
    elif is_applied(0.2):  # unsharp mask
        image += rng.uniform(0.3, 1.8) * (image - blur_image(image, rng.uniform(1, 3)))
    gamma = float(np.exp(rng.normal(0, 0.05 + 0.35 * strength)))
    gain = sample_log_uniform(rng, 0.1, 1.7) if is_applied(0.35) else 1.0
    if is_applied(0.15):
        image = _enhance_contrast(rng, image, radius)
    elif is_applied(0.35):
        image = _apply_tone_mapping(rng, image, radius)
    image = cv2.pow(np.maximum(image, 0.1) * (1 / 255), gamma) * (255 * gain)
    noise_sigma = sample_log_uniform(rng, 1, 10) * gain**0.5 * min(radius / 25, 1) if is_applied(0.4) else 0
    return _digitize_image(rng, image, noise_sigma, is_compressed=limbus_radius > 3 and is_applied(0.2))


def reduce_resolution(rng: Rng, image: np.ndarray, limbus_radius: float, native_radius: float) -> np.ndarray:
    """Record the image with a soft lens at a limbus radius of `native_radius` pixels, and resize it back."""
    scale = min(native_radius / limbus_radius, 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small = blur_image(small, rng.uniform(0, 0.8 + 0.05 * native_radius) * limbus_radius * scale / native_radius)
    if sample_bernoulli(rng, 0.3):  # a dim, hazy infrared camera
        small = small * rng.uniform(0.15, 0.6) + rng.uniform(5, 70)
    noise_sigma = min(sample_log_uniform(rng, 0.3, 4), 0.1 * float(small.std()))
    small = _digitize_image(rng, small, noise_sigma, is_compressed=sample_bernoulli(rng, 0.4), min_quality=60)
    offset = 0.5 * scale - 0.5
    matrix = np.array([[scale, 0, offset], [0, scale, offset]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(small, matrix, image.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def convert_to_uint8(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0))


def generate_chroma(rng: Rng, grey: np.ndarray, colours: np.ndarray | None, has_iris: bool) -> np.ndarray:
    """Return (2, H, W) float32 chroma for an augmented view, tinted like the `colours` that it was made from.

    Args:
        grey: (H, W) uint8.
        colours: (H, W, 3) uint8 RGB, or None for a grey sample.
    """
    shape = grey.shape
    if colours is not None and sample_bernoulli(rng, 0.85):
        tint = (
            compute_chroma(colours)
            / (convert_to_grey(colours) + np.float32(BLACK_OFFSET))
            * sample_log_uniform(rng, 0.4, 1.5)
        )
        tint += np.tensordot(rng.normal(0, 0.12, (2, 2)).astype(np.float32), tint, 1)
    elif not has_iris and sample_bernoulli(rng, 0.3):  # otherwise colour would be evidence of an iris
        tint = np.stack([np.interp(grey, np.linspace(0, 255, 6), rng.normal(0, 0.25, 6)) for _ in range(2)])
        tint += [rng.uniform(0, 0.15) * generate_noise(rng, shape, rng.uniform(2, 8)) for _ in range(2)]
    elif sample_bernoulli(rng, 0.15):  # infrared through a colour sensor
        tint = np.zeros((2, *shape), np.float32)
    else:
        return np.zeros((2, *shape), np.float32)
    planes = (tint + rng.normal(0, 0.15, (2, 1, 1))).astype(np.float32) * (grey + np.float32(BLACK_OFFSET))
    if sample_bernoulli(rng, 0.4):
        sigma = len(grey) * sample_log_uniform(rng, 0.006, 0.06)
        planes = np.stack([blur_image(plane, sigma) for plane in planes])
    if sample_bernoulli(rng, 0.4):
        planes += sample_log_uniform(rng, 0.01, 0.2) * float(grey.std()) * rng.standard_normal(planes.shape, np.float32)
    return planes


def _digitize_image(
    rng: Rng, image: np.ndarray, noise_sigma: float, *, is_compressed: bool, min_quality: int = 20
) -> np.ndarray:
    pixels = convert_to_uint8(
        image + noise_sigma * rng.standard_normal(image.shape, np.float32) if noise_sigma else image
    )
    if is_compressed:
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(min_quality, 95))])[1]
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return pixels.astype(np.float32)


def _enhance_contrast(rng: Rng, image: np.ndarray, radius: float) -> np.ndarray:
    """Sharpen and stretch the grey levels until the pupil and the lashes clip to black, as some scanners do."""
    image = image + rng.uniform(0.5, 2.5) * (image - blur_image(image, radius * sample_log_uniform(rng, 0.012, 0.06)))
    black, white = np.quantile(image[::3, ::3], (rng.uniform(0.03, 0.2), 0.99)).tolist()
    return (image - black) * (rng.uniform(170, 270) / max(white - black, 20))


def _apply_tone_mapping(rng: Rng, image: np.ndarray, radius: float) -> np.ndarray:
    """Raise the local contrast, or apply a random increasing tone curve."""
    if sample_bernoulli(rng, 0.4):
        local_mean = cv2.blur(image, (2 * int(radius * rng.uniform(0.1, 0.5)) + 1,) * 2)
        return image + rng.uniform(0.3, 1.5) * (image - local_mean)
    outputs = np.cumsum([0, *np.exp(rng.normal(0, 0.6, 6))])
    inputs = np.linspace(image.min(), image.max() + 1, len(outputs))
    return np.interp(image, inputs, inputs[0] + outputs * np.ptp(inputs) / outputs[-1]).astype(np.float32)
