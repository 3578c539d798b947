"""ANSI/NIST-ITL transactions in the traditional encoding, with Type-17 iris records."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from itertools import chain

from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.capture import (
    EYE_LABELS,
    HISTORY_COMMENTS,
    ORIENTATIONS,
    UNKNOWN_ANGLE,
    Boundary,
    Capture,
    CaptureTime,
    EncodedCapture,
    RawLayout,
    check_image_type,
    decode_roll,
    encode_roll,
    get_code,
)
from limbal.schemas.options import Compression

# FS ends a record; GS, RS and US separate fields, subfields and items.
FS, GS, RS, US = b"\x1c", b"\x1d", b"\x1e", b"\x1f"
VERSION = "0502"
TRANSACTION_RECORD, IRIS_RECORD = 1, 17
BINARY_RECORDS = range(3, 9)  # these start with a 4-byte length, and have no tags
LENGTH_FIELD, CONTENT_FIELD, DATA_FIELD = 1, 3, 999
MAX_RECORD_COUNT = 1000
MAX_TAG_COUNT = 4000  # in the records that are parsed; a Type-17 record defines fewer than 50
TAG_PATTERN = re.compile(rb"(\d{1,2})\.(\d{1,9}):")
LENGTH_PATTERN = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,10})[\x1c\x1d]")
DIAMETER_RANGE = range(10, 10_000)
VERTEX_COUNT_RANGE = range(3, 100)

COMPRESSION_LABELS: dict[Compression, str] = {"png": "PNG", "jp2-lossless": "JP2L", "jp2-lossy": "JP2"}
BOUNDARY_FIELDS: dict[Boundary, int] = {"pupil": 33, "limbus": 34, "upper_eyelid": 35, "lower_eyelid": 36}

type FieldValue = int | str | bytes | Sequence[int | str]


class IrisField(IntEnum):
    """Type-17 field numbers. Error messages use the names."""

    DESIGNATION_CHARACTER = 2
    EYE_LABEL = 3
    SOURCE_AGENCY = 4
    CAPTURE_DATE = 5
    WIDTH = 6
    HEIGHT = 7
    SCALE_UNITS = 8
    HORIZONTAL_SCALE = 9
    VERTICAL_SCALE = 10
    COMPRESSION = 11
    BITS_PER_PIXEL = 12
    COLOUR_SPACE = 13
    ROLL_ANGLE = 14
    ROLL_UNCERTAINTY = 15
    IMAGE_PROPERTIES = 16
    COMMENT = 21
    IRIS_DIAMETER = 26
    MISSING_EYE = 28
    IMAGE_TYPE = 32
    IMAGE_DATA = DATA_FIELD


@dataclass(frozen=True, kw_only=True)
class Transaction:
    """The Type-1 record's values. The text must be printable ASCII."""

    transaction_type: str
    date: date
    destination_agency: str
    originating_agency: str
    control_number: str


def _build_field_error(record_type: int, number: int, cause: str) -> UnreadableImage:
    names = {LENGTH_FIELD: "record length", CONTENT_FIELD: "transaction content"}
    if record_type == IRIS_RECORD:
        names |= {field: field.name.lower().replace("_", " ") for field in IrisField}
    name = f" ({names[number]})" if number in names else ""
    return UnreadableImage(f"The ANSI/NIST-ITL field {record_type}.{number:03}{name} {cause}.")


def read_record(data: bytes) -> Iterator[Capture]:
    offset = _find_record_end(data, 0, TRANSACTION_RECORD)
    content = _parse_fields(data, 0, offset, TRANSACTION_RECORD).get(CONTENT_FIELD, b"")
    tag_count = 0
    for record_type in _parse_record_types(content):
        start, offset = offset, _find_record_end(data, offset, record_type)
        if record_type != IRIS_RECORD:
            continue
        fields = _parse_fields(data, start, offset, IRIS_RECORD)
        if (tag_count := tag_count + len(fields)) > MAX_TAG_COUNT:
            raise TooLarge(f"The ANSI/NIST-ITL file's Type-17 records have more than {MAX_TAG_COUNT} fields.")
        if DATA_FIELD in fields or IrisField.MISSING_EYE not in fields:
            yield _read_iris_record(fields)
    if LENGTH_PATTERN.match(data, offset):
        raise _build_field_error(TRANSACTION_RECORD, CONTENT_FIELD, "lists fewer records than the file holds")


