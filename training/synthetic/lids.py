"""The shape of the eyelids, and the skin around them: margins, creases, wrinkles and make-up."""

import numpy as np

from training.synthetic.appearance import Appearance
from training.synthetic.fields import (
    Rng,
    blend_planes,
    compute_gaussian,
    compute_step,
    resize_planes,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.grid import Grid
from training.synthetic.specs import EyeSpec


class LidShape:
    """The v coordinate of each lid edge. A `position` is -1 at the nasal corner and 1 at the temporal corner."""

    def __init__(self, spec: EyeSpec) -> None:
        rng = spec.create_rng("lid shape")
        self.half_width = spec.half_width
        self.corner_level = spec.corner_level
        self.tilt = rng.normal(-0.1, 0.09)
        # The apex of each lid follows the cornea and the rotation of the head.
        skew = spec.side * (0.22 * spec.gaze + 0.006 * spec.yaw_degrees)
        self.upper_skew = min(max(skew + rng.normal(-0.15 if spec.epicanthic_fold else -0.03, 0.14), -0.7), 0.7)
        self.lower_skew = min(max(0.6 * skew + rng.normal(0.15, 0.14), -0.7), 0.7)
        self.upper_fullness, self.lower_fullness = rng.uniform(-0.2, 0.5), rng.uniform(-0.35, 0.35)
        self.upper_height, self.lower_height = (
            -spec.upper_opening - spec.corner_level,
            spec.lower_opening - spec.corner_level,
        )
        self.corner_radius = rng.uniform(0.1, 0.5)
        if spec.closed:
            self.upper_height = self.lower_height = rng.triangular(-0.35, 0.4, 0.85)
            self.corner_level = 0.3 - self.upper_height
            self.upper_skew, self.upper_fullness = self.lower_skew, self.lower_fullness

    def compute_upper(self, position: np.ndarray) -> np.ndarray:
        return self.compute_arch(position, self.upper_height, self.upper_skew, self.upper_fullness)

    def compute_lower(self, position: np.ndarray) -> np.ndarray:
        return self.compute_arch(position, self.lower_height, self.lower_skew, self.lower_fullness)

    def compute_arch(self, position: np.ndarray, height: float, skew: float, fullness: float) -> np.ndarray:
        """A curve through both corners whose middle is `height` below them."""
        clipped = position.clip(-1, 1)
        profile = (1 - position * position) * (1 + skew * clipped) * (1 + fullness * clipped * clipped)
        return self.corner_level + self.tilt * position + height * profile


class LidFields:
    """For each pixel of `grid`: its `position`, and its height in iris radii outside the `upper` and `lower` lid."""

    def __init__(self, shape: LidShape, grid: Grid) -> None:
        self.position = grid.u / shape.half_width
        self.upper = shape.compute_upper(self.position) - grid.v
        self.lower = grid.v - shape.compute_lower(self.position)
        # A smooth maximum rounds the corners. It is negative exactly inside the eye opening.
        difference = self.upper - self.lower
        overlap = (shape.corner_radius - np.abs(difference)).clip(0, 1)
        distance = np.maximum(self.upper, self.lower) + overlap * overlap / (4 * shape.corner_radius)
        self.distance = np.maximum(distance, np.abs(grid.u) - shape.half_width)


def shade_orbit(planes: np.ndarray, grid: Grid, shape: LidShape, spec: EyeSpec, appearance: Appearance) -> None:
    """Multiply the skin in `planes` by the creases, wrinkles, pigmentation and eye shadow around one eye."""
    rng = spec.create_rng("orbit")
    coarse = grid.reduce_resolution(max(grid.scale / 24, 1))
    fields = LidFields(shape, coarse)
    position, upper, lower = fields.position, fields.upper, fields.lower
    envelope = compute_gaussian(position * position, 1.25)
    open_height = min(shape.upper_height, -0.6) if not spec.closed else -rng.uniform(0.5, 1.1)
    crease_gap = rng.uniform(0.1, 0.35) if spec.epicanthic_fold else rng.uniform(0.22, 0.85)
    crease = shape.compute_arch(position / 1.2, open_height - crease_gap, shape.upper_skew, 0.1) - coarse.v
    depth = rng.uniform(0, 0.25) if spec.closed or spec.epicanthic_fold else rng.uniform(0.12, 0.62)
    shadow = depth * compute_gaussian(crease, coarse.widen_edge(rng.uniform(0.02, 0.09)))
    shadow += rng.uniform(0, 0.3) * compute_gaussian(crease + 0.05, rng.uniform(0.15, 0.45))
    shadow += rng.uniform(0, 0.5) * depth * compute_gaussian(crease - rng.uniform(0.12, 0.4), coarse.widen_edge(0.04))
    bag = lower + 0.3 * position * position - rng.uniform(0.45, 1.2)
    shadow += rng.uniform(0, 0.14 + 0.2 * appearance.age) * compute_gaussian(bag, rng.uniform(0.07, 0.3))
    shadow -= rng.uniform(-0.05, 0.15) * compute_gaussian(lower - 0.3, 0.2)
    shadow *= envelope
    shadow += rng.uniform(0, 0.3) * coarse.compute_blob(-shape.half_width - 0.3, shape.corner_level - 0.4, 0.6, 0.9)
    shadow += rng.uniform(0, 0.4) * coarse.compute_blob(shape.half_width, shape.corner_level + shape.tilt, 0.55, 0.3)

    factor = np.ones((len(planes), *coarse.shape), np.float32)
    pigment = appearance.select_colour(rng.normal((0.82, 0.71, 0.72), 0.025), 0.9)
    pigment_density = rng.uniform(0, 2.4 if spec.dim_light else 1.2)
    tint_planes(factor, pigment, pigment_density * compute_gaussian(fields.distance, rng.uniform(0.3, 1)))
    if spec.make_up and sample_bernoulli(rng, 0.6):
        eye_shadow = appearance.select_colour(rng.uniform(0.25, 0.85) * rng.uniform(0.7, 1.3, 3), rng.uniform(0.5, 1))
        coverage = compute_gaussian(np.maximum(upper, rng.uniform(1.5, 6) * lower), rng.uniform(0.4, 1.3))
        tint_planes(factor, eye_shadow, coverage * envelope)
    shadow += _compute_wrinkles(rng, coarse, fields, appearance.age)
    # Light that is scattered in the skin makes shadows red.
    tint_planes(factor, appearance.select_colour((0.1, -0.06, -0.06), 0), shadow.clip(-0.3, 0.85))
    border = compute_step(3.6 - np.abs(coarse.u), 0.4) * compute_step(2.7 - np.abs(coarse.v + 0.15), 0.3)
    planes *= resize_planes(1 + (factor - 1) * border, grid.shape)


def _compute_wrinkles(rng: Rng, grid: Grid, fields: LidFields, age: float) -> np.ndarray:
    """Shadow depth of lines that are parallel to the lids and radiate from the corners."""
    parallel = np.where(fields.upper > fields.lower, 0.7 * fields.upper, -0.5 * fields.lower) - 0.3 * grid.v
    phase = parallel * rng.uniform(9, 20) + 0.8 * grid.generate_texture(rng, 0.45, 3)
    lines = compute_gaussian(np.sin(phase), 0.45) * np.maximum(grid.generate_texture(rng, 0.3, 4) + 0.3, 0)
    return lines * (0.025 + 0.16 * age) * min(grid.scale / 20, 1) * compute_gaussian(fields.distance - 0.5, 1.1)


def paint_lid_margins(planes: np.ndarray, grid: Grid, fields: LidFields, spec: EyeSpec, appearance: Appearance) -> None:
    """Paint the wet lower margin, the dark lash line and eyeliner on the skin in `planes`."""
    rng = spec.create_rng("margins")
    position, upper, lower = fields.position, fields.upper, fields.lower
    taper = compute_step(1.03 - np.abs(position), 0.14)
    margin_width = 0.02 if spec.closed else rng.uniform(0.05, 0.24)
    margin = compute_gaussian(lower - 0.4 * margin_width, grid.widen_edge(0.6 * margin_width)) * taper
    margin_gain = rng.uniform(0.6, 1.1) if spec.dim_light else rng.uniform(0.9, 1.35)
    margin_tint = appearance.select_colour((1.04, 0.93, 0.95), 1) * margin_gain
    tint_planes(planes, margin_tint, margin)

    line_width = rng.uniform(0.06, 0.24) if spec.closed else sample_log_uniform(rng, 0.04, 0.18)
    line_opacity = rng.uniform(0.5, 0.97) if spec.colour or spec.closed else rng.uniform(0.1, 0.85)
    line_offset = rng.uniform(0, 0.5) * line_width
    lower_width, lower_opacity = 0.07, rng.uniform(0, 0.3 if spec.colour else 0.12)
    upper_taper = taper
    if spec.make_up:
        line_width, line_opacity = sample_log_uniform(rng, 0.06, 0.22), rng.uniform(0.85, 1.0)
        line_offset = 0.6 * line_width
        lower_width, lower_opacity = rng.uniform(0.05, 0.16), rng.uniform(0.1, 0.95)
        margin_width *= rng.uniform(0.2, 1)
        # Winged eyeliner continues upwards beyond the temporal corner.
        upper = upper - rng.uniform(0.8, 2.2) * np.maximum(position - 0.9, 0) * (not spec.closed)
        upper_taper = compute_step(1.1 - np.abs(position - rng.uniform(0.05, 0.2)), 0.14)
    elif spec.epicanthic_fold and not spec.closed:
        line_width, line_offset = 0.5 * line_width, 0
        upper_taper = compute_step(1.12 - np.abs(position), 0.2)
    elif spec.closed:
        line_offset = -rng.uniform(0, 0.8) * line_width  # the lashes and their shadow lie on the lower lid
    if spec.lit_margin and not spec.closed:
        # The upper margin is visible between the eyeball and the lash line.
        line_offset += rng.uniform(0, 0.14)
        line_opacity *= rng.uniform(0.3, 0.9)
    if spec.coaxial_light:
        line_width, line_opacity = rng.uniform(1, 2) * line_width, rng.uniform(0, 0.5) * line_opacity
    width = (1 + 0.4 * position.clip(-1, 0.6)) * grid.widen_edge(line_width)
    line = line_opacity * compute_gaussian(upper - line_offset, width) * upper_taper
    line *= 1 + rng.uniform(0, 0.2) * grid.generate_texture(rng, 0.12, 0.5)
    line += lower_opacity * compute_gaussian(lower - margin_width - 0.03, grid.widen_edge(lower_width)) * taper
    tint_planes(planes, appearance.select_colour((0.1, 0.05, 0.05), 0.05), line.clip(0, 1))


def paint_caruncle(planes: np.ndarray, grid: Grid, fields: LidFields, spec: EyeSpec, appearance: Appearance) -> None:
    """Paint the tissue of the nasal corner on the sclera in `planes`."""
    rng = spec.create_rng("caruncle")
    extent = rng.uniform(0.05, 0.2) if spec.epicanthic_fold else rng.uniform(0.15, 0.33)
    distance = extent - 1 - fields.position + 0.15 * np.square(fields.upper - fields.lower).clip(0, 1)
    colour = appearance.select_colour((0.9, 0.66, 0.68), 0.9) * (appearance.skin + 0.15) * rng.uniform(0.55, 1)
    softness = sample_log_uniform(rng, 0.04, 0.2)
    blend_planes(planes, colour * (1 + 0.1 * grid.generate_texture(rng, 0.12)), compute_step(distance, softness))
