"""Splits a request's body into files and parameter fields, in memory. Starlette's parser writes large parts to disk."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from limbal.errors import BadRequest, InvalidParameter, TooLarge
from limbal.schemas.parameters import MAX_QUOTED_NAME_LENGTH
from limbal.workers.memory import ChunkBuffer

MAX_FIELD_COUNT = 32
MAX_FIELD_BYTES = 4096
MAX_JSON_FIELDS_BYTES = MAX_FIELD_COUNT * MAX_FIELD_BYTES
# What a browser's form and Swagger UI send, without a file name, for an optional file that was not chosen.
UNUSED_PART_CONTENTS = (b"", b"string")
JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,64}\{")
JSON_IMAGE_KEY = re.compile(rb'"image"\s*:\s*"')
JSON_SYNTAX_DETAIL = 'A JSON body must be {"image": "<base64>"}, with any parameters as further keys.'

type Field = tuple[str, Any]


class Form(NamedTuple):
    files: Sequence[tuple[str, memoryview]]  # with their part names, in the order sent
    fields: Sequence[Field] = ()
    is_base64: bool = False


def parse_boundary(content_type: bytes) -> bytes | None:
    """The boundary of a multipart form; None for any other type."""
    if not content_type.lower().startswith(b"multipart/form-data"):
        return None
    return parse_options_header(content_type)[1].get(b"boundary")


class MultipartReader:
    """Appends the content of each part to `buffer` as it arrives. A part is a file if its name is in `file_names`.

    Without `max_file_count`, each of those names may occur once.
    """

    def __init__(
        self, boundary: bytes, buffer: ChunkBuffer, file_names: Collection[str], max_file_count: int | None
    ) -> None:
        self._buffer, self._file_names, self._max_file_count = buffer, file_names, max_file_count
        self._headers = bytearray()
        self._names: list[str] = []
        self._offsets: list[int] = []
        self._unnamed_indices: set[int] = set()  # of the parts without a file name
        self._is_complete = False
        self._boundary = boundary
        self._parser: MultipartParser | None = None

    def write(self, chunk: bytes) -> None:
        try:
            self._parser = self._parser or MultipartParser(
                self._boundary,
                {
                    "on_header_field": self._append_to_headers,
                    "on_header_value": self._append_to_headers,
                    "on_header_end": lambda: self._headers.extend(b"\n"),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": lambda data, start, end: self._buffer.append(data[start:end]),
                    "on_end": lambda: setattr(self, "_is_complete", True),
                },
            )
            self._parser.write(chunk)
        except FormParserError, ValueError:
            raise BadRequest("The multipart body is malformed, or its boundary is not that of Content-Type.") from None

    def close(self) -> None:
        # The parser's callbacks refer to this reader, and that cycle would keep the upload until a collection.
        self._parser = None

    def build_form(self) -> Form:
        if not self._is_complete:
            raise BadRequest("The multipart body is truncated: it has no closing boundary.")
        view, files, fields = self._buffer.get_view(), [], []
        has_optional_parts = self._max_file_count is not None and len(self._file_names) > 1
        for index, (name, (start, end)) in enumerate(
            zip(self._names, pairwise([*self._offsets, len(view)]), strict=True)
        ):
            if name in self._file_names:
                if not (
                    has_optional_parts and index in self._unnamed_indices and view[start:end] in UNUSED_PART_CONTENTS
                ):
                    files.append((name, view[start:end]))
            elif end - start <= MAX_FIELD_BYTES:
                fields.append((name, str(view[start:end], "utf-8", "replace")))
            else:
                raise InvalidParameter(f"`{name}`: Unknown part name; images are named {', '.join(self._file_names)}.")
        return Form(files, fields)

    def _append_to_headers(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _begin_part(self) -> None:
        disposition = bytes(self._headers).lower().partition(b"content-disposition")[2].partition(b"\n")[0]
        options = parse_options_header(disposition)[1]
        if not options.get(b"filename"):
            self._unnamed_indices.add(len(self._names))
        name = options.get(b"name", b"")[:MAX_QUOTED_NAME_LENGTH].decode(errors="replace")
        file_count = sum(earlier_name in self._file_names for earlier_name in self._names)
        if name not in self._file_names:
            if len(self._names) - file_count >= MAX_FIELD_COUNT:
                raise InvalidParameter(f"`{name}`: A form may have {MAX_FIELD_COUNT} parts that are not images.")
        elif self._max_file_count is None and name in self._names:
            raise BadRequest(f"This route takes one `{name}` part; /v1/batch takes several images.")
        elif file_count == self._max_file_count:
            raise TooLarge(f"The form has more than the limit of {self._max_file_count} images.")
        self._headers.clear()
        self._names.append(name)
        self._offsets.append(self._buffer.size)


def parse_single_file(body: memoryview) -> Form:
    """A body that is not multipart: JSON or the file itself, by its content, since clients mislabel both."""
    if JSON_START.match(body):
        return _parse_json(body)
    if body[:2] == b"--":
        raise BadRequest("The body is a multipart form, but its Content-Type gives no boundary.")
    return Form([("image", body)])


def _parse_json(body: memoryview) -> Form:
    """The image's string is cut out for a worker to decode, and only a small remainder is parsed here.

    Parsing a whole body would block the event loop, and 32 MiB of `[[],[],...]` would take over 600 MB.
    """
    key = JSON_IMAGE_KEY.search(body, 0, MAX_JSON_FIELDS_BYTES)
    buffer: Any = body.obj
    start, end = (key.end() - 1, buffer.find(b'"', key.end(), len(body)) + 1) if key else (0, 0)
    if not end or len(body) - end > MAX_JSON_FIELDS_BYTES:
        raise BadRequest(JSON_SYNTAX_DETAIL)
    try:
        pairs = json.loads(b"null".join([body[:start], body[end:]]), object_pairs_hook=list)
    except ValueError, RecursionError:
        raise BadRequest(JSON_SYNTAX_DETAIL) from None
    if [name for name, _ in pairs].count("image") != 1:
        raise BadRequest(JSON_SYNTAX_DETAIL)
    return Form([("image", body[start:end])], [pair for pair in pairs if pair != ("image", None)], is_base64=True)
