"""What lies over the iris is not iris, and a covered or white pupil is still whole."""

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.faults import draw_object, lower_upper_eyelid
from limbal.schemas.options import WEIGHT_SETS
from tests.support.eyes import load_eye


@pytest.fixture(scope="module", params=WEIGHT_SETS)
def segment(request):
    return limbal.Segmenter(weights=request.param).segment


@pytest.mark.parametrize(("kind", "level"), [("padding", 40), ("padding", 128), ("padding", 200), ("glare", 235)])
def test_an_object_is_left_out_of_the_mask(segment, eye, kind, level):
    original = segment(eye.image)
    is_covered = draw_object(np.random.default_rng(0), original, kind) > 0
    mask = segment(np.where(is_covered, np.uint8(level), eye.image)).mask
    assert mask[is_covered & original.mask].mean() < 0.1
    assert mask.sum() > 0.5 * original.mask.sum()


@pytest.mark.parametrize("level", [0, 255])
def test_text_is_left_out_of_the_mask(segment, eye, level):
    original = segment(eye.image)
    is_covered = draw_object(np.random.default_rng(0), original, "text") > 0
    assert segment(np.where(is_covered, np.uint8(level), eye.image)).mask[is_covered & original.mask].mean() < 0.1


def test_a_half_covered_pupil_keeps_its_radius(segment):
    eye = load_eye("both_lids")
    result = segment(lower_upper_eyelid(segment(eye.image)))
    assert result.pupil.r == pytest.approx(eye.pupil.circle.r, rel=0.1)


def test_a_white_pupil_is_a_pupil(segment, eye):
    image = cv2.GaussianBlur(np.where(eye.pupil_mask, np.uint8(250), eye.image), (3, 3), 0)
    assert segment(image).pupil.compute_max_distance(eye.pupil.circle) < 0.1 * eye.pupil.circle.r
