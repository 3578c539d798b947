from dataclasses import replace

import cv2
import numpy as np
import pytest

from limbal.geometry import Circle
from limbal.imaging.colour import convert_to_grey
from limbal.imaging.fitting import fit_moment_ellipse
from training.augmentation import occlusion
from training.augmentation.crops import create_crop_view
from training.augmentation.eyelids import lower_eyelid
from training.augmentation.negatives import close_eyelids, erase_iris, frame_pupil
from training.augmentation.sensor import generate_chroma, reduce_resolution
from training.augmentation.views import create_view
from training.data.samples import LASH, LIMBUS, OCCLUDERS, PUPIL, REFLECTION, REGIONS, VISIBLE, EyeState


def create_plain_view(rng, iris):
    return create_view(rng, iris, Circle(80, 80, 66), np.eye(2), (160, 160))


def test_labels_follow_their_image(iris, rng):
    views = [create_crop_view(rng, iris, 172, 66) for _ in range(40)]
    circles = [fit_moment_ellipse(view.get_region(LIMBUS)).circle for view in views]
    assert (
        np.median([circle.compute_max_distance(view.limbus) for circle, view in zip(circles, views, strict=True)]) < 0.5
    )
    assert np.mean([np.median(view.image[view.labels & PUPIL > 0]) < np.median(view.image) for view in views]) > 0.85


def test_opaque_object_is_labelled_by_its_brightness_and_moves_no_region(iris, rng):
    seen_bits = set()
    for _ in range(40):
        view = create_plain_view(rng, iris)
        image, labels, iris_level = view.image.copy(), view.labels.copy(), view.measure_iris_level()
        occlusion.add_opaque_object(rng, view)
        assert np.array_equal(view.labels & REGIONS, labels & REGIONS)
        is_covered = cv2.erode((view.image != image).view(np.uint8), np.ones((7, 7))) & (labels & LIMBUS > 0) > 0
        if is_covered.any() and abs(np.log(ratio := view.image[is_covered].mean() / iris_level + 0.01)) > 0.4:
            seen_bits.add(expected_bits := REFLECTION if ratio > 1 else LASH)
            assert np.all(view.labels[is_covered] & OCCLUDERS == expected_bits)
    assert seen_bits == {LASH, REFLECTION}


@pytest.mark.parametrize("augment", [occlusion.cut_frame, occlusion.add_text])
def test_flat_paint_of_any_level_over_the_iris_is_an_occluder(iris, rng, augment):
    levels = set()
    for _ in range(30):
        view = create_plain_view(rng, iris)
        view.image += rng.uniform(0.2, 0.8, view.image.shape).astype(np.float32)
        image, labels = view.image.copy(), view.labels.copy()
        augment(rng, view)
        changed_levels, counts = np.unique(view.image[view.image != image].round(2), return_counts=True)
        if counts.size and counts.max() > 160:  # more than one replicated pixel gives
            levels.add(level := changed_levels[counts.argmax()])
            is_painted = (view.image.round(2) == level) & (abs(view.image - image) > 1) & (labels & LIMBUS > 0)
            assert np.all(view.labels[is_painted] & OCCLUDERS)
        assert np.array_equal(view.labels & REGIONS, labels & REGIONS)
    assert min(levels) < 60
    assert max(levels) > 180


def test_lowered_eyelid_hides_a_part_of_the_pupil_whose_label_stays_whole(iris, eye, rng):
    lowered = lower_eyelid(rng, iris)
    assert np.array_equal(lowered.labels & (PUPIL | LIMBUS), iris.labels & (PUPIL | LIMBUS))
    is_pupil = lowered.labels & PUPIL > 0
    assert 0.05 < np.mean(lowered.labels[is_pupil] & VISIBLE == 0) < 0.8
    view = create_plain_view(rng, lowered)
    is_covered = view.labels & (PUPIL | VISIBLE) == PUPIL
    assert np.median(view.image[is_covered]) > np.median(eye.image[eye.pupil_mask]) + 20


def test_type_7_paints_lids_and_sclera_and_keeps_the_iris(iris, rng):
    view = create_plain_view(rng, iris)
    image = view.image.copy()
    occlusion.mask_as_type_7(rng, view, iris.eyes[0].eyelids)
    assert (view.image[2, 80], view.image[80, 2]) == pytest.approx((128, 200), abs=0.1)
    is_kept = view.get_region(VISIBLE, 0.05) > 0.999
    assert np.allclose(view.image[is_kept], image[is_kept], atol=0.5)


def test_reduced_resolution_does_not_shift_the_image(rng):
    image = cv2.circle(np.zeros((172, 172), np.float32), (70, 100), 30, 200, cv2.FILLED)
    for native_radius in (5.3, 11, 19):
        reduced = reduce_resolution(rng, image, 66, native_radius)
        ellipse = fit_moment_ellipse((reduced > (reduced.min() + reduced.max()) / 2).astype(np.float32))
        assert (ellipse.x, ellipse.y) == pytest.approx((70, 100), abs=1)


def test_closed_and_erased_eyes_show_no_pupil(iris, eye, rng):
    for sample, state in ((close_eyelids(rng, iris), EyeState.CLOSED), (erase_iris(rng, iris), EyeState.COVERED)):
        assert (sample.labels, sample.eyes[0].state) == (None, state)
        assert np.median(sample.image[eye.pupil_mask]) > np.median(eye.image[eye.ring])


def test_framed_pupil_is_a_negative_unless_it_is_in_colour(iris, eye, colour_eye, rng):
    sample = frame_pupil(rng, iris)
    assert (sample.labels, sample.eyes[0].state) == (None, EyeState.ABSENT)
    assert sample.limbus.compute_max_distance(eye.pupil.circle) < 0.15 * eye.pupil.major
    assert frame_pupil(rng, replace(iris, image=colour_eye.image)) is None


def test_augmented_chroma_follows_the_colours_of_the_eye(colour_eye, rng):
    colours = cv2.resize(colour_eye.image, (80, 80))
    expected = colours[..., 0].astype(float) - colours[..., 1]
    planes = [generate_chroma(rng, convert_to_grey(colours), colours, has_iris=True)[0] for _ in range(40)]
    correlations = [np.corrcoef(plane.ravel(), expected.ravel())[0, 1] for plane in planes if plane.any()]
    assert np.median(correlations) > 0.8
    assert 20 < len(correlations) < 40
