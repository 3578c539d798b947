"""Colour conversions. `pixels` is (H, W) grey or (H, W, 3) RGB, uint8."""

import cv2
import numpy as np

# Grey levels: by how much red varies about green in visible light.
MIN_CHROMA_DEVIATION = 3.0

_CHROMA_WEIGHTS = np.array([[1, -1, 0], [0, -1, 1]], np.float32)


def convert_to_grey(pixels: np.ndarray) -> np.ndarray:
    """(H, W) BT.601 luma."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def convert_to_rgb(pixels: np.ndarray) -> np.ndarray:
    """An (H, W, 3) copy."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels.copy()


def compute_red_weighted_grey(pixels: np.ndarray) -> np.ndarray:
    """(H, W) 0.7 R + 0.3 G. Melanin absorbs least in red, which is nearest to infrared."""
    if pixels.ndim == 2:
        return pixels
    red = cv2.extractChannel(pixels, 0)
    return cv2.addWeighted(red, 0.7, cv2.extractChannel(pixels, 1), 0.3, 0, red)


def compute_chroma(pixels: np.ndarray) -> np.ndarray:
    """(2, H, W) float32 R - G and B - G of an RGB image."""
    return _CHROMA_WEIGHTS.dot(pixels.reshape(-1, 3).astype(np.float32).T).reshape(2, *pixels.shape[:2])


def is_visible_light(pixels: np.ndarray) -> bool:
    """An infrared image may be stored as RGB, even tinted, but then its red is a linear function of its green."""
    if pixels.ndim == 2:
        return False
    stride = max(pixels.shape) // 32 + 1
    red, green, _ = pixels[::stride, ::stride].reshape(-1, 3).T.astype(np.float32)
    slope = float(red.dot(green)) / max(float(green.dot(green)), 1)
    return cv2.meanStdDev(red - slope * green)[1].item() > MIN_CHROMA_DEVIATION
