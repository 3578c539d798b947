"""Random patterns that many captures share: printed lenses, reflections, dirt, watermarks, stripes and paint."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbal.imaging.fitting import compute_elliptical_radius
from training.iris_crop import IrisCrop
from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform

# A texture spans TEXTURE_SIZE / TEXTURE_RADIUS iris radii.
TEXTURE_SIZE, TEXTURE_RADIUS = 192, 60


def _generate_noise(rng: Rng) -> np.ndarray:
    """Blotches, streaks or the dots of a print."""
    sigma, elongation = sample_log_uniform(rng, 0.6, 3), sample_log_uniform(rng, 1, 5) ** sample_bernoulli(rng, 0.3)
    white = rng.standard_normal((TEXTURE_SIZE,) * 2, np.float32)
    noise = cv2.GaussianBlur(white, (0, 0), sigma, sigmaY=sigma * elongation)
    if sample_bernoulli(rng, 0.4):
        return cv2.GaussianBlur((noise > rng.uniform(0, 1.6) * noise.std()).astype(np.float32), (0, 0), 0.6)
    return noise


def _generate_tiles(rng: Rng) -> np.ndarray:
    height, width = rng.integers(8, 80, 2)
    return np.tile(_generate_noise(rng)[:height, :width], (24, 24))[:TEXTURE_SIZE, :TEXTURE_SIZE]


def _generate_waves(rng: Rng) -> np.ndarray:
    """Up to three sine or square waves, straight or curved."""
    y, x = np.indices((TEXTURE_SIZE,) * 2, np.float32) - TEXTURE_SIZE / 2
    period, curvature = sample_log_uniform(rng, 3.5, 22), rng.normal(0, 0.004) * sample_bernoulli(rng, 0.4)
    waves = np.zeros_like(x)
    for angle in rng.uniform(0, math.pi, rng.choice([1, 1, 2, 3])).tolist():
        u, v = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
        waves += np.sin(math.tau * (u + curvature * v * v) / (period * rng.uniform(0.9, 1.1)))
    return cv2.GaussianBlur(np.sign(waves), (0, 0), 0.6) if sample_bernoulli(rng, 0.4) else waves


def _generate_rows(rng: Rng) -> np.ndarray:
    return np.repeat(_generate_noise(rng)[:, :1], TEXTURE_SIZE, 1)


_OVERLAY_GENERATORS = (
    _generate_noise,
    _generate_noise,
    _generate_tiles,
    _generate_waves,
    _generate_waves,
    _generate_rows,
)


@dataclass(frozen=True)
class SharedPattern:
    """One pattern, which can be drawn over any iris.

    Attributes:
        texture: (TEXTURE_SIZE, TEXTURE_SIZE) float32, in fractions of the iris's grey level.
        angle: of the texture, in radians.
        jitter: the deviation of its offset in each capture, in iris radii.
        clear_radius: of a lens, in iris radii; 0 for a pattern that lies over the pupil too.
        opacity: the fraction of the iris's texture that it hides.
        window: of a reflection on a part of the cornea: its centre and half sides, in iris radii.
        is_paint: it covers the iris's mask, give or take a pixel, and nothing else.
    """

    texture: np.ndarray
    angle: float
    jitter: float
    clear_radius: float = 0.0
    opacity: float = 0.0
    window: tuple[float, float, float, float] | None = None
    is_paint: bool = False

    def apply_to(self, rng: Rng, crop: IrisCrop) -> IrisCrop:
        limbus, levels = crop.limbus.circle, crop.levels.astype(np.float32)
        centre = np.array([limbus.x, limbus.y]) + rng.normal(0, self.jitter * limbus.r, 2)
        matrix = cv2.getRotationMatrix2D(centre.tolist(), math.degrees(self.angle), TEXTURE_RADIUS / limbus.r)
        matrix[:, 2] = matrix[:, 2] + TEXTURE_SIZE / 2 - centre
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        texture = cv2.warpAffine(self.texture, matrix, levels.shape[::-1], None, flags, cv2.BORDER_REFLECT)
        level = cv2.mean(levels, crop.mask)[0]
        weight: np.ndarray = np.ones_like(levels)
        if self.clear_radius:
            grid = np.indices(levels.shape, np.float32)[::-1]
            # Over a pupil that is wider than the lens's clear zone, nothing would be left of the iris.
            radius = max(self.clear_radius * limbus.r, crop.pupil.major + 0.22 * (limbus.r - crop.pupil.major))
            weight = ((compute_elliptical_radius(crop.pupil, *grid) * crop.pupil.circle.r - radius) / 2).clip(0, 1)
        if self.is_paint:
            weight = cv2.warpAffine(
                crop.mask / np.float32(255), np.c_[np.eye(2), rng.normal(0, 0.7, 2)], levels.shape[::-1]
            )
        if self.window:
            x, y, half_width, half_height = (limbus.r * value for value in self.window)
            rows, columns = np.ogrid[: levels.shape[0], : levels.shape[1]]
            weight *= (abs(columns - centre[0] - x) < half_width) & (abs(rows - centre[1] - y) < half_height)
        levels += weight * (self.opacity * (level - levels) + level * texture)
        return replace(crop, levels=np.rint(levels).clip(0, 255).astype(np.uint8))


def _sample_texture(
    rng: Rng, generate: Callable[[Rng], np.ndarray], min_contrast: float, max_contrast: float
) -> np.ndarray:
    texture, contrast = generate(rng), sample_log_uniform(rng, min_contrast, max_contrast)
    return (texture - texture.mean()) * np.float32(contrast / (texture.std() + 1e-6))


def sample_pattern(rng: Rng) -> SharedPattern:
    angle = rng.uniform(0, math.tau) if sample_bernoulli(rng, 0.6) else rng.integers(4) * math.pi / 2
    if sample_bernoulli(rng, 0.4):
        opacity = rng.uniform(0.1, 1)
        texture = _sample_texture(rng, _generate_noise, 0.06 * opacity, 0.25 * opacity)
        return SharedPattern(texture, angle, rng.uniform(0, 0.015), rng.uniform(0.45, 0.7), opacity)
    if sample_bernoulli(rng, 0.2):
        direction, (half_width, half_height) = rng.uniform(0, math.tau), rng.uniform(0.25, 0.7, 2).tolist()
        window = 0.55 * math.cos(direction), 0.55 * math.sin(direction), half_width, half_height
        texture = _sample_texture(rng, _generate_waves if sample_bernoulli(rng, 0.7) else _generate_noise, 0.04, 0.25)
        return SharedPattern(texture, angle, rng.uniform(0, 0.02), window=window)
    if sample_bernoulli(rng, 0.06):
        return SharedPattern(np.zeros((TEXTURE_SIZE,) * 2, np.float32), 0, 0, opacity=1, is_paint=True)
    generate = _OVERLAY_GENERATORS[rng.integers(len(_OVERLAY_GENERATORS))]
    # A periodic pattern agrees with itself at any offset, and any other only where it stays in position.
    jitter = rng.uniform(0, 0.015) if generate is _generate_noise or sample_bernoulli(rng, 0.5) else 0.2
    opacity = rng.uniform(0.5, 1) * sample_bernoulli(rng, 0.1)
    return SharedPattern(_sample_texture(rng, generate, 0.012, 0.2), angle, jitter, opacity=opacity)