def _parse_record_types(content: bytes) -> list[int]:
    subfields = content.split(RS, MAX_RECORD_COUNT)
    if len(subfields) > MAX_RECORD_COUNT:
        raise TooLarge(f"The ANSI/NIST-ITL file has more than {MAX_RECORD_COUNT} records.")
    matches = [re.fullmatch(rb"(\d{1,2})\x1f(\d{1,3})", subfield) for subfield in subfields]
    pairs = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(pairs) != len(subfields) or pairs[0][1] != len(pairs) - 1:
        raise _build_field_error(TRANSACTION_RECORD, CONTENT_FIELD, "is not a record count and that many records")
    return [record_type for record_type, _ in pairs[1:]]


def _find_record_end(data: bytes, start: int, record_type: int) -> int:
    is_binary = record_type in BINARY_RECORDS
    if is_binary:
        length, min_length = int.from_bytes(data[start : start + 4]), 4
    elif (match := LENGTH_PATTERN.match(data, start)) and int(match[1]) == record_type:
        length, min_length = int(match[2]), len(match[0])
    else:
        raise _build_field_error(record_type, LENGTH_FIELD, f"is missing or truncated at offset {start}")
    end = start + length
    if end > len(data):
        raise _build_field_error(
            record_type, LENGTH_FIELD, f"is {length}, but the file is truncated after {len(data) - start} bytes of it"
        )
    if length < min_length or not (is_binary or data.endswith(FS, start, end)):
        raise _build_field_error(record_type, LENGTH_FIELD, f"is {length}, but the record does not end there")
    return end


def _parse_fields(data: bytes, start: int, end: int, record_type: int) -> dict[int, bytes]:
    fields: dict[int, bytes] = {}
    number = LENGTH_FIELD
    while start < end:
        match = TAG_PATTERN.match(data, start, end)
        if not match or int(match[1]) != record_type or int(match[2]) > DATA_FIELD:
            raise _build_field_error(record_type, number, "is followed by an invalid tag")
        if (number := int(match[2])) in fields:
            raise _build_field_error(record_type, number, "occurs twice")
        # The image is binary and last, so it may contain any separator.
        separator = -1 if number == DATA_FIELD else data.find(GS, match.end(), end)
        value_end = end - 1 if separator < 0 else separator
        fields[number], start = data[match.end() : value_end], value_end + 1
    return fields


def _read_iris_record(fields: Mapping[int, bytes]) -> Capture:
    def get_value(field: IrisField) -> bytes:
        if field not in fields:
            raise _build_field_error(IRIS_RECORD, field, "is missing")
        return fields[field]

    def parse_integer(field: IrisField, item_index: int = 0) -> int:
        item = b"".join(get_value(field).split(US, item_index + 1)[item_index : item_index + 1])
        if not item.isdigit() or len(item) > 9:
            raise _build_field_error(IRIS_RECORD, field, "is not an integer of 1 to 9 digits")
        return int(item)

    size = parse_integer(IrisField.WIDTH), parse_integer(IrisField.HEIGHT)
    compression = get_value(IrisField.COMPRESSION)
    channel_count = 3 if fields.get(IrisField.COLOUR_SPACE) in (b"RGB", b"SRGB") else 1
    horizontal, vertical = (
        ORIENTATIONS.get(parse_integer(IrisField.IMAGE_PROPERTIES, index))
        if IrisField.IMAGE_PROPERTIES in fields
        else None
        for index in range(2)
    )
    capture_date = re.fullmatch(rb"(\d{4})(\d\d)(\d\d)", fields.get(IrisField.CAPTURE_DATE, b""))
    history = HISTORY_COMMENTS.get(fields.get(IrisField.COMMENT, b""))
    roll = re.fullmatch(rb"[0-9A-Fa-f]{1,4}", fields.get(IrisField.ROLL_ANGLE, b""))
    return Capture(
        get_value(IrisField.IMAGE_DATA),
        eye=EYE_LABELS.get(parse_integer(IrisField.EYE_LABEL)),
        captured_at=CaptureTime.from_components(map(int, capture_date.groups())) if capture_date else None,
        horizontal_orientation=horizontal,
        vertical_orientation=vertical,
        image_type=check_image_type(parse_integer(IrisField.IMAGE_TYPE)) if IrisField.IMAGE_TYPE in fields else None,
        declared_size=size,
        bit_depth=parse_integer(IrisField.BITS_PER_PIXEL),
        raw_layout=RawLayout(*size, channel_count) if compression == b"NONE" else None,
        compression_history="lossy" if compression == b"JP2" else history,
        roll_degrees=decode_roll(int(roll[0], 16)) if roll else None,
    )


