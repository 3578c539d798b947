"""Composes JSON from documents that are already encoded, without parsing or copying them. Imports no NumPy."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic_core import to_json

type Blob = bytes | memoryview
type Chunks = Sequence[Blob]


def join_array(items: Iterable[Chunks]) -> Chunks:
    return [b"[", *[chunk for item in items for chunk in (b",", *item)][1:], b"]"]


def prepend_members(members: Mapping[str, Chunks], document: Chunks = (b"{}",)) -> Chunks:
    """The JSON object `document`, with the encoded `members` before its own."""
    if not members:
        return document
    chunks = [chunk for name, value in members.items() for chunk in (b",", to_json(name), b":", *value)][1:]
    remainder = memoryview(document[0])[1:]
    return [b"{", *chunks, b"" if remainder == b"}" else b",", remainder, *document[1:]]
