"""Strategies and assertions that the tests of the three record codecs share."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import strategies as st

from limbal import Circle
from limbal.errors import InputError, UnreadableImage
from limbal.formats.capture import CaptureTime, EncodedCapture
from limbal.formats.containers import decode_capture, read_captures
from limbal.formats.records.ansi_nist import Transaction

AGENCIES = {"destination_agency": "DAI000000", "originating_agency": "ORI000000"}
TRANSACTION = Transaction(transaction_type="IRIS", date=date(2027, 1, 2), control_number="TCN1", **AGENCIES)
CAPTURE = EncodedCapture(
    payload=b"IMG",
    eye="left",
    captured_at=CaptureTime(2027, 1, 2, 3, 4, 5, 6),
    image_type=3,
    declared_size=(3, 1),
    compression="png",
    compression_history="lossless",
    limbus=Circle(159.5, 119.5, 100.2),
    quality_score=70,
)

ORIENTATIONS = st.sampled_from([None, "normal", "flipped"])
CAPTURES = st.builds(
    replace,
    st.just(CAPTURE),
    payload=st.binary(max_size=200) | st.sampled_from([b"\x1c", b"\x1d17.003:1\x1c", bytes(70_000)]),
    eye=st.sampled_from([None, "left", "right"]),
    captured_at=st.builds(
        lambda time, count: CaptureTime(*(*time.timetuple()[:6], time.microsecond // 1000)[:count]),
        st.datetimes(),
        st.integers(3, 7),
    ),
    horizontal_orientation=ORIENTATIONS,
    vertical_orientation=ORIENTATIONS,
    image_type=st.sampled_from([3, 7]),
    declared_size=st.tuples(st.integers(1, 65535), st.integers(1, 65535)),
    compression=st.sampled_from(["png", "jp2-lossless"]),
    compression_history=st.sampled_from(["unknown", "lossless", "lossy"]),
)
CAPTURE_LISTS = st.lists(CAPTURES, min_size=1, max_size=2)


def get_attributes(captures, *extra_names):
    names = "payload", "eye", "horizontal_orientation", "vertical_orientation", "image_type", *extra_names
    return [{name: getattr(capture, name) for name in names} for capture in captures]


@st.composite
def corrupt_record(draw, record):
    """Replace up to four short ranges of `record`."""
    data = bytearray(record)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(record)))
        replacement = draw(st.binary(min_size=1, max_size=3) | st.sampled_from([b"0", b"9", b"\x1d", b"\xff"]))
        data[start : start + draw(st.sampled_from([len(replacement), len(replacement), 0, 4]))] = replacement
    return bytes(data)


def assert_decoded_or_input_error(data):
    with suppress(InputError):
        captures = read_captures(data)
        assert captures
        assert all(decode_capture(capture, 10**6).pixels.dtype == np.uint8 for capture in captures)


def assert_truncations_unreadable(record, signature_length):
    for length in range(signature_length, len(record)):
        with pytest.raises(UnreadableImage, match="truncated"):
            read_captures(record[:length])
