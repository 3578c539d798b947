import io
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

import limbal
from benchmarks.degradations import rotate_image
from benchmarks.images import encode_image
from limbal.errors import InvalidParameter, QualityTooLow
from limbal.formats.capture import CaptureTime
from limbal.formats.containers import decode_capture, read_captures
from limbal.formats.images.jpeg2000 import encode_lossy_jp2
from limbal.formats.records import iso39794
from limbal.records.cropping import compute_crop_window, crop_image
from tests.support.eyes import load_eye
from tests.support.files import LEFT, RIGHT, build_2011_record
from tests.support.records import AGENCIES, CAPTURE

STANDARDS = {"19794-6": {}, "39794-6": {"standard": "39794-6"}, "ansi-nist": {"standard": "ansi-nist", **AGENCIES}}
for_each_standard = pytest.mark.parametrize("options", STANDARDS.values(), ids=STANDARDS)


@pytest.fixture(scope="module")
def two_eye_record(eye):
    """The right eye is blurred, and cut by the frame."""
    cut = cv2.GaussianBlur(np.roll(eye.image, -265, axis=1), (0, 0), 7)
    cut[:, 375:] = cut[:, 374:375]
    return build_2011_record((LEFT, encode_image(eye.image)), (RIGHT, encode_image(cut)))


def read_capture(record):
    (capture,) = read_captures(record)
    return capture


def decode_record(record):
    return decode_capture(read_capture(record), 10**7).pixels


def build_dated_source(png, *time):
    return iso39794.write_record([replace(CAPTURE, payload=png, image_type=1, captured_at=CaptureTime(*time))])


@for_each_standard
@pytest.mark.parametrize(("image_type", "compression"), [(3, "png"), (3, "jp2-lossless"), (7, "png"), (7, "jp2-lossy")])
def test_record_reads_back(eye, options, image_type, compression):
    original = limbal.segment(eye.image)
    record = limbal.iso_record(eye.image, image_type, eye="right", compression=compression, **options)
    result = limbal.segment(record)
    window = compute_crop_window(original.limbus)
    assert (result.eye, result.capture.image_type) == ("right", image_type)
    assert result.pixels.shape == (round(2.4 * original.limbus.r), round(3.2 * original.limbus.r))
    assert result.limbus.compute_max_distance(window.map_circle_from_image(original.limbus)) < 0.05 * original.limbus.r
    assert (result.capture.compression_history or "lossless") == ("lossy" if compression == "jp2-lossy" else "lossless")
    assert (result.quality.measures.grey_scale_utilisation.value is None) == (image_type == 7)
    assert record.acceptable
    assert record.score == min(original.quality.score, result.quality.score if image_type == 7 else 100)
    if image_type == 3:
        assert np.array_equal(result.pixels, crop_image(eye.image, window))


def test_file_extension_follows_the_standard(eye):
    extensions = [limbal.iso_record(eye.image, **options).file_extension for options in STANDARDS.values()]
    assert extensions == [".iir", ".der", ".an2"]


@for_each_standard
def test_lossy_history_survives_lossless_records(eye, options):
    record = limbal.iso_record(encode_image(eye.image, "JPEG"), **options)
    assert read_capture(limbal.iso_record(record)).compression_history == "lossy"


@for_each_standard
def test_unknown_history_stays_unknown(png, options):
    record = limbal.iso_record(build_2011_record((LEFT, png)), **options)
    assert read_capture(limbal.iso_record(record)).compression_history == "unknown"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("JPEG", {}, "lossy"),
        ("TIFF", {"compression": "jpeg"}, "lossy"),
        ("TIFF", {"compression": "tiff_lzw"}, "lossless"),
        ("PNG", {}, "lossless"),
        ("WEBP", {}, "unknown"),
    ],
)
def test_pil_image_has_the_history_of_its_format(eye, service, name, options, expected):
    image = Image.open(io.BytesIO(encode_image(eye.image, name, **options)))
    with limbal.Client(service.url) as client:
        for interface in (limbal, client):
            assert read_capture(interface.iso_record(image)).compression_history == expected
            assert read_capture(interface.enroll(left=image, eyes="left").left.record).compression_history == expected


