"""Random changes to a capture: faults that may stop it from matching, and the differences between good sensors."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import convert_to_grey, is_visible_light
from training.augmentation.sensor import convert_to_uint8
from training.synthetic.fields import Rng, blur_image, compute_step, generate_noise, sample_log_uniform

# In iris radii from its centre. The rest of a frame changes no feature, and would cost time.
FRAME_HALF_WIDTH, FRAME_HALF_HEIGHT = 1.9, 1.45
SECOND_FAULT_PROBABILITY = 0.3


@dataclass
class Frame:
    """(H, W) float32 grey `levels`. `tint` is None for infrared, or else the (H, W, 3) ratio of RGB to grey."""

    levels: np.ndarray
    pupil: Circle
    limbus: Circle
    tint: np.ndarray | None = None

    @classmethod
    def from_pixels(cls, pixels: np.ndarray, pupil: Circle, limbus: Circle) -> Frame:
        frame = cls(convert_to_grey(pixels).astype(np.float32), pupil, limbus)
        if is_visible_light(pixels):
            frame.tint = (pixels + np.float32(1)) / (frame.levels[..., None] + 1)
        x, y, half_width, half_height = limbus.x, limbus.y, FRAME_HALF_WIDTH * limbus.r, FRAME_HALF_HEIGHT * limbus.r
        frame.crop_box(x - half_width, y - half_height, x + half_width, y + half_height)
        return frame

    def crop_box(self, *bounds: float) -> None:
        """`bounds` are the left, top, right and bottom, in pixels."""
        left, top, right, bottom = (max(round(bound), 0) for bound in bounds)
        self.levels = self.levels[top:bottom, left:right]
        self.tint = None if self.tint is None else self.tint[top:bottom, left:right]
        self.pupil, self.limbus = (replace(c, x=c.x - left, y=c.y - top) for c in (self.pupil, self.limbus))

    def scale_axes(self, x_factor: float, y_factor: float, interpolation: int = cv2.INTER_AREA) -> None:
        self.levels = cv2.resize(self.levels, None, None, x_factor, y_factor, interpolation)
        self.tint = None if self.tint is None else cv2.resize(self.tint, self.levels.shape[::-1])
        self.pupil, self.limbus = (
            Circle(circle.x * x_factor, circle.y * y_factor, circle.r * math.sqrt(x_factor * y_factor))
            for circle in (self.pupil, self.limbus)
        )

    def compute_offsets(self, circle: Circle) -> tuple[np.ndarray, np.ndarray]:
        """(1, W) x and (H, 1) y from the centre of `circle`, in iris radii."""
        rows, columns = (np.arange(size, dtype=np.float32) for size in self.levels.shape)
        return (columns[None] - circle.x) / self.limbus.r, (rows[:, None] - circle.y) / self.limbus.r

    def compute_radii(self, circle: Circle) -> np.ndarray:
        """(H, W) distances from the centre of `circle`, in iris radii."""
        x, y = self.compute_offsets(circle)
        return np.sqrt(x * x + y * y)

    def warp_levels(self, dx: np.ndarray, dy: np.ndarray) -> None:
        """Each pixel takes the level at an offset of (H, W) `dx` and `dy` iris radii."""
        rows, columns = np.indices(self.levels.shape, np.float32)
        x, y = (np.asarray(grid + self.limbus.r * offset, np.float32) for grid, offset in ((columns, dx), (rows, dy)))
        self.levels = cv2.remap(self.levels, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)

    def measure_iris_level(self) -> float:
        ring = self.levels[abs(self.compute_radii(self.limbus) - 0.7) < 0.05]
        return max(float(np.median(ring if ring.size else self.levels)), 1)

    def build_pixels(self) -> np.ndarray:
        if self.tint is None:
            return convert_to_uint8(self.levels)
        return convert_to_uint8(self.tint * self.levels[..., None])


def warp_texture(rng: Rng, frame: Frame, amplitude: float) -> None:
    """Smooth random displacements of `amplitude` iris radii inside the iris, as its tissue moves between captures."""
    weight = amplitude * compute_step(0.9 - frame.compute_radii(frame.limbus), 0.1)
    weight *= compute_step(frame.compute_radii(frame.pupil) - frame.pupil.r / frame.limbus.r - 0.08, 0.08)
    row_count = 6 * len(frame.levels) / frame.limbus.r
    frame.warp_levels(*(weight * generate_noise(rng, frame.levels.shape, row_count) for _ in range(2)))


def _resize_pupil(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """To a dilation from `low` to `high`. Real tissue does not stretch linearly, so neither does this warp."""
    old, new = frame.pupil.r / frame.limbus.r, rng.uniform(low, high)
    x, y = frame.compute_offsets(frame.pupil)
    radii, middle = frame.compute_radii(frame.pupil) + 1e-3, 0.5 + rng.uniform(0.1, 0.4) * (old - new)
    outputs, inputs = (0, new, new + middle * (1 - new), 1, 9), (0, old, (1 + old) / 2, 1, 9)
    ratios = np.interp(radii, outputs, inputs) / radii - 1
    frame.warp_levels(x * ratios, y * ratios)
    frame.pupil = replace(frame.pupil, r=new * frame.limbus.r)


def _avert_gaze(rng: Rng, frame: Frame) -> None:
    """Foreshorten the eye, and displace the iris as the cornea's refraction does."""
    angle = math.radians(rng.uniform(40, 65))
    x, y = frame.compute_offsets(frame.limbus)
    displacement = rng.choice([-0.2, 0.2]) * math.sin(angle) * np.maximum(1 - x**2 - y**2, 0)
    frame.warp_levels(displacement, 0 * displacement)
    frame.scale_axes(math.cos(angle), 1)


