"""ISO/IEC 19794-6 iris records: reads the 2005 and 2011 editions, and writes the 2011 edition."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from limbal.errors import UnreadableImage, UnsupportedFormat
from limbal.formats.capture import (
    COMPRESSION_HISTORIES,
    EYE_LABELS,
    ORIENTATIONS,
    UNKNOWN_ANGLE,
    Capture,
    CaptureTime,
    EncodedCapture,
    RawLayout,
    check_image_type,
    decode_roll,
    encode_roll,
    get_code,
)

MAGIC = b"IIR\0"
VERSION_2011 = b"020\0"
VERSIONS_2005 = (b"010\0", b"013\0")  # NIST BiomDI's sample has 013
RAW_2011, JPEG2000_2011, PNG_2011 = 2, 10, 14
RAW_CHANNEL_COUNTS_2005 = {2: 1, 4: 3}
JPEG_LS_2005 = (10, 12)
UNKNOWN_TIME = (0xFFFF, *[0xFF] * 5, 0xFFFF)

PREFIX = struct.Struct(">4s4sI")  # magic, version, record length
HEADER_2011 = struct.Struct(">HxB")  # representation count, (certification flag), eye count
CAPTURE_2011 = struct.Struct(">IH5BH5xB")  # representation length, capture time, (sensor), quality block count
QUALITY_2011 = struct.Struct(">B4x")  # score, (vendor, algorithm)
# Number, eye, type, format, properties, width, height, depth; range, roll and its uncertainty; localization; length.
IMAGE_2011 = struct.Struct(">HBBBBHHB3H6HI")
HEADER_2005 = struct.Struct(">2xB2xH2xHHHBB16x")  # eye count, properties, format, width, height, depth, polar transform
EYE_2005 = struct.Struct(">BH")  # eye, image count
IMAGE_2005 = struct.Struct(">7xI")  # (number, quality, rotation and its uncertainty), image length


class _FieldReader:
    def __init__(self, data: bytes) -> None:
        self._data, self.offset = data, 0

    def read_bytes(self, size: int, field_name: str) -> bytes:
        if size > (remaining := len(self._data) - self.offset):
            raise UnreadableImage(
                f"The ISO/IEC 19794-6 record is truncated: its {field_name} needs {size} bytes, and {remaining} remain."
            )
        self.offset += size
        return self._data[self.offset - size : self.offset]

    def read_fields(self, layout: struct.Struct, field_name: str) -> tuple[Any, ...]:
        return layout.unpack(self.read_bytes(layout.size, field_name))


def read_record(data: bytes) -> Iterator[Capture]:
    reader = _FieldReader(data)
    _, version, record_length = reader.read_fields(PREFIX, "general header")
    if version == VERSION_2011:
        yield from _read_2011(reader)
    elif version in VERSIONS_2005:
        yield from _read_2005(reader)
    else:
        raise UnsupportedFormat("The ISO/IEC 19794-6 record's version is neither 010 (2005) nor 020 (2011).")
    if reader.offset != record_length:
        raise UnreadableImage(
            f"The ISO/IEC 19794-6 record length is {record_length}, "
            f"but the representation count and lengths add up to {reader.offset} bytes."
        )


def _read_2011(reader: _FieldReader) -> Iterator[Capture]:
    representation_count, _ = reader.read_fields(HEADER_2011, "general header")
    for _ in range(representation_count):
        start = reader.offset
        length, *time, quality_count = reader.read_fields(CAPTURE_2011, "representation header")
        quality_blocks = reader.read_bytes(quality_count * QUALITY_2011.size, "quality block count")
        fields = reader.read_fields(IMAGE_2011, "representation header")
        _, eye, image_type, image_format, properties, width, height, bit_depth, _, roll, *_, image_length = fields
        payload = reader.read_bytes(image_length, "image length")
        actual_length = reader.offset - start
        # NIST BiomDI's sample omits a quality block from the representation length.
        if length < actual_length - len(quality_blocks):
            raise UnreadableImage(
                f"The ISO/IEC 19794-6 representation length is {length}, "
                f"but its header and image length add up to {actual_length} bytes."
            )
        reader.read_bytes(max(length - actual_length, 0), "representation length")
        yield Capture(
            payload,
            eye=EYE_LABELS.get(eye),
            captured_at=CaptureTime.from_components(
                None if value == unknown else value for value, unknown in zip(time, UNKNOWN_TIME, strict=True)
            ),
            image_type=check_image_type(image_type),
            declared_size=(width, height),
            bit_depth=bit_depth,
            raw_layout=RawLayout(width, height) if image_format == RAW_2011 else None,
            compression_history=COMPRESSION_HISTORIES.get(properties >> 6, "unknown"),
            roll_degrees=decode_roll(roll),
            **_unpack_orientations(properties),
        )


def _read_2005(reader: _FieldReader) -> Iterator[Capture]:
    eye_count, properties, image_format, width, height, bit_depth, is_polar = reader.read_fields(
        HEADER_2005, "general header"
    )
    if is_polar:
        raise UnsupportedFormat("The ISO/IEC 19794-6 record holds a polar image; send a rectilinear one.")
    if image_format in JPEG_LS_2005:
        raise UnsupportedFormat(
            "The ISO/IEC 19794-6 record holds JPEG-LS; raw, JPEG, PNG and JPEG 2000 payloads are supported."
        )
    channel_count = RAW_CHANNEL_COUNTS_2005.get(image_format)
    for _ in range(eye_count):
        eye, image_count = reader.read_fields(EYE_2005, "eye header")
        for _ in range(image_count):
            (image_length,) = reader.read_fields(IMAGE_2005, "image header")
            yield Capture(
                reader.read_bytes(image_length, "image length"),
                eye=EYE_LABELS.get(eye),
                declared_size=(width, height),
                bit_depth=bit_depth,
                raw_layout=RawLayout(width, height, channel_count) if channel_count else None,
                **_unpack_orientations(properties),
            )


def _unpack_orientations(properties: int) -> dict[str, Any]:
    return {
        "horizontal_orientation": ORIENTATIONS.get(properties & 3),
        "vertical_orientation": ORIENTATIONS.get(properties >> 2 & 3),
    }


def write_record(captures: Sequence[EncodedCapture]) -> bytes:
    body = b"".join(_write_representation(capture, number) for number, capture in enumerate(captures, 1))
    header = HEADER_2011.pack(len(captures), len({capture.eye for capture in captures if capture.eye}))
    return PREFIX.pack(MAGIC, VERSION_2011, PREFIX.size + len(header) + len(body)) + header + body


def _write_representation(capture: EncodedCapture, number: int) -> bytes:
    properties = (
        get_code(ORIENTATIONS, capture.horizontal_orientation)
        | get_code(ORIENTATIONS, capture.vertical_orientation) << 2
        | get_code(COMPRESSION_HISTORIES, capture.compression_history) << 6
    )
    image_format = PNG_2011 if capture.compression == "png" else JPEG2000_2011
    header = QUALITY_2011.pack(capture.quality_score) + IMAGE_2011.pack(
        *(number, get_code(EYE_LABELS, capture.eye), capture.image_type, image_format, properties),
        *(*capture.declared_size, 8, 0, encode_roll(capture.roll_degrees), UNKNOWN_ANGLE),
        *capture.compute_localization(),
        len(capture.payload),
    )
    components = zip(capture.captured_at, UNKNOWN_TIME, strict=True)
    time = (unknown if value is None else value for value, unknown in components)
    return (
        CAPTURE_2011.pack(CAPTURE_2011.size + len(header) + len(capture.payload), *time, 1) + header + capture.payload
    )