def test_converted_pil_image_has_an_unknown_history_and_fails_mosip_registration(eye):
    image = Image.open(io.BytesIO(encode_image(eye.image, "JPEG")))
    assert read_capture(limbal.iso_record(image.convert("L"))).compression_history == "unknown"
    for source, cause in ((image, "lossy compression"), (image.convert("L"), "unknown compression history")):
        with pytest.raises(InvalidParameter, match=cause):
            limbal.iso_record(source, profile="mosip-registration", eye="left")


def test_file_that_does_not_state_its_history_is_written_as_unknown(eye):
    file = imagecodecs.tiff_encode(eye.image, compression="lerc")
    assert read_capture(limbal.iso_record(file)).compression_history == "unknown"


@for_each_standard
def test_roll_of_a_two_eye_frame_is_written_and_carried_over(options):
    frame = np.pad(np.hstack([load_eye(name).image for name in ("subject_1", "subject_3")]), [(200,), (0,)], "edge")
    frame = rotate_image(frame, 35)
    expected = limbal.irises(frame)[0].roll_degrees
    assert abs(expected) == pytest.approx(35, abs=1)
    record = limbal.iso_record(frame, **options)
    captures = [*read_captures(record), read_capture(limbal.iso_record(record, eye="left"))]
    assert [capture.roll_degrees for capture in captures] == pytest.approx([expected] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("standard", "expected"),
    [
        ("19794-6", bytes.fromhex("08 0000 18E3 FFFF")),
        ("39794-6", bytes.fromhex("AC 04 80 02 18E3 AD")),
        ("ansi-nist", b"\x1d17.014:18E3\x1d17.015:FFFF\x1d"),
    ],
)
def test_roll_is_stored_counterclockwise_in_65535ths_of_a_turn(png, standard, expected):
    source = iso39794.write_record([replace(CAPTURE, payload=png, image_type=1, roll_degrees=-35)])
    assert expected in limbal.iso_record(source, **STANDARDS[standard])
    assert read_capture(limbal.iso_record(png, **STANDARDS[standard])).roll_degrees is None


@for_each_standard
def test_mirrored_survives_a_round_trip(eye, options):
    record = limbal.iso_record(eye.image, mirrored=True, **options)
    assert limbal.segment(record).mirrored
    assert np.array_equal(decode_record(record), decode_record(limbal.iso_record(eye.image)))
    orientations = [
        read_capture(limbal.iso_record(source, mirrored=mirrored)).horizontal_orientation
        for source, mirrored in [(record, None), (record, False), (eye.image, None)]
    ]
    assert orientations == ["flipped", "flipped", None]


def test_masked_source_stays_type_7(eye):
    record = limbal.iso_record(eye.image, 7)
    for source, image_type in [(record, None), (record, 3), (read_capture(record).payload, None)]:
        assert read_capture(limbal.iso_record(source, image_type)).image_type == 7


def test_capture_time_is_the_parameter_then_the_source_then_now(png):
    record = limbal.iso_record(png, captured_at="2026-03-04T05:06:07.089+02:00")
    assert read_capture(record).captured_at == (2026, 3, 4, 3, 6, 7, 89)
    assert read_capture(limbal.iso_record(record, standard="39794-6")).captured_at == (2026, 3, 4, 3, 6, 7, 89)
    assert read_capture(limbal.iso_record(record, captured_at="2025-01-01T00:00")).captured_at.year == 2025
    default_time = datetime(*read_capture(limbal.iso_record(png)).captured_at[:6], tzinfo=UTC)
    assert timedelta(0) <= datetime.now(UTC) - default_time < timedelta(minutes=5)


