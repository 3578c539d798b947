import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import limbal
from benchmarks.degradations import add_noise, blur_iris, rotate_image
from benchmarks.images import encode_image
from limbal.errors import InvalidParameter, LimbalError
from limbal.formats.containers import read_captures
from limbal.operations.base import Context
from limbal.operations.enroll import AnalyzeFrame, Enroll
from limbal.operations.local import run_locally
from limbal.schemas.enrollment import EnrollmentDocument
from limbal.schemas.parameters import EnrollParameters
from limbal.schemas.quality import QualityLimits
from tests.support.eyes import load_eye

LEFT, RIGHT, OTHER, CLOSED = (load_eye(name).image for name in ("subject_1", "subject_9", "subject_3", "closed"))
OTHER_RIGHT = load_eye("subject_5").image
TWO_EYES = np.hstack([RIGHT, LEFT])
# RIGHT and OTHER are acceptable only when darkened, so their unacceptable frames still match.
DARK_ONLY = limbal.Segmenter(quality_limits=QualityLimits(iris_brightness_max=100))
SUBJECTS_DIFFER = [("subjects_differ", "left"), ("subjects_differ", "right")]


def capture_again(grey):
    return add_noise(rotate_image(grey, 3))


def blur(grey):
    return blur_iris(grey, limbal.segment(grey))


def darken(grey):
    return grey // 5 * 2


def encode_pages(first, *others):
    return encode_image(first, "TIFF", save_all=True, append_images=[Image.fromarray(page) for page in others])


def get_problems(enrollment):
    assert enrollment.accepted == (not enrollment.problems)
    return [(problem.code, problem.eye) for problem in enrollment.problems]


def test_a_burst_gives_the_best_frame_and_a_record_of_each_eye():
    enrollment = limbal.enroll(left=[blur(LEFT), b"not an image", LEFT], right=[CLOSED, RIGHT])
    assert (get_problems(enrollment), enrollment.left.index, enrollment.right.index) == ([], 2, 4)
    assert [(frame.index, frame.eye, frame.acceptable, frame.code) for frame in enrollment.frames] == [
        (0, "left", False, None),
        (1, None, None, "unsupported_format"),
        (2, "left", True, None),
        (3, None, None, "no_iris"),
        (4, "right", True, None),
    ]
    for eye, enrolled, grey in (("left", enrollment.left, LEFT), ("right", enrollment.right, RIGHT)):
        assert enrolled.result.eye == read_captures(enrolled.record)[0].eye == eye
        assert enrolled.result.quality.score == enrollment.frames[enrolled.index].score
        assert limbal.compare(grey, enrolled.record).match


def test_an_acceptable_frame_is_preferred_to_a_higher_score():
    enrollment = DARK_ONLY.enroll(left=[RIGHT, darken(RIGHT)], eyes="left")
    assert enrollment.frames[0].score > enrollment.frames[1].score
    assert (get_problems(enrollment), enrollment.left.index, enrollment.right) == ([], 1, None)


@pytest.mark.parametrize("flipped_axes", [(), (1,), (0,), (0, 1)])
def test_the_same_eye_twice_gets_no_record(flipped_axes):
    enrollment = limbal.enroll(left=LEFT, right=np.flip(capture_again(LEFT), flipped_axes))
    # An inverted frame may also be unacceptable.
    assert get_problems(enrollment)[-2:] == [("same_eye_twice", "left"), ("same_eye_twice", "right")]
    assert enrollment.left.record is enrollment.right.record is None


def test_two_eye_frames_of_two_people_get_no_record():
    enrollment = limbal.enroll(images=[np.hstack([blur(RIGHT), LEFT]), np.hstack([OTHER_RIGHT, blur(OTHER)])])
    assert get_problems(enrollment) == SUBJECTS_DIFFER
    assert (enrollment.left.record, enrollment.right.record, enrollment.problems[0].frames) == (None, None, [0, 1])


def test_a_match_of_an_unacceptable_iris_links_two_frames():
    frames = [np.hstack([capture_again(RIGHT), darken(OTHER)]), np.hstack([darken(RIGHT), CLOSED])]
    enrollment = DARK_ONLY.enroll(images=frames)
    assert [frame.acceptable for frame in enrollment.frames] == [False, True, True]
    assert (get_problems(enrollment), enrollment.left.index, enrollment.right.index) == ([], 0, 1)


