"""Whole faces, with the limbus and the state of each eye."""

from dataclasses import dataclass, replace

import numpy as np

from limbal.geometry import Circle, Ellipse
from training.synthetic.appearance import sample_appearance
from training.synthetic.eyes import EyePainter
from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform
from training.synthetic.head import Head
from training.synthetic.lighting import quantize_planes
from training.synthetic.specs import EyeSpec, sample_eye_spec

WIDTH, HEIGHT = 320, 384
# Whether the left and the right eye of the image are closed.
EYE_STATES = ((False, False), (True, True), (True, False), (False, True))
EYE_STATE_PROBABILITIES = (0.65, 0.2, 0.075, 0.075)


@dataclass(frozen=True)
class FaceEye:
    """If `closed`, `limbus` is where the lids cover the iris."""

    limbus: Ellipse
    closed: bool


@dataclass(frozen=True)
class SyntheticFace:
    """`image` is uint8 grey or RGB. `eyes` are ordered from the left of the image to the right."""

    image: np.ndarray
    eyes: tuple[FaceEye, ...]


def render_random_face(rng: Rng) -> SyntheticFace:
    left_closed, right_closed = EYE_STATES[rng.choice(len(EYE_STATES), p=EYE_STATE_PROBABILITIES)]
    right = _sample_right_eye(rng, right_closed)
    appearance = sample_appearance(right)
    head = Head(right, appearance)
    # Convergence and perspective make the two eyes differ slightly.
    gaze = right.gaze + rng.normal(0.05, 0.06)
    x, y = head.grid.project_points(gaze - head.eye_offset, rng.normal(0, 0.1)).tolist()
    left = replace(
        right,
        limbus=Circle(x, y, right.limbus.r * (1 + 0.002 * right.yaw_degrees)),
        gaze=gaze,
        side=-1,
        upper_opening=right.upper_opening + rng.normal(0, 0.04),
        closed=left_closed,
        stray_hair=False,
    )
    planes, light = head.render_planes()
    painters = [EyePainter(planes, light, spec, appearance) for spec in (left, right)]
    for painter in painters:
        painter.paint_eye()
    for painter in painters:
        painter.paint_glasses()
    eyes = tuple(FaceEye(spec.build_ellipses()[1], spec.closed) for spec in (left, right))
    return SyntheticFace(quantize_planes(planes, right, appearance), eyes)


def _sample_right_eye(rng: Rng, closed: bool) -> EyeSpec:
    """The eye on the right of the image, positioned so that the other eye is inside the image too."""
    spec = sample_eye_spec(rng, closed, off_axis_probability=0.3)
    radius = sample_log_uniform(rng, 6, 13)
    x, y = WIDTH / 2 + 5.4 * radius + rng.uniform(-35, 35), HEIGHT * rng.uniform(0.32, 0.52)
    return replace(
        spec,
        width=WIDTH,
        height=HEIGHT,
        limbus=Circle(x, y, radius),
        side=1,
        upper_opening=max(spec.upper_opening, 0.3),
        lower_opening=max(spec.lower_opening, 0.55),
        roll_degrees=min(max(spec.roll_degrees, -30), 30),
        glasses=sample_bernoulli(rng, 0.25),
        coaxial_light=False,
        dim_light=False,
        colour=spec.colour or sample_bernoulli(rng, 0.5),
    )
