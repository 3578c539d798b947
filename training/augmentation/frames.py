"""Views for the detection network: whole frames with any number of eyes."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbal.geometry import Circle
from training.augmentation import occlusion
from training.augmentation.appearance import overexpose_iris
from training.augmentation.negatives import close_eyelids
from training.augmentation.sensor import apply_sensor_augmentation, convert_to_uint8, reduce_resolution
from training.augmentation.views import View, build_rotation, create_view, sample_orientation, sample_strength
from training.data.sampler import DatasetSampler
from training.data.samples import Eye, EyeState, Sample
from training.synthetic.fields import Rng, Shape, sample_bernoulli, sample_log_uniform

# In pixels of the view. A smaller eye is neither a positive nor a negative.
MIN_RADIUS = 1.1
# An eye that has no face around it cannot be recognized below this radius.
MIN_CLOSE_UP_RADIUS = 2.5
# A sample that is enlarged further is too blurred to be told from any dark spot.
MAX_ENLARGEMENT = 2.5
# Each side of the network's input is padded to a multiple of this.
PADDING_MULTIPLE = 32


@dataclass(frozen=True)
class Frame:
    """`image` is (H, W) grey levels. See `Sample` for the other attributes."""

    image: np.ndarray
    eyes: list[Eye]
    has_closed_labels: bool = True


def create_frame(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    """Return a uint8 frame of this `shape`, padded along one axis as an image of another aspect ratio would be."""
    height, width = shape
    is_wide, is_small = width > height, width < 128
    weights = {
        _create_close_up: 0.15 if is_wide else 0.7 if is_small else 0.28,
        _create_tight_crop: 0.01 if is_wide else 0.1 if is_small else 0.03,
        _create_two_eye_frame: 0.6 if is_wide else 0.02,
        _create_face: 0.12 if is_small else 0.25 if is_wide else 0.55,
        _create_mosaic: 0.0 if is_small else 0.05,
        _create_background: 0.07,
    }
    probabilities = np.array(list(weights.values()))
    create_content = list(weights)[rng.choice(len(weights), p=probabilities / probabilities.sum())]
    padding = [0, 0]
    axis = 0 if is_wide else int(rng.integers(2))
    padding[axis] = int(rng.integers(min(PADDING_MULTIPLE, shape[axis] // 2))) * sample_bernoulli(rng, 0.6)
    frame = create_content(rng, sampler, (height - padding[0], width - padding[1]))
    top, left = (total // 2 for total in padding) if sample_bernoulli(rng, 0.5) else (0, 0)
    border = cv2.BORDER_REPLICATE if sample_bernoulli(rng, 0.85) else cv2.BORDER_CONSTANT
    image = cv2.copyMakeBorder(convert_to_uint8(frame.image), top, padding[0] - top, left, padding[1] - left, border)
    return replace(frame, image=image, eyes=_shift_eyes(frame.eyes, left, top))


def _create_close_up(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    sample = sampler.draw_sample(rng, "close_up")
    if sample_bernoulli(rng, 0.06):
        sample = close_eyelids(rng, sample)
    strength = sample_strength(rng)
    orientation = sample_orientation(rng, strength)
    if sample.limbus.r > 20 and sample_bernoulli(rng, 0.3):  # a scanner's frame, which the iris nearly fills
        x, y = (np.array(shape[::-1]) * rng.normal(0.5, 0.06, 2)).tolist()
        target = Circle(x, y, min(shape) * rng.uniform(0.25, 0.45))
    elif sample_bernoulli(rng, 0.55):
        target = _fit_whole_image(rng, sample, orientation, shape, sample_log_uniform(rng, 0.8, 1.4))
    else:
        max_radius = max(min(min(shape) / 2, MAX_ENLARGEMENT * sample.limbus.r), MIN_CLOSE_UP_RADIUS)
        target = _sample_position(rng, shape, sample_log_uniform(rng, MIN_CLOSE_UP_RADIUS, max_radius))
    view = create_view(rng, sample, target, orientation, shape)
    if target.r < max(shape) / 10 and sample_bernoulli(rng, 0.4):
        dx, dy = view.compute_offsets(target)
        alpha = (np.sqrt(dx * dx + dy * dy) / target.r - rng.uniform(2.5, 5)).clip(0, 1)
        view.blend(_create_background(rng, sampler, shape).image, alpha)
    return _augment_view(rng, view, sample, strength)


def _create_tight_crop(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    """ISO/IEC 19794-6 image types 3 and 7 span 3.2 by 2.4 limbus radii."""
    sample, (height, width) = sampler.draw_sample(rng, "close_up"), shape
    radius = min(width / 3.2, height / 2.4) * sample_log_uniform(rng, 0.9, 1.3 if sample_bernoulli(rng, 0.3) else 1.05)
    x, y = rng.normal(((width - 1) / 2, (height - 1) / 2), 0.04 * radius).tolist()
    strength = sample_strength(rng)
    view = create_view(rng, sample, Circle(x, y, radius), sample_orientation(rng, 0), shape)
    view.image = apply_sensor_augmentation(rng, view.image, radius, view.limit_strength(strength))
    if (eyelids := sample.eyes[0].eyelids) and sample_bernoulli(rng, 0.6):
        occlusion.mask_as_type_7(rng, view, eyelids)
    if sample_bernoulli(rng, 0.3):
        occlusion.cut_frame(rng, view)
    return Frame(view.image, view.eyes, sample.has_closed_labels)


def _create_two_eye_frame(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    """Join two close-ups, as a binocular scanner does. One eye may be closed, covered or painted over."""
    height, width = shape
    panel_shapes = [(height, width // 2), (height, width - width // 2)]
    radius = min(width / 2 / sample_log_uniform(rng, 4.5, 12), height / 2.4)
    first = sampler.draw_sample(rng, "close_up")
    samples = [first, first if sample_bernoulli(rng, 0.6) else sampler.draw_sample(rng, "close_up")]
    changed_index, change = rng.integers(2), rng.choice(["none", "close", "cover", "blank"], p=[0.6, 0.2, 0.13, 0.07])
    strength, panels = sample_strength(rng), []
    for index, (sample, panel_shape) in enumerate(zip(samples, panel_shapes, strict=True)):
        if index == changed_index and change == "close":
            sample = close_eyelids(rng, sample)
        x, y = (np.array(panel_shape[::-1]) * (0.5 + rng.normal(0, 0.09, 2))).tolist()
        orientation = build_rotation(rng.normal(0, 0.08)) @ np.diag([2 * index - 1, 1])
        view = create_view(rng, sample, Circle(x, y, radius * rng.uniform(0.95, 1.05)), orientation, panel_shape)
        panel = _augment_view(rng, view, sample, strength, is_covered=index == changed_index and change == "cover")
        if index == changed_index and change == "blank":
            panel = Frame(np.full(panel_shape, rng.choice([0, 128, rng.uniform(0, 255)]), np.float32), [])
        panels.append(panel)
    return _join_frames(panels, axis=1)


def _create_face(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    sample = sampler.draw_sample(rng, "face")
    sample = replace(sample, eyes=sample.eyes[:: rng.choice([-1, 1])])
    for index in range(rng.choice(3, p=[0.82, 0.1, 0.08])):
        sample = close_eyelids(rng, sample, index % len(sample.eyes))
    strength = sample_strength(rng)
    orientation = sample_orientation(rng, strength)
    target = _fit_whole_image(rng, sample, orientation, shape, sample_log_uniform(rng, 0.85, 1.5))
    if sample_bernoulli(rng, 0.55 if target.r > MIN_RADIUS else 0.8):
        if sample_bernoulli(rng, 0.15):  # one eye with its real surroundings
            target = _sample_position(rng, shape, max(shape) / sample_log_uniform(rng, 5, 14))
        else:
            radius = sample_log_uniform(rng, 1.2, max(shape) / (14 if sample_bernoulli(rng, 0.5) else 35))
            midpoint = np.mean([(eye.limbus.x, eye.limbus.y) for eye in sample.eyes], 0)
            offset = orientation @ ((sample.limbus.x, sample.limbus.y) - midpoint) * radius / sample.limbus.r
            x, y = (np.array(shape[::-1]) * rng.normal((0.5, 0.42), 0.13) + offset).tolist()
            target = Circle(x, y, radius)
    view = create_view(rng, sample, target, orientation, shape)
    return _augment_view(rng, view, sample, strength, is_covered=sample_bernoulli(rng, 0.08))


def _create_mosaic(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    """Tile four images, as in a crowd or a contact sheet."""
    create_tile = _create_face if sample_bernoulli(rng, 0.5) else _create_close_up
    heights, widths = ((side // 2, side - side // 2) for side in shape)
    rows = [
        _join_frames([create_tile(rng, sampler, (height, width)) for width in widths], axis=1) for height in heights
    ]
    return _join_frames(rows, axis=0)


def _create_background(rng: Rng, sampler: DatasetSampler, shape: Shape) -> Frame:
    sample, orientation = sampler.draw_sample(rng, "background"), sample_orientation(rng, 1)
    target = _fit_whole_image(rng, sample, orientation, shape, sample_log_uniform(rng, 0.9, 3))
    return _augment_view(rng, create_view(rng, sample, target, orientation, shape), sample, sample_strength(rng))


def _fit_whole_image(rng: Rng, sample: Sample, orientation: np.ndarray, shape: Shape, zoom: float) -> Circle:
    """Return where the first limbus lies if, at a `zoom` of 1, the sample's longer side spans the view's."""
    size, source_size = np.array(shape[::-1]), np.array(sample.image.shape[1::-1])
    scale = zoom * size.max() / source_size.max()
    offset = orientation @ ((sample.limbus.x, sample.limbus.y) - source_size / 2) * scale
    x, y = (size / 2 + offset.clip(-0.42 * size, 0.42 * size) + rng.normal(0, size / 25)).tolist()
    return Circle(x, y, float(scale * sample.limbus.r))


def _sample_position(rng: Rng, shape: Shape, radius: float) -> Circle:
    half_size = np.array(shape[::-1]) / 2
    x, y = (half_size + rng.uniform(-1, 1, 2) * np.maximum(half_size - 1 - 0.7 * radius, 0)).tolist()
    return Circle(x, y, radius)


def _augment_view(rng: Rng, view: View, sample: Sample, strength: float, *, is_covered: bool = False) -> Frame:
    radius, strength = view.limbus.r, view.limit_strength(strength)
    if radius > 6 and view.eyes[0].state == EyeState.OPEN and sample_bernoulli(rng, 0.5):
        overexpose_iris(rng, view)
    if radius > 4 and len(view.eyes) == 1:  # an occluder could hide a second eye
        for probability, augment in (
            (0.25 * strength, occlusion.add_reflections),
            (0.1 * strength, occlusion.add_spectacle_frame),
            (0.07, occlusion.add_opaque_object),
            (0.05, occlusion.cut_frame),
        ):
            if sample_bernoulli(rng, probability):
                augment(rng, view)
    view.image = apply_sensor_augmentation(rng, view.image, radius, strength)
    if radius > 4 and sample.limbus.r > 20 and sample_bernoulli(rng, 0.15):
        view.image = reduce_resolution(rng, view.image, radius, sample_log_uniform(rng, 5, 14))
    if sample_bernoulli(rng, 0.08):
        occlusion.add_timestamp(rng, view)
    if is_covered:
        occlusion.cover_eye(rng, view, 0)
    height, width = view.image.shape

    def mark_unlearnable(eye: Eye) -> Eye:
        is_learnable = eye.limbus.r >= MIN_RADIUS and 0 <= eye.limbus.x < width and 0 <= eye.limbus.y < height
        return eye if is_learnable else replace(eye, state=EyeState.IGNORED)

    eyes = [mark_unlearnable(eye) for eye in view.eyes if eye.state != EyeState.ABSENT]
    return Frame(view.image, eyes, sample.has_closed_labels)


def _shift_eyes(eyes: list[Eye], dx: int, dy: int) -> list[Eye]:
    return [replace(eye, limbus=Circle(eye.limbus.x + dx, eye.limbus.y + dy, eye.limbus.r)) for eye in eyes]


def _join_frames(pair: list[Frame], axis: int) -> Frame:
    first, second = pair
    offset = first.image.shape[axis]
    eyes = first.eyes + _shift_eyes(second.eyes, offset * axis, offset * (1 - axis))
    image = np.concatenate([first.image, second.image], axis)
    return Frame(image, eyes, first.has_closed_labels and second.has_closed_labels)