def write_record(captures: Sequence[EncodedCapture], transaction: Transaction) -> bytes:
    content = [(TRANSACTION_RECORD, len(captures)), *((IRIS_RECORD, index) for index in range(len(captures)))]
    fields: dict[int, FieldValue] = {
        2: VERSION,
        CONTENT_FIELD: RS.join(map(_encode_value, content)),
        4: transaction.transaction_type,
        5: f"{transaction.date:%Y%m%d}",
        7: transaction.destination_agency,
        8: transaction.originating_agency,
        9: transaction.control_number,
        11: "00.00",  # the scanning and transmitting resolutions apply to Type-4 fingerprints only
        12: "00.00",
    }
    return _encode_record(TRANSACTION_RECORD, fields) + b"".join(
        _write_iris_record(capture, index, transaction.originating_agency) for index, capture in enumerate(captures)
    )


def _write_iris_record(capture: EncodedCapture, index: int, source_agency: str) -> bytes:
    year, month, day, *_ = capture.captured_at
    orientations = capture.horizontal_orientation, capture.vertical_orientation
    fields: dict[int, FieldValue] = {
        IrisField.DESIGNATION_CHARACTER: index,
        IrisField.EYE_LABEL: get_code(EYE_LABELS, capture.eye),
        IrisField.SOURCE_AGENCY: source_agency,
        IrisField.CAPTURE_DATE: f"{year:04}{month:02}{day:02}",
        IrisField.WIDTH: capture.declared_size[0],
        IrisField.HEIGHT: capture.declared_size[1],
        IrisField.SCALE_UNITS: 0,  # no scale: the next two fields give the pixel aspect ratio
        IrisField.HORIZONTAL_SCALE: 1,
        IrisField.VERTICAL_SCALE: 1,
        IrisField.COMPRESSION: COMPRESSION_LABELS[capture.compression],
        IrisField.BITS_PER_PIXEL: 8,
        IrisField.COLOUR_SPACE: "GRAY",
        IrisField.IMAGE_PROPERTIES: [*(get_code(ORIENTATIONS, value) for value in orientations), 0],
        IrisField.IMAGE_TYPE: capture.image_type,
        IrisField.IMAGE_DATA: capture.payload,
    }
    if (diameter := round(2 * capture.limbus.r)) in DIAMETER_RANGE:
        fields[IrisField.IRIS_DIAMETER] = diameter
    if capture.roll_degrees is not None:
        fields[IrisField.ROLL_ANGLE] = f"{encode_roll(capture.roll_degrees):04X}"
        fields[IrisField.ROLL_UNCERTAINTY] = f"{UNKNOWN_ANGLE:04X}"
    for comment, history in HISTORY_COMMENTS.items():
        if history == capture.compression_history:
            fields[IrisField.COMMENT] = comment
    for boundary, vertices in capture.boundaries.items():
        if len(vertices) in VERTEX_COUNT_RANGE:
            fields[BOUNDARY_FIELDS[boundary]] = ["P", len(vertices), *chain.from_iterable(vertices)]
    return _encode_record(IRIS_RECORD, fields)


def _encode_value(value: FieldValue) -> bytes:
    if isinstance(value, bytes):
        return value
    return str(value).encode("ascii") if isinstance(value, int | str) else US.join(map(_encode_value, value))


def _encode_record(record_type: int, fields: Mapping[int, FieldValue]) -> bytes:
    body = b"".join(
        b"%b%d.%03d:%b" % (GS, record_type, number, _encode_value(fields[number])) for number in sorted(fields)
    )
    prefix = b"%d.%03d:" % (record_type, LENGTH_FIELD)
    # The length counts its own digits, which can themselves carry it past a power of ten.
    base_length = len(prefix) + len(body) + len(FS)
    length = base_length + len(str(base_length + len(str(base_length))))
    return b"%b%d%b%b" % (prefix, length, body, FS)
