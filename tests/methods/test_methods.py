from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
import numpy as np
import pytest
import skimage.data

import limbal
from benchmarks.robustness import TOLERANCE, TRANSFORMS, measure_drift
from limbal import Circle, Layer, NoIris
from limbal.rendering.artifacts import build_document
from limbal.schemas.options import METHODS
from tests.support.eyes import CLOSED_EYES, SUBJECTS, load_eye
from tests.support.files import compute_iou

parametrize_all_methods = pytest.mark.parametrize("method", METHODS)
parametrize_trained_methods = pytest.mark.parametrize("method", ["fast", "hybrid"])
NOT_EYES = ["brick", "camera", "checkerboard", "clock", "coffee", "coins", "grass", "gravel", "moon", "page", "rocket"]


@parametrize_all_methods
@pytest.mark.parametrize("name", ["subject_1", "colour", "dilated"])
def test_circles_and_mask_match_the_construction(method, name):
    eye = load_eye(name)
    result = limbal.segment(eye.image, method)
    assert result.pupil.compute_max_distance(eye.pupil.circle) < 0.025 * eye.limbus.major
    assert result.limbus.compute_max_distance(eye.limbus.circle) < 0.05 * eye.limbus.major
    assert compute_iou(result.mask, eye.usable) > (0.8 if method == "unsupervised" else 0.9)
    assert np.array_equal(result.mask, result.layers == Layer.USABLE)


@parametrize_trained_methods
def test_lashes_and_reflections_leave_the_mask(method):
    eyes = [load_eye(name) for name in ("subject_3", "subject_5", "grey")]
    masks = np.array([limbal.segment(eye.image, method).mask for eye in eyes])
    assert masks[np.array([eye.lash for eye in eyes])].mean() < 0.3
    assert masks[np.array([eye.reflection for eye in eyes])].mean() < 0.15


@parametrize_trained_methods
def test_an_unoccluded_iris_has_no_eyelids_and_a_full_mask(method):
    eye = load_eye("wide_open")
    result = limbal.segment(eye.image, method)
    assert result.eyelids == limbal.Eyelids(None, None)
    assert result.mask[eye.ring].mean() > 0.95


@parametrize_all_methods
def test_lids_follow_the_construction(method):
    result = limbal.segment(load_eye("both_lids").image, method)
    limbus = result.limbus
    for lid, level in ((result.eyelids.upper, -0.6), (result.eyelids.lower, 0.7)):
        assert lid.curve[len(lid.curve) // 2][1] == pytest.approx(240 + 110 * level, abs=7)
        for points in (lid.line, lid.curve):
            assert (points[0][0], points[-1][0]) == pytest.approx((limbus.x - limbus.r, limbus.x + limbus.r))


def test_a_pupil_under_the_lid_keeps_its_whole_circle():
    eye = load_eye("pupil_under_lid")
    assert limbal.segment(eye.image).pupil.compute_max_distance(eye.pupil.circle) < 4


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_circles_follow_the_image(eye, colour_eye, transform):
    assert max(measure_drift(limbal.segment(sample.image), transform) for sample in (eye, colour_eye)) < TOLERANCE


@parametrize_all_methods
def test_a_64_pixel_image_is_enough(eye, method):
    small = cv2.resize(eye.image[80:400, 160:480], (64, 64), interpolation=cv2.INTER_AREA)
    assert limbal.segment(small, method).limbus.compute_max_distance(Circle(31.6, 31.6, 22)) < 2


@parametrize_trained_methods
@pytest.mark.parametrize("name", NOT_EYES)
def test_other_images_are_refused(method, name):
    with pytest.raises(NoIris):
        limbal.segment(getattr(skimage.data, name)(), method)


@parametrize_all_methods
def test_closed_eyes_and_blank_images_are_refused(method):
    rng = np.random.default_rng(99)
    images = [load_eye(name).image for name in CLOSED_EYES]
    images += [np.full(shape, 90, np.uint8) for shape in ((1, 1), (2, 3000), (3000, 2), (480, 640, 3))]
    for image in [*images, rng.integers(0, 256, (200, 200), np.uint8)]:
        with pytest.raises(NoIris):
            limbal.segment(image, method)


@parametrize_all_methods
def test_two_eyes_give_one_whole_iris_and_say_so(eye, method):
    result = limbal.segment(np.hstack([eye.image, eye.image[:, ::-1]]), method)
    assert min(result.limbus.compute_max_distance(Circle(x, 240, 110)) for x in (320, 959)) < 6
    assert result.other_irises == 1


@parametrize_trained_methods
@pytest.mark.parametrize("side", [1000, 1300, 2000, 3000])
def test_an_iris_is_found_at_any_fraction_of_the_frame(eye, method, side):
    left, top = side // 5, side // 3
    frame = cv2.copyMakeBorder(
        eye.image, top, side - 480 - top, left, side - 640 - left, cv2.BORDER_CONSTANT, value=150
    )
    assert limbal.segment(frame, method).limbus.compute_max_distance(Circle(320 + left, 240 + top, 110)) < 5


@pytest.mark.parametrize("gains", [(1, 0.75, 1), (1, 0.85, 0.6), (0.7, 0.9, 1)])
def test_the_mask_is_stable_under_a_colour_cast(eye, colour_eye, gains):
    for image in (np.dstack([eye.image] * 3), colour_eye.image):
        plain, cast = limbal.segment(image), limbal.segment((image * gains).round().astype(np.uint8))
        assert compute_iou(cast.layers > 0, plain.layers > 0) > 0.98


@parametrize_all_methods
def test_any_part_of_an_eye_gives_a_valid_result_or_a_refusal(method):
    rng, result_count = np.random.default_rng(5), 0
    for _ in range(25):
        left, top = rng.integers(0, 190, 2)
        image = load_eye(rng.choice([*SUBJECTS, "colour"])).image[60:, 120:][
            top : top + rng.integers(64, 300), left : left + rng.integers(64, 400)
        ]
        with suppress(NoIris):
            result = limbal.segment(image, method)
            result_count += 1
            assert result.layers.shape == image.shape[:2]
            assert 0 < result.pupil.r < result.limbus.r
            assert 0 <= result.confidence <= 1
            assert build_document(result, ["polar", "overlay", "contours", "stages"]).polar_png
    assert result_count >= 3


def test_confidence_falls_when_the_iris_is_hard_to_see(eye):
    noise = np.random.default_rng(0).normal(0, 6, eye.image.shape)
    degraded = (cv2.GaussianBlur(eye.image, (0, 0), 7) * 0.4 + noise).clip(0, 255).astype(np.uint8)
    assert limbal.segment(degraded).confidence < limbal.segment(eye.image).confidence - 0.03


@parametrize_all_methods
def test_results_repeat_across_threads_and_channel_layouts(eye, method):
    images = [eye.image, np.dstack([eye.image] * 3)] * 2
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda image: limbal.segment(image, method), images))
    assert len({(result.pupil, result.limbus, result.layers.tobytes()) for result in results}) == 1


def test_the_unsupervised_method_needs_no_models(eye, tmp_path):
    segmenter = limbal.Segmenter(tmp_path)
    assert segmenter.segment(eye.image, "unsupervised").limbus.compute_max_distance(eye.limbus.circle) < 5
    with pytest.raises(limbal.LimbalError, match="manifest"):
        segmenter.segment(eye.image)
