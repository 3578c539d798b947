"""Close-ups of one eye with exact labels: near-infrared or colour, open or closed."""

from dataclasses import dataclass

import numpy as np

from limbal.geometry import Circle, Ellipse
from training.synthetic.appearance import Appearance, sample_appearance
from training.synthetic.drawing import draw_stray_hair
from training.synthetic.eyeball import (
    compute_eyeball_shading,
    draw_corneal_reflections,
    draw_tear_reflections,
    render_sclera,
)
from training.synthetic.fields import Rng, blend_planes, compute_step, sample_log_uniform
from training.synthetic.glasses import paint_glasses
from training.synthetic.grid import Region
from training.synthetic.hair import draw_eyelashes, paint_eyebrow
from training.synthetic.head import Head
from training.synthetic.iris import paint_iris
from training.synthetic.lids import LidFields, LidShape, paint_caruncle, paint_lid_margins, shade_orbit
from training.synthetic.lighting import quantize_planes
from training.synthetic.specs import EyeSpec, sample_eye_spec

# An occluder is labelled where its opacity exceeds this.
MIN_LASH_OPACITY, MIN_REFLECTION_OPACITY = 0.2, 0.27
# In iris radii. The tear meniscus along each lid shows no iris texture, so it is labelled as lid.
UPPER_MENISCUS_WIDTH, LOWER_MENISCUS_WIDTH = 0.02, 0.045
DEFAULT_SPEC = EyeSpec()


@dataclass(frozen=True)
class SyntheticEye:
    """`image` is uint8 grey or RGB. The masks are boolean; `visible` is the iris and the pupil between the lids.

    `lash` includes scalp hair, and `reflection` includes spectacle frames.
    """

    image: np.ndarray
    pupil: Ellipse
    limbus: Ellipse
    visible: np.ndarray
    sclera: np.ndarray
    pupil_disc: np.ndarray
    lash: np.ndarray
    reflection: np.ndarray
    closed: bool

    @property
    def ring(self) -> np.ndarray:
        return self.visible & ~self.pupil_disc

    @property
    def usable(self) -> np.ndarray:
        return self.ring & ~self.lash & ~self.reflection


