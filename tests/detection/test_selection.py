"""Which eye a result shows, through the public calls."""

import cv2
import numpy as np
import pytest

import limbal
from limbal import Circle, NoIris
from limbal.errors import InvalidParameter, TooLarge
from limbal.schemas.options import MAX_IRIS_COUNT, METHODS
from tests.support.eyes import load_eye
from tests.support.files import LEFT, build_2011_record, encode_image

IMAGE_LEFT, IMAGE_RIGHT = Circle(320, 240, 110), Circle(960, 240, 110)


def build_two_eye_frame(right_eye="subject_1", left_eye="subject_3"):
    """Each half is a fixture's name, or the grey level that covers that eye."""
    halves = (right_eye, left_eye)
    return np.hstack(
        [load_eye(half).image if isinstance(half, str) else np.full((480, 640), half, "u1") for half in halves]
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_two_eye_frame_gives_both_irises_with_their_sides(method):
    right, left = limbal.irises(build_two_eye_frame(), method)
    assert [(result.eye, result.eye_source, result.other_irises) for result in (right, left)] == [
        ("right", "position", 1),
        ("left", "position", 1),
    ]
    assert right.limbus.compute_max_distance(IMAGE_LEFT) < 6
    assert left.limbus.compute_max_distance(IMAGE_RIGHT) < 6
    assert right.mask.shape == (480, 1280)
    assert (right.mask[:, :640].any(), right.mask[:, 640:].any(), left.mask[:, :640].any()) == (True, False, False)


@pytest.mark.parametrize(
    ("side", "mirrored", "expected"),
    [("left", False, IMAGE_RIGHT), ("right", False, IMAGE_LEFT), ("left", True, IMAGE_LEFT)],
)
def test_eye_selects_from_a_two_eye_frame(side, mirrored, expected):
    result = limbal.segment(build_two_eye_frame(), eye=side, mirrored=mirrored)
    assert result.eye == side
    assert result.limbus.compute_max_distance(expected) < 6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cover", ["closed", 0, 128, 255])
def test_a_closed_or_covered_eye_is_never_replaced_by_the_other(method, cover):
    frame = build_two_eye_frame(left_eye=cover)
    with pytest.raises(NoIris, match="left"):
        limbal.segment(frame, method, eye="left")
    result = limbal.segment(frame, method, eye="right")
    assert (result.eye, result.eye_source, result.roll_degrees) == ("right", "position", None)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("bar_width", [0, 320, 1200])
def test_a_close_up_takes_the_requested_label(eye, side, bar_width):
    image = np.pad(eye.image, ((0, 0), (bar_width, bar_width)))
    result = limbal.segment(image, eye=side)
    assert (result.eye, result.eye_source) == (side, "request")
    assert limbal.segment(image).eye is None


def test_a_lone_iris_with_room_for_another_is_not_labelled(eye):
    frame = np.pad(eye.image, 1100, constant_values=150)
    assert limbal.segment(frame).eye is None
    with pytest.raises(NoIris, match="in doubt"):
        limbal.segment(frame, eye="left")


def test_a_vertical_pair_has_no_sides():
    frame = np.vstack([load_eye("subject_1").image, load_eye("subject_3").image])
    assert [result.eye for result in limbal.irises(frame)] == [None, None]
    with pytest.raises(NoIris, match="in doubt"):
        limbal.segment(frame, eye="right")


@pytest.mark.parametrize("degrees", [-12, 0, 20])
def test_roll_is_clockwise(degrees):
    frame = np.pad(build_two_eye_frame(), ((160, 160), (0, 0)), "edge")
    matrix = cv2.getRotationMatrix2D((640, 400), -degrees, 1)
    rotated = cv2.warpAffine(frame, matrix, (1280, 800), borderMode=cv2.BORDER_REPLICATE)
    assert [result.roll_degrees for result in limbal.irises(rotated)] == pytest.approx([degrees] * 2, abs=0.5)


def test_a_record_labels_a_close_up_and_selects_from_a_two_eye_frame(png):
    result = limbal.segment(build_2011_record((LEFT, png)))
    assert (result.eye, result.eye_source) == ("left", "record")
    with pytest.raises(InvalidParameter, match="no right eye"):
        limbal.segment(build_2011_record((LEFT, png)), eye="right")
    record = build_2011_record((LEFT, encode_image(build_two_eye_frame())), size=(1280, 480))
    assert limbal.segment(record).limbus.compute_max_distance(IMAGE_RIGHT) < 6


def test_two_people_give_four_irises_and_no_single_left_eye():
    frame = np.vstack([np.pad(build_two_eye_frame(), ((300, 300), (0, 0)), "edge")] * 2)
    assert sorted(result.eye for result in limbal.irises(frame)) == ["left", "left", "right", "right"]
    with pytest.raises(InvalidParameter, match="2 left eyes"):
        limbal.segment(frame, eye="left")


def test_a_tiled_image_over_the_iris_limit_is_refused(eye):
    tile = cv2.resize(eye.image, (160, 120), interpolation=cv2.INTER_AREA)
    assert len(limbal.irises(np.tile(tile, (4, 4)))) == 16
    with pytest.raises(TooLarge, match=f"{MAX_IRIS_COUNT} irises"):
        limbal.irises(np.tile(tile, (7, 7)))
