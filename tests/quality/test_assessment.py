from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

import limbal
from benchmarks import degradations
from limbal import Circle
from limbal.imaging.source import SourceImage
from limbal.schemas import measures as table
from limbal.schemas.options import METHODS, PROFILES, WEIGHT_SETS
from limbal.schemas.quality import QualityLimits, resolve_limits
from tests.quality.verdicts import assess_quality
from tests.support.eyes import load_eye
from tests.support.flat_eye import build_flat_eye
from training.verdict.degradations import compress_jpeg

# Each is too strong for any matcher.
FAULTS = {
    "small": ("move_closer", lambda grey, _: degradations.scale_image(grey, 0.11)),
    "dark": ("more_light", lambda grey, _: degradations.add_noise(grey / 20, 4)),
    "noisy": ("more_light", lambda grey, _: degradations.add_noise(grey // 2 + 50, 30)),
    "overexposed": ("less_light", lambda grey, _: cv2.convertScaleAbs(grey, alpha=2.5)),
    "defocused": ("hold_still", lambda grey, _: degradations.add_noise(cv2.GaussianBlur(grey, (0, 0), 8), 3)),
    "moving": ("hold_still", lambda grey, _: cv2.blur(grey, (51, 1))),
    "glare": ("avoid_reflections", lambda grey, result: degradations.add_glare(grey, result, 0.55)),
    "compressed": ("improve_contrast", lambda grey, _: compress_jpeg(grey, 3)),
}
CONTRAST_LIMIT = QualityLimits(iris_pupil_contrast=30, match_probability=0)
HARMLESS_CHANGES = {
    "half exposure": lambda grey: grey // 2,
    "wide pixels": lambda grey: cv2.resize(grey, None, None, 1.2, 1),
    "low resolution": lambda grey: degradations.scale_image(grey, 0.5),
    "no margin": lambda grey: grey[120:360, 195:445],
    "brown": lambda grey: (grey[..., None] * [0.6, 0.3, 0.2]).astype(np.uint8),
}


@pytest.fixture(scope="module")
def good():
    return limbal.segment(load_eye("subject_9").image)


def get_codes(quality):
    return [advice.code for advice in quality.advice]


@pytest.mark.parametrize("profile", PROFILES)
def test_an_eye_that_is_not_upright_fails_every_profile(good, profile):
    for degrees, expected in ((None, []), (0, []), (90, ["rotate_camera"]), (180, ["rotate_camera"])):
        quality = assess_quality(good.source, good.iris, profile, orientation_degrees=degrees)
        assert (quality.acceptable, get_codes(quality)) == (not expected, expected)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_a_good_capture_with_its_own_advice(good, fault):
    code, apply_fault = FAULTS[fault]
    quality = limbal.segment(apply_fault(good.pixels, good)).quality
    assert (good.quality.acceptable, good.quality.advice, good.quality.profile) == (True, [], "recognition")
    assert (quality.acceptable, get_codes(quality)[0]) == (False, code)
    assert [name for name, fields in asdict(quality.measures).items() if fields["passed"] is False] == [
        "match_probability"
    ]
    assert quality.score < good.quality.score


@pytest.mark.parametrize("change", HARMLESS_CHANGES)
def test_a_capture_that_still_matches_is_acceptable(good, change):
    comparison = limbal.compare(good.pixels, HARMLESS_CHANGES[change](good.pixels))
    assert (comparison.match, comparison.probe_quality.advice) == (True, [])


@pytest.mark.parametrize(
    ("weights", "method"), [*((name, "fast") for name in WEIGHT_SETS), *(("research", name) for name in METHODS[1:])]
)
def test_every_method_and_weight_set_tells_a_sharp_capture_from_a_blurred_one(good, weights, method):
    segmenter = limbal.Segmenter(weights=weights)
    sharp, blurred = (
        segmenter.segment(image, method).quality for image in (good.pixels, cv2.GaussianBlur(good.pixels, (0, 0), 8))
    )
    assert (sharp.acceptable, blurred.acceptable, get_codes(blurred)[0]) == (True, False, "hold_still")


def test_the_score_follows_from_the_probability(good):
    for sigma in (3, 4, 5):
        quality = assess_quality(SourceImage(cv2.GaussianBlur(good.pixels, (0, 0), sigma)), good.iris)
        expected = 1 / (1 + np.exp((30 - quality.score) / 6))
        assert quality.measures.match_probability.value == pytest.approx(expected, abs=0.025)


def test_an_iris_that_the_eyelids_nearly_cover_is_told_to_open():
    result = limbal.segment(load_eye("half_closed").image)
    label_map = result.iris.label_map.copy()
    label_map[:-30] = 0
    assert get_codes(assess_quality(result.source, replace(result.iris, label_map=label_map)))[0] == "open_eye_wider"


def test_an_iris_that_is_mostly_outside_the_frame_is_told_to_centre(good):
    grey, layers = good.pixels.copy(), good.layers.copy()
    for plane in (grey, layers):
        plane[:250] = plane[:, :335] = 0
    iris = replace(good.iris, label_map=layers[good.iris.box])
    assert get_codes(assess_quality(SourceImage(grey), iris))[0] == "centre_eye"


def test_the_probability_has_a_limit_that_a_user_can_change(good):
    blurred = SourceImage(cv2.GaussianBlur(good.pixels, (0, 0), 8))
    assert assess_quality(blurred, good.iris, overrides=QualityLimits(match_probability=0)).acceptable
    assert resolve_limits("recognition").model_dump(exclude_none=True) == {"match_probability": 0.8}


@pytest.mark.parametrize("profile", ["recognition", "iso"])
def test_bars_change_no_verdict(good, profile):
    assert limbal.segment(degradations.add_bars(good.pixels), profile=profile).quality.acceptable


def test_a_sharp_high_resolution_image_is_not_told_to_hold_still(good):
    enlarged = degradations.scale_image(good.pixels, 4)
    assert limbal.segment(enlarged).quality.acceptable
    assert get_codes(limbal.segment(enlarged, profile="iso").quality) == ["move_back"]


def test_a_type_7_record_of_an_acceptable_capture_is_acceptable(good):
    assert limbal.segment(limbal.iso_record(good.pixels, 7, compression="jp2-lossy")).quality.acceptable


def test_iso_fails_a_blurred_iris_in_a_sharp_frame(good):
    quality = limbal.segment(degradations.blur_iris(good.pixels, good), profile="iso").quality
    assert (quality.profile, quality.measures.sharpness.passed, get_codes(quality)) == ("iso", True, ["hold_still"])


@pytest.mark.parametrize(("columns", "code"), [(slice(195, None), "centre_eye"), (slice(180, 460), "move_back")])
def test_a_missing_iso_margin_is_blamed_on_position_only_if_the_iris_can_fit(good, columns, code):
    assert get_codes(limbal.segment(good.pixels[:, columns], profile="iso").quality) == [code]


def test_an_eccentric_pupil_is_blamed_on_the_gaze_only_if_that_is_oblique(good):
    limits = QualityLimits(concentricity=101)
    for degrees, code in ((5, "improve_contrast"), (28, "look_at_camera")):
        iris = replace(good.iris, off_axis_degrees=degrees)
        assert get_codes(assess_quality(good.source, iris, "iso", limits)) == [code]


def test_iso_requires_a_visible_pupil(good):
    assert get_codes(assess_quality(good.source, replace(good.iris, pupil_visible=False), "iso")) == [
        "improve_contrast"
    ]


def test_infrared_is_advised_only_for_a_dark_iris_in_visible_light():
    source, iris = build_flat_eye(pupil_level=30, iris_level=36)
    tinted = (source.grey[..., None] * [1, 0.8, 0.9]).astype(np.uint8)
    brown = np.dstack([source.grey] * 3)
    brown[iris.label_map == 1] = 52, 30, 25
    assert assess_quality(SourceImage(brown), iris, overrides=CONTRAST_LIMIT).advice == [table.USE_INFRARED]
    for infrared in (source, SourceImage(tinted)):
        assert assess_quality(infrared, iris, overrides=CONTRAST_LIMIT).advice == [table.MORE_LIGHT]


def test_a_bright_pupil_is_blamed_on_the_lamp():
    assert assess_quality(*build_flat_eye(pupil_level=115), overrides=CONTRAST_LIMIT).advice == [
        table.AVOID_BRIGHT_PUPIL
    ]


def test_only_the_limits_that_are_set_override_a_profile():
    overrides = QualityLimits(**QualityLimits(iris_radius=60, pupil_dilation_max=80).model_dump())
    for profile in PROFILES:
        expected = resolve_limits(profile).model_dump() | {"iris_radius": 60, "pupil_dilation_max": 80}
        assert resolve_limits(profile, overrides).model_dump() == expected


def test_iso_has_the_standard_limits():
    assert resolve_limits("iso").model_dump(exclude_none=True, exclude={"iris_sharpness", "interlace_comb_max"}) == {
        "usable_iris_area": 70,
        "iris_sclera_contrast": 5,
        "iris_pupil_contrast": 30,
        "grey_scale_utilisation": 6,
        "iris_radius": 80,
        "pupil_dilation": 20,
        "pupil_dilation_max": 70,
        "concentricity": 90,
        "margin_adequacy": 80,
        "sharpness": 7,
    }


@pytest.mark.parametrize(("profile", "diameter"), [("mosip-registration", 210), ("mosip-authentication", 150)])
def test_a_mosip_profile_is_recognition_with_a_minimum_diameter(profile, diameter):
    assert resolve_limits(profile) == resolve_limits("recognition", QualityLimits(iris_radius=diameter / 2))


@pytest.mark.parametrize("values", [{"sharp": 3}, {"glare": 3}, {"iris_radius": float("nan")}])
def test_an_unknown_or_non_finite_limit_is_rejected(values):
    with pytest.raises(ValidationError):
        QualityLimits(**values)


@pytest.mark.parametrize("name", QualityLimits.model_fields)
def test_every_limit_can_fail_a_capture_with_advice_and_leaves_the_score(good, name):
    limits = QualityLimits(**{name: -1 if name.endswith("_max") else 1000})
    quality = assess_quality(good.source, good.iris, overrides=limits)
    failed = [measure for measure, fields in asdict(quality.measures).items() if fields["passed"] is False]
    assert (quality.acceptable, failed, quality.score) == (False, [name.removesuffix("_max")], good.quality.score)
    assert quality.advice


def test_a_margin_equal_to_its_limit_fails_and_a_radius_passes():
    source, iris = build_flat_eye()
    limits = QualityLimits(margin_adequacy=50, iris_radius=100)
    measures = assess_quality(source, replace(iris, limbus=Circle(200, 200, 100)), "iso", limits).measures
    assert (measures.margin_adequacy.passed, measures.iris_radius.passed) == (False, True)


def test_a_minimum_of_0_turns_off_the_check_of_the_margin(good):
    result = limbal.segment(good.pixels[:, 215:])
    quality = assess_quality(result.source, result.iris, "iso", QualityLimits(margin_adequacy=0))
    assert (quality.measures.margin_adequacy.value, quality.acceptable) == (0, True)


def test_the_json_round_trips_and_has_a_reason_only_for_a_null_value():
    quality, adapter = assess_quality(*build_flat_eye(first_visible_row=260)), TypeAdapter(table.Quality)
    assert adapter.validate_json(adapter.dump_json(quality)) == quality
    assert all(
        ("reason" in item) == (item["value"] is None) for item in adapter.dump_python(quality)["measures"].values()
    )
