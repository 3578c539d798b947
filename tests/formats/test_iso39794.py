from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from benchmarks.images import encode_image
from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.capture import Capture, CaptureTime
from limbal.formats.containers import read_captures
from limbal.formats.records.iso39794 import write_record
from tests.support.records import (
    CAPTURE,
    CAPTURE_LISTS,
    assert_decoded_or_input_error,
    assert_truncations_unreadable,
    corrupt_record,
    get_attributes,
)

# A left eye, cropped, 8 bits, PNG, orientations undefined, lossless, the year 2027, and the image "IMG".
REPRESENTATION = "800102 A103800103 820108 A303800102 840100 850100 860101 A704800207EB 8803494D47"
EXPECTED = Capture(
    b"IMG", eye="left", captured_at=CaptureTime(2027), image_type=3, bit_depth=8, compression_history="lossless"
)


def encode_element(identifier, content):
    length = bytes([len(content)]) if len(content) < 128 else b"\x84" + len(content).to_bytes(4)
    return bytes([identifier]) + length + content


def build_der(representation=REPRESENTATION, count=1):
    representations = encode_element(0xA1, encode_element(0x30, bytes.fromhex(representation)) * count)
    return encode_element(0x66, bytes.fromhex("A007 800103 810207E3") + representations)


def test_written_record_has_the_published_layout():
    localization = "AD16 8002009F 810200A0 820177 830178 840200C8 850200C9"
    assert write_record([replace(CAPTURE, captured_at=CaptureTime(2027))]) == build_der(REPRESENTATION + localization)


@pytest.mark.parametrize(
    "representation",
    [
        REPRESENTATION,
        REPRESENTATION.replace("A103800103", "A108 A106 800103 810109"),
        REPRESENTATION + "A903810100 BF6403020101",
        REPRESENTATION.replace("820108", "9E0100 820108"),
    ],
    ids=["minimal", "extension code", "trailing unknown tags", "interleaved unknown tag"],
)
def test_extensions_are_skipped(representation):
    assert read_captures(build_der(representation)) == [EXPECTED]


def test_lossy_data_format_overrides_a_lossless_history():
    (capture,) = read_captures(build_der(REPRESENTATION.replace("A303800102", "A303800104")))
    assert capture.compression_history == "lossy"


@pytest.mark.parametrize(
    ("record", "error", "cause"),
    [
        (build_der(REPRESENTATION.replace("800102 ", "", 1)), UnreadableImage, "eye label"),
        (build_der(REPRESENTATION + "880100"), UnreadableImage, "image data"),
        (build_der(REPRESENTATION.replace("820108", "8200")), UnreadableImage, "bit depth"),
        (build_der(REPRESENTATION.replace("A7048002", "A7048009")), UnreadableImage, "capture time"),
        (build_der(REPRESENTATION.replace("8803", "8884FFFFFFFF")), UnreadableImage, "representation"),
        (build_der(REPRESENTATION.replace("8803", "8888" + "FF" * 8)), UnreadableImage, "representation"),
        (build_der(count=0), UnreadableImage, "no image"),
        (build_der(count=17), TooLarge, "16 images"),
        (build_der(REPRESENTATION + "9E00" * 100_000), TooLarge, "too many elements"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_record_error_names_the_cause(record, error, cause):
    with pytest.raises(error, match=cause):
        read_captures(record)


@given(CAPTURE_LISTS)
def test_round_trip_preserves_every_attribute(captures):
    names = "captured_at", "compression_history"
    assert get_attributes(read_captures(write_record(captures)), *names) == get_attributes(captures, *names)


@given(corrupt_record(write_record([replace(CAPTURE, payload=encode_image(np.zeros((1, 3), np.uint8)))])))
def test_corrupt_record_is_decoded_or_rejected(data):
    assert_decoded_or_input_error(data)


def test_every_truncation_is_rejected():
    assert_truncations_unreadable(build_der(), 3)
