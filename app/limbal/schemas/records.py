"""A written record, as callers get it."""

from typing import Self


class RecordBytes(bytes):
    """A record's content, with its usual file extension and the quality verdict of its worst eye."""

    file_extension: str
    acceptable: bool
    score: int

    @classmethod
    def from_content(cls, content: bytes, file_extension: str, acceptable: bool, score: int) -> Self:
        record = cls(content)
        record.file_extension, record.acceptable, record.score = file_extension, acceptable, score
        return record
