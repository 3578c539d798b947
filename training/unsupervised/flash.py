"""Close-ups under a flash, as in UBIRIS v1: a constricted pupil with a large glint, often under a low upper eyelid."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbal.geometry import Circle, Eyelid
from limbal.imaging.colour import convert_to_grey
from limbal.imaging.sampling import Window, sample_points
from training.synthetic.appearance import sample_appearance
from training.synthetic.eyes import render_eye
from training.synthetic.fields import Rng, compute_step, sample_bernoulli, sample_log_uniform
from training.synthetic.specs import EyeSpec, sample_eye_spec

WIDTH, HEIGHT = 200, 150
# In iris radii. An upper eyelid whose apex is 1/3 above the centre covers the top third of the iris.
PUPIL_RATIOS, UPPER_OPENINGS, GLINT_RADII = (0.16, 0.3), (0.25, 0.7), (0.04, 0.09)
# A flash shows the pupil of any iris, but the renderer's darkest irises have the pupil's own level.
MIN_IRIS_RED = 0.2


@dataclass(frozen=True)
class LabelledEye:
    """`image` is uint8 grey or RGB. `limbus` is None if it shows no open eye, and `pupil` if that is unknown."""

    image: np.ndarray
    limbus: Circle | None = None
    pupil: Circle | None = None
    has_flash: bool = False


def render_flash_eye(rng: Rng, *, is_closed: bool = False) -> LabelledEye:
    """A closed eye has the glint on its eyelid."""
    while sample_appearance(spec := _sample_flash_spec(rng)).iris[0].item() < MIN_IRIS_RED:
        pass
    eye = render_eye(replace(spec, closed=is_closed))
    limbus, pupil = eye.limbus.circle, eye.pupil.circle
    image = _photograph_with_flash(rng, eye.image, limbus, pupil)
    return LabelledEye(image) if is_closed else LabelledEye(image, limbus, pupil, has_flash=True)


def augment_as_flash_eye(rng: Rng, eye: LabelledEye, upper_eyelid: Eyelid | None) -> LabelledEye:
    """Reframe a real eye with both circles, constrict its pupil, lower its upper eyelid and add the glint."""
    assert eye.limbus
    assert eye.pupil
    target = _sample_limbus(rng)
    scale = eye.limbus.r / target.r
    window = Window(eye.limbus.x - scale * target.x, eye.limbus.y - scale * target.y, scale, WIDTH, HEIGHT)
    pupil = replace(eye.pupil, r=min(eye.pupil.r, rng.uniform(*PUPIL_RATIOS) * eye.limbus.r))
    source = cv2.GaussianBlur(eye.image, (0, 0), 0.35 * scale)
    x, y = np.broadcast_arrays(*window.grid)
    # Erase the pupil's own glints.
    rows, columns = np.indices(source.shape[:2])
    is_pupil = np.hypot(columns - pupil.x, rows - pupil.y) < 0.85 * eye.pupil.r
    source[is_pupil] = np.minimum(source[is_pupil], np.median(source[is_pupil], 0))

    distance = np.hypot(x - pupil.x, y - pupil.y) + 1e-6
    factor = np.interp(distance, (0, pupil.r, 0.85 * eye.limbus.r), (0, eye.pupil.r - pupil.r, 0)) / distance + 1
    image = sample_points(source, pupil.x + factor * (x - pupil.x), pupil.y + factor * (y - pupil.y))

    if upper_eyelid:
        curve = np.array(upper_eyelid.curve)
        parabola = np.polyfit(curve[:, 0], curve[:, 1], 2)
        apex = np.polyval(parabola, eye.limbus.x)
        drop = max(eye.limbus.y - rng.uniform(*UPPER_OPENINGS) * eye.limbus.r - apex, 0)
        # The eye's corners stay in place.
        shifted_y = y - drop * np.maximum(1 - ((x - eye.limbus.x) / (2.4 * eye.limbus.r)) ** 2, 0)
        alpha = np.clip((np.polyval(parabola, x) - shifted_y) / (0.08 * eye.limbus.r) + 0.5, 0, 1).astype(np.float32)
        image = cv2.blendLinear(sample_points(source, x, shifted_y), image, alpha, 1 - alpha)
    pupil = window.map_circle_from_image(pupil)
    return LabelledEye(_photograph_with_flash(rng, image, target, pupil), target, pupil, has_flash=True)


def _sample_limbus(rng: Rng) -> Circle:
    return Circle(rng.normal(WIDTH / 2, 7), rng.normal(HEIGHT / 2, 5), rng.uniform(36, 54))


def _sample_flash_spec(rng: Rng) -> EyeSpec:
    spec = sample_eye_spec(rng, off_axis_probability=0)
    upper_opening, lower_opening = rng.uniform(*UPPER_OPENINGS), rng.uniform(0.7, 1.15)
    return replace(
        spec,
        width=WIDTH,
        height=HEIGHT,
        limbus=_sample_limbus(rng),
        dilation=rng.uniform(*PUPIL_RATIOS),
        upper_opening=upper_opening,
        lower_opening=lower_opening,
        corner_level=(lower_opening - upper_opening) / 2 + rng.uniform(0, 0.35),
        lashes_hang=sample_bernoulli(rng, 0.2),
        colour=True,
        reflections=False,
        bright_pupil=False,
        glasses=False,
        uneven_light=False,
        coaxial_light=False,
        dim_light=False,
    )


def _photograph_with_flash(rng: Rng, image: np.ndarray, limbus: Circle, pupil: Circle) -> np.ndarray:
    """Apply exposure, glint, defocus and JPEG compression. Most colour images become their luma or red channel."""
    levels = np.atleast_3d(image) / np.float32(255)
    levels **= sample_log_uniform(rng, 0.7, 1.2)
    levels *= rng.uniform(0.45, 1.05) / float(np.quantile(levels[::4, ::4, 0], 0.95))
    x, y = Window(0, 0, 1, WIDTH, HEIGHT).grid
    if sample_bernoulli(rng, 0.3):  # a pigmented pupillary zone, whose border resembles a limbus
        depth = rng.uniform(0.38, 0.6) - np.hypot(x - pupil.x, y - pupil.y) / limbus.r
        levels *= 1 - rng.uniform(0.1, 0.35) * compute_step(depth, rng.uniform(0.08, 0.25))[..., None]
    glint_x, glint_y = rng.normal((pupil.x, pupil.y), 0.05 * limbus.r).tolist()
    distance = np.hypot((x - glint_x) / rng.uniform(1, 1.3), y - glint_y) / (rng.uniform(*GLINT_RADII) * limbus.r)
    core, bloom = 1.2 / (1 + distance**8), rng.uniform(0.03, 0.2) * np.exp(-(distance**2) / 2.5)
    levels = levels + (core + bloom)[..., None]
    levels = cv2.GaussianBlur(levels, (0, 0), sample_log_uniform(rng, 0.3, 1.3))
    pixels = cv2.convertScaleAbs(levels, alpha=255)
    if pixels.ndim == 3 and sample_bernoulli(rng, 0.7):
        pixels = convert_to_grey(pixels) if sample_bernoulli(rng, 0.5) else cv2.extractChannel(pixels, 0)
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
