import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import limbal
from benchmarks.images import encode_image
from limbal.detection.selection import select_single_capture
from limbal.errors import InvalidParameter, TooLarge, UnreadableImage, UnsupportedFormat
from limbal.formats.capture import CaptureTime
from limbal.formats.containers import decode_capture, read_captures
from limbal.formats.records.iso19794 import write_record
from tests.support.files import LEFT, RIGHT, build_2005_record, build_2011_record
from tests.support.records import (
    CAPTURE,
    CAPTURE_LISTS,
    assert_decoded_or_input_error,
    assert_truncations_unreadable,
    corrupt_record,
    get_attributes,
)

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures/records"
RECORD_BUILDERS = {
    "2011 raw": lambda grey: build_2011_record((LEFT, grey.tobytes()), image_format=2, qualities=0),
    "2011 raw 16": lambda grey: build_2011_record(
        (LEFT, (grey * np.uint16(257)).astype(">u2").tobytes()), image_format=2, depth=16
    ),
    "2011 png": lambda grey: build_2011_record((LEFT, encode_image(grey)), qualities=3),
    "2011 jpeg 2000": lambda grey: build_2011_record(
        (LEFT, encode_image(grey, "JPEG2000")), image_format=10, image_type=2
    ),
    "2005 raw": lambda grey: build_2005_record((LEFT, grey.tobytes()), image_format=2),
    "2005 raw colour": lambda grey: build_2005_record((LEFT, grey.repeat(3).tobytes()), image_format=4, depth=24),
    "2005 jpeg 2000": lambda grey: build_2005_record((LEFT, encode_image(grey, "JPEG2000"))),
}
RECORD_2005, RECORD_2011 = (
    build((LEFT, bytes(6)), (RIGHT, bytes(6)), image_format=2, size=(3, 2))
    for build in (build_2005_record, build_2011_record)
)


def replace_bytes(record, offset, value):
    return record[:offset] + value + record[offset + len(value) :]


def build_raw_record(samples, bit_depth):
    payload = np.array(samples, ">u2").tobytes()
    return build_2011_record((LEFT, payload), image_format=2, size=(len(samples), 1), depth=bit_depth)


@pytest.mark.parametrize("name", RECORD_BUILDERS)
def test_record_gives_the_result_of_its_image_and_its_label(eye, name):
    result = limbal.segment(RECORD_BUILDERS[name](eye.image))
    assert (result.limbus, result.eye) == (limbal.segment(eye.image).limbus, "left")


@pytest.mark.parametrize("build", [build_2005_record, build_2011_record])
def test_record_of_two_eyes_requires_the_eye_parameter(build):
    captures = read_captures(build((RIGHT, b"one"), (LEFT, b"two")))
    assert [select_single_capture(captures, side).payload for side in ("right", "left")] == [b"one", b"two"]
    with pytest.raises(InvalidParameter, match="eye=left"):
        select_single_capture(captures, None)


