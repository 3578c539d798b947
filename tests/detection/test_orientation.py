"""`orientation_degrees`, and the sides that depend on it."""

import numpy as np
import pytest

import limbal
from limbal import NoIris
from limbal.detection.orientation import decide_orientation_degrees
from limbal.schemas.options import METHODS, WEIGHT_SETS
from tests.support.eyes import load_eye


def rotate_clockwise(image, degrees):
    return np.ascontiguousarray(np.rot90(image, -degrees // 90))


@pytest.mark.parametrize("weights", WEIGHT_SETS)
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_rotated_close_up_keeps_its_circles_and_is_not_acceptable(eye, weights, degrees):
    result = limbal.Segmenter(weights=weights).segment(rotate_clockwise(eye.image, degrees))
    assert result.orientation_degrees == degrees
    assert result.limbus.r == pytest.approx(eye.limbus.circle.r, rel=0.04)
    assert ("rotate_camera" in [advice.code for advice in result.quality.advice]) == (degrees != 0)
    assert not (degrees and result.quality.acceptable)


@pytest.mark.parametrize("method", METHODS)
def test_an_upside_down_two_eye_frame_has_no_sides(method):
    frame = rotate_clockwise(np.hstack([load_eye("subject_1").image, load_eye("subject_3").image]), 180)
    assert [(result.eye, result.orientation_degrees) for result in limbal.irises(frame, method)] == [(None, 180)] * 2
    with pytest.raises(NoIris, match="rotated by 180"):
        limbal.segment(frame, method, eye="left")


def test_an_upside_down_frame_with_one_covered_eye_has_no_side(eye):
    frame = rotate_clockwise(np.hstack([eye.image, np.full_like(eye.image, 128)]), 180)
    assert [(result.eye, result.orientation_degrees) for result in limbal.irises(frame)] == [(None, 180)]


@pytest.mark.parametrize(
    ("logits", "expected"), [((5, 0, 0, 0), 0), ((1, -5, 0, -5), None), ((0, -5, 1, -5), None), ((0, 0, 1, 5), 270)]
)
def test_an_orientation_in_doubt_is_none(logits, expected):
    assert decide_orientation_degrees(np.array(logits, np.float32)) == expected


def test_unsupervised_takes_the_orientation_model_of_the_open_set_for_an_empty_directory(eye, tmp_path):
    result = limbal.Segmenter(tmp_path).segment(rotate_clockwise(eye.image, 180), "unsupervised")
    assert result.orientation_degrees == 180
