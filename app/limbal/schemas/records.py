"""A written record, as callers get it."""

import re
from collections.abc import Mapping
from typing import Self

ACCEPTABLE_HEADER, SCORE_HEADER = "Limbal-Quality-Acceptable", "Limbal-Quality-Score"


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

    @classmethod
    def from_response(cls, content: bytes, headers: Mapping[str, str]) -> Self:
        """The inverse of `build_headers`. Raises `ValueError` if a header is missing."""
        extension = re.search(r'(\.\w+)"$', headers.get("content-disposition", ""))
        if not extension or ACCEPTABLE_HEADER not in headers:
            raise ValueError("The headers do not describe a record.")
        acceptable, score = headers[ACCEPTABLE_HEADER] == "true", int(headers.get(SCORE_HEADER, ""))
        return cls.from_content(content, extension[1], acceptable, score)

    def build_headers(self) -> dict[str, str]:
        return {
            "content-disposition": f'attachment; filename="iris{self.file_extension}"',
            ACCEPTABLE_HEADER: str(self.acceptable).lower(),
            SCORE_HEADER: str(self.score),
        }
