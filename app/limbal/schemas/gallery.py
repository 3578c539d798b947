"""The JSON of a gallery."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from limbal.schemas.base import Model
from limbal.schemas.enrollment import EnrollmentDocument, FrameSummary
from limbal.schemas.measures import Advice
from limbal.schemas.options import Eye
from limbal.schemas.parameters import MAX_PAGE_SIZE


@dataclass(frozen=True, slots=True)
class Candidate:
    """A subject that matches. `eyes` names those of its stored eyes that do."""

    subject_id: str
    distance: float
    eyes: list[Eye]


class Identification(Model):
    candidates: list[Candidate]
    """The subjects that match, the best first."""
    threshold: float
    """The greatest distance that matches. It decreases as the gallery grows."""
    subject_count: int
    """The subjects in the gallery."""
    conclusive: bool
    """False if there is no candidate, and the probe shows no iris or one too poor to rule a candidate out."""
    advice: list[Advice]
    """How to capture a better probe. Empty if the search is conclusive."""
    frames: list[FrameSummary]
    """An entry for each iris, and for each frame that has none."""


class AdditionDocument(EnrollmentDocument):
    stored: bool
    """Whether the subject is now in the gallery."""
    candidates: list[Candidate]
    """The stored subjects that match, the best first."""


class Subject(Model):
    subject_id: str
    eyes: list[Eye]
    scores: dict[Eye, int]
    """The quality score of each eye's best frame."""
    enrolled_at: datetime


class SubjectPage(Model):
    subjects: list[Subject]
    """In the order of their enrollment."""
    subject_count: int
    """The subjects in the gallery."""
    next: int | None
    """The `after` of the next page; null on the last."""


def iterate_subjects(read_page: Callable[[int, int], SubjectPage]) -> Iterator[Subject]:
    """`read_page` takes `after` and `limit`."""
    after: int | None = 0
    while after is not None:
        page = read_page(after, MAX_PAGE_SIZE)
        yield from page.subjects
        after = page.next
