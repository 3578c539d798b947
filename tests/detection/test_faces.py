"""Whole synthetic faces of 320x384 pixels."""

from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from PIL import Image

import limbal
from limbal import Circle, NoIris
from limbal.detection.detector import IrisDetector
from limbal.detection.proposals import MAGNIFIED_CROP, Proposal, magnify_proposal
from limbal.detection.verification import OBJECTNESS_TERMS, Features
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import get_bundled_models_directory, load_model
from limbal.inference.preprocessing import ANCHOR_RADIUS
from limbal.inference.session import ModelSession

OPEN_IRISES = {"right": Circle(77, 164, 12), "left": Circle(216, 169, 12)}


def load_face(name):
    return np.array(Image.open(Path(__file__).parents[1] / f"fixtures/faces/{name}.jpg"))


def open_model(name, session_type=ModelSession):
    return session_type(load_model(get_bundled_models_directory(), name))


def get_rejection_reason(image, **options):
    with pytest.raises(NoIris) as raised:
        limbal.segment(image, **options)
    return raised.value.reason


@pytest.mark.parametrize("method", ["fast", "hybrid"])
@pytest.mark.parametrize("margin", [0, 300, 900])
def test_both_irises_are_found_at_any_fraction_of_the_frame(method, margin):
    image = np.pad(load_face("open"), ((margin, margin), (margin, margin), (0, 0)), constant_values=120)
    results = limbal.irises(image, method)
    assert [result.eye for result in results] == ["right", "left"]
    for result in results:
        expected = OPEN_IRISES[result.eye]
        assert result.limbus.compute_max_distance(Circle(expected.x + margin, expected.y + margin, expected.r)) < 4


def test_magnification_corrects_a_displaced_proposal_and_weakens_a_false_one():
    model, image = open_model("locator"), SourceImage(load_face("open"))
    iris = OPEN_IRISES["left"]
    corrected = magnify_proposal(model, image, Proposal(0, Circle(iris.x + 7, iris.y - 4, 0.8 * iris.r)))
    assert corrected.logit > 0
    assert corrected.limbus.compute_max_distance(iris) < 3
    assert magnify_proposal(model, image, Proposal(0, Circle(iris.x, iris.y + 70, iris.r))).logit < 0


def test_small_irises_are_magnified_so_that_each_needs_one_segmentation_pass():
    class DisplacedDetectionModel(ModelSession):
        def predict(self, crop, chroma=None):
            cells, *others = super().predict(crop, chroma)
            if max(crop.shape) > MAGNIFIED_CROP.size:
                cells[1] += 1.5 / ANCHOR_RADIUS
            return [cells, *others]

    segmenter = open_model("segmenter")
    segmenter.predict = Mock(wraps=segmenter.predict)
    detector = IrisDetector(open_model("locator", DisplacedDetectionModel), segmenter)
    assert len(detector.detect_irises(SourceImage(load_face("open")))) == segmenter.predict.call_count == 2


@pytest.mark.parametrize(("constant", "expected_count"), [(-6, 2), (-14, 1)])
def test_the_manifests_verifier_decides_each_proposal(constant, expected_count):
    locator = load_model(get_bundled_models_directory(), "locator")
    # Both objectness logits are taken as 7, and the second iris is penalized.
    terms = {"constant": 0, "is_further": constant} | dict.fromkeys(OBJECTNESS_TERMS, 1)
    locator.entry.verifier = dict.fromkeys(Features._fields, 0) | terms
    segmenter, predict = open_model("segmenter"), open_model("segmenter").predict
    segmenter.predict = lambda *inputs: [*predict(*inputs)[:2], np.float32(7)]
    detections = IrisDetector(ModelSession(locator), segmenter).detect_irises(SourceImage(load_face("open")))
    assert len([detection for detection in detections if detection.limbus.y < 180]) == expected_count


def test_a_closed_eye_is_named_and_gives_the_open_one_its_side():
    image = load_face("right_eye_closed")
    assert [(result.eye, result.eye_source) for result in limbal.irises(image)] == [("left", "position")]
    assert get_rejection_reason(image, eye="right") == "eye_closed"


@pytest.mark.parametrize("side", OPEN_IRISES)
def test_no_record_is_written_for_a_covered_eye(side):
    image, iris = load_face("open"), OPEN_IRISES[side]
    cv2.circle(image, (iris.x, iris.y), 3 * iris.r, (20, 20, 20), cv2.FILLED)
    with pytest.raises(NoIris):
        limbal.iso_record(image, eye=side)


def test_no_iris_gives_its_reason():
    assert get_rejection_reason(load_face("closed")) == "eye_closed"
    assert get_rejection_reason(cv2.resize(load_face("open"), None, None, 0.25, 0.25, cv2.INTER_AREA)) == "too_small"
    assert get_rejection_reason(np.full((200, 200), 128, np.uint8)) == "not_found"