def _close_eyelids(rng: Rng, frame: Frame) -> None:
    """Translate the image above and below the iris over it."""
    (x, y), original, upper = frame.compute_offsets(frame.limbus), frame.levels, rng.uniform(0.4, 1.3)
    rows = np.arange(len(original))
    for direction, shift in ((-1, rng.uniform(0, min(1.45 - upper, 0.7))), (1, upper)):
        moved = original.take(rows - round(direction * shift * frame.limbus.r), 0, mode="clip")
        weight = compute_step(shift - 0.85 + (0.1 + 0.05 * direction) * x * x - direction * y, 0.04)
        frame.levels = frame.levels + weight * (moved - frame.levels)


def _add_glare(rng: Rng, frame: Frame) -> None:
    x, y = frame.compute_offsets(frame.limbus)
    for angle in rng.uniform(0, math.tau) + np.arange(rng.integers(1, 4)) * rng.uniform(2, math.pi):
        distance = np.sqrt((x - 0.7 * math.cos(angle)) ** 2 + rng.uniform(0.4, 1.6) * (y - 0.55 * math.sin(angle)) ** 2)
        frame.levels = frame.levels + 260 * compute_step(rng.uniform(0.25, 0.6) - distance, rng.uniform(0.03, 0.25))


def _pigment_iris(rng: Rng, frame: Frame, min_gain: float, max_gain: float) -> None:
    """An infrared iris as a brown one in visible light: darker, with less texture, under a reflected scene."""
    if frame.tint is not None:
        return
    weight = compute_step(1 - frame.compute_radii(frame.limbus), 0.1)
    gain, sigma = sample_log_uniform(rng, min_gain, max_gain), 0.08 * frame.limbus.r
    smooth = cv2.blur(frame.levels, (2 * round(sigma) + 1,) * 2)
    iris = gain * (smooth + min(rng.uniform(1, 4) * gain, 1) * (frame.levels - smooth)) + rng.uniform(0, 12)
    iris += rng.uniform(0, 10) * np.maximum(generate_noise(rng, weight.shape, rng.uniform(4, 12)), 0)
    frame.levels = frame.levels + weight * (iris - frame.levels)
    skin, brown = np.float32([1.2, 0.95, 0.8]), np.float32([1.5, 0.85, 0.5])
    frame.tint = 1 + np.float32(rng.uniform(0.5, 1.2)) * (skin + weight[..., None] * (brown - skin) - 1)