def test_two_eye_frames_without_a_common_iris_need_a_third_frame():
    frames = [np.hstack([CLOSED, OTHER]), np.hstack([RIGHT, CLOSED])]
    assert get_problems(limbal.enroll(images=frames)) == SUBJECTS_DIFFER
    link = np.hstack([capture_again(RIGHT), capture_again(OTHER)])
    enrollment = DARK_ONLY.enroll(images=[*map(darken, frames), link])
    assert (get_problems(enrollment), enrollment.left.index, enrollment.right.index) == ([], 0, 1)


@pytest.mark.parametrize("encode_frame", [encode_image, limbal.iso_record], ids=["frame", "record"])
def test_the_other_eye_links_two_eye_files_that_are_sent_as_left_and_right(encode_frame):
    first, second = encode_frame(TWO_EYES), encode_frame(np.hstack([OTHER_RIGHT, OTHER]))
    enrollment = limbal.enroll(left=first, right=first)
    assert (get_problems(enrollment), [frame.eye for frame in enrollment.frames]) == ([], ["left", "right"])
    assert get_problems(limbal.enroll(left=first, right=second)) == SUBJECTS_DIFFER


def test_a_close_up_is_refused_beside_a_two_eye_frame_only_on_a_non_match():
    assert get_problems(limbal.enroll(left=TWO_EYES, right=OTHER_RIGHT)) == SUBJECTS_DIFFER
    assert get_problems(limbal.enroll(left=np.hstack([CLOSED, LEFT]), right=RIGHT)) == []


def test_a_lossy_record_is_returned_only_if_it_matches_its_frame(service):
    with limbal.Client(service.url) as client:
        for interface in (limbal, client):
            degraded = interface.enroll(images=TWO_EYES, compression="jp2-lossy", max_bytes=700)
            assert get_problems(degraded) == [("record_degraded", "left"), ("record_degraded", "right")]
            assert degraded.left.record is degraded.right.record is None
            enrollment = interface.enroll(left=LEFT, eyes="left", compression="jp2-lossy", max_bytes=6000)
            assert (get_problems(enrollment), len(enrollment.left.record) <= 6000) == ([], True)
            assert limbal.compare(enrollment.left.record, capture_again(LEFT)).match


def test_the_service_refuses_two_people_and_a_mirrored_eye(service):
    with limbal.Client(service.url) as client:
        assert get_problems(client.enroll(left=TWO_EYES, right=np.hstack([OTHER_RIGHT, OTHER]))) == SUBJECTS_DIFFER
        assert get_problems(client.enroll(left=LEFT, right=LEFT[:, ::-1]))[0] == ("same_eye_twice", "left")


def test_a_missing_eye_does_not_cost_the_other_its_record():
    enrollment = limbal.enroll(left=LEFT, right=CLOSED)
    assert (get_problems(enrollment), enrollment.right) == ([("missing_eye", "right")], None)
    assert enrollment.left.record


def test_frames_of_different_eyes_on_one_side_are_reported():
    enrollment = limbal.enroll(left=[LEFT, capture_again(LEFT), OTHER], right=[RIGHT, capture_again(RIGHT)])
    assert get_problems(enrollment) == [("frames_differ", "left")]
    assert enrollment.problems[0].frames == ([0, 1] if enrollment.left.index == 2 else [2])
    assert (enrollment.left.record, bool(enrollment.right.record)) == (None, True)


def test_an_unacceptable_frame_of_another_eye_is_ignored():
    assert get_problems(limbal.enroll(left=[LEFT, blur(OTHER)], eyes="left")) == []


def test_low_quality_comes_with_the_advice_of_the_best_frame():
    enrollment = limbal.enroll(left=blur(LEFT), right=RIGHT)
    assert get_problems(enrollment) == [("quality_too_low", "left")]
    assert [advice.code for advice in enrollment.problems[0].advice] == ["hold_still"]
    assert enrollment.left.record is None


