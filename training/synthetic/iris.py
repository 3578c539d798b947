"""The iris and the pupil."""

import math

import cv2
import numpy as np

from limbal.geometry import Ellipse
from training.synthetic.appearance import Appearance
from training.synthetic.fields import (
    Rng,
    blend_planes,
    compute_exp,
    compute_gaussian,
    compute_step,
    generate_noise,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.grid import Grid, Region
from training.synthetic.specs import EyeSpec

# Rows run from the pupil to the limbus, and columns around the pupil.
POLAR_SHAPE = (48, 320)
# In iris radii. The pigmented rim of the pupil has no iris texture, so it is labelled as pupil.
PUPIL_RUFF_WIDTH = 0.009
# In iris radii. The iris shows through the edge of the sclera, outside the labelled limbus. The label of a soft limbus
# moves outwards by the second value times the width of its edge.
LIMBUS_OVERLAP, SOFT_LIMBUS_SHIFT = 0.022, 0.14


def compute_polar(ellipse: Ellipse, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """For the pixels of `region`: the radius, 1 on `ellipse`, and the angle from its major axis in radians."""
    cos, sin = math.cos(math.radians(ellipse.angle)), math.sin(math.radians(ellipse.angle))
    dx = np.arange(region[2].start, region[2].stop, dtype=np.float32) - float(ellipse.x)
    dy = np.arange(region[1].start, region[1].stop, dtype=np.float32)[:, None] - float(ellipse.y)
    major, minor = (dx * cos + dy * sin) / float(ellipse.major), (dy * cos - dx * sin) / float(ellipse.minor)
    return np.sqrt(major * major + minor * minor), cv2.phase(major, minor)


def paint_iris(
    planes: np.ndarray, grid: Grid, region: Region, spec: EyeSpec, appearance: Appearance
) -> tuple[np.ndarray, np.ndarray]:
    """Paint over the sclera in `planes`, the `region` of the image. Returns the limbus radius and the pupil mask."""
    rng = spec.create_rng("iris")
    pupil, limbus = spec.build_ellipses()
    limbus_radius, _ = compute_polar(limbus, region)
    pupil_radius, angle = compute_polar(pupil, region)
    # Harmonics from the third leave the fitted ellipse of the pupil unchanged.
    for harmonic in (3, int(rng.integers(4, 8))) if spec.pupil_irregularity else ():
        pupil_radius *= 1 + spec.pupil_irregularity * rng.uniform(0.3, 1) * np.sin(harmonic * angle + rng.uniform(0, 7))
    pupil_distance = (pupil_radius - 1) * spec.dilation
    outside_pupil = np.maximum(pupil_distance, 0)
    rows = outside_pupil / (outside_pupil + np.maximum(1 - limbus_radius, 1e-4)) * (POLAR_SHAPE[0] - 1)
    columns = angle * ((POLAR_SHAPE[1] - 1) / math.tau)
    texture = _generate_texture(rng, spec, appearance)
    iris = np.stack(
        [cv2.remap(plane, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for plane in texture]
    )

    # The cornea focuses side light on the opposite side of the iris.
    light_x, light_y, _ = appearance.light_direction
    iris_u = (grid.u - spec.side * spec.gaze) * spec.side
    focusing = rng.uniform(0, 0.2 if spec.coaxial_light else 0.7)
    iris *= compute_exp(-focusing * (light_x * iris_u + light_y * grid.v).clip(-1, 1))
    edge_width = rng.uniform(*(0.03, 0.14) if spec.colour else (0.1, 0.32) if spec.coaxial_light else (0.04, 0.24))
    edge_radius = 1 + LIMBUS_OVERLAP - SOFT_LIMBUS_SHIFT * edge_width
    # The sclera overlaps the cornea most at the top and the bottom, where the limbus is therefore least sharp.
    limbus_distance = (edge_radius - limbus_radius) / (1 + rng.uniform(0, 0.8) * grid.v * grid.v)
    if spec.contact_lens:
        lens_distance = limbus_radius - rng.uniform(1.1, 1.25)
        lens_edge = compute_gaussian(lens_distance, grid.widen_edge(0.012)) * (0.7 + 0.3 * np.sin(angle))
        tint_planes(planes, rng.uniform(0.65, 0.92), lens_edge)
    tint_planes(planes, rng.uniform(0.82, 1), compute_gaussian(limbus_radius - 1, 0.16))
    # Light mixes linearly, before the gamma curve, so a bright sclera spreads into a dark iris.
    planes *= planes
    blend_planes(planes, iris * iris, compute_step(limbus_distance, grid.widen_edge(edge_width)))
    np.sqrt(np.abs(planes), planes)
    pupil_edge_width = sample_log_uniform(rng, 0.012, 0.07 if spec.colour else 0.035)
    pupil_alpha = compute_step(-pupil_distance - PUPIL_RUFF_WIDTH, grid.widen_edge(pupil_edge_width))
    blend_planes(planes, _sample_pupil_colour(rng, spec, appearance), pupil_alpha)
    return limbus_radius, pupil_radius <= 1


def _sample_pupil_colour(rng: Rng, spec: EyeSpec, appearance: Appearance) -> np.ndarray | float:
    iris_level = float(appearance.iris.mean())
    if spec.bright_pupil:
        redness = rng.random()
        tint = appearance.select_colour((1 + 0.5 * redness, 0.9 - 0.35 * redness, 1 - 0.5 * redness), 1)
        return tint * (iris_level + sample_log_uniform(rng, 0.04, 0.25) * (1 if spec.colour else 2))
    if spec.colour:
        return min(rng.uniform(0.02, 0.14), iris_level * rng.uniform(0.3, 0.9))
    return iris_level * sample_log_uniform(rng, *(0.1, 0.35) if spec.coaxial_light else (0.03, 0.55))


def _generate_texture(rng: Rng, spec: EyeSpec, appearance: Appearance) -> np.ndarray:
    """Planes of `POLAR_SHAPE` with fibres, crypts, furrows, freckles, a collarette and a limbal ring."""
    shape = POLAR_SHAPE
    radius = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None]
    collarette = radius - rng.uniform(0.2, 0.45) - 0.05 * generate_noise(rng, (1, shape[1]), 2, 36)
    inner = compute_step(-collarette, rng.uniform(0.08, 0.4))
    fibres = 0.6 * generate_noise(rng, shape, 4, 170) + 0.5 * generate_noise(rng, shape, 9, 80)
    cells = generate_noise(rng, shape, rng.uniform(7, 16), rng.uniform(45, 100))
    crypts = np.tanh(3 * np.maximum(cells - rng.uniform(0.6, 1.6), 0)) - 0.5 * compute_gaussian(cells - 0.4, 0.3)
    crypts *= compute_gaussian(collarette, rng.uniform(0.15, 0.55))
    patches = generate_noise(rng, shape, 5, 16)
    furrows = compute_gaussian(np.sin(radius * rng.uniform(18, 30) + 0.6 * patches), 0.4)
    furrows *= compute_gaussian(radius - 0.75, 0.15)
    detail = rng.uniform(0.3, 1.2) * fibres * (1.1 - rng.uniform(0.3, 0.9) * radius) - rng.uniform(1, 4) * crypts
    detail += 0.4 * patches + rng.normal(0, 0.8) * furrows + rng.uniform(0, 0.7) * generate_noise(rng, shape, 24, 130)
    contrast = sample_log_uniform(rng, 0.04, 0.28) * min(spec.limbus.r / 25, 1) * (0.45 if spec.coaxial_light else 1)
    level = 1 + contrast * detail + rng.normal(0.04, 0.08) * compute_gaussian(collarette, 0.09)
    level += rng.normal(0, 0.12) * (inner - 0.3) + rng.normal(0, 0.1) * (radius - 0.5)
    level *= 1 - rng.uniform(0, 0.55 if spec.colour else 0.2) * radius ** rng.uniform(3, 9)
    level *= 1 - rng.uniform(0, 0.4) * compute_gaussian(radius, 0.035)
    texture = np.maximum(level, 0.15) * appearance.iris
    if spec.colour and sample_bernoulli(rng, 0.5):
        tint_planes(texture, appearance.select_colour((1.15, 0.85, 0.55), 1), inner * rng.random())
    if sample_bernoulli(rng, 0.25):
        freckles = compute_step(generate_noise(rng, shape, 8, 44) - 2.1, 0.4)
        tint_planes(texture, appearance.select_colour((0.6, 0.45, 0.35), rng.uniform(0.5, 1.3)), freckles)
    if sample_bernoulli(rng, 0.25 * appearance.age):
        arcus = compute_gaussian(radius - 0.9, rng.uniform(0.06, 0.14)) * rng.uniform(0.1, 0.35)
        blend_planes(texture, appearance.sclera, arcus)
    return texture
