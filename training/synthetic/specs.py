"""The parameters of a synthetic eye, and their distribution."""

import math
from dataclasses import dataclass, replace

import numpy as np

from limbal.geometry import Circle, Ellipse
from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform
from training.synthetic.grid import Grid

DEFAULT_LIMBUS = Circle(320.0, 240.0, 110.0)
CLOSE_UP_SIZE = (400, 300)
# From the centre of the eyeball to the plane of the limbus, in iris radii.
LIMBUS_DEPTH = 1.75


@dataclass(frozen=True)
class EyeSpec:
    """Lengths other than `width`, `height` and `limbus` are in iris radii. `seed` selects textures and colours."""

    width: int = 640
    height: int = 480
    limbus: Circle = DEFAULT_LIMBUS  # `r` is the major semi-axis
    dilation: float = 0.38
    pupil_shift: tuple[float, float] = (0.02, -0.01)
    pupil_irregularity: float = 0.0  # deviation of the pupil's radius, relative to that radius
    upper_opening: float = 0.78  # from the centre of the iris to the apex of each lid
    lower_opening: float = 0.92
    corner_level: float = 0.25  # of the eye corners, below the centre of the iris
    half_width: float = 2.3
    gaze: float = 0.0  # from the middle of the eye opening to the iris, towards the right of the image
    foreshortening: float = 1.0  # minor axis / major axis
    foreshortening_degrees: float = 0.0  # direction of the minor axis, before the roll
    roll_degrees: float = 0.0
    yaw_degrees: float = 0.0  # of the head
    side: int = 1  # 1 if the temple is right of the eye in the image, else -1
    lash_count: int = 70
    lashes_hang: bool = True
    epicanthic_fold: bool = False
    reflections: bool = True
    bright_pupil: bool = False
    contact_lens: bool = False
    make_up: bool = False
    glasses: bool = False
    stray_hair: bool = False
    uneven_light: bool = False
    lit_margin: bool = False  # frontal light reaches the upper lid margin and the lashes
    coaxial_light: bool = False  # a scanner's infrared LEDs around its lens: bright, with few shadows
    dim_light: bool = False  # a webcam at high gain: dark, hazy and out of focus
    colour: bool = False
    closed: bool = False
    seed: int = 0

    def create_rng(self, component: str) -> Rng:
        """One stream for each component, so that the two eyes of a face match whatever the others consume."""
        return np.random.default_rng([self.seed, *component.encode()])

    def build_grid(self) -> Grid:
        """The origin is the middle of the eye opening, level with the iris centre; u increases towards the temple."""
        linear = self._compute_rotation() * [self.side * math.cos(math.radians(self.yaw_degrees)), 1]
        grid = Grid(np.column_stack([linear, (self.limbus.x, self.limbus.y)]), (self.height, self.width))
        return grid.move_origin(-self.side * self.gaze, 0)

    def build_ellipses(self) -> tuple[Ellipse, Ellipse]:
        """The pupil and the limbus, in pixels."""
        dx, dy = (self._compute_rotation() @ self.pupil_shift).tolist()
        x, y, major = self.limbus.x, self.limbus.y, self.limbus.r
        minor, angle = major * self.foreshortening, (self.roll_degrees + self.foreshortening_degrees + 90) % 180
        pupil = Ellipse(x + dx, y + dy, major * self.dilation, minor * self.dilation, angle)
        return pupil, Ellipse(x, y, major, minor, angle)

    def _compute_rotation(self) -> np.ndarray:
        cos, sin = math.cos(math.radians(self.roll_degrees)), math.sin(math.radians(self.roll_degrees))
        return self.limbus.r * np.array([[cos, -sin], [sin, cos]])


