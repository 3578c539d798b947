"""Patterns that two captures of different eyes may share. Each takes (H, W) uint8 grey levels and their result."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from limbal import Segmentation

Pattern = Callable[[np.ndarray, Segmentation, np.random.Generator], np.ndarray]


def _compute_wave(grey: np.ndarray, period: float, degrees: float, generator: np.random.Generator) -> np.ndarray:
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    positions = y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))
    return np.sin((2 * np.pi * (positions / period + generator.random())).astype(np.float32))


def _compute_depths(grey: np.ndarray, result: Segmentation) -> np.ndarray:
    """0 on the pupil's edge and 1 on the limbus."""
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    inner, outer = (np.hypot(x - circle.x, y - circle.y) - circle.r for circle in (result.pupil, result.limbus))
    return inner / np.maximum(inner - outer, 1)


def _centre_on_iris(texture: np.ndarray, grey: np.ndarray, result: Segmentation, scale: float = 1) -> np.ndarray:
    centre = scale * len(texture) / 2
    matrix = np.array([[scale, 0, result.limbus.x - centre], [0, scale, result.limbus.y - centre]])
    return cv2.warpAffine(texture, matrix, grey.shape[::-1], borderMode=cv2.BORDER_WRAP)


def _build_noise(sigma: float) -> np.ndarray:
    """The same (512, 512) texture of unit deviation on every call."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((512, 512), np.float32), (0, 0), sigma)
    return noise / noise.std()


def add_stripes(
    grey: np.ndarray,
    _: Segmentation,
    generator: np.random.Generator,
    amplitude: float = 4,
    period: float = 12,
    angles: tuple[float, ...] = (0,),
    is_square: bool = False,
) -> np.ndarray:
    waves = (_compute_wave(grey, period, degrees, generator) for degrees in angles)
    return grey + amplitude * sum(np.sign(wave) if is_square else wave for wave in waves)


def add_flicker(grey: np.ndarray, _: Segmentation, generator: np.random.Generator) -> np.ndarray:
    return grey * (1 + 0.15 * _compute_wave(grey, 18, 0, generator))


def add_row_noise(grey: np.ndarray, *_: object) -> np.ndarray:
    return grey + 5 * np.resize(_build_noise(1.5)[0], (len(grey), 1))


def add_curved_moire(grey: np.ndarray, _: Segmentation, generator: np.random.Generator) -> np.ndarray:
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    return grey + 8 * np.sin(np.hypot(x - 50, y + 60) / 2 + generator.uniform(0, 7))


def apply_halftone(grey: np.ndarray, _: Segmentation, generator: np.random.Generator, period: float = 8) -> np.ndarray:
    screen = 128 + 60 * (_compute_wave(grey, period, 45, generator) + _compute_wave(grey, period, -45, generator))
    return cv2.GaussianBlur(255 * (grey > screen).astype(np.float32), (0, 0), 0.22 * period)


def add_watermark(grey: np.ndarray, _: Segmentation, generator: np.random.Generator, size: float = 0.5) -> np.ndarray:
    tile = np.zeros((round(44 * size), round(140 * size)), np.uint8)
    cv2.putText(tile, "SAMPLE", (0, round(30 * size)), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 1)
    rows, columns = (np.arange(length) + generator.integers(500) for length in grey.shape)
    return grey + tile.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap") / 8


def add_blind(grey: np.ndarray, result: Segmentation, generator: np.random.Generator) -> np.ndarray:
    """A window blind, reflected on one side of the cornea."""
    rows, columns = np.ogrid[: grey.shape[0], : grey.shape[1]]
    x, y = (columns - result.limbus.x) / result.limbus.r, (rows - result.limbus.y) / result.limbus.r
    slats = np.sin(45 * y * (1 + 0.3 * x**2) + generator.normal(0, 0.3)) > 0
    return grey + 25 * slats * ((x > 0.1) & (x < 0.9) & (abs(y - 0.1) < 0.6))


def add_overlay(grey: np.ndarray, result: Segmentation, _: object, amplitude: float = 5) -> np.ndarray:
    """One aperiodic texture, as of a dirty window, at the same offset from each iris."""
    return grey + amplitude * _centre_on_iris(_build_noise(2), grey, result)


def add_printed_lens(grey: np.ndarray, result: Segmentation, _: object, opacity: float = 0.6) -> np.ndarray:
    """A print over the iris from 0.6 of its radius, or from a quarter of its width, outwards."""
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    depths, radii = _compute_depths(grey, result), np.hypot(x - result.limbus.x, y - result.limbus.y) / result.limbus.r
    texture = _centre_on_iris(_build_noise(2), grey, result, result.limbus.r / 100)
    alpha = opacity * ((radii > 0.6) & (depths > 0.25) & result.mask)
    return grey + alpha * (np.median(grey[result.mask]) + 15 * texture - grey)


def paint_flat(grey: np.ndarray, result: Segmentation, _: object, inset: float = 0) -> np.ndarray:
    is_painted = result.mask & (abs(_compute_depths(grey, result) - 0.5) < 0.5 - inset)
    return np.where(is_painted, np.median(grey[result.mask]), grey)


PATTERNS: dict[str, Pattern] = {
    "faint stripes": partial(add_stripes, amplitude=1.5),
    "stripes": add_stripes,
    "strong stripes": partial(add_stripes, amplitude=16, period=9, angles=(70,)),
    "wide stripes": partial(add_stripes, amplitude=10, period=30),
    "bars": partial(add_stripes, amplitude=12, period=24, angles=(90,), is_square=True),
    "flicker": add_flicker,
    "row noise": add_row_noise,
    "moire": partial(add_stripes, amplitude=6, period=11, angles=(20, 28)),
    "curved moire": add_curved_moire,
    "halftone": apply_halftone,
    "watermark": add_watermark,
    "large watermark": partial(add_watermark, size=1.0),
    "blind": add_blind,
    "overlay": add_overlay,
    "faint overlay": partial(add_overlay, amplitude=2.5),
    "printed lens": add_printed_lens,
    "faint printed lens": partial(add_printed_lens, opacity=0.25),
    "flat": paint_flat,
    "flat inset": partial(paint_flat, inset=0.06),
}


def apply_pattern(name: str, result: Segmentation, seed: int) -> np.ndarray:
    """The (H, W) uint8 grey image of `result` with the pattern. `seed` sets its phase."""
    levels = PATTERNS[name](result.source.grey, result, np.random.default_rng(seed))
    return np.clip(np.rint(levels), 0, 255).astype(np.uint8)