@pytest.mark.parametrize(
    ("record", "error", "cause"),
    [
        (build_2011_record((RIGHT, b"x")), InvalidParameter, "no left eye"),
        (build_2011_record((LEFT, b"x"), (LEFT, b"y")), InvalidParameter, "several images"),
        (build_2011_record(), UnreadableImage, "no image"),
        (RECORD_2011[:-1], UnreadableImage, "image length"),
        (replace_bytes(RECORD_2011, 8, b"\xff"), UnreadableImage, "record length"),
        (replace_bytes(RECORD_2011, 13, b"\1"), UnreadableImage, "representation count"),
        (replace_bytes(RECORD_2011, 16, b"\xff"), UnreadableImage, "representation length"),
        (replace_bytes(RECORD_2011, 16, bytes(4)), UnreadableImage, "representation length"),
        (replace_bytes(RECORD_2011, 34, b"\xff"), UnreadableImage, "quality block count"),
        (build_2011_record((LEFT, b"x"), image_format=2), UnreadableImage, "image length"),
        (build_2011_record((LEFT, b"x"), image_format=2, size=(1, 1), depth=0), UnreadableImage, "bit depth"),
        (build_raw_record([1024], 10), UnreadableImage, "bit depth"),
        (build_2011_record((LEFT, encode_image(np.zeros((4, 6), np.uint8)))), UnreadableImage, "width and height"),
        (build_2011_record((LEFT, b"x"), image_format=2, size=(9000, 9000)), TooLarge, "9000x9000"),
        (build_2011_record(*[(LEFT, b"x")] * 17), TooLarge, "16 images"),
        (build_2011_record((LEFT, b"x"), image_type=48), UnsupportedFormat, "image type"),
        (build_2005_record((LEFT, b"x"), polar=1), UnsupportedFormat, "polar"),
        (build_2005_record((LEFT, b"x"), image_format=10), UnsupportedFormat, "JPEG-LS"),
        (b"IIR\0" + b"030\0" + bytes(60), UnsupportedFormat, "version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_record_error_names_the_cause(record, error, cause):
    with pytest.raises(error, match=cause):
        limbal.segment(record, eye="left")


@pytest.mark.parametrize(
    ("declared", "requested", "expected"), [(10, None, 10), (12, None, 12), (16, None, 16), (12, 10, 12), (16, 10, 10)]
)
def test_raw_samples_are_scaled_by_the_declared_bit_depth(declared, requested, expected):
    decoded = decode_capture(read_captures(build_raw_record([0, 1023], declared))[0], 100, requested)
    assert decoded.bit_depth == expected
    assert decoded.pixels.tolist() == [[0, round(1023 * 255 / (2**expected - 1))]]


def test_deviations_of_the_biomdi_samples_are_accepted():
    assert read_captures(replace_bytes(RECORD_2005, 4, b"013")) == read_captures(RECORD_2005)
    short_length = bytes([RECORD_2011[19] - 5])
    assert read_captures(replace_bytes(RECORD_2011, 19, short_length)) == read_captures(RECORD_2011)


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("07EB 01 02 FF FF FF FFFF", CaptureTime(2027, 1, 2)),
        ("FFFF FF FF FF FF FF FFFF", None),
        ("07EB 0D 02 00 00 00 0000", None),
    ],
)
def test_unknown_or_invalid_time_is_not_stated(time, expected):
    assert read_captures(replace_bytes(RECORD_2011, 20, bytes.fromhex(time)))[0].captured_at == expected


def test_written_record_has_the_published_layout():
    capture = replace(CAPTURE, horizontal_orientation="flipped", compression="jp2-lossless")
    assert write_record([capture]) == bytes.fromhex(
        "49495200 30323000 0000004C 0001 00 01"
        "0000003C 07EB 01 02 03 04 05 0006 00 0000 0000 01 46 0000 0000"
        "0001 02 03 0A 42 0003 0001 08 0000 FFFF FFFF 009F 00A0 0077 0078 00C8 00C9 00000003 494D47"
    )
    two_eyes = write_record([replace(CAPTURE, eye="right"), CAPTURE])
    assert struct.unpack_from(">IHBB", two_eyes, 8) == (len(two_eyes), 2, 0, 2)


@given(CAPTURE_LISTS)
def test_round_trip_preserves_every_attribute(captures):
    names = "captured_at", "compression_history", "declared_size"
    assert get_attributes(read_captures(write_record(captures)), *names) == get_attributes(captures, *names)


@given(corrupt_record(RECORD_2005) | corrupt_record(RECORD_2011))
def test_corrupt_record_is_decoded_or_rejected(data):
    assert_decoded_or_input_error(data)


@pytest.mark.parametrize("record", [RECORD_2005, RECORD_2011], ids=["2005", "2011"])
def test_every_truncation_is_rejected(record):
    assert_truncations_unreadable(record, 4)


@pytest.mark.parametrize("image_type", [3, 7])
def test_record_written_by_0_4_1_opens(image_type):
    result = limbal.segment(FIXTURES_DIRECTORY / f"v0.4.1-type-{image_type}.iir")
    assert (result.eye, result.capture.image_type, result.capture.captured_at) == ("left", image_type, None)
    assert result.capture.compression_history == "unknown"
    assert result.limbus.r == pytest.approx(result.pixels.shape[1] / 3.2, rel=0.05)
