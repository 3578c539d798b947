from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.degradations import add_noise, blur_iris, foreshorten_iris, rotate_image, scale_image
from limbal.errors import InvalidParameter
from limbal.imaging.source import SourceImage
from limbal.operations.compare import compare_irises
from limbal.recognition.matching import MATCH_THRESHOLD, compute_distance_matrix, match_templates
from limbal.recognition.sheets import RAY_COUNT, extract_sheet
from limbal.schemas.options import WEIGHT_SETS
from tests.recognition.support import GREY, OTHER, encode_fixture, get_encoder, segment_fixture
from tests.support.eyes import SUBJECTS, load_eye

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


@pytest.mark.parametrize("change", CHANGES)
def test_an_iris_matches_itself_under_other_conditions(change):
    probe = limbal.segment(CHANGES[change](GREY))
    for weights in WEIGHT_SETS:
        comparison = compare_irises(get_encoder(weights), segment_fixture("subject_1"), probe)
        assert (comparison.match, comparison.reason, comparison.probe_quality) == (True, None, probe.quality)
        assert comparison.distance < comparison.threshold == MATCH_THRESHOLD


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_each_iris_matches_only_itself(weights):
    templates = [encode_fixture(name, weights) for name in SUBJECTS]
    assert {match_templates(*pair)[:2] for pair in combinations(templates, 2)} == {(False, None)}
    assert {match_templates(template, template)[:3] for template in templates} == {(True, None, 0)}


@pytest.mark.parametrize("degrees", [-50, -18, 0, 7, 30, 135])
def test_any_roll_matches_and_is_reported_clockwise(degrees):
    comparison = limbal.compare(GREY, rotate_image(GREY, degrees))
    assert (comparison.match, comparison.rotation_degrees) == (True, pytest.approx(degrees, abs=2))


def test_a_mirrored_capture_matches_only_if_its_record_says_so():
    flipped = GREY[:, ::-1]
    assert not limbal.compare(GREY, flipped).match
    assert limbal.compare(GREY, limbal.iso_record(flipped, mirrored=True)).match is True


@pytest.mark.parametrize("mirrored", [False, True])
def test_mirrored_does_not_override_what_a_record_states(mirrored):
    images = {False: GREY, True: GREY[:, ::-1]}
    record = limbal.iso_record(images[not mirrored], mirrored=not mirrored)
    assert limbal.compare(record, images[mirrored], mirrored=mirrored).match is True


def test_a_record_that_states_a_vertical_flip_is_matched_upright():
    result = limbal.segment(GREY[::-1])
    flipped = replace(result, capture=replace(result.capture, vertical_orientation="flipped"))
    unstated, stated = (
        compare_irises(get_encoder(), segment_fixture("subject_1"), probe) for probe in (result, flipped)
    )
    assert (unstated.match is True, stated.match, stated.rotation_degrees) == (False, True, pytest.approx(0, abs=2))


@pytest.mark.parametrize("profile", ["recognition", "iso", "mosip-authentication"])
def test_a_blurred_capture_is_undecided_under_every_profile(profile):
    blurred = blur_iris(GREY, segment_fixture("subject_1"), 0.15)
    for reference in (GREY, OTHER):
        comparison = limbal.compare(reference, blurred, profile=profile)
        assert (comparison.match, comparison.reason) == (None, "low_quality")


def test_a_stricter_profile_does_not_make_different_irises_undecided():
    comparison = limbal.compare(scale_image(GREY, 0.8), OTHER, profile="mosip-registration")
    assert (comparison.reference_quality.acceptable, comparison.match) == (False, False)


@pytest.mark.parametrize(
    "degrade", [lambda grey: cv2.GaussianBlur(grey, (0, 0), 5), lambda grey: scale_image(grey, 0.15)]
)
def test_irises_without_fine_texture_do_not_match_by_chance(degrade):
    templates = [get_encoder().encode_iris(limbal.segment(degrade(load_eye(name).image))) for name in SUBJECTS]
    assert not any(match_templates(*pair).is_match for pair in combinations(templates, 2))


def test_a_saturated_iris_has_too_few_bits():
    result = segment_fixture("subject_1")
    saturated = replace(result, source=SourceImage(np.where(result.mask, np.uint8(255), GREY)))
    comparison = compare_irises(get_encoder(), saturated, saturated)
    assert (comparison.match, comparison.reason) == (None, "too_few_bits")


@pytest.mark.parametrize("ray_count", [0, 16])
def test_a_narrow_sector_has_too_few_bits(ray_count):
    sheet = extract_sheet(segment_fixture("grey"))
    sector = get_encoder().encode_sheet(replace(sheet, levels=sheet.levels * (np.arange(RAY_COUNT) < ray_count)))
    assert match_templates(encode_fixture("grey"), sector)[:2] == (None, "too_few_bits")


def test_the_threshold_decides_and_a_near_miss_is_undecided():
    noisy = get_encoder().encode_iris(limbal.segment(add_noise(GREY, 25)))
    reference = encode_fixture("subject_1")
    distance = match_templates(reference, noisy).distance
    assert 0 < distance < MATCH_THRESHOLD
    assert match_templates(reference, noisy, distance - 0.005)[:2] == (None, "low_quality")


def test_a_two_eye_image_needs_eye_and_an_error_names_its_image():
    two_eyes = np.hstack([OTHER, GREY])
    assert [limbal.compare(GREY, two_eyes, eye=eye).match for eye in ("left", "right")] == [True, False]
    with pytest.raises(InvalidParameter, match=r"^`probe`"):
        limbal.compare(GREY, two_eyes)
    with pytest.raises(limbal.NoIris, match=r"^`reference`"):
        limbal.compare(load_eye("closed").image, GREY)


def test_the_distance_matrix_holds_each_pair_and_a_missing_template_matches_nothing():
    noisy = get_encoder().encode_iris(limbal.segment(add_noise(GREY, 25)))
    templates = [encode_fixture("subject_1"), None, noisy, *map(encode_fixture, 4 * SUBJECTS)]
    distances = compute_distance_matrix(templates)
    assert np.array_equal(distances, distances.T)
    assert (distances[1] == 0.5).all()
    for row, column in combinations((0, 2, 4, 20, 22), 2):
        expected = match_templates(templates[row], templates[column]).distance
        assert distances[row, column] == pytest.approx(expected, abs=1e-5)
