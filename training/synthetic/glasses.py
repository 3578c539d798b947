"""Spectacles: frames, lens tint and glare."""

import cv2
import numpy as np

from training.synthetic.appearance import Appearance
from training.synthetic.fields import (
    blend_planes,
    compute_gaussian,
    compute_step,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.specs import EyeSpec


def paint_glasses(planes: np.ndarray, light: np.ndarray, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    """Paint the half of the spectacles that is in front of one eye. Returns the opacity of the frame and the glare."""
    rng = spec.create_rng("glasses")
    occlusion = np.zeros(planes.shape[1:], np.float32)
    centre = rng.normal(0.2, 0.2) + 0.02 * spec.side * spec.yaw_degrees, rng.normal(0.6, 0.55)
    region, grid = spec.build_grid().move_origin(*centre).crop_region(-6, -5, 7, 5)
    planes, light = planes[region], light[region]
    half_width, half_height, exponent = rng.uniform(3.7, 4.6), rng.uniform(2.2, 3.7), rng.uniform(2.1, 4.5)
    power_sum = cv2.pow(np.abs(grid.u / half_width), exponent) + cv2.pow(np.abs(grid.v / half_height), exponent)
    radius = cv2.pow(power_sum, 1 / exponent)
    distance = (radius - 1) * half_height
    lens = compute_step(-distance, grid.widen_edge(0.03))
    thickness = sample_log_uniform(rng, 0.04, 0.4)
    tint_planes(planes, appearance.select_colour(rng.normal(1, 0.03, 3), 1) * rng.uniform(0.72, 1), lens)
    tint_planes(planes, rng.uniform(0.6, 1), compute_gaussian(distance + 0.3, thickness + 0.1))

    # The bridge and the temple arm.
    bar = np.where(radius > 1, np.abs(grid.v + 0.4 * half_height), 9) + np.maximum(np.abs(grid.u - 0.5) - 6.1, 0)
    frame_distance = np.minimum(np.abs(distance), bar)
    frame = compute_step(thickness - frame_distance, grid.widen_edge(sample_log_uniform(rng, 0.02, 0.12)))
    level = rng.uniform(0.03, 0.2) if sample_bernoulli(rng, 0.65) else rng.uniform(0.3, 0.9)
    colour = appearance.select_colour(level * np.exp(rng.normal(0, 0.2, 3)), level)
    highlight = compute_gaussian(distance - 0.3 * thickness, 0.3 * thickness) * rng.uniform(0, 0.5)
    blend_planes(planes, (colour + highlight * np.maximum(grid.generate_texture(rng, 1.5), 0)) * light, frame)

    glare = np.zeros(grid.shape, np.float32)
    for _ in range(int(rng.integers(0, 3))):
        size = sample_log_uniform(rng, 0.12, 1.6)
        u, v = rng.normal(0, (1.9, 1.2)).tolist()
        blob = grid.compute_blob(u * spec.side, v, size * rng.uniform(0.7, 1.6), size)
        blob *= 1 + rng.uniform(0, 0.3) * grid.generate_texture(rng, size / 2)
        # Large reflections are faint, so that the iris stays visible.
        strength = 1.0 if size < 0.45 else sample_log_uniform(rng, 0.06, 0.4)
        glare = np.maximum(glare, compute_step(blob - 0.45, sample_log_uniform(rng, 0.08, 0.45)) * strength * lens)
    blend_planes(planes, appearance.select_colour(rng.uniform(0.7, 1.1, 3), 1.05), glare)
    occlusion[region] = np.maximum(frame, glare)
    return occlusion
