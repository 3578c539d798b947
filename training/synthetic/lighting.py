"""Illumination of the head, and the conversion of rendered planes to pixels."""

import math

import cv2
import numpy as np

from training.synthetic.appearance import Appearance
from training.synthetic.fields import (
    blend_planes,
    blur_image,
    compute_exp,
    compute_gaussian,
    compute_step,
    generate_noise,
    sample_bernoulli,
    sample_log_uniform,
)
from training.synthetic.grid import Grid
from training.synthetic.specs import EyeSpec


def shade_surface(
    depth: np.ndarray, grid: Grid, spec: EyeSpec, appearance: Appearance
) -> tuple[np.ndarray, np.ndarray]:
    """The diffuse factor and the specular term of a surface that is `depth` iris radii nearer to the camera."""
    rng = spec.create_rng("surface")
    dx, dy = (gradient * grid.scale for gradient in np.gradient(depth)[::-1])
    normalization = 1 / np.sqrt(1 + dx * dx + dy * dy)
    x, y, z = appearance.light_direction
    ambient = rng.uniform(0.25, 0.7)
    diffuse = ambient + (1 - ambient) * np.maximum((z - x * dx - y * dy) * normalization, 0) / max(z, 0.7)
    alignment = (z + 1 - x * dx - y * dy) * normalization / math.sqrt(2 + 2 * z)
    specular = compute_exp((alignment - 1) * rng.uniform(12, 60)) * sample_log_uniform(rng, 0.02, 0.22)
    return diffuse, specular


def compute_illumination(depth: np.ndarray, grid: Grid, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    """Planes of the light that reaches each pixel: exposure, colour, falloff and cast shadows."""
    rng = spec.create_rng("illumination")
    light = np.exp(rng.uniform(0.02, 0.07) * generate_noise(rng, grid.shape, 2))
    tint = rng.normal(0, 0.03, 3)
    if spec.uneven_light:
        light *= 1 - rng.uniform(0.1, 0.6) * _cast_shadows(depth, grid, appearance)
        if sample_bernoulli(rng, 0.55):  # a nearby lamp, or vignetting
            height, width = grid.shape
            y, x = np.ogrid[:height, :width]
            size = width * rng.uniform(0.38, 0.8)
            spot = compute_gaussian(x - width * rng.normal(0.5, 0.14), size)
            spot = spot * compute_gaussian(y - height * rng.normal(0.55, 0.15), size)
            light *= (0.12 + rng.uniform(0.85, 1.2) * spot).astype(np.float32)
        if sample_bernoulli(rng, 0.2):  # the shadow of another object
            shadow = compute_step(generate_noise(rng, grid.shape, 3) - 0.3, sample_log_uniform(rng, 0.15, 1))
            light *= 1 - rng.uniform(0.2, 0.55) * shadow
        light *= sample_log_uniform(rng, 0.4, 1) if sample_bernoulli(rng, 0.3) else rng.uniform(0.95, 1.3)
        light /= math.sqrt(min(float(light.mean()) / 0.8, 1))  # partial automatic exposure
        tint = rng.normal((0, -0.02, 0), 0.05) + rng.normal(-0.04, 0.13) * np.array([1, 0, -1.3])
    if spec.dim_light:
        light *= sample_log_uniform(rng, 0.22, 1.3)
        tint += rng.normal((0, -0.12, 0.05), 0.1)
    return light * appearance.select_colour(np.exp(tint), 1)


def _cast_shadows(depth: np.ndarray, grid: Grid, appearance: Appearance) -> np.ndarray:
    """1 where the surface occludes the light, and 0 elsewhere."""
    x, y, z = appearance.light_direction
    occlusion = np.full_like(depth, -1)
    for distance in (0.8, 2, 4):
        matrix = np.array([[1, 0, -x * distance * grid.scale], [0, 1, -y * distance * grid.scale]])
        occluder = cv2.warpAffine(depth, matrix, grid.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        occlusion = np.maximum(occlusion, occluder - depth - 0.7 * z * distance)
    return blur_image(compute_step(occlusion, 0.4), 0.15 * grid.scale)


def quantize_planes(planes: np.ndarray, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    """uint8 (height, width) or RGB (height, width, 3), with lens flare and a little blur and noise."""
    rng = spec.create_rng("sensor")
    if spec.dim_light or (spec.uneven_light and sample_bernoulli(rng, 0.4)):
        flare = sample_log_uniform(rng, 0.05, 0.5) * min(2 * float(planes[:, ::8, ::8].mean()), 1)
        planes *= 1 - flare
        planes += flare * appearance.select_colour(rng.uniform(0.6, 1) * np.exp(rng.normal((0, -0.12, 0), 0.2)), 0.8)
    if spec.colour:
        blend_planes(planes, planes.mean(0), rng.triangular(-0.1, 0.1, 0.6))  # saturation
    planes += (rng.random(planes.shape[1:], np.float32) - 0.5) * sample_log_uniform(rng, 0.008, 0.04)
    if spec.uneven_light and sample_bernoulli(rng, 0.25):
        # At high gain, denoising leaves coarse noise that differs between the channels.
        amplitude, row_count = rng.uniform(0.01, 0.04) * float(planes[:, ::8, ::8].mean()), rng.uniform(40, 110)
        for plane in planes:
            plane += amplitude * generate_noise(rng, plane.shape, row_count)
    sigma = spec.limbus.r * sample_log_uniform(rng, 0.012, 0.06) if spec.dim_light else rng.uniform(0.35, 0.7)
    channels = [cv2.convertScaleAbs(blur_image(plane.clip(0, 1), sigma), alpha=255) for plane in planes]
    return cv2.merge(channels) if spec.colour else channels[0]
