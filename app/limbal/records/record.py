"""A written record and its verdict."""

from dataclasses import dataclass, field

from limbal.schemas.options import Standard

FILE_EXTENSIONS: dict[Standard, str] = {"19794-6": ".iir", "39794-6": ".der", "ansi-nist": ".an2"}


@dataclass(frozen=True, slots=True)
class Record:
    """`acceptable` and `score` describe the worse of two eyes. `is_degraded` if an image does not match its source."""

    content: bytes = field(repr=False)
    file_extension: str
    acceptable: bool
    score: int
    is_degraded: bool = False
