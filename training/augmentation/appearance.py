"""Changes to the eye itself. All but `overexpose_iris` need a view whose label outlines the iris."""

import cv2
import numpy as np

from limbal.imaging.fitting import fit_moment_ellipse
from limbal.imaging.sampling import sample_points
from training.augmentation.views import View
from training.data.samples import OCCLUDERS, PUPIL, VISIBLE, Parabola, get_unknown_bits
from training.synthetic.fields import Rng, generate_fractal_noise, generate_noise, sample_bernoulli, sample_log_uniform


def resize_pupil(rng: Rng, view: View) -> None:
    """Stretch the iris radially behind the lids. The data sets contain few very wide or very narrow pupils."""
    ellipse = fit_moment_ellipse(view.get_region(PUPIL))
    if ellipse is None or np.any(view.labels & get_unknown_bits(PUPIL)):
        return
    pupil, visible = ellipse.circle, view.labels & VISIBLE > 0
    dx, dy = view.compute_offsets(pupil)
    distance = np.sqrt(dx * dx + dy * dy) + 1e-3
    if sample_bernoulli(rng, 0.7):
        outer = view.limbus.r - pupil.compute_centre_distance(view.limbus)
        radius = max(rng.uniform(0.55, 0.82) * outer, pupil.r)
    else:  # Shrinking reads pixels from further out, so it must stop at the nearest lid.
        outer = float(distance[~visible].min(initial=view.limbus.r))
        radius = pupil.r * rng.uniform(0.45, 0.8)
    if outer < 1.15 * max(radius, pupil.r):
        return
    source_distance = pupil.r + (distance - radius) * ((outer - pupil.r) / (outer - radius))
    scale = np.where(distance < radius, pupil.r / radius, np.where(distance < outer, source_distance / distance, 1))
    x, y = pupil.x + dx * scale, pupil.y + dy * scale
    view.blend(sample_points(view.image, x, y), view.get_region(VISIBLE, 0.015))
    moved_labels = sample_points(view.labels, x, y, cv2.INTER_NEAREST)
    moved_bits = np.where(visible, PUPIL | OCCLUDERS | get_unknown_bits(OCCLUDERS), PUPIL).astype(np.uint16)
    view.labels = view.labels & ~moved_bits | moved_labels & moved_bits


def darken_iris(rng: Rng, view: View) -> None:
    """Make an infrared iris as dark as a brown one in visible light."""
    view.image *= 1 - rng.uniform(0.2, 0.8) * view.get_region(VISIBLE, rng.uniform(0.02, 0.06))


def mottle_iris(rng: Rng, view: View) -> None:
    """Add freckles, crypts and a paler tone, none of which is a boundary or an occluder."""
    ring = view.get_region(VISIBLE, 0.05) * (1 - view.get_region(PUPIL, 0.02))
    blotches = rng.uniform(0.03, 0.2) * generate_fractal_noise(rng, view.image.shape, rng.uniform(0.7, 1.1))
    view.image *= np.exp((blotches + rng.uniform(0, 0.15)) * ring)


def fade_pupil(rng: Rng, view: View) -> None:
    """Simulate haze, or an early cataract."""
    level = view.measure_iris_level() * rng.uniform(0.5, 0.9)
    view.blend(level, view.get_region(VISIBLE | PUPIL, 0.012) * rng.uniform(0.5, 1))


def brighten_pupil(rng: Rng, view: View) -> None:
    """Simulate the retina's reflex under coaxial light, or a mature cataract: a pupil up to white, flat or mottled."""
    if np.any(view.labels & get_unknown_bits(PUPIL)):
        return
    level: float | np.ndarray = rng.uniform(min(1.15 * view.measure_iris_level() + 10, 240), 280)
    if sample_bernoulli(rng, 0.5):
        level *= 1 + rng.uniform(0.02, 0.12) * generate_noise(rng, view.image.shape, rng.uniform(3, 20))
    view.paint(level, view.get_region(VISIBLE | PUPIL, sample_log_uniform(rng, 0.006, 0.03)))
    view.labels |= (view.labels & PUPIL > 0) * np.uint16(get_unknown_bits(OCCLUDERS))


def add_eyeliner(rng: Rng, view: View, eyelids: tuple[Parabola, Parabola]) -> None:
    u, v = view.compute_iris_coordinates()
    for (a, b, c), direction in zip(eyelids, (1, -1), strict=True):
        if sample_bernoulli(rng, 0.7):
            depth = direction * ((a * u + b) * u + c - v)
            gap, width = rng.uniform(0, 0.1), rng.uniform(0.06, 0.35)
            band = (np.minimum(depth - gap, gap + width - depth) / 0.04).clip(0, 1) * (view.labels & VISIBLE == 0)
            view.image *= 1 - rng.uniform(0.4, 0.9) * band


def overexpose_iris(rng: Rng, view: View) -> None:
    """Compress the grey levels above the iris's, so that a dark pupil has a far stronger edge than the limbus."""
    dx, dy = view.compute_offsets(view.limbus)
    squared_radii = (dx * dx + dy * dy) / view.limbus.r**2
    pupil, ring = view.image[squared_radii < 0.1], view.image[(squared_radii > 0.4) & (squared_radii < 0.8)]
    if pupil.size and ring.size and (pupil_level := np.quantile(pupil, 0.2)) < 0.6 * (iris_level := np.median(ring)):
        level = rng.uniform(120, 210)
        outputs = (rng.uniform(10, 45), level, min(level + rng.uniform(30, 110), 255))
        view.image = np.interp(view.image, (pupil_level, iris_level, 256), outputs).astype(np.float32)
