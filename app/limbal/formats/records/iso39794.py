"""ISO/IEC 39794-6 iris records in DER.

A schema-driven decoder rejects unknown elements, which the standard allows in every block. So each block is decoded
as a SEQUENCE OF ANY, and its elements are looked up by their identifier octet.
"""

import io
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

from pyasn1.codec.ber import decoder
from pyasn1.codec.der import encoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import tag, univ

from limbal.errors import TooLarge, UnreadableImage
from limbal.formats.capture import (
    COMPRESSION_HISTORIES,
    EYE_LABELS,
    ORIENTATIONS,
    Capture,
    CaptureTime,
    EncodedCapture,
    check_image_type,
    decode_roll,
    encode_roll,
    get_code,
)
from limbal.schemas.options import Compression

GENERATION, YEAR = 3, 2019
DATA_FORMATS: dict[int, Compression] = {2: "png", 3: "jp2-lossless", 4: "jp2-lossy"}
FIRST_PRIMITIVE = 0x80  # [0]: a code, or the first of consecutively numbered integers
CODE_EXTENSION = 0xA1
# The decoder reads about four times for each element. A block of the standard has fewer than 20 elements.
MAX_READS_PER_BLOCK = 512


class Tag(IntEnum):
    """Identifier octets. Error messages use the names."""

    RECORD = 0x66
    VERSION = 0xA0
    REPRESENTATIONS = 0xA1
    REPRESENTATION = 0x30


class ImageTag(IntEnum):
    """Identifier octets inside a representation."""

    EYE_LABEL = 0x80
    IMAGE_KIND = 0xA1
    BIT_DEPTH = 0x82
    DATA_FORMAT = 0xA3
    HORIZONTAL_ORIENTATION = 0x84
    VERTICAL_ORIENTATION = 0x85
    COMPRESSION_HISTORY = 0x86
    CAPTURE_TIME = 0xA7
    IMAGE_DATA = 0x88
    ROLL_ANGLE = 0xAC
    LOCALIZATION = 0xAD


def _apply_implicit_tag(asn1_type: Any, identifier: int) -> Any:
    own_tag = tag.Tag(identifier & 0xC0, identifier & 0x20, identifier & 0x1F)
    return asn1_type.clone(tagSet=tag.TagSet(asn1_type.tagSet.baseTag, own_tag))


_BLOCK_TYPE = univ.SequenceOf(componentType=univ.Any())


class _BoundedStream(io.BytesIO):
    """Limits the decoder's work: 32 MiB could otherwise hold 16 million empty elements."""

    read_count = 0

    def read(self, size: int | None = -1) -> bytes:
        self.read_count += 1
        if self.read_count > MAX_READS_PER_BLOCK:
            raise TooLarge("The ISO/IEC 39794-6 record has a block of too many elements.")
        return super().read(size)


def _decode_element(element: bytes, asn1_type: Any, field_name: str) -> Any:
    try:
        return decoder.decode(_BoundedStream(element), asn1Spec=_apply_implicit_tag(asn1_type, element[0]))[0]
    except PyAsn1Error, OverflowError:
        raise UnreadableImage(
            f"The ISO/IEC 39794-6 record is truncated or inconsistent: a tag or length in its {field_name} is invalid."
        ) from None


class _Block:
    """A constructed element. `elements` holds the complete encoding of each child."""

    def __init__(self, element: bytes, field_name: str) -> None:
        self._field_name = field_name
        self.elements = [child.asOctets() for child in _decode_element(element, _BLOCK_TYPE, field_name)]

    def __contains__(self, identifier: int) -> bool:
        return any(element[0] == identifier for element in self.elements)

    def _find_element(self, identifier: int) -> tuple[bytes, str]:
        name = identifier.name.lower().replace("_", " ") if isinstance(identifier, IntEnum) else self._field_name
        matches = [element for element in self.elements if element[0] == identifier]
        if len(matches) != 1:
            raise UnreadableImage(
                f"The ISO/IEC 39794-6 record's {name} (tag {identifier:02X}) occurs {len(matches)} times; expected 1."
            )
        return matches[0], name

    def read_block(self, identifier: int) -> _Block:
        return _Block(*self._find_element(identifier))

    def read_bytes(self, identifier: int) -> bytes:
        element, name = self._find_element(identifier)
        return _decode_element(element, univ.OctetString(), name).asOctets()

    def read_integer(self, identifier: int) -> int:
        element, name = self._find_element(identifier)
        if not 3 <= len(element) <= 10:
            raise UnreadableImage(f"The ISO/IEC 39794-6 record's {name} is not an integer of 1 to 8 bytes.")
        return int(_decode_element(element, univ.Integer(), name))

    def read_code(self, identifier: int) -> int:
        """A CHOICE of a code, or of an extension block that starts with a fallback code."""
        choice = self.read_block(identifier)
        return (choice.read_block(CODE_EXTENSION) if CODE_EXTENSION in choice else choice).read_integer(FIRST_PRIMITIVE)


