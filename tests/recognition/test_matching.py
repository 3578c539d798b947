from dataclasses import replace
from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.degradations import add_noise, foreshorten_iris, rotate_image, scale_image
from limbal.errors import InvalidParameter
from limbal.imaging.source import SourceImage
from limbal.recognition.encoding import encode_iris
from limbal.recognition.error_rates import compute_error_rates
from limbal.recognition.matching import (
    MATCH_THRESHOLD,
    TYPICAL_CORRELATION_AREA,
    compare_irises,
    compute_distance_matrix,
    match_templates,
)
from tests.support.eyes import SUBJECTS, load_eye

GREY, OTHER = load_eye("subject_1").image, load_eye("subject_9").image
CHANGES = {
    "noise": lambda grey: add_noise(grey, 5),
    "smaller": lambda grey: scale_image(grey, 0.5),
    "larger": lambda grey: scale_image(grey, 3.3),
    "side light": lambda grey: (grey * np.linspace(0.2, 1, grey.shape[1])).astype(np.uint8),
    "defocus": lambda grey: cv2.GaussianBlur(grey, (0, 0), 2),
    "gaze": lambda grey: foreshorten_iris(grey, 42),
    "colour": lambda grey: (grey[..., None] * [1, 0.8, 0.6]).astype(np.uint8),
    "type 7": lambda grey: limbal.iso_record(grey, 7, compression="jp2-lossy"),
}


@cache
def encode_fixture(name):
    return encode_iris(limbal.segment(load_eye(name).image))


@pytest.mark.parametrize("change", CHANGES)
def test_an_iris_matches_itself_under_other_conditions(change):
    comparison = limbal.compare(GREY, CHANGES[change](GREY))
    assert comparison.match is True
    assert comparison.distance < comparison.threshold == MATCH_THRESHOLD
    assert comparison.reference_quality == limbal.segment(GREY).quality != comparison.probe_quality


def test_different_irises_do_not_match():
    assert {match_templates(*map(encode_fixture, pair)).is_match for pair in combinations(SUBJECTS, 2)} == {False}


@pytest.mark.parametrize("degrees", [-18, 0, 7])
def test_the_rotation_is_reported_clockwise(degrees):
    comparison = limbal.compare(GREY, rotate_image(GREY, degrees))
    assert (comparison.match, comparison.rotation_degrees) == (True, pytest.approx(degrees, abs=1.5))


def test_a_mirrored_capture_matches_only_if_its_record_says_so():
    flipped = GREY[:, ::-1]
    assert limbal.compare(GREY, flipped).match is False
    assert limbal.compare(GREY, limbal.iso_record(flipped, mirrored=True)).match is True


def test_a_record_that_states_a_vertical_flip_is_matched_upright():
    result = limbal.segment(GREY[::-1])
    flipped = replace(result, capture=replace(result.capture, vertical_orientation="flipped"))
    assert [compare_irises(limbal.segment(GREY), probe).match for probe in (result, flipped)] == [False, True]


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_roll_of_a_two_eye_frame_extends_the_rotation_search(mirrored):
    frame = rotate_image(np.pad(np.hstack([OTHER, GREY]), ((200, 200), (0, 0)), "edge"), 30)
    probe = limbal.segment(frame[:, ::-1] if mirrored else frame, eye="left", mirrored=mirrored)
    comparison = compare_irises(limbal.segment(GREY), probe)
    assert (comparison.match, comparison.rotation_degrees) == (True, pytest.approx(30, abs=2))


@pytest.mark.parametrize(
    "degrade", [lambda grey: cv2.GaussianBlur(grey, (0, 0), 5), lambda grey: scale_image(grey, 0.15)]
)
def test_irises_without_fine_texture_do_not_match_by_chance(degrade):
    templates = [encode_iris(limbal.segment(degrade(load_eye(name).image))) for name in SUBJECTS]
    assert all(template.correlation_area > 1.1 * TYPICAL_CORRELATION_AREA for template in templates)
    assert not any(match_templates(*pair).is_match for pair in combinations(templates, 2))


def test_a_saturated_iris_gives_no_decision():
    result = limbal.segment(GREY)
    saturated = replace(result, source=SourceImage(np.where(result.mask, np.uint8(255), GREY)))
    assert compare_irises(saturated, saturated).match is None


def test_too_little_overlap_is_no_decision():
    template = encode_fixture("grey")
    mask = np.frombuffer(template.mask, np.uint8) * (np.arange(len(template.mask)) % 32 == 0)
    for partial_mask in (mask.tobytes(), bytes(len(mask))):
        assert match_templates(template, replace(template, mask=partial_mask)).is_match is None


def test_a_two_eye_image_needs_eye_and_an_error_names_its_image():
    two_eyes = np.hstack([OTHER, GREY])
    assert [limbal.compare(GREY, two_eyes, eye=eye).match for eye in ("left", "right")] == [True, False]
    with pytest.raises(InvalidParameter, match=r"^`probe`"):
        limbal.compare(GREY, two_eyes)
    with pytest.raises(limbal.NoIris, match=r"^`reference`"):
        limbal.compare(load_eye("closed").image, GREY)


def test_the_distance_matrix_holds_each_pair_and_a_missing_template_matches_nothing():
    templates = [
        encode_fixture("subject_1"),
        None,
        encode_fixture("grey"),
        encode_iris(limbal.segment(add_noise(GREY))),
    ]
    distances = compute_distance_matrix(templates)
    assert np.array_equal(distances, distances.T)
    assert (distances[1] == 0.5).all()
    for row, column in combinations((0, 2, 3), 2):
        assert distances[row, column] == pytest.approx(match_templates(templates[row], templates[column]).distance)


def test_error_rates_follow_their_definitions():
    eyes = np.arange(8) // 2
    distances = np.where(eyes[:, None] == eyes, 0.2, 0.45)
    distances[0, 1] = distances[1, 0] = 0.48
    rates = compute_error_rates(distances, eyes, accepted=np.arange(8) > 0)
    assert (rates["eer_percent"], rates["fnmr_percent"], rates["accepted_fnmr_percent"]) == (25, 25, 0)
    assert compute_error_rates(distances, np.arange(8)) == {}