def test_partial_source_time_is_never_completed(png):
    assert read_capture(limbal.iso_record(build_dated_source(png, 2020))).captured_at == CaptureTime(2020)
    with pytest.raises(InvalidParameter, match="captured_at"):
        limbal.iso_record(build_dated_source(png, 2020), **STANDARDS["ansi-nist"])
    record = limbal.iso_record(build_dated_source(png, 2020, 1, 2, 13), profile="mosip-authentication")
    assert read_capture(record).captured_at == CaptureTime(2020, 1, 2)


@for_each_standard
def test_two_eyes_give_one_record_with_the_worse_verdict(two_eye_record, options):
    record = limbal.iso_record(two_eye_record, compression="jp2-lossy", max_bytes=6000, **options)
    assert [capture.eye for capture in read_captures(record)] == ["right", "left"]
    assert 5000 < len(record) <= 6000
    left, right = (limbal.segment(two_eye_record, eye=side).quality for side in ("left", "right"))
    assert left.acceptable
    assert not record.acceptable
    assert record.score <= right.score


@pytest.mark.parametrize("mirrored", [False, True])
def test_two_eye_frame_labels_each_crop_by_position(mirrored):
    halves = [load_eye(name).image for name in ("subject_1", "subject_3")]
    record = limbal.iso_record(np.hstack(halves), mirrored=mirrored)
    for half, side in zip(halves, ("left", "right") if mirrored else ("right", "left"), strict=True):
        assert limbal.segment(record, eye=side).mirrored == mirrored
        assert limbal.compare(limbal.iso_record(record, eye=side), half, mirrored=mirrored).match


def test_eye_selects_one_of_two(two_eye_record):
    assert read_capture(limbal.iso_record(two_eye_record, eye="left")).eye == "left"


def test_two_irises_that_are_no_pair_are_rejected(png):
    with pytest.raises(InvalidParameter, match="2 irises"):
        limbal.iso_record(build_2011_record((LEFT, png), (LEFT, png)))


@pytest.mark.parametrize("max_bytes", [700, 2000, 20_000, 10**30])
def test_max_bytes_bounds_the_whole_record(eye, max_bytes):
    record = limbal.iso_record(eye.image, compression="jp2-lossy", max_bytes=max_bytes)
    assert 0.7 * min(max_bytes, 20_000) < len(record) <= max_bytes


@for_each_standard
def test_record_that_no_longer_matches_its_source_is_not_acceptable(eye, options):
    default = limbal.iso_record(eye.image, compression="jp2-lossy", **options)
    header_bytes = len(default) - len(read_capture(default).payload)
    record = limbal.iso_record(eye.image, compression="jp2-lossy", max_bytes=header_bytes + 600, **options)
    assert (record.acceptable, record.score) == (False, 0)


@pytest.mark.parametrize("mirrored", [False, True])
def test_lossy_record_of_two_eyes_is_acceptable_at_the_default_size(mirrored):
    frame = np.hstack([load_eye(name).image for name in ("subject_1", "subject_9")])
    assert limbal.iso_record(frame, compression="jp2-lossy", mirrored=mirrored).acceptable


@pytest.mark.parametrize(
    "options", [{"compression": "jp2-lossy", "max_bytes": 300}, {"profile": "mosip-authentication", "max_bytes": 5000}]
)
def test_unreachable_max_bytes_is_rejected(eye, options):
    with pytest.raises(InvalidParameter, match="max_bytes"):
        limbal.iso_record(eye.image, **options)


def test_smooth_image_is_padded_to_min_bytes():
    payload = encode_lossy_jp2(np.full((180, 240), 128, np.uint8), max_bytes=4096, min_bytes=3584)
    assert len(payload) == 3584
    assert (decode_record(payload) == 128).all()


