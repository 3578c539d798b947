from dataclasses import replace

import pytest
from hypothesis import given

from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.containers import decode_capture, read_captures
from limbal.formats.records.ansi_nist import write_record
from tests.support.records import (
    CAPTURE,
    CAPTURE_LISTS,
    TRANSACTION,
    assert_decoded_or_input_error,
    assert_truncations_unreadable,
    corrupt_record,
    get_attributes,
)

SEPARATORS = bytes.maketrans(b"$|;,", b"\x1c\x1d\x1e\x1f")
RAW_FIELDS = {2: "0", 3: "2", 5: "20270102", 6: "3", 7: "1", 11: "NONE", 12: "8", 13: "GRAY", 999: "IMG"}


def build_tagged_record(record_type, fields):
    body = "".join(f"|{record_type}.{number:03}:{value}" for number, value in fields.items() if value is not None)
    record = f"{record_type}.001:########{body}$"
    return record.replace("########", f"{len(record):08}").encode().translate(SEPARATORS)


def build_file(*records, content=None):
    """`records` are (type, bytes) pairs."""
    content = content or f"1,{len(records)}" + "".join(f";{record_type},0" for record_type, _ in records)
    return build_tagged_record(1, {2: "0500", 3: content}) + b"".join(record for _, record in records)


def build_iris_record(changes=None):
    return 17, build_tagged_record(17, dict(sorted((RAW_FIELDS | (changes or {})).items())))


def test_written_record_has_the_published_layout():
    boundaries = {"pupil": [(1, 2), (3, 4), (5, 6)], "upper_eyelid": [(1, 2), (3, 4)]}
    assert write_record([replace(CAPTURE, boundaries=boundaries)], TRANSACTION) == (
        b"1.001:129|1.002:0502|1.003:1,1;17,0|1.004:IRIS|1.005:20270102|1.007:DAI000000|1.008:ORI000000|1.009:TCN1|"
        b"1.011:00.00|1.012:00.00$"
        b"17.001:206|17.002:0|17.003:2|17.004:ORI000000|17.005:20270102|17.006:3|17.007:1|17.008:0|17.009:1|17.010:1|"
        b"17.011:PNG|17.012:8|17.013:GRAY|17.016:0,0,0|17.026:200|17.032:3|17.033:P,3,1,2,3,4,5,6|17.999:IMG$"
    ).translate(SEPARATORS)


def test_record_length_is_exact_across_a_power_of_ten():
    for size in range(790, 850):
        record = write_record([replace(CAPTURE, payload=bytes(size))], TRANSACTION)
        iris_record = record[record.index(b"17.001:") :]
        assert iris_record.startswith(b"17.001:%d\x1d" % len(iris_record))


def test_other_record_types_and_missing_eyes_are_skipped():
    (capture,) = read_captures(
        build_file(
            (2, build_tagged_record(2, {2: "0", 3: "17.999:text"})),
            (4, (22).to_bytes(4) + b"17.001:9\x1c".ljust(18)),
            build_iris_record({3: "1", 28: "MA", 6: None, 999: None}),
            build_iris_record(),
        )
    )
    assert (capture.eye, decode_capture(capture, 100).pixels.tobytes()) == ("left", b"IMG")


@pytest.mark.parametrize("bits_per_pixel", ["8", "24"])
def test_raw_colour_payload_is_decoded(bits_per_pixel):
    (capture,) = read_captures(build_file(build_iris_record({6: "1", 12: bits_per_pixel, 13: "SRGB"})))
    assert decode_capture(capture, 100).pixels.tolist() == [[list(b"IMG")]]


@pytest.mark.parametrize(
    ("record", "error", "cause"),
    [
        (build_file(), UnreadableImage, "no image"),
        (build_file(build_iris_record({6: "wide"})), UnreadableImage, r"17\.006 \(width\)"),
        (build_file(build_iris_record({7: "9" * 5000})), UnreadableImage, r"17\.007"),
        (build_file(build_iris_record({999: None})), UnreadableImage, r"17\.999"),
        (build_file(build_iris_record({3: "1|17.003:2"})), UnreadableImage, r"17\.003.*twice"),
        (build_file(build_iris_record({5: "2027|0102"})), UnreadableImage, r"17\.005.*invalid tag"),
        (build_file(build_iris_record()).replace(b"IMG", b"IMAGE"), UnreadableImage, r"17\.001"),
        (build_file(build_iris_record(), content="1,2;17,0"), UnreadableImage, r"1\.003"),
        (build_file(build_iris_record()) + build_iris_record()[1], UnreadableImage, r"1\.003"),
        (build_file((4, bytes(4))), UnreadableImage, r"4\.001"),
        (build_file(*[build_iris_record()] * 17), TooLarge, "16 images"),
        (build_file(*[(4, (4).to_bytes(4))] * 1000), TooLarge, "1000 records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_record_error_names_the_field(record, error, cause):
    with pytest.raises(error, match=cause):
        read_captures(record)


@given(CAPTURE_LISTS)
def test_round_trip_preserves_every_attribute(captures):
    parsed = read_captures(write_record(captures, TRANSACTION))
    assert get_attributes(parsed, "declared_size") == get_attributes(captures, "declared_size")
    for actual, expected in zip(parsed, captures, strict=True):
        assert actual.captured_at[:4] == (*expected.captured_at[:3], None)
        assert (actual.compression_history or "lossless") == expected.compression_history


@given(corrupt_record(build_file(build_iris_record(), build_iris_record({3: "1", 16: "1,1,0", 32: "3"}))))
def test_corrupt_record_is_decoded_or_rejected(data):
    assert_decoded_or_input_error(data)


def test_every_truncation_is_rejected():
    assert_truncations_unreadable(build_file(build_iris_record()), 6)
