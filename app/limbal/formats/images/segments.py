"""The segments of image files: JPEG markers, PNG and RIFF chunks, ISO boxes and TIFF directories.

Standard library only. Every iteration is bounded, because the input is untrusted.
"""

import re
import struct
from collections.abc import Callable, Iterator

from limbal.errors import TooLarge

MAX_SEGMENT_COUNT = 2**14
MAX_TIFF_DIRECTORY_COUNT = 1024
MAX_TIFF_TAG_COUNT = 2**16  # in all directories together

JPEG_SOS, JPEG_EOI = 0xDA, 0xD9
# Skips entropy-coded data, restart markers and padding.
JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
# The struct format of each TIFF field type that is read: BYTE, SHORT, LONG, UNDEFINED and LONG8.
TIFF_FIELD_FORMATS = {1: "B", 3: "H", 4: "I", 7: "B", 16: "Q"}
# The number of bytes that precede the children of each box that has any.
CONTAINER_BOXES = {b"jp2h": 0, b"meta": 4, b"iprp": 0, b"ipco": 0}


def iterate_jpeg_segments(data: bytes | memoryview) -> Iterator[tuple[int, memoryview, int]]:
    """Yield the marker, payload and marker offset of each segment, up to and including EOI."""
    offset, view = 2, memoryview(data)
    for _ in range(MAX_SEGMENT_COUNT):
        if not (match := JPEG_MARKER.search(data, offset)):
            return
        start = match.end()
        offset = start + int.from_bytes(data[start : start + 2])
        yield data[start - 1], view[start + 2 : offset], start - 2
        if data[start - 1] == JPEG_EOI:
            return


def _read_chunks(
    data: bytes, offset: int, parse_header: Callable[[bytes], tuple[bytes, int, int]]
) -> dict[bytes, memoryview]:
    """The first payload of each type. `parse_header` returns the type, the length, and the bytes to the next chunk."""
    chunks: dict[bytes, memoryview] = {}
    for _ in range(MAX_SEGMENT_COUNT):
        if (start := offset + 8) > len(data):
            break
        chunk_type, length, stride = parse_header(data[offset:start])
        chunks.setdefault(chunk_type, memoryview(data)[start : start + length])
        offset = start + stride
    return chunks


def read_png_chunks(data: bytes) -> dict[bytes, memoryview]:
    def parse_header(header: bytes) -> tuple[bytes, int, int]:
        length = int.from_bytes(header[:4])
        return header[4:], length, length + 4  # and the CRC

    return _read_chunks(data, 8, parse_header)


def read_webp_chunks(data: bytes) -> dict[bytes, memoryview]:
    """Includes the chunks inside animation frames."""

    def parse_header(header: bytes) -> tuple[bytes, int, int]:
        chunk_type, length = struct.unpack("<4sI", header)
        return chunk_type, length, 16 if chunk_type == b"ANMF" else length + length % 2

    return _read_chunks(data, 12, parse_header)


def read_boxes(data: bytes) -> dict[bytes, list[memoryview]]:
    """The payloads of a JP2 or HEIF file's boxes by type, with `CONTAINER_BOXES` flattened."""
    boxes: dict[bytes, list[memoryview]] = {}
    offset, view = 0, memoryview(data)
    for _ in range(MAX_SEGMENT_COUNT):
        if offset + 8 > len(data):
            break
        (length, box_type), start = struct.unpack_from(">I4s", data, offset), offset + 8
        if length == 1:
            length, start = int.from_bytes(data[start : start + 8]), start + 8
        end = offset + length if length else len(data)
        boxes.setdefault(box_type, []).append(view[start:end])
        offset = start + CONTAINER_BOXES[box_type] if box_type in CONTAINER_BOXES else max(start, end)
    return boxes


class TiffDirectory:
    """One image file directory of a TIFF or of EXIF data. Values are read on demand."""

    def __init__(self, data: bytes | memoryview, index: int, fields: dict[int, tuple[int, int, bytes]]) -> None:
        self.index, self._data, self._fields = index, memoryview(data), fields

    def get_bytes(self, tag: int) -> memoryview:
        """The field's values; empty if it is absent."""
        field_type, count, value = self._fields.get(tag, (1, 0, b""))
        size = count * struct.calcsize("=" + TIFF_FIELD_FORMATS[field_type])
        if size <= len(value):
            return memoryview(value)[:size]
        offset = self._parse_integer(value)
        return self._data[offset : offset + size]

    def get_integer(self, tag: int, default: int = 0) -> int:
        """The field's first value."""
        if not (values := self.get_bytes(tag)):
            return default
        return self._parse_integer(values[: struct.calcsize("=" + TIFF_FIELD_FORMATS[self._fields[tag][0]])])

    def _parse_integer(self, value: bytes | memoryview) -> int:
        return int.from_bytes(value, "little" if self._data[:2] == b"II" else "big")


def iterate_tiff_directories(data: bytes | memoryview) -> Iterator[TiffDirectory]:
    """Yield the directories of a TIFF or BigTIFF. One that lies outside `data` is empty and the last."""
    order = "<" if data[:2] == b"II" else ">"
    is_big = b"+" in bytes(data[2:4])
    layouts = ("Q", "HHQ8s", "Q") if is_big else ("H", "HHI4s", "I")
    count_layout, field_layout, offset_layout = (struct.Struct(order + layout) for layout in layouts)
    (offset,) = offset_layout.unpack_from(data, offset_layout.size)
    visited_offsets: set[int] = set()
    total_tag_count = 0
    while offset and offset not in visited_offsets:
        start = offset + count_layout.size
        (tag_count,) = count_layout.unpack_from(data, offset) if start <= len(data) else (0,)
        end = start + tag_count * field_layout.size
        if end + offset_layout.size > len(data):
            yield TiffDirectory(data, len(visited_offsets), {})
            return
        (next_offset,) = offset_layout.unpack_from(data, end)
        total_tag_count += tag_count
        if len(visited_offsets) == MAX_TIFF_DIRECTORY_COUNT or total_tag_count > MAX_TIFF_TAG_COUNT:
            raise TooLarge(
                f"The TIFF file is over the limit of {MAX_TIFF_DIRECTORY_COUNT:,} pages or {MAX_TIFF_TAG_COUNT:,} tags."
                " `limbal track` reads any number of pages."
            )
        # Reversed, so that the first of duplicate tags wins, as in libtiff.
        entries = reversed(list(field_layout.iter_unpack(data[start:end])))
        fields = {entry[0]: entry[1:] for entry in entries if entry[1] in TIFF_FIELD_FORMATS}
        yield TiffDirectory(data, len(visited_offsets), fields)
        visited_offsets.add(offset)
        offset = next_offset
