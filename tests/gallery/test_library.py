import shutil
from pathlib import Path

import numpy as np
import pytest

import limbal
from benchmarks.degradations import blur_iris
from limbal.errors import GalleryUnavailable, InvalidParameter, SubjectExists, SubjectNotFound, UnsupportedFormat
from limbal.schemas.options import WEIGHT_SETS
from tests.gallery.conftest import FIRST_EYES, SECOND_EYES, SEGMENTER, UNKNOWN_EYE, capture_eye, capture_eyes
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG

VERSION_1_FILE = Path(__file__).parents[1] / "fixtures/galleries/version_1.db"


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    with limbal.Gallery(tmp_path_factory.mktemp("gallery") / "subjects.db", SEGMENTER) as gallery:
        left = [capture_eye(FIRST_EYES[0], capture) for capture in (0, 0, 2, 3, 4)]
        addition = gallery.add_subject("S-17", left=left, right=capture_eye(FIRST_EYES[1]))
        assert (addition.stored, addition.accepted, addition.candidates, addition.problems) == (True, True, [], [])
        assert addition.left.record
        assert gallery.add_subject("one.eye_", left=capture_eye(SECOND_EYES[0]), eyes="left").stored
        yield gallery


def summarize_candidates(result):
    return [(candidate.subject_id, candidate.eyes) for candidate in result.candidates]


def test_three_distinct_frames_of_an_eye_are_stored(gallery):
    frames = gallery._registry.storage.read_sheets([1])[1]
    assert (len(frames["left"]), len(set(frames["left"])), len(frames["right"])) == (3, 3, 1)
    subjects = list(gallery.list_subjects())
    assert [(subject.subject_id, subject.eyes) for subject in subjects] == [
        ("S-17", ["left", "right"]),
        ("one.eye_", ["left"]),
    ]
    assert gallery.get_subject("S-17") == subjects[0]


def test_a_subject_is_identified_by_either_eye_on_either_side(gallery):
    left, right = capture_eyes(FIRST_EYES, 1).values()
    two_eye_frame = np.hstack([load_eye(name).image for name in FIRST_EYES[::-1]])
    for probe, eyes in (
        ({"left": right}, ["right"]),
        ({"images": [BLANK_PNG, left]}, ["left"]),
        ({"left": right, "right": left}, ["left", "right"]),
        ({"images": [left, left, right, right]}, ["left", "right"]),
        ({"images": two_eye_frame}, ["left", "right"]),
    ):
        result = gallery.identify(**probe)
        assert (summarize_candidates(result), result.conclusive, result.subject_count) == ([("S-17", eyes)], True, 2)
        assert result.candidates[0].distance < result.threshold


def test_only_a_good_probe_rules_the_subjects_out(gallery):
    image = load_eye(UNKNOWN_EYE).image
    blurred = blur_iris(image, SEGMENTER.segment(image), 0.1)
    good, poor, blank = (gallery.identify(left=probe) for probe in (image, blurred, BLANK_PNG))
    assert [(result.candidates, result.conclusive) for result in (good, poor, blank)] == [
        ([], True),
        ([], False),
        ([], False),
    ]
    assert (good.advice, bool(poor.advice), blank.frames[0].code) == ([], True, "no_iris")
    with pytest.raises(UnsupportedFormat):
        gallery.identify(left=b"not an image")
    with pytest.raises(InvalidParameter):
        gallery.identify()


def test_a_verification_compares_one_subject(gallery):
    probe = capture_eye(FIRST_EYES[0], 1)
    assert summarize_candidates(gallery.identify(left=probe, subject_id="S-17")) == [("S-17", ["left"])]
    assert gallery.identify(left=probe, subject_id="one.eye_").candidates == []
    with pytest.raises(SubjectNotFound):
        gallery.identify(left=probe, subject_id="s-17")


def test_a_duplicate_gets_no_record_and_is_not_stored(gallery):
    addition = gallery.add_subject("S-18", left=capture_eye(UNKNOWN_EYE), right=capture_eye(FIRST_EYES[0], 1))
    assert (addition.stored, addition.accepted, summarize_candidates(addition)) == (False, False, [("S-17", ["left"])])
    assert {problem.code for problem in addition.problems} == {"duplicate_subject"}
    assert (addition.left.record, addition.right.record, len(gallery)) == (None, None, 2)


def test_a_refused_enrollment_is_not_stored(gallery):
    addition = gallery.add_subject("S-18", left=capture_eye(UNKNOWN_EYE))
    assert (addition.stored, [problem.code for problem in addition.problems]) == (False, ["missing_eye"])
    with pytest.raises(SubjectExists):
        gallery.add_subject("S-17", left=BLANK_PNG)
    assert len(gallery) == 2


@pytest.mark.parametrize("subject_id", ["", "-a", "..", "a/b", "a b", "a\n", "é", "a" * 129, 17, None])
def test_an_invalid_id_is_refused(gallery, subject_id):
    for call in (gallery.add_subject, gallery.get_subject, gallery.remove_subject):
        with pytest.raises(InvalidParameter, match="subject_id"):
            call(subject_id)


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_a_version_1_gallery_identifies_its_subjects_under_any_weights(tmp_path, weights):
    """The file was made once, from these eyes, and must never be made again. Its second subject was removed."""
    path = shutil.copy(VERSION_1_FILE, tmp_path)
    with limbal.Gallery(path, limbal.Segmenter(weights=weights)) as gallery:
        assert [subject.subject_id for subject in gallery.list_subjects()] == ["two-eyes", "right-eye"]
        assert summarize_candidates(gallery.identify(**capture_eyes(FIRST_EYES, 1))) == [
            ("two-eyes", ["left", "right"])
        ]
        assert summarize_candidates(gallery.identify(**capture_eyes(SECOND_EYES, 1))) == [("right-eye", ["right"])]
        assert gallery.add_subject("removed", left=capture_eye(UNKNOWN_EYE), eyes="left").stored
    with pytest.raises(GalleryUnavailable, match="closed"):
        len(gallery)