def sample_eye_spec(rng: Rng, closed: bool = False, off_axis_probability: float = 0.45) -> EyeSpec:
    """A close-up of `CLOSE_UP_SIZE`. `off_axis_probability` applies to colour, and half of it to infrared."""
    colour = sample_bernoulli(rng, 0.55)
    off_axis = sample_bernoulli(rng, off_axis_probability * (1 if colour else 0.4))
    coaxial_light = not colour and not off_axis and sample_bernoulli(rng, 0.45)
    dim_light = colour and sample_bernoulli(rng, 0.45 if off_axis else 0.15)
    radius = rng.uniform(28, 45) if sample_bernoulli(rng, 0.5 if closed else 0.15) else rng.uniform(45, 88)
    # Angles in radians: of the head and the visual axis relative to the camera, positive rightwards and downwards.
    yaw, pitch = np.clip(rng.normal(0, (0.33, 0.25) if off_axis else (0.08, 0.07)), -0.65, 0.65).tolist()
    gaze_x = float(np.clip(0.6 * yaw + rng.normal(0, 0.42 if off_axis else 0.08), -0.88, 0.88))
    gaze_y = float(np.clip(0.5 * pitch + rng.normal(0, 0.22 if off_axis else 0.05), -0.55, 0.55))
    half_width = rng.uniform(1.85, 2.65)
    gaze = LIMBUS_DEPTH * (math.sin(gaze_x) - 0.4 * math.sin(yaw)) / math.cos(yaw) + rng.normal(0, 0.1)
    epicanthic_fold = sample_bernoulli(rng, 0.25 if colour else 0.4)
    upper_opening, lower_opening = _sample_openings(rng, gaze_y - pitch, 0.3 if colour and off_axis else 0.14)
    corner_level = (lower_opening - upper_opening) / 2 + rng.uniform(0, 0.4) - 1.1 * gaze_y - 0.3 * pitch
    dilation = sample_log_uniform(rng, 0.17, 0.62) if colour else rng.uniform(0.18, 0.7)
    # The cornea refracts the pupil, so it is displaced along the gaze direction.
    pupil_shift = np.clip(rng.normal((0.06 * gaze_x, 0.06 * gaze_y - 0.015), 0.028), -0.1, 0.1).tolist()
    return EyeSpec(
        width=CLOSE_UP_SIZE[0],
        height=CLOSE_UP_SIZE[1],
        limbus=_sample_limbus(rng, radius, 0.2 if off_axis and not closed else 0.0),
        dilation=dilation,
        pupil_shift=(pupil_shift[0], pupil_shift[1]),
        pupil_irregularity=sample_log_uniform(rng, 0.008, 0.06) if sample_bernoulli(rng, 0.08) else 0.0,
        upper_opening=upper_opening,
        lower_opening=lower_opening,
        corner_level=min(max(corner_level, 0.1 - upper_opening), lower_opening + 0.15),
        half_width=half_width,
        gaze=min(max(gaze, -0.66 * half_width), 0.66 * half_width),
        foreshortening=math.cos(gaze_x) * math.cos(gaze_y) * rng.uniform(0.97, 1),
        foreshortening_degrees=math.degrees(math.atan2(gaze_y, gaze_x)),
        roll_degrees=rng.normal(0, 22 if off_axis else 5),
        yaw_degrees=math.degrees(yaw),
        side=int(rng.choice([-1, 1])),
        lash_count=int(rng.integers(40, 220)),
        lashes_hang=sample_bernoulli(rng, 0.75 if epicanthic_fold else 0.6 if upper_opening < 0.4 else 0.2),
        epicanthic_fold=epicanthic_fold,
        reflections=sample_bernoulli(rng, 0.9),
        bright_pupil=sample_bernoulli(rng, 0.06 if colour else 0.025),
        contact_lens=sample_bernoulli(rng, 0.08),
        make_up=sample_bernoulli(rng, 0.25 if colour else 0.12),
        glasses=sample_bernoulli(rng, 0.17),
        stray_hair=sample_bernoulli(rng, 0.06),
        uneven_light=dim_light or sample_bernoulli(rng, 0.6 if colour else 0.35),
        lit_margin=sample_bernoulli(rng, 0.5 if colour else 0.25),
        coaxial_light=coaxial_light,
        dim_light=dim_light,
        colour=colour,
        closed=closed,
        seed=int(rng.integers(2**31)),
    )


def narrow_to_slit(rng: Rng, spec: EyeSpec) -> EyeSpec:
    """The same eye during a blink, when it shows too little of its iris to count as open."""
    lower_opening, gap = rng.uniform(0.3, 0.75), rng.uniform(0.05, 0.28)
    return replace(
        spec,
        upper_opening=gap - lower_opening,
        lower_opening=lower_opening,
        corner_level=lower_opening - rng.uniform(0, 0.5),
        lashes_hang=True,
    )


def _sample_limbus(rng: Rng, radius: float, border_probability: float) -> Circle:
    """Near the centre of the image or, with `border_probability`, at its border, which may cut the iris."""
    centre = rng.normal(np.multiply(CLOSE_UP_SIZE, (0.5, 0.53)), (20, 12))
    if sample_bernoulli(rng, border_probability):
        axis, margin = int(rng.integers(2)), rng.uniform(0.2, 1.1) * radius
        centre[axis] = rng.choice([margin, CLOSE_UP_SIZE[axis] - 1 - margin])
    return Circle(float(centre[0]), float(centre[1]), radius)


def _sample_openings(rng: Rng, depression: float, narrow_probability: float) -> tuple[float, float]:
    """`upper_opening` and `lower_opening` of an eye that is rotated downwards by `depression` radians."""
    if sample_bernoulli(rng, narrow_probability):
        upper, lower = rng.uniform(-0.1, 0.5), rng.uniform(0.35, 0.9)
    else:
        upper, lower = rng.triangular(0.3, 0.75, 1.3), rng.triangular(0.55, 0.95, 1.3)
    lower = max(lower - 0.6 * depression, 0.3)
    return max(upper - 0.2 * depression, 0.55 - lower), lower
