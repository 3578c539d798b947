"""Faults applied to a good capture. Each takes its (H, W) uint8 pixels and its result, and returns new pixels."""

import cv2
import numpy as np

from limbal import Segmentation


def add_noise(pixels: np.ndarray, sigma: float = 2.0, seed: int = 0) -> np.ndarray:
    """Add Gaussian noise of `sigma` grey levels to uint8 or float pixels, and round them to uint8."""
    return (pixels + np.random.default_rng(seed).normal(0, sigma, pixels.shape)).round().clip(0, 255).astype(np.uint8)


def blur_iris(grey: np.ndarray, result: Segmentation, sigma: float = 0.06) -> np.ndarray:
    """Blur the iris and pupil by `sigma` iris radii, and add noise. The eyelids and eyelashes stay sharp."""
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma * result.limbus.r)
    return add_noise(np.where(result.layers > 0, blurred, grey))


def shift_alternate_rows(grey: np.ndarray, result: Segmentation, shift: float = 0.1) -> np.ndarray:
    """The comb of an interlaced camera, for an eye that moves by `shift` iris radii between fields."""
    combed = grey.copy()
    combed[::2] = np.roll(grey[::2], round(shift * result.limbus.r), 1)
    return combed


def scale_image(grey: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(grey, None, None, factor, factor, cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def pixelate_image(grey: np.ndarray, factor: float) -> np.ndarray:
    """Shrink the image by `factor`, and enlarge it back by nearest neighbour."""
    return cv2.resize(scale_image(grey, factor), grey.shape[::-1], interpolation=cv2.INTER_NEAREST)


def add_bars(grey: np.ndarray) -> np.ndarray:
    """Black bars of a quarter of the size on every side."""
    return np.pad(grey, [(side // 4, side // 4) for side in grey.shape])


def foreshorten_iris(grey: np.ndarray, degrees: float) -> np.ndarray:
    """Compress the image horizontally, as a gaze of `degrees` to the side compresses the iris."""
    return cv2.resize(grey, None, None, float(np.cos(np.radians(degrees))), 1, cv2.INTER_AREA)


def add_glare(grey: np.ndarray, result: Segmentation, radius: float = 0.4) -> np.ndarray:
    """Two saturated reflections of `radius` iris radii, on either side of the pupil."""
    limbus, glare = result.limbus, np.zeros_like(grey)
    for side in (-1, 1):
        cv2.circle(glare, (round(limbus.x + side * 0.7 * limbus.r), round(limbus.y)), round(radius * limbus.r), 255, -1)
    return cv2.add(grey, cv2.GaussianBlur(glare, (0, 0), 0.02 * limbus.r))


def rotate_image(grey: np.ndarray, degrees: float) -> np.ndarray:
    """Clockwise, about the image's centre."""
    height, width = grey.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), -degrees, 1)
    return cv2.warpAffine(grey, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
