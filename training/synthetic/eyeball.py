"""The sclera, the shading of the eyeball and its specular reflections."""

import math

import numpy as np

from limbal.geometry import Circle
from training.synthetic.appearance import Appearance
from training.synthetic.drawing import draw_led_ring, draw_reflections
from training.synthetic.fields import (
    blur_image,
    compute_exp,
    compute_gaussian,
    compute_step,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.grid import Grid
from training.synthetic.lids import LidFields
from training.synthetic.specs import EyeSpec


def render_sclera(grid: Grid, fields: LidFields, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    rng = spec.create_rng("sclera")
    periphery = np.square(fields.position).clip(0, 1)
    patches = grid.generate_texture(rng, 0.5)
    vessels = compute_gaussian(grid.generate_texture(rng, 0.2, 2.5) + 0.25 * grid.generate_texture(rng, 0.07), 0.13)
    redness = vessels * np.maximum(patches + 0.4, 0) * sample_log_uniform(rng, 0.03, 0.5) * (0.3 + periphery)
    redness += rng.uniform(0, 0.5) * periphery
    planes = appearance.sclera * (1 + rng.uniform(0, 0.04) * patches)
    tint_planes(planes, appearance.select_colour((0.88, 0.55, 0.52), 0.75), np.minimum(redness, 1))
    return planes


def compute_eyeball_shading(grid: Grid, fields: LidFields, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    """The curvature of the eyeball and the shadows of the lids, as a factor (height, width)."""
    rng = spec.create_rng("eyeball shading")
    position = fields.position.clip(-1, 1)
    slope = rng.uniform(0.2, 0.9) * appearance.light_direction[0] * spec.side
    shading = compute_exp(slope * position - rng.uniform(0.05, 0.85 if spec.colour else 0.55) * position * position)
    depth = rng.uniform(0.25, 0.85) if spec.colour else rng.uniform(0.05, 0.6)
    shading *= 1 - depth * compute_exp(fields.upper.clip(-9, 0) / sample_log_uniform(rng, 0.08, 0.5))
    if sample_bernoulli(rng, 0.55 if spec.dim_light else 0.3 if spec.colour else 0.08):
        # Dense lashes cast a shadow with an edge of its own, below the edge of the lid.
        shadow = compute_step(fields.upper + rng.uniform(0.05, 0.25), rng.uniform(0.08, 0.25))
        shading *= 1 - rng.uniform(0.3, 0.85) * shadow
    depth = rng.uniform(0, 0.2 if spec.coaxial_light else 0.45)
    shading *= 1 - depth * compute_gaussian(fields.lower, grid.widen_edge(rng.uniform(0.02, 0.08)))
    if spec.colour and sample_bernoulli(rng, 0.6 if spec.dim_light else 0.3):
        # The side that faces away from a nearby lamp is as dark as a brown iris.
        direction = math.copysign(1, spec.side * spec.gaze)
        shading *= 1 - rng.uniform(0.3, 0.85) * compute_step(direction * position - rng.uniform(0.3, 0.8), 0.5)
    return shading


def draw_corneal_reflections(
    grid: Grid, limbus: Circle, limbus_radius: np.ndarray, spec: EyeSpec, light_level: float
) -> np.ndarray:
    """Opacity of the light sources and the scene on the cornea. `limbus` is in the pixels of `grid`."""
    rng = spec.create_rng("reflections")
    # A reflection stays near the point of the cornea that faces the camera.
    centre = Circle(limbus.x - 0.3 * spec.gaze * limbus.r, limbus.y - 0.1 * spec.colour * limbus.r, limbus.r)
    if sample_bernoulli(rng, 0.3 if spec.colour else 0.5):
        centre = Circle(centre.x, centre.y, 0.55 * centre.r)  # a small source near the optical axis
    if spec.dim_light:
        centre = Circle(centre.x, centre.y, rng.uniform(0.3, 0.8) * centre.r)
    if spec.coaxial_light and sample_bernoulli(rng, 0.6):
        x, y = rng.normal((limbus.x, limbus.y), 0.06 * limbus.r).tolist()
        opacity = draw_led_ring(rng, grid.shape, Circle(x, y, limbus.r * rng.uniform(0.11, 0.24)))
    else:
        opacity = draw_reflections(rng, grid.shape, centre) * min(rng.uniform(0.55, 2), 1)
    opacity = np.maximum(opacity, rng.uniform(0, 0.5) * blur_image(opacity, min(0.05 * limbus.r, 3)))  # bloom
    if sample_bernoulli(rng, 0.45 if spec.colour else 0.06):
        x, y = rng.normal((spec.side * spec.gaze, -0.25), (0.4, 0.25)).tolist()
        extent = grid.compute_blob(x, y, rng.uniform(0.3, 0.9), rng.uniform(0.2, 0.55))
        scene = grid.generate_texture(rng, rng.uniform(0.1, 0.4), sample_log_uniform(rng, 0.4, 2))
        scene = compute_step(extent * (1 + 0.35 * scene) - 0.5, sample_log_uniform(rng, 0.05, 0.6))
        strength = sample_log_uniform(rng, 0.04, 0.55) * min(light_level, 1)
        opacity = np.maximum(opacity, scene * compute_step(0.9 - limbus_radius, 0.1) * strength)
    return opacity


def draw_tear_reflections(grid: Grid, fields: LidFields, spec: EyeSpec) -> np.ndarray:
    """Opacity of the highlights on the tear meniscus and the caruncle."""
    rng = spec.create_rng("tear film")
    extent = compute_gaussian(fields.position - rng.normal(0, 0.3), sample_log_uniform(rng, 0.05, 0.6))
    meniscus = compute_gaussian(fields.lower - rng.uniform(-0.02, 0.03), rng.uniform(0.012, 0.04)) * extent
    corner = 0.45 * compute_gaussian(fields.position + 0.8, 0.1) * (fields.distance < 0)
    if sample_bernoulli(rng, 0.3):
        meniscus += 0.6 * compute_gaussian(fields.lower - 0.1, 0.07) * extent  # a wet lid margin
    speckle = grid.generate_texture(rng, 0.045, 1.5)
    return ((meniscus + corner) * (speckle + 0.6) - 0.45).clip(0, 1) * rng.random()
