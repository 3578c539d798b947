"""The values between the steps of an enrollment. A process without NumPy can unpickle them all."""

from dataclasses import dataclass
from typing import Self

from limbal.errors import LimbalError, NoIris
from limbal.recognition.template import Template
from limbal.schemas.enrollment import EnrollmentProblem, FrameSummary, PartName
from limbal.schemas.measures import Advice
from limbal.schemas.options import Eye


@dataclass(frozen=True, slots=True)
class IrisPosition:
    """Identifies an iris within a part, so that another process can segment it again."""

    part_name: PartName
    capture_index: int
    iris_index: int


@dataclass(frozen=True, slots=True)
class IrisAnalysis:
    position: IrisPosition
    eye: Eye
    score: int
    acceptable: bool
    advice: list[Advice]
    template: Template


@dataclass(frozen=True, slots=True)
class FrameAnalysis:
    """The irises of one frame, or the error for which it has none."""

    irises: tuple[IrisAnalysis, ...] = ()
    error: LimbalError | None = None

    @classmethod
    def from_error(cls, error: LimbalError) -> Self:
        # A traceback would keep the decoded frame in memory.
        error.__context__ = error.__cause__ = None
        return cls(error=error.with_traceback(None))

    def summarize_irises(self, index: int) -> list[FrameSummary]:
        if self.error:
            reason = self.error.reason if isinstance(self.error, NoIris) else None
            return [FrameSummary(index, code=self.error.code, detail=str(self.error), reason=reason)]
        return [FrameSummary(index, iris.eye, iris.score, iris.acceptable) for iris in self.irises]


@dataclass(frozen=True, slots=True)
class SelectedFrame:
    """The best frame of `eye`: frame `index` of the burst, which came in part `part_index`."""

    index: int
    part_index: int
    position: IrisPosition
    eye: Eye
    has_problem: bool


@dataclass(frozen=True, slots=True)
class Selection:
    """`eyes` holds each eye that some frame shows."""

    problems: list[EnrollmentProblem]
    frames: list[FrameSummary]
    eyes: dict[Eye, SelectedFrame]
