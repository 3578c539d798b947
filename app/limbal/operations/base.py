"""The two kinds of operation: a `Job` runs in one process, and any other `Operation` is composed of jobs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from pydantic_core import to_json

from limbal.formats.capture import Capture
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import Blob
from limbal.schemas.measures import Advice
from limbal.schemas.options import FRAME_COUNT_HEADER, Extra, Profile

if TYPE_CHECKING:
    import numpy as np

    from limbal.gallery.registry import Registry
    from limbal.pipeline import Pipeline

type File = Blob | np.ndarray | Capture
type Part = tuple[str, File]  # with its name in the form
type Inputs = Sequence[Sequence[Capture]]


@dataclass(frozen=True, slots=True)
class Context:
    """The resources of the process that runs a job.

    Attributes:
        caught_errors: the exceptions that become an outcome's error. The library lets internal ones propagate.
        registry: the gallery, in the one process that holds it.
    """

    pipeline: Pipeline
    caught_errors: type[Exception]
    registry: Registry | None = None


class Footprint(NamedTuple):
    """What a job keeps and encodes, from which its peak memory is estimated.

    Attributes:
        keeps_pixels: whether all of its images are in memory together.
        accumulates_outputs: whether the outputs of all of its images are.
        include: the extras in its JSON.
        repeats_extras: whether the JSON holds them once for each iris.
    """

    keeps_pixels: bool = False
    accumulates_outputs: bool = False
    include: Sequence[Extra] = ()
    repeats_extras: bool = False
    draws_overlay: bool = False
    writes_record: bool = False


class Executor(Protocol):
    """Runs the jobs of one operation, in this process or in workers.

    Attributes:
        concurrency: the number of jobs that can run at once.
        max_frame_count: the limit on the frames of one operation, if any.
        quality_profile: the default of the `profile` parameter.
    """

    concurrency: int
    max_frame_count: int | None
    quality_profile: Profile

    async def run_job[R](self, job: Job[Any, R], *files: File) -> Outcome[R]: ...

    async def run_jobs[R](self, submissions: Sequence[tuple[Job[Any, R], File]]) -> list[Outcome[R]]:
        """Run each job on its file, concurrently where that is possible. The outcomes are in order."""


@dataclass(frozen=True)
class Operation[P, R](ABC):
    """Takes parameters of type `P` and gives a value of type `R`, or with `renders` the response of its route."""

    parameters: P
    renders: bool = field(default=False, kw_only=True)

    @abstractmethod
    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[R]:
        """A failure of the whole operation is either the outcome's error or a raised `LimbalError`."""


@dataclass(frozen=True)
class Job[P, R](Operation[P, R]):
    """It is pickled for a worker. Unless it renders, so is its value, which must unpickle without NumPy."""

    uses_gallery: ClassVar[bool] = False

    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[R]:
        return await executor.run_job(self, *(file for _, file in parts))

    def read_inputs(self, files: Sequence[File]) -> Inputs:
        """The captures of each file, not yet decoded."""
        return [read_file_captures(file) for file in files]

    def list_decoded_captures(self, inputs: Inputs) -> list[Capture]:
        return [capture for captures in inputs for capture in captures]

    def describe_footprint(self) -> Footprint:
        return Footprint()

    @abstractmethod
    def compute_value(self, context: Context, inputs: Inputs) -> R: ...

    def render_value(self, value: R) -> Outcome[Any]:
        """An outcome with a `body`, or with a JSON document as its `value`."""
        return Outcome(value)

    def list_advice(self, value: R) -> Iterable[Sequence[Advice]]:
        """That of each iris that this job assessed, for metrics."""
        return ()

    def run(self, context: Context, inputs: Inputs) -> Outcome[R]:
        try:
            value = self.compute_value(context, inputs)
            verdicts = [[item.code for item in advice] for advice in self.list_advice(value)]
            if not self.renders:
                return Outcome(value, verdicts=verdicts)
            outcome = self.render_value(value)
            outcome.verdicts = verdicts
            del value
            if (frame_count := max((captures[0].frame_count for captures in inputs), default=1)) > 1:
                outcome.headers = {**outcome.headers, FRAME_COUNT_HEADER: str(frame_count)}
            if outcome.value is not None:
                # Serialized only here, after the pixels are freed, because the JSON may be large.
                outcome.value, outcome.body = None, [to_json(outcome.value), *outcome.body]
            return outcome
        except context.caught_errors as error:
            return Outcome.from_error(error)


def read_file_captures(file: File, *, all_pages: bool = False) -> list[Capture]:
    from limbal.formats.containers import read_captures

    if isinstance(file, bytes | memoryview):
        return read_captures(bytes(file), all_pages)
    return [file if isinstance(file, Capture) else Capture(file)]
