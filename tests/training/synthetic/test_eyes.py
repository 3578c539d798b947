from dataclasses import replace

import cv2
import numpy as np
import pytest

from limbal.geometry import Circle
from training.synthetic.eyes import render_eye, render_random_eye
from training.synthetic.specs import EyeSpec, narrow_to_slit

BASE_SPEC = EyeSpec(width=320, height=240, limbus=Circle(160.3, 120.6, 60), lash_count=0, reflections=False)
UNOCCLUDED_SPEC = replace(BASE_SPEC, upper_opening=1.5, lower_opening=1.5, corner_level=0, half_width=2.8)
OFF_AXIS_SPEC = replace(
    UNOCCLUDED_SPEC, gaze=0.6, foreshortening=0.7, foreshortening_degrees=20, roll_degrees=15, yaw_degrees=20, side=-1
)


def rasterize_ellipse(ellipse, shape):
    y, x = np.indices(shape)
    offset = ((x - ellipse.x) + 1j * (y - ellipse.y)) * np.exp(-1j * np.radians(ellipse.angle))
    return np.hypot(offset.real / ellipse.major, offset.imag / ellipse.minor) <= 1


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("spec", [UNOCCLUDED_SPEC, OFF_AXIS_SPEC])
def test_masks_match_ellipses(spec):
    eye = render_eye(spec)
    assert compute_iou(eye.visible, rasterize_ellipse(eye.limbus, eye.visible.shape)) > 0.999
    assert compute_iou(eye.pupil_disc, rasterize_ellipse(eye.pupil, eye.visible.shape)) > 0.995


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spec", [UNOCCLUDED_SPEC, OFF_AXIS_SPEC])
def test_thresholded_pixels_match_pupil_and_limbus(spec, seed):
    infrared = render_eye(replace(spec, seed=seed))
    threshold = (np.median(infrared.image[infrared.pupil_disc]) + np.median(infrared.image[infrared.ring])) / 2
    _, components = cv2.connectedComponents((infrared.image < threshold).astype(np.uint8))
    pupil = components == components[round(infrared.pupil.y), round(infrared.pupil.x)]
    assert compute_iou(pupil, infrared.pupil_disc) > 0.9

    colour = render_eye(replace(spec, seed=seed, colour=True))
    green = colour.image[..., 1]
    threshold = (np.median(green[colour.ring]) + np.median(green[colour.sclera])) / 2
    neighbourhood = cv2.dilate(colour.visible.astype(np.uint8), np.ones((15, 15), np.uint8)) > 0
    assert compute_iou((green < threshold) & neighbourhood, colour.visible) > 0.9


def test_lash_mask_marks_darkened_pixels():
    spec = replace(BASE_SPEC, upper_opening=0.6)
    clean, occluded = render_eye(spec), render_eye(replace(spec, lash_count=120))
    ratio = occluded.image / np.maximum(clean.image, 1)
    assert not clean.lash.any()
    assert np.percentile(ratio[occluded.lash & occluded.ring], 95) < 0.9
    assert np.percentile(ratio[occluded.usable], 2) > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_reflection_mask_marks_brightened_pixels(seed):
    spec = replace(BASE_SPEC, seed=seed)
    clean, occluded = render_eye(spec), render_eye(replace(spec, reflections=True))
    increase = occluded.image.astype(int) - clean.image
    assert not clean.reflection.any()
    assert np.percentile(increase[occluded.reflection], 5) > 20
    assert np.percentile(increase[occluded.usable], 98) < 20


@pytest.mark.parametrize("seed", range(30))
def test_random_eye_has_consistent_labels(seed):
    eye = render_random_eye(np.random.default_rng(seed))
    limbus_disc = rasterize_ellipse(eye.limbus, eye.visible.shape)
    assert eye.image.dtype == np.uint8
    assert eye.image.shape in {(300, 400), (300, 400, 3)}
    assert eye.visible.sum() > 0.15 * limbus_disc.sum()
    assert (eye.visible & ~limbus_disc).sum() <= 2
    assert not (eye.pupil_disc & ~limbus_disc).any()
    assert not ((eye.lash | eye.reflection) & ~eye.visible).any()
    assert not (eye.lash & eye.reflection).any()


def test_closed_eye_does_not_depend_on_the_pupil():
    spec = replace(BASE_SPEC, closed=True)
    eye = render_eye(spec)
    assert eye.closed
    assert not (eye.visible | eye.sclera).any()
    assert np.array_equal(eye.image, render_eye(replace(spec, dilation=0.7)).image)


@pytest.mark.parametrize("seed", range(5))
def test_blinking_eye_shows_a_slit_of_its_iris(seed):
    eye = render_eye(narrow_to_slit(np.random.default_rng(seed), replace(BASE_SPEC, seed=seed)))
    assert eye.visible.sum() < 0.15 * rasterize_ellipse(eye.limbus, eye.visible.shape).sum()


def test_coaxial_light_brightens_the_iris_and_dim_light_darkens_it():
    def compute_iris_level(**changes):
        eyes = [render_eye(replace(BASE_SPEC, seed=seed, **changes)) for seed in range(6)]
        return np.mean([eye.image[eye.ring].mean() for eye in eyes])

    assert compute_iris_level(coaxial_light=True) > 1.2 * compute_iris_level()
    assert compute_iris_level(colour=True, dim_light=True) < 0.9 * compute_iris_level(colour=True)


def test_seed_determines_eye():
    first, repeated, other = (render_random_eye(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, repeated.image)
    assert np.array_equal(first.usable, repeated.usable)
    assert not np.array_equal(first.image, other.image)
