"""Views for the segmentation networks: one crop about an iris, or about something that is not one."""

import numpy as np

from limbal.geometry import Circle
from training.augmentation import appearance, occlusion
from training.augmentation.eyelids import lower_eyelid
from training.augmentation.negatives import close_eyelids, erase_iris, frame_pupil
from training.augmentation.sensor import apply_sensor_augmentation, reduce_resolution
from training.augmentation.views import View, create_view, sample_orientation, sample_strength
from training.data.sampler import DatasetSampler
from training.data.samples import Sample
from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform

# In pixels: the limbus radii of the simulated low-resolution cameras.
LOW_RESOLUTION_RADII = (5, 20)


def sample_crop(rng: Rng, sampler: DatasetSampler, negative_fraction: float) -> Sample:
    if not sample_bernoulli(rng, negative_fraction):
        sample = sampler.draw_sample(rng, "iris")
        return lower_eyelid(rng, sample) if sample_bernoulli(rng, 0.14) else sample
    if sample_bernoulli(rng, 0.2) and (sample := sampler.draw_sample(rng, "iris")).eyes[0].eyelids:
        # In visible light, an erased iris would look like a dark one.
        is_erased = sample.image.ndim == 2 and sample_bernoulli(rng, 0.35)
        return erase_iris(rng, sample) if is_erased else close_eyelids(rng, sample)
    if sample_bernoulli(rng, 0.06) and (pupil := frame_pupil(rng, sampler.draw_sample(rng, "iris"))):
        return pupil
    return sampler.draw_sample(rng, "negative")


def create_crop_view(rng: Rng, sample: Sample, size: int, limbus_radius: float) -> View:
    """Return a square of `size` pixels, centred and scaled to `limbus_radius` as inexactly as a detection is."""
    # Detections are least exact in visible light, at a low resolution, and where there is no iris.
    is_hard = sample.labels is None or sample.image.ndim == 3 or sample.limbus.r < LOW_RESOLUTION_RADII[1]
    has_large_jitter = sample_bernoulli(rng, 0.4 if is_hard else 0.15)
    radius = limbus_radius * float(np.exp(np.clip(rng.normal(0, 0.16 if has_large_jitter else 0.05), -0.4, 0.3)))
    x, y = ((size - 1) / 2 + rng.normal(0, (0.19 if has_large_jitter else 0.045) * radius, 2)).tolist()
    strength = sample_strength(rng)
    view = create_view(rng, sample, Circle(x, y, radius), sample_orientation(rng, strength), (size, size))
    strength = view.limit_strength(strength)
    is_sharp = sample.limbus.r > LOW_RESOLUTION_RADII[1]
    is_reduced = is_sharp and sample_bernoulli(rng, 0.13)
    eyelids = sample.eyes[0].eyelids

    def is_applied(probability: float) -> bool:
        return sample_bernoulli(rng, probability * strength)

    if eyelids:
        for probability, augment in (
            (0.25, appearance.resize_pupil),
            (0.25, appearance.darken_iris),
            (0.15, appearance.mottle_iris),
            (0.2, appearance.fade_pupil),
        ):
            if is_applied(probability):
                augment(rng, view)
        if is_applied(0.15):
            appearance.add_eyeliner(rng, view, eyelids)
    if eyelids and sample_bernoulli(rng, 0.12):
        appearance.overexpose_iris(rng, view)
    if eyelids and sample_bernoulli(rng, 0.06):
        appearance.brighten_pupil(rng, view)
    if sample_bernoulli(rng, 0.04):
        occlusion.add_glare(rng, view)
    if is_applied(0.3):
        occlusion.add_reflections(rng, view)
    if eyelids and is_sharp and not is_reduced and sample_bernoulli(rng, 0.1 + 0.45 * strength):
        occlusion.add_lashes(rng, view, eyelids)
    if is_applied(0.07):
        occlusion.add_spectacle_frame(rng, view)
    if sample_bernoulli(rng, 0.06):
        occlusion.add_opaque_object(rng, view)
    view.image = apply_sensor_augmentation(rng, view.image, radius, 0.4 * strength if is_reduced else strength)
    if is_reduced:
        view.image = reduce_resolution(rng, view.image, radius, sample_log_uniform(rng, *LOW_RESOLUTION_RADII))
    # Software changes these pixels after the capture, so they have no sensor noise.
    if sample_bernoulli(rng, 0.06):
        occlusion.add_opaque_object(rng, view)
    if sample_bernoulli(rng, 0.12):
        occlusion.add_text(rng, view)
    if eyelids and sample_bernoulli(rng, 0.04):
        occlusion.mask_as_type_7(rng, view, eyelids)
    if sample_bernoulli(rng, 0.1):
        occlusion.cut_frame(rng, view)
    return view