def test_mosip_registration_record_is_lossless_jp2_of_type_3(png):
    record = limbal.iso_record(png, profile="mosip-registration", eye="left")
    assert tuple(record[42:46]) == (LEFT, 3, 10, 1 << 6)
    assert np.array_equal(decode_record(record), decode_record(limbal.iso_record(png)))


def test_mosip_authentication_record_is_lossy_jp2_of_type_7(png):
    record = limbal.iso_record(png, profile="mosip-authentication")
    assert tuple(record[42:46]) == (0, 7, 10, 2 << 6)
    assert (
        max(3584, decode_record(record).size / 15)
        <= len(read_capture(record).payload)
        < decode_record(record).size / 10
    )


def test_mosip_registration_names_an_unsuitable_source(eye, png):
    sources = {
        "lossy": encode_image(eye.image, "JPEG"),
        "unknown compression history": build_2011_record((LEFT, png)),
        "masked": limbal.iso_record(png, 7),
        "`eye`": png,
    }
    for cause, source in sources.items():
        with pytest.raises(InvalidParameter, match=cause):
            limbal.iso_record(source, profile="mosip-registration")


def test_mosip_takes_one_eye(two_eye_record):
    with pytest.raises(InvalidParameter, match="two eyes"):
        limbal.iso_record(two_eye_record, profile="mosip-authentication")


def test_cut_iris_is_zero_padded(eye):
    cut = eye.image[:, 265:]
    record = limbal.iso_record(cut)
    padding_width = -compute_crop_window(limbal.segment(cut).limbus).x
    assert padding_width > 80
    assert not decode_record(record)[:, :padding_width].any()
    assert decode_record(record)[:, padding_width:].all()


def test_mosip_refuses_an_unacceptable_capture_with_its_advice(eye):
    with pytest.raises(QualityTooLow, match="hold_still"):
        limbal.Segmenter(quality_profile="mosip-authentication").iso_record(cv2.GaussianBlur(eye.image, (0, 0), 8))


@pytest.mark.parametrize("name", ["wide_open", "both_lids", "off_axis"])
def test_type_7_keeps_the_iris_and_paints_little_skin_as_sclera(name):
    eye = load_eye(name)
    result = limbal.segment(eye.image)
    window = compute_crop_window(result.limbus)
    original, mask, is_skin = (
        crop_image(values.astype(np.uint8), window) for values in (eye.image, result.mask, ~(eye.sclera | eye.visible))
    )
    painted = decode_record(limbal.iso_record(eye.image, 7))
    assert np.array_equal(painted[mask > 0], original[mask > 0])
    assert (painted[[0, 0, -1, -1], [0, -1, 0, -1]] == 128).all()
    assert (painted == 200).mean() > 0.05
    assert (painted[is_skin > 0] == 200).mean() < 0.1


def test_type_17_boundaries_lie_on_the_labelled_edges():
    eye = load_eye("both_lids")
    record = limbal.iso_record(eye.image, **STANDARDS["ansi-nist"])
    window = compute_crop_window(limbal.segment(eye.image).limbus)
    polygons = {}
    for number, items in re.findall(rb"\x1d17\.0(3[3-6]):P\x1f([\d\x1f]+)", record):
        count, *coordinates = map(int, items.split(b"\x1f"))
        vertices = np.reshape(coordinates, (count, 2))
        assert ((vertices >= 0) & (vertices < (window.width, window.height))).all()
        polygons[int(number)] = np.add(vertices, (window.x, window.y)).astype(np.float32)
    for number, ellipse in ((33, eye.pupil), (34, eye.limbus)):
        assert polygons[number].mean(0) == pytest.approx((ellipse.x, ellipse.y), abs=5)
        assert cv2.contourArea(polygons[number]) == pytest.approx(np.pi * ellipse.major * ellipse.minor, rel=0.12)
    visible_rows = np.flatnonzero(eye.visible[:, 320])
    assert [np.interp(320, *polygons[number].T) for number in (35, 36)] == pytest.approx(visible_rows[[0, -1]], abs=8)
