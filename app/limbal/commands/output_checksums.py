"""Tells an output that is as `limbal segment` wrote it from one that a user has edited, and from a truncated one."""

import base64
import hashlib
import io
from collections.abc import Mapping
from typing import Any, Literal

from limbal.commands.reporting import encode_json

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# In a PNG of our writer: the offset of the only IDAT chunk, its type and zlib header, and all bytes but its data.
IDAT_OFFSET, IDAT_PREFIX, PNG_OVERHEAD_BYTES = 33, b"IDAT\x78\x5e", 57

type Document = dict[str, Any]
type OutputState = Literal["unchanged", "truncated", "edited"]


def add_checksums(document: Document, images: Mapping[str, bytes]) -> Document:
    """A copy whose `source.checksums` covers its result and `images`, which are keyed by artifact name."""
    checksums = {name: _compute_checksum(content) for name, content in images.items()}
    checksums["json"] = _compute_document_checksum(document)
    return document | {"source": document["source"] | {"checksums": checksums}}


def is_document_edited(document: Document) -> bool:
    """Versions before 0.6.0 wrote no checksums, so their documents count as unchanged."""
    checksums = document["source"].get("checksums")
    return bool(checksums) and checksums.get("json") != _compute_document_checksum(document)


def classify_image(name: str, content: bytes, document: Document | None) -> OutputState:
    """The state of the artifact `name`, against the `document` that was written with it, if that still exists."""
    if document is None:
        is_unchanged = False
    elif checksums := document["source"].get("checksums"):
        is_unchanged = checksums.get(name) == _compute_checksum(content)
    elif name == "mask":
        is_unchanged = base64.b64encode(content).decode() == document.get("mask_png")
    else:
        is_unchanged = _has_own_png_layout(content)
    return "unchanged" if is_unchanged else "truncated" if _is_png_truncated(content) else "edited"


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _compute_document_checksum(document: Document) -> str:
    """`source` is left out, because its path changes when the input moves."""
    return _compute_checksum(encode_json(document | {"source": None}))


def _has_own_png_layout(content: bytes) -> bool:
    """Image editors add chunks, split the data or use another zlib header."""
    data_length = int.from_bytes(content[IDAT_OFFSET : IDAT_OFFSET + 4])
    return content.startswith(IDAT_PREFIX, IDAT_OFFSET + 4) and len(content) == data_length + PNG_OVERHEAD_BYTES


def _is_png_truncated(content: bytes) -> bool:
    """Whether `content` is empty or a damaged PNG, as a power failure may leave it. A file of another format is not."""
    from PIL.PngImagePlugin import PngImageFile

    try:
        PngImageFile(io.BytesIO(content)).verify()
    except OSError, SyntaxError, ValueError, IndexError:
        return PNG_SIGNATURE.startswith(content[: len(PNG_SIGNATURE)].rstrip(b"\0"))
    return False
