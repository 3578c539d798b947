"""Each step of the paper, through the public call: disconnecting a step fails the test that names it."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.ablations import replace_steps, skip_curvature_stages
from limbal import Circle, Ellipse, Layer
from limbal.detection.detector import IrisDetector
from limbal.inference.session import ModelSession
from tests.support.eyes import SUBJECTS, load_eye


def edit_detections(monkeypatch, edit):
    detect_irises = IrisDetector.detect_irises
    monkeypatch.setattr(IrisDetector, "detect_irises", lambda *args: list(map(edit, detect_irises(*args))))


def count_lash_pixels():
    return sum((limbal.segment(load_eye(name).image, "hybrid").layers == Layer.LASH).sum() for name in SUBJECTS[:3])


@pytest.fixture(scope="module")
def lash_pixel_count():
    return count_lash_pixels()


def test_first_unet_excludes_the_eyelids():
    eye = load_eye("both_lids")
    y, x = np.indices(eye.image.shape)
    under_eyelids = (np.hypot(x - eye.limbus.x, y - eye.limbus.y) < eye.limbus.minor) & ~eye.visible
    assert limbal.segment(eye.image, "hybrid").mask[under_eyelids].mean() < 0.1


def test_second_unet_adds_eyelashes_from_an_enlarged_crop(monkeypatch, lash_pixel_count):
    predict = ModelSession.predict

    def predict_no_thin_lashes(session, crop, *args):
        outputs = predict(session, crop, *args)
        return [np.full_like(output, -9) for output in outputs] if crop.shape == (512, 512) else outputs

    monkeypatch.setattr(ModelSession, "predict", predict_no_thin_lashes)
    assert count_lash_pixels() < lash_pixel_count


@pytest.mark.parametrize("stage_number", [1, 2, 3])
def test_each_curvature_stage_adds_eyelashes(stage_number, lash_pixel_count):
    with replace_steps(skip_curvature_stages(stage_number)):
        assert count_lash_pixels() < lash_pixel_count


@pytest.mark.parametrize("name", ["dilated", "constricted"])
def test_operator_locates_the_pupil_when_the_network_is_far_off(monkeypatch, name):
    eye = load_eye(name)
    edit_detections(monkeypatch, lambda detection: replace(detection, pupil=Ellipse(345, 225, 45, 45, 0)))
    assert limbal.segment(eye.image, "hybrid").pupil.compute_max_distance(eye.pupil.circle) < 2.5


def test_operator_locates_the_limbus_when_the_network_is_far_off(monkeypatch, eye):
    edit_detections(monkeypatch, lambda detection: replace(detection, limbus=Circle(326, 240, 88)))
    assert limbal.segment(eye.image, "hybrid").limbus.compute_max_distance(eye.limbus.circle) < 5


def test_side_arcs_ignore_stronger_edges_above_and_below():
    eye = load_eye("wide_open")
    y, x = np.indices(eye.image.shape) - np.array([240, 320])[:, None, None]
    image = np.where((np.hypot(x, y) > 103) & (abs(y) > 0.7 * abs(x)), np.uint8(245), eye.image)
    assert limbal.segment(image, "hybrid").limbus.r == pytest.approx(110, abs=3)


def test_polar_canny_gives_an_oval_pupil_its_outline(eye):
    image = cv2.ellipse(eye.image.copy(), (320, 240), (56, 49), 0, 0, 360, 12, cv2.FILLED, cv2.LINE_AA)
    result = limbal.segment(image, "hybrid")
    assert (result.iris.pupil_ellipse.major, result.iris.pupil_ellipse.minor) == pytest.approx((56, 49), abs=1.8)
    assert cv2.boundingRect((result.layers == Layer.PUPIL).view(np.uint8))[2:] == pytest.approx((113, 99), abs=4)


def test_an_invisible_pupil_is_reported_and_not_confused_with_the_limbus(monkeypatch, eye):
    def darken_iris(detection):
        crop = cv2.circle(detection.prediction.crop.copy(), (128, 128), 105, 20, cv2.FILLED)
        return replace(detection, prediction=replace(detection.prediction, crop=crop))

    edit_detections(monkeypatch, darken_iris)
    result = limbal.segment(eye.image, "hybrid")
    assert not result.pupil_visible
    assert result.pupil.compute_max_distance(eye.pupil.circle) < 12


def test_gaze_angle_and_closed_partner_come_from_the_detection(monkeypatch, eye):
    fields = {"closed_partner": Circle(1500, 240, 110), "limbus_ellipse": Ellipse(320, 240, 110, 55, 90)}
    edit_detections(monkeypatch, lambda detection: replace(detection, **fields))
    result = limbal.segment(eye.image, "hybrid")
    assert (result.eye, result.pupil_visible) == ("right", True)
    assert result.off_axis_degrees == pytest.approx(60, abs=1)


def test_stages_are_built_from_a_pickled_instance(eye):
    stages = pickle.loads(pickle.dumps(limbal.segment(eye.image, "hybrid").iris)).build_stages()
    assert [stage.image.shape for stage in stages] == [(256, 256)] * 8
