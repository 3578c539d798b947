"""Views for the orientation network: an open eye at any roll, with as much of its surroundings as its frame has."""

from dataclasses import replace

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.sampling import CropSpec
from training.augmentation import occlusion
from training.augmentation.appearance import overexpose_iris
from training.augmentation.sensor import apply_sensor_augmentation, convert_to_uint8, reduce_resolution
from training.augmentation.views import build_rotation, create_view, sample_strength
from training.data.sampler import DatasetSampler
from training.data.samples import EyeState, Sample
from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform

FACE_FRACTION = 0.2
# In limbus radii: the distances from the iris's centre at which the frame of a close-up may end.
FRAME_HALF_WIDTHS, FRAME_HALF_HEIGHTS = (1.1, 3.2), (1.0, 2.6)


def create_orientation_view(rng: Rng, sampler: DatasetSampler, crop: CropSpec) -> tuple[np.ndarray, float]:
    """Return a square uint8 view, and the eye's clockwise rotation in it, in radians."""
    sample, strength = _draw_open_eye(rng, sampler), sample_strength(rng)
    radius = crop.radius * float(np.exp(rng.normal(0, 0.07)))
    x, y = rng.normal((crop.size - 1) / 2, 0.04 * radius, 2).tolist()
    roll = rng.normal(0, 0.45 if sample_bernoulli(rng, 0.4) else 0.08)
    stretch = np.diag([rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.07)), 1])
    view = create_view(rng, sample, Circle(x, y, radius), build_rotation(roll) @ stretch, (crop.size, crop.size))
    strength = view.limit_strength(strength)
    for probability, augment in ((0.3, overexpose_iris), (0.3 * strength, occlusion.add_reflections)):
        if sample_bernoulli(rng, probability):
            augment(rng, view)
    view.image = apply_sensor_augmentation(rng, view.image, radius, strength)
    if sample_bernoulli(rng, 0.1):
        view.image = reduce_resolution(rng, view.image, radius, sample_log_uniform(rng, 5, crop.radius))
    if (eyelids := sample.eyes[0].eyelids) and sample_bernoulli(rng, 0.04):
        occlusion.mask_as_type_7(rng, view, eyelids)
    elif sample_bernoulli(rng, 0.06):
        occlusion.add_opaque_object(rng, view)
    image = convert_to_uint8(view.image)
    if sample_bernoulli(rng, 0.6):
        image = _crop_frame(rng, image, view.limbus)
    quarter_turns = int(rng.integers(4))
    return np.ascontiguousarray(np.rot90(image, -quarter_turns)), roll + quarter_turns * np.pi / 2


def _draw_open_eye(rng: Rng, sampler: DatasetSampler) -> Sample:
    while True:
        sample = sampler.draw_sample(rng, "face" if sample_bernoulli(rng, FACE_FRACTION) else "close_up")
        if (eye := sample.eyes[rng.integers(len(sample.eyes))]).state == EyeState.OPEN:
            return replace(sample, eyes=(eye,))


def _crop_frame(rng: Rng, image: np.ndarray, limbus: Circle) -> np.ndarray:
    """Replicate the border of a smaller frame, as inference does. A rotated camera's frame has the other shape."""
    extents = [sample_log_uniform(rng, *FRAME_HALF_HEIGHTS), sample_log_uniform(rng, *FRAME_HALF_WIDTHS)]
    for axis, (centre, extent) in enumerate(zip((limbus.y, limbus.x), extents[:: rng.choice([1, 1, -1])], strict=True)):
        before, after = np.maximum(extent + rng.normal(0, 0.15) * np.array([1, -1]), 0.9) * limbus.r
        image = image.take(np.arange(len(image)).clip(round(centre - before), round(centre + after)), axis, mode="clip")
    return image
