"""The values that enter and leave a gallery."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from limbal.schemas.gallery import Candidate
from limbal.schemas.options import Eye

if TYPE_CHECKING:
    from limbal.recognition.template import Template

POSTGRESQL_PREFIXES = ("postgresql://", "postgres://")
MAX_FRAMES_PER_EYE = 3


@dataclass(frozen=True, slots=True)
class EyeFrames:
    """What is stored of one eye: up to MAX_FRAMES_PER_EYE frames, the best first, and the score of the best."""

    eye: Eye
    score: int
    sheets: Sequence[bytes] = field(repr=False)
    templates: Sequence[Template]


class SearchResult(NamedTuple):
    """`has_shared_pattern` is whether a pattern kept some subject from being either matched or ruled out."""

    candidates: list[Candidate]
    threshold: float
    subject_count: int
    has_shared_pattern: bool = False
