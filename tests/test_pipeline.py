"""The mask holds only iris texture, and a result states what was not measured."""

import cv2
import numpy as np
import pytest

import limbal
from limbal.operations.base import Context
from limbal.operations.pictures import RenderMask
from limbal.schemas.options import METHODS, PROFILES
from limbal.schemas.parameters import EyeParameters
from tests.support.eyes import load_eye


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0, 255])
def test_padding_counts_as_outside_the_frame(eye, method, level):
    image = eye.image.copy()
    image[:, 400:] = level
    result = limbal.segment(image, method)
    assert not result.layers[:, 400:].any()
    assert result.mask[eye.usable & (np.arange(640) < 390)].mean() > 0.6
    assert result.quality.measures.margin_adequacy.value == 0


@pytest.mark.parametrize("profile", PROFILES)
def test_an_iris_that_padding_cuts_at_six_tenths_of_its_radius_matches_and_fails_only_iso(profile):
    original = load_eye("wide_open").image
    image = original.copy()
    image[:, 386:] = 0
    advice_codes = [advice.code for advice in limbal.segment(image, profile=profile).quality.advice]
    assert ("centre_eye" in advice_codes) == (profile == "iso")
    assert limbal.compare(original, image).match is True


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0, 60, 200, 255])
def test_an_opaque_object_on_a_bright_iris_leaves_the_mask(eye, method, level):
    image = cv2.convertScaleAbs(eye.image, alpha=165 / np.median(eye.image[eye.usable]))
    is_covered = cv2.circle(np.zeros_like(image), (280, 300), 20, 1, cv2.FILLED) > 0
    image[is_covered] = level
    assert limbal.segment(image, method).mask[is_covered].mean() < 0.1


def test_a_pupil_without_an_edge_is_reported_as_an_estimate(colour_eye):
    assert limbal.segment(colour_eye.image).pupil_visible
    image = colour_eye.image.copy()
    image[colour_eye.visible & ~colour_eye.reflection] = (30, 20, 16)
    result = limbal.segment(image)
    assert not result.pupil_visible
    assert result.limbus.compute_max_distance(colour_eye.limbus.circle) < 8


def test_the_gaze_angle_follows_the_foreshortening():
    frontal, off_axis = (limbal.segment(load_eye(name).image).off_axis_degrees for name in ("subject_9", "off_axis"))
    assert frontal < 15
    assert off_axis == pytest.approx(np.degrees(np.arccos(0.78)), abs=8)


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_a_mask_equals_that_of_a_result_and_needs_no_verdict(eye, quarter_turns):
    image = np.rot90(eye.image, quarter_turns)
    pipeline, job = limbal.Segmenter().pipeline, RenderMask(EyeParameters(), renders=True)
    (png,) = job.run(Context(pipeline, limbal.NoIris), job.read_inputs([image])).body
    assert np.array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), 0) > 0, limbal.segment(image).mask)
    assert "verdict_model" not in vars(pipeline)


@pytest.mark.parametrize("name", ["grey", "colour"])
@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_rotated_eye_gets_the_mask_of_the_upright_one(name, quarter_turns):
    image = load_eye(name).image
    upright, rotated = (
        np.rot90(limbal.segment(image).mask, quarter_turns),
        limbal.segment(np.rot90(image, quarter_turns)).mask,
    )
    assert (upright & rotated).sum() / (upright | rotated).sum() > 0.94