class EyePainter:
    """Paints one eye into the `planes` of a head under `light`, and records its masks."""

    def __init__(self, planes: np.ndarray, light: np.ndarray, spec: EyeSpec, appearance: Appearance) -> None:
        self.planes, self.light, self.spec, self.appearance = planes, light, spec, appearance
        self.grid, self.lids = spec.build_grid(), LidShape(spec)
        self.opening, self.limbus_disc, self.pupil_disc, self.lash, self.reflection = np.zeros(
            (5, *self.grid.shape), bool
        )

    def paint_eye(self) -> None:
        spec, appearance, lids = self.spec, self.appearance, self.lids
        region, grid = self.grid.crop_region(-4.2, -3.3, 4.2, 3.0)
        shade_orbit(self.planes[region], grid, lids, spec, appearance)
        paint_eyebrow(self.planes, self.grid, spec, appearance)

        positions = np.linspace(-1, 1, 21)
        top, bottom = lids.compute_upper(positions).min(), lids.compute_lower(positions).max()
        extent = spec.half_width + 0.8
        region, grid = self.grid.crop_region(0.2 - extent, top - 0.6, extent, bottom + 0.5)
        paint_lid_margins(self.planes[region], grid, LidFields(lids, grid), spec, appearance)
        if not spec.closed:
            self._paint_eyeball(top, bottom)

        region, grid = self.grid.crop_region(-extent, top - 1.2, extent + 0.4, bottom + 1.2)
        rng = spec.create_rng("lash colour")
        colour = np.minimum(appearance.hair, sample_log_uniform(rng, 0.015, 0.06 if spec.make_up else 0.18))
        if spec.lit_margin and spec.colour:
            colour = colour + rng.uniform(0.03, 0.15)  # specular sheen
        if spec.coaxial_light:
            colour = appearance.hair
        self._paint_hair(region, colour, draw_eyelashes(grid, lids, spec), rng.triangular(0.4, 1, 1))
        if spec.stray_hair:
            self._paint_hair(np.s_[..., :, :], appearance.hair, draw_stray_hair(rng, self.grid.shape, spec.limbus), 0.9)

    def paint_glasses(self) -> None:
        if self.spec.glasses:
            occluded = paint_glasses(self.planes, self.light, self.spec, self.appearance) > MIN_REFLECTION_OPACITY
            self.reflection |= occluded
            self.lash &= ~occluded

    def _paint_hair(self, region: Region, colour: np.ndarray, coverage: np.ndarray, opacity: float) -> None:
        planes, light = self.planes[region], self.light[region]
        blend_planes(planes, colour * light, coverage * opacity)
        self.lash[region] |= coverage > MIN_LASH_OPACITY

    def _paint_eyeball(self, top: float, bottom: float) -> None:
        """`top` and `bottom` are the limits of the eye opening in v."""
        spec, appearance = self.spec, self.appearance
        rng = spec.create_rng("eyeball")
        # The region contains the whole pupil, whose mask continues under the lids.
        pupil_extent = 1.15 * spec.dilation + 0.15
        extent = max(spec.half_width + 0.1, abs(spec.gaze) + 1.3 * pupil_extent)
        top, bottom = min(top - 0.1, -pupil_extent), max(bottom + 0.25, pupil_extent)
        region, grid = self.grid.crop_region(-extent, top, extent, bottom)
        fields, light = LidFields(self.lids, grid), self.light[region]
        eyeball = render_sclera(grid, fields, spec, appearance)
        paint_caruncle(eyeball, grid, fields, spec, appearance)

        iris_u = spec.side * spec.gaze
        inner, iris_grid = grid.crop_region(iris_u - 1.6, -1.4, iris_u + 1.6, 1.4)
        y, x = region[1].start + inner[1].start, region[2].start + inner[2].start
        iris_region = (..., slice(y, y + iris_grid.shape[0]), slice(x, x + iris_grid.shape[1]))
        limbus_radius, pupil_disc = paint_iris(eyeball[inner], iris_grid, iris_region, spec, appearance)
        self.limbus_disc[iris_region], self.pupil_disc[iris_region] = limbus_radius <= 1, pupil_disc
        eyeball *= light * compute_eyeball_shading(grid, fields, spec, appearance)

        edge_width = rng.uniform(0.01, 0.12 if spec.coaxial_light else 0.06)
        alpha = compute_step(-fields.distance, grid.widen_edge(edge_width))
        blend_planes(self.planes[region], eyeball, alpha)
        self.opening[region] = (fields.distance < -UPPER_MENISCUS_WIDTH) & (fields.lower < -LOWER_MENISCUS_WIDTH)
        if spec.reflections:
            limbus = Circle(spec.limbus.x - x, spec.limbus.y - y, spec.limbus.r)
            corneal = draw_corneal_reflections(iris_grid, limbus, limbus_radius, spec, float(light[inner].mean()))
            opacity = draw_tear_reflections(grid, fields, spec)
            corneal *= alpha[inner]
            iris_opacity = opacity[inner]
            np.maximum(iris_opacity, corneal, out=iris_opacity)
            colour = appearance.select_colour(rng.uniform((0.85, 0.92, 0.92), 1.1), 1) * rng.uniform(0.95, 1.25)
            blend_planes(self.planes[region], colour, opacity)
            self.reflection[region] = opacity > MIN_REFLECTION_OPACITY


def render_eye(spec: EyeSpec = DEFAULT_SPEC) -> SyntheticEye:
    appearance = sample_appearance(spec)
    planes, light = Head(spec, appearance).render_planes()
    painter = EyePainter(planes, light, spec, appearance)
    painter.paint_eye()
    painter.paint_glasses()
    visible = painter.opening & painter.limbus_disc
    pupil, limbus = spec.build_ellipses()
    return SyntheticEye(
        image=quantize_planes(planes, spec, appearance),
        pupil=pupil,
        limbus=limbus,
        visible=visible,
        sclera=painter.opening & ~visible,
        pupil_disc=painter.pupil_disc.copy(),
        lash=visible & painter.lash,
        reflection=visible & painter.reflection & ~painter.lash,
        closed=spec.closed,
    )


def render_random_eye(rng: Rng, closed: bool = False) -> SyntheticEye:
    return render_eye(sample_eye_spec(rng, closed))
