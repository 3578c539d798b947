"""Eyelashes and eyebrows."""

import numpy as np

from training.synthetic.appearance import Appearance
from training.synthetic.drawing import draw_strands, trace_curves, trace_lashes
from training.synthetic.fields import (
    blur_image,
    compute_gaussian,
    compute_step,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.grid import Grid
from training.synthetic.lids import LidShape
from training.synthetic.specs import EyeSpec


def draw_eyelashes(grid: Grid, shape: LidShape, spec: EyeSpec) -> np.ndarray:
    """Coverage of the lashes of both lids."""
    rng = spec.create_rng("lashes")
    if not spec.lash_count:
        return np.zeros(grid.shape, np.float32)
    hanging = spec.lashes_hang or spec.closed
    # Lashes grow from the outer edge of the lid margin.
    upper_offset = rng.uniform(0, 0.04 if spec.closed else 0.13 if hanging else 0.2)
    lower_offset = rng.uniform(0.08, 0.25)

    def locate_upper_roots(position: np.ndarray) -> np.ndarray:
        position = 0.9 * position + 0.1
        return np.stack([position * shape.half_width, shape.compute_upper(position) - upper_offset], 1)

    def locate_lower_roots(position: np.ndarray) -> np.ndarray:
        position = 0.8 * position + 0.15
        return np.stack([position * shape.half_width, shape.compute_lower(position) + lower_offset], 1)

    length = rng.uniform(0.3, 0.8) * (1.3 if spec.make_up or spec.closed else 1 if hanging else 1.2)
    if spec.colour and spec.lashes_hang and not spec.closed:
        length *= 0.7
    sweep = rng.uniform(-0.1, 0.6) + 0.012 * spec.side * spec.yaw_degrees
    heading = (np.pi / 2 - sweep) * (1 if hanging else -1)
    upper = trace_lashes(rng, locate_upper_roots, 1, heading, spec.lash_count, length)
    if not hanging or sample_bernoulli(rng, 0.25):
        # A lash that points at the camera first descends over the eye and then curls upwards.
        progress = np.linspace(0, 1, 10)
        dip = rng.uniform(0, 0.22 if hanging else 0.4) * rng.uniform(0.3, 1.3, (spec.lash_count, 1))
        upper[..., 1] += dip * np.sin(progress * np.pi * 0.9)
    rows = [upper]
    if spec.lashes_hang and sample_bernoulli(rng, 0.5):
        rows.append(trace_lashes(rng, locate_upper_roots, 1, heading, spec.lash_count, 0.4 * length))
    lower_count = max(round(spec.lash_count * rng.uniform(0.1, 0.4)), 1)
    lower = trace_lashes(rng, locate_lower_roots, 1, np.pi / 2 - 0.5 * sweep, lower_count, rng.uniform(0.25, 0.9))
    width = grid.scale * sample_log_uniform(rng, 0.012, 0.032) * (1.3 if spec.make_up else 1)
    if spec.coaxial_light:
        width *= 0.6

    def draw_row(curves: np.ndarray, row_width: float) -> np.ndarray:
        return draw_strands(grid.shape, grid.project_points(curves[..., 0], curves[..., 1]), row_width)

    coverage = np.maximum(draw_row(np.concatenate(rows), width), draw_row(lower, 0.7 * width) * rng.uniform(0.5, 1))
    return blur_image(coverage, grid.scale * sample_log_uniform(rng, 0.004, 0.025))


def paint_eyebrow(planes: np.ndarray, grid: Grid, spec: EyeSpec, appearance: Appearance) -> None:
    rng = spec.create_rng("eyebrow")
    level, thickness = rng.uniform(-3.7, -2.0), rng.uniform(0.25, 0.8)
    curvature, apex = rng.uniform(0.02, 0.11), rng.uniform(-0.2, 1.3)
    density = rng.uniform(0.2 if spec.colour else 0.05, 1.3)
    region, grid = grid.crop_region(-4.6, level - 1.6, 5.2, level + 2.6)

    def compute_centre(u: np.ndarray) -> np.ndarray:
        return level + curvature * (u - apex) ** 2

    def compute_thickness(u: np.ndarray) -> np.ndarray:
        return thickness * (1 - 0.17 * u.clip(-1, 4))

    count = round(500 * density * thickness) + 10
    u, offset = rng.uniform(-3.3, 3.7, count), rng.normal(0, 0.5, count)
    roots = np.stack([u, compute_centre(u) + offset * compute_thickness(u) + 0.1], 1)
    angle = -1.2 * np.exp(-(u + 3.3) / 1.3) + 0.08 * u - 0.35 * offset - 0.15 + rng.normal(0, 0.17, count)
    curves = trace_curves(roots, angle, rng.normal(0.4, 0.3, count), rng.uniform(0.4, 1.1, count))
    strands = draw_strands(grid.shape, grid.project_points(curves[..., 0], curves[..., 1]), 0.018 * grid.scale)
    profile = compute_gaussian(np.square((grid.v - compute_centre(grid.u)) / compute_thickness(grid.u)) + 0.3, 1.3)
    coverage = min(0.85 * density, 0.95) * profile * compute_step(3.6 - np.abs(grid.u - 0.3), 0.8)
    coverage += 0.8 * blur_image(strands, 0.012 * grid.scale) * (1 - coverage)
    tint_planes(planes[region], np.minimum(0.8 * appearance.hair / appearance.skin, 1.1), coverage)
