"""The values between the steps of an enrollment. A process without NumPy can unpickle them all."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from isal import isal_zlib

from limbal.errors import LimbalError, NoIris
from limbal.recognition.template import Template
from limbal.schemas.enrollment import EnrollmentProblem, FrameSummary
from limbal.schemas.measures import Advice
from limbal.schemas.options import Eye, Eyes

if TYPE_CHECKING:
    from limbal.formats.capture import Capture
    from limbal.imaging.source import SourceImage
    from limbal.results import Segmentation


@dataclass(frozen=True, slots=True)
class DetachedResult:
    """A `Segmentation` without its image. It is pickled as compressed bytes, which only `attach_image` loads."""

    _content: Segmentation | bytes = field(repr=False)

    @classmethod
    def from_result(cls, result: Segmentation, keeps_stages: bool) -> Self:
        iris = result.iris if keeps_stages else replace(result.iris, build_stages=list)
        image_fields: dict[str, Any] = {"capture": None, "source": None}
        return cls(replace(result, iris=iris, **image_fields))

    def attach_image(self, capture: Capture, source: SourceImage) -> Segmentation:
        content = self._content
        result: Segmentation = pickle.loads(isal_zlib.decompress(content)) if isinstance(content, bytes) else content
        return replace(result, capture=capture, source=source)

    def __reduce__(self) -> tuple[Any, ...]:
        content = self._content
        return DetachedResult, (content if isinstance(content, bytes) else isal_zlib.compress(pickle.dumps(content)),)


@dataclass(frozen=True, slots=True)
class IrisPosition:
    """Identifies the capture that shows an iris: `capture_index` counts within the frame `page` of its part."""

    page: int
    capture_index: int


@dataclass(frozen=True, slots=True)
class IrisAnalysis:
    position: IrisPosition
    eye: Eye
    score: int
    acceptable: bool
    advice: list[Advice]
    template: Template
    sheet: bytes = field(repr=False)  # `Sheet.to_bytes()`
    result: DetachedResult


@dataclass(frozen=True, slots=True)
class FrameAnalysis:
    """The irises of one frame, or the error for which it has none.

    Attributes:
        partners: the other eye of a frame that was sent as `left` or `right`. It only links frames to one person.
        is_two_eye: whether the frame or the record covers both eyes, even if one of them shows no iris.
    """

    irises: tuple[IrisAnalysis, ...] = ()
    partners: tuple[IrisAnalysis, ...] = ()
    is_two_eye: bool = False
    error: LimbalError | None = None

    def summarize_irises(self, index: int, part_index: int) -> list[FrameSummary]:
        if self.error:
            reason = self.error.reason if isinstance(self.error, NoIris) else None
            return [FrameSummary(index, part_index, code=self.error.code, detail=str(self.error), reason=reason)]
        return [FrameSummary(index, part_index, iris.eye, iris.score, iris.acceptable) for iris in self.irises]


@dataclass(frozen=True, slots=True)
class SelectedFrame:
    """The best frame of one eye: frame `index` of the burst, which came in part `part_index`."""

    index: int
    part_index: int
    iris: IrisAnalysis
    has_problem: bool = False
    lossy_record: bytes | None = field(default=None, repr=False)  # read back and matched


@dataclass(frozen=True, slots=True)
class Selection:
    """`eyes` holds each eye that some frame shows, and `acceptable_irises` each eye's, the best first."""

    problems: list[EnrollmentProblem]
    frames: list[FrameSummary]
    eyes: dict[Eye, SelectedFrame]
    acceptable_irises: dict[Eye, list[IrisAnalysis]]

    def add_problems(self, problems: Sequence[EnrollmentProblem], required_eyes: Eyes = "both") -> Self:
        """A copy in which the eyes of `problems` get no record. It lists only the problems of `required_eyes`."""
        listed = [problem for problem in problems if required_eyes in ("both", problem.eye)]
        failed_eyes = {problem.eye for problem in problems}
        eyes = {
            eye: replace(frame, has_problem=True) if eye in failed_eyes else frame for eye, frame in self.eyes.items()
        }
        return replace(self, problems=[*self.problems, *listed], eyes=eyes)


@dataclass(frozen=True, eq=False)
class EnrolledEye:
    """The best frame of one eye. `record` is None if the eye has a problem."""

    index: int
    result: Segmentation
    record: bytes | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class Enrollment:
    """`accepted` is whether every required eye has a record. An eye is None if no frame shows it."""

    accepted: bool
    problems: list[EnrollmentProblem]
    left: EnrolledEye | None
    right: EnrolledEye | None
    frames: list[FrameSummary]