def test_an_eye_that_is_not_required_cannot_fail_the_enrollment():
    enrollment = limbal.enroll(left=blur(LEFT), right=RIGHT, eyes="right")
    assert (get_problems(enrollment), enrollment.left.record) == ([], None)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_two_eye_frame_has_an_entry_for_each_iris(mirrored):
    enrollment = limbal.enroll(images=TWO_EYES[:, ::-1] if mirrored else TWO_EYES, mirrored=mirrored)
    assert get_problems(enrollment) == []
    assert sorted((frame.index, frame.eye) for frame in enrollment.frames) == [(0, "left"), (0, "right")]
    assert limbal.compare(LEFT, enrollment.left.record).match


def test_a_two_eye_record_is_one_frame():
    record = limbal.iso_record(TWO_EYES)
    enrollment = limbal.enroll(images=record)
    assert (get_problems(enrollment), [frame.index for frame in enrollment.frames]) == ([], [0, 0])
    assert limbal.compare(LEFT, limbal.enroll(left=record, eyes="left").left.record).match


def test_an_unlabelled_close_up_needs_eyes():
    assert [frame.code for frame in limbal.enroll(images=LEFT).frames] == ["invalid_parameter"]
    result = limbal.enroll(images=LEFT, eyes="right").right.result
    assert (result.eye, result.eye_source) == ("right", "request")


def test_each_tiff_page_is_a_frame():
    pages = encode_pages(CLOSED, blur(LEFT), LEFT)
    enrollment = limbal.enroll(left=io.BytesIO(pages), right=(frame for frame in [RIGHT]))
    assert (get_problems(enrollment), enrollment.left.index, enrollment.right.index) == ([], 2, 3)
    assert [frame.part_index for frame in enrollment.frames] == [0, 0, 0, 1]
    assert np.array_equal(enrollment.left.result.pixels, LEFT)
    assert np.array_equal(enrollment.left.result.mask, limbal.segment(LEFT).mask)
    assert enrollment.left.result.stages


def test_a_generator_may_reuse_its_buffer():
    def generate_frames():
        buffer = np.empty_like(LEFT)
        for grey in (CLOSED, LEFT, CLOSED):
            buffer[:] = grey
            yield buffer

    enrollment = limbal.enroll(left=generate_frames(), eyes="left")
    assert (get_problems(enrollment), enrollment.left.index) == ([], 1)


def test_the_record_options_and_the_profile_apply():
    enrolled = limbal.enroll(left=LEFT, eyes="left", profile="mosip-authentication").left
    assert (enrolled.result.quality.profile, read_captures(enrolled.record)[0].image_type) == (
        "mosip-authentication",
        7,
    )


@pytest.mark.parametrize("arguments", [{}, {"left": LEFT, "eye": "left"}, {"left": LEFT, "standard": "ansi-nist"}])
def test_a_malformed_request_is_rejected(arguments):
    with pytest.raises(InvalidParameter):
        limbal.enroll(**arguments)


def test_the_document_round_trips_and_omits_what_is_absent():
    operation = Enroll(EnrollParameters(), renders=True)
    parts = [("left", LEFT), ("left", CLOSED), ("right", blur(RIGHT))]
    body = b"".join(run_locally(Context(limbal.Segmenter().pipeline, LimbalError), operation, parts).get_body())
    assert read_captures(EnrollmentDocument.model_validate_json(body).left.record)[0].eye == "left"
    values = json.loads(body)
    assert "record" not in values["right"]
    assert [sorted(frame) for frame in values["frames"][:2]] == [
        ["acceptable", "eye", "index", "part_index", "score"],
        ["code", "detail", "index", "part_index", "reason"],
    ]


def test_the_values_between_steps_unpickle_without_numpy():
    job = AnalyzeFrame(EnrollParameters(), "left", keeps_stages=True)
    analysis = limbal.Segmenter().run_operation(job, [("left", LEFT)])
    program = "import pickle, sys; pickle.load(sys.stdin.buffer); sys.exit('numpy' in sys.modules)"
    content = pickle.dumps(analysis)
    assert subprocess.run([sys.executable, "-c", program], input=content).returncode == 0