def read_record(data: bytes) -> Iterator[Capture]:
    for element in _Block(data, "record block").read_block(Tag.REPRESENTATIONS).elements:
        if element[0] != Tag.REPRESENTATION:
            raise UnreadableImage("The ISO/IEC 39794-6 record's representations hold an element that is no SEQUENCE.")
        yield _read_representation(_Block(element, "representation"))


def _read_representation(block: _Block) -> Capture:
    time = block.read_block(ImageTag.CAPTURE_TIME)
    time_tags = range(FIRST_PRIMITIVE, FIRST_PRIMITIVE + len(CaptureTime._fields))
    history = COMPRESSION_HISTORIES.get(block.read_integer(ImageTag.COMPRESSION_HISTORY), "unknown")
    is_payload_lossy = DATA_FORMATS.get(block.read_code(ImageTag.DATA_FORMAT)) == "jp2-lossy"
    roll = block.read_block(ImageTag.ROLL_ANGLE) if ImageTag.ROLL_ANGLE in block else None
    return Capture(
        block.read_bytes(ImageTag.IMAGE_DATA),
        eye=EYE_LABELS.get(block.read_integer(ImageTag.EYE_LABEL)),
        captured_at=CaptureTime.from_components(time.read_integer(key) if key in time else None for key in time_tags),
        horizontal_orientation=ORIENTATIONS.get(block.read_integer(ImageTag.HORIZONTAL_ORIENTATION)),
        vertical_orientation=ORIENTATIONS.get(block.read_integer(ImageTag.VERTICAL_ORIENTATION)),
        image_type=check_image_type(block.read_code(ImageTag.IMAGE_KIND)),
        bit_depth=block.read_integer(ImageTag.BIT_DEPTH),
        compression_history="lossy" if is_payload_lossy else history,
        roll_degrees=decode_roll(roll.read_integer(FIRST_PRIMITIVE)) if roll and FIRST_PRIMITIVE in roll else None,
    )


def _encode_element(identifier: int, value: int | bytes | list[bytes]) -> bytes:
    """A list holds the encoded children of a constructed element."""
    asn1_type = {int: univ.Integer(), bytes: univ.OctetString(), list: _BLOCK_TYPE}[type(value)]
    return encoder.encode(value, asn1Spec=_apply_implicit_tag(asn1_type, identifier))


def _encode_integers(identifier: int, values: Sequence[int | None]) -> bytes:
    """A block of integers tagged [0], [1] and so on; None is omitted."""
    tagged = enumerate(values, FIRST_PRIMITIVE)
    return _encode_element(identifier, [_encode_element(key, value) for key, value in tagged if value is not None])


def write_record(captures: Sequence[EncodedCapture]) -> bytes:
    representations = _encode_element(Tag.REPRESENTATIONS, [_write_representation(capture) for capture in captures])
    return _encode_element(Tag.RECORD, [_encode_integers(Tag.VERSION, [GENERATION, YEAR]), representations])


def _write_representation(capture: EncodedCapture) -> bytes:
    # There is no quality block, since it requires a registered organization identifier.
    elements = [
        _encode_element(ImageTag.EYE_LABEL, get_code(EYE_LABELS, capture.eye)),
        _encode_integers(ImageTag.IMAGE_KIND, [capture.image_type]),
        _encode_element(ImageTag.BIT_DEPTH, 8),
        _encode_integers(ImageTag.DATA_FORMAT, [get_code(DATA_FORMATS, capture.compression)]),
        _encode_element(ImageTag.HORIZONTAL_ORIENTATION, get_code(ORIENTATIONS, capture.horizontal_orientation)),
        _encode_element(ImageTag.VERTICAL_ORIENTATION, get_code(ORIENTATIONS, capture.vertical_orientation)),
        _encode_element(ImageTag.COMPRESSION_HISTORY, get_code(COMPRESSION_HISTORIES, capture.compression_history)),
        _encode_integers(ImageTag.CAPTURE_TIME, capture.captured_at),
        _encode_element(ImageTag.IMAGE_DATA, capture.payload),
    ]
    if capture.roll_degrees is not None:
        elements.append(_encode_integers(ImageTag.ROLL_ANGLE, [encode_roll(capture.roll_degrees)]))
    elements.append(_encode_integers(ImageTag.LOCALIZATION, capture.compute_localization()))
    return _encode_element(Tag.REPRESENTATION, elements)
