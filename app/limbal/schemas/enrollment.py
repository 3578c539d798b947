"""The JSON of an enrollment."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Base64Bytes

from limbal.schemas.base import Model, define_optional_field
from limbal.schemas.measures import Advice, define_omitted_field
from limbal.schemas.options import Eye, NoIrisReason
from limbal.schemas.results import Result

ProblemCode = Literal[
    "missing_eye",
    "quality_too_low",
    "same_eye_twice",
    "frames_differ",
    "duplicate_subject",
    "subjects_differ",
    "record_degraded",
]
PartName = Literal["left", "right", "image"]


@dataclass(frozen=True, slots=True)
class EnrollmentProblem:
    """Why `eye` has no record. `advice` is that of its best frame, and `frames` lists the frames that conflict."""

    code: ProblemCode
    eye: Eye
    detail: str
    advice: list[Advice] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class FrameSummary:
    """One iris of frame `index`, or the `code` and `detail` of the error for which that frame has none.

    `part_index` counts the uploaded files in the order sent, from 0.
    """

    index: int
    part_index: int
    eye: Eye | None = define_omitted_field()
    score: int | None = define_omitted_field()
    acceptable: bool | None = define_omitted_field()
    code: str | None = define_omitted_field()
    detail: str | None = define_omitted_field()
    reason: NoIrisReason | None = define_omitted_field()


class EnrolledEyeDocument(Model):
    index: int
    """The best frame of this eye. Frames count from 0, in the order sent."""
    result: Result
    record: Base64Bytes | None = define_optional_field("The record of this eye. Absent if the eye has a problem.")


class EnrollmentDocument(Model):
    accepted: bool
    """Whether every required eye has a record."""
    problems: list[EnrollmentProblem]
    left: EnrolledEyeDocument | None = None
    """Null if no frame shows this eye."""
    right: EnrolledEyeDocument | None = None
    frames: list[FrameSummary]
    """An entry for each iris, and for each frame that has none."""