def _defocus_lens(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """By a Gaussian or a disc with a deviation of `low` to `high` iris radii. It may spare the eyelids."""
    sigma = sample_log_uniform(rng, low, high) * frame.limbus.r
    if rng.random() < 0.6:
        blurred = blur_image(frame.levels, sigma)
    else:
        offsets = np.arange(-math.ceil(2 * sigma), math.ceil(2 * sigma) + 1, dtype=np.float32)
        disc = np.clip(2 * sigma + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)
        blurred = cv2.filter2D(frame.levels, -1, disc / disc.sum())
    weight = compute_step(1 - frame.compute_radii(frame.limbus), 0.05) if rng.random() < 0.15 else 1
    frame.levels = frame.levels + weight * (blurred - frame.levels)


def blur_by_motion(image: np.ndarray, length: float, angle: float) -> np.ndarray:
    """Average along a line of `length` pixels, `angle` radians from the x axis."""
    offsets = np.arange(-math.ceil(length / 2), math.ceil(length / 2) + 1, dtype=np.float32)
    x, y, cos, sin = offsets, offsets[:, None], math.cos(angle), math.sin(angle)
    line = np.clip(1 - abs(y * cos - x * sin), 0, 1) * np.clip(length / 2 + 0.5 - abs(x * cos + y * sin), 0, 1)
    return cv2.filter2D(image, -1, line / line.sum())


def _move_eye(rng: Rng, frame: Frame) -> None:
    angle = rng.choice([0, math.pi / 2, rng.uniform(0, math.pi), rng.uniform(0, math.pi)])
    frame.levels = blur_by_motion(frame.levels, sample_log_uniform(rng, 0.06, 0.55) * frame.limbus.r, angle)


def _shift_field(rng: Rng, frame: Frame) -> None:
    shift = round(sample_log_uniform(rng, 0.04, 0.4) * frame.limbus.r)
    frame.levels = frame.levels.copy()
    frame.levels[::2] = np.roll(frame.levels[::2], shift, 1)


def _resize_iris(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """To a radius of `low` to `high` pixels."""
    factor = sample_log_uniform(rng, low, high) / frame.limbus.r
    frame.scale_axes(factor, factor, cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def _shrink_iris(rng: Rng, frame: Frame) -> None:
    """A distant eye, through a lens that is less sharp than the pixel grid."""
    _resize_iris(rng, frame, 9, 36)
    frame.levels = blur_image(frame.levels, rng.uniform(0, 1.1))
    _add_noise(rng, frame, 0.5, 5)


def _zoom_digitally(rng: Rng, frame: Frame, interpolation: int) -> None:
    radius = frame.limbus.r
    _resize_iris(rng, frame, 6, 30)
    frame.scale_axes(radius / frame.limbus.r, radius / frame.limbus.r, interpolation)


def _stretch_pixels(rng: Rng, frame: Frame) -> None:
    frame.scale_axes(sample_log_uniform(rng, 0.78, 1.3), 1, cv2.INTER_CUBIC)


def _expose_iris(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """Scale the levels so that the iris's is from `low` to `high`."""
    frame.levels = np.minimum(frame.levels * (sample_log_uniform(rng, low, high) / frame.measure_iris_level()), 400)


def _underexpose_iris(rng: Rng, frame: Frame) -> None:
    _expose_iris(rng, frame, 4, 35)
    _add_noise(rng, frame, 0.3, 4)


def _add_haze(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """Keep `low` to `high` of the contrast."""
    contrast = sample_log_uniform(rng, low, high)
    frame.levels = contrast * frame.levels + (1 - contrast) * rng.uniform(70, 170)
    _add_noise(rng, frame, 0.3, 3)


def _apply_gamma(rng: Rng, frame: Frame) -> None:
    frame.levels = 255 * cv2.pow(np.maximum(frame.levels, 0.1) / 255, sample_log_uniform(rng, 0.65, 1.5))


def _add_noise(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """White noise of `low` to `high` grey levels, which may grow with the level as shot noise does."""
    noise = sample_log_uniform(rng, low, high) * rng.standard_normal(frame.levels.shape, np.float32)
    frame.levels = frame.levels + noise * (np.sqrt(abs(frame.levels) / 100) if rng.random() < 0.3 else 1)


def _add_grain(rng: Rng, frame: Frame, low: float, high: float) -> None:
    """Correlated noise, as demosaicing and denoising leave."""
    grain = blur_image(rng.standard_normal(frame.levels.shape, np.float32), sample_log_uniform(rng, 0.5, 2))
    frame.levels = frame.levels + sample_log_uniform(rng, low, high) / float(grain.std()) * grain


def _sharpen_edges(rng: Rng, frame: Frame) -> None:
    frame.levels = frame.levels + rng.uniform(0.3, 2) * (frame.levels - blur_image(frame.levels, rng.uniform(0.8, 3)))


def _filter_median(rng: Rng, frame: Frame) -> None:
    frame.levels = cv2.medianBlur(convert_to_uint8(frame.levels), int(rng.choice([3, 5]))).astype(np.float32)


def _truncate_iris(rng: Rng, frame: Frame) -> None:
    limbus, side = frame.limbus, int(rng.integers(4))
    bounds = [0.0, 0.0, *frame.levels.shape[::-1]]
    bounds[side] = (limbus.x, limbus.y)[side % 2] + (1 if side > 1 else -1) * rng.uniform(-0.25, 0.6) * limbus.r
    frame.crop_box(*bounds)


def compress_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))


def _compress_frame(rng: Rng, frame: Frame, low: float, high: float) -> None:
    quality = round(sample_log_uniform(rng, low, high))
    frame.levels = compress_jpeg(convert_to_uint8(frame.levels), quality).astype(np.float32)


class Step(NamedTuple):
    """`apply` takes a generator, a frame and then `arguments`.

    Attributes:
        weight: A fault's relative frequency, or the probability of any other step.
        limits: For a fault, the fields of `QualityLimits` whose advice would remove it.
    """

    apply: Callable[..., None]
    arguments: tuple[float, ...]
    weight: float
    limits: tuple[str, ...] = ()


# In the order in which they act on the light: the eye, the lens, the sensor, the processing.
STEPS = {
    "dilation": Step(_resize_pupil, (0.62, 0.82), 0.5, ("pupil_dilation_max",)),
    "constriction": Step(_resize_pupil, (0.1, 0.2), 0.25, ("pupil_dilation",)),
    "eyelids": Step(_close_eyelids, (), 1.3, ("usable_iris_area",)),
    "pigment": Step(_pigment_iris, (0.07, 0.35), 0.7, ("iris_brightness", "iris_pupil_contrast")),
    "colour": Step(_pigment_iris, (0.3, 0.8), 0.1),
    "gaze": Step(_avert_gaze, (), 0.5, ("off_axis_degrees_max",)),
    "glare": Step(_add_glare, (), 0.7, ("glare_max",)),
    "defocus": Step(_defocus_lens, (0.018, 0.1), 2.2, ("iris_sharpness",)),
    "motion": Step(_move_eye, (), 1.4, ("iris_sharpness",)),
    "softness": Step(_defocus_lens, (0.006, 0.018), 0.15),
    "resolution": Step(_resize_iris, (40, 140), 0.35),
    "distance": Step(_shrink_iris, (), 1.2, ("iris_radius",)),
    "aspect ratio": Step(_stretch_pixels, (), 0.3),
    "exposure": Step(_expose_iris, (25, 160), 0.4),
    "underexposure": Step(_underexpose_iris, (), 0.9, ("iris_brightness",)),
    "overexposure": Step(_expose_iris, (205, 310), 0.6, ("iris_brightness_max",)),
    "haze": Step(_add_haze, (0.06, 0.35), 0.6, ("iris_pupil_contrast",)),
    "flare": Step(_add_haze, (0.45, 0.9), 0.12),
    "gamma": Step(_apply_gamma, (), 0.25),
    "interlace": Step(_shift_field, (), 0.4, ("interlace_comb_max",)),
    "noise": Step(_add_noise, (6, 40), 1, ("iris_noise_max",)),
    "grain": Step(_add_grain, (3, 18), 0.8, ("iris_noise_max",)),
    "sensor noise": Step(_add_noise, (0.7, 5), 0.4),
    "sensor grain": Step(_add_grain, (0.5, 3), 0.12),
    "blocky zoom": Step(_zoom_digitally, (cv2.INTER_NEAREST,), 0.5, ("iris_radius",)),
    "smooth zoom": Step(_zoom_digitally, (cv2.INTER_CUBIC,), 0.5, ("iris_radius", "iris_sharpness")),
    "denoising": Step(_filter_median, (), 0.06),
    "sharpening": Step(_sharpen_edges, (), 0.15),
    "truncation": Step(_truncate_iris, (), 1, ("iris_in_frame",)),
    "compression": Step(_compress_frame, (3, 25), 1, ("flat_iris_area_max",)),
    "storage": Step(_compress_frame, (50, 95), 0.3),
}
FAULTS = [name for name, step in STEPS.items() if step.limits]
CAUSES = sorted({limit for step in STEPS.values() for limit in step.limits})


def sample_faults(rng: Rng) -> list[str]:
    weights = np.array([STEPS[name].weight for name in FAULTS])
    count = 2 if rng.random() < SECOND_FAULT_PROBABILITY else 1
    return rng.choice(FAULTS, count, replace=False, p=weights / weights.sum()).tolist()


def degrade_frame(rng: Rng, frame: Frame, faults: Collection[str]) -> np.ndarray:
    """The uint8 pixels after `faults` and a random choice of the other steps. `frame` is not changed."""
    frame = replace(frame)
    for name, step in STEPS.items():
        if name in faults if step.limits else rng.random() < step.weight:
            step.apply(rng, frame, *step.arguments)
    return frame.build_pixels()
