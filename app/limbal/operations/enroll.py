"""The best frame of each eye from a burst, with its record: one job a frame, one for the selection, one an eye."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, cast

from pydantic_core import to_json

from limbal.enrollment.values import EnrolledEye, Enrollment, FrameAnalysis, SelectedFrame, Selection
from limbal.errors import InputError, InvalidParameter, NoIris, TooLarge
from limbal.operations.base import Context, Executor, File, Footprint, Inputs, Job, Operation, Part, read_file_captures
from limbal.operations.frames import FrameJob, run_on_frames
from limbal.operations.outcome import Outcome
from limbal.records.parameters import is_record_lossy, resolve_record_parameters
from limbal.rendering.json_chunks import prepend_members
from limbal.schemas.enrollment import EnrollmentDocument, EnrollmentProblem, PartName
from limbal.schemas.measures import Advice
from limbal.schemas.parameters import EnrollParameters


@dataclass(frozen=True)
class Enroll(Operation[EnrollParameters, Enrollment]):
    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[Enrollment]:
        return await self.build_eyes(executor, parts, await self.select_frames(executor, parts))

    async def analyze_frames(self, executor: Executor, parts: Sequence[Part]) -> list[list[FrameAnalysis]]:
        """The frames of each part. Raises any error that is not a frame's own fault, so that no frame is left out."""
        if not parts:
            raise InvalidParameter("An enrollment needs at least one frame in `left`, `right` or `image`.")
        parameters = resolve_record_parameters(self.parameters, executor.quality_profile)
        keeps_stages = not self.renders or "stages" in parameters.include
        submissions = [(AnalyzeFrame(parameters, cast("PartName", name), keeps_stages), file) for name, file in parts]
        files = await run_on_frames(executor, submissions, executor.max_frame_count)
        for file in files:
            if isinstance(file.error, TooLarge):  # its frames were not counted
                raise file.error
        return [list(map(_get_analysis, file.value)) if file.value else [_get_analysis(file)] for file in files]

    async def select_frames(self, executor: Executor, parts: Sequence[Part]) -> Selection:
        """The selection with all of its problems. A lossy record is written here, because reading it back may fail."""
        analyses = await self.analyze_frames(executor, parts)
        selection = (await executor.run_job(SelectFrames(self.parameters, analyses))).get_value()
        parameters = resolve_record_parameters(self.parameters, executor.quality_profile)
        if not is_record_lossy(parameters):
            return selection
        frames = [frame for frame in selection.eyes.values() if not frame.has_problem]
        submissions = [(BuildLossyRecord(parameters, frame), parts[frame.part_index][1]) for frame in frames]
        for frame, outcome in zip(frames, await executor.run_jobs(submissions), strict=True):
            if isinstance(value := outcome.get_value(), EnrollmentProblem):
                selection = selection.add_problems([value], parameters.eyes)
            else:
                selection.eyes[frame.iris.eye] = replace(frame, lossy_record=value)
        return selection

    async def build_eyes(self, executor: Executor, parts: Sequence[Part], selection: Selection) -> Outcome[Enrollment]:
        parameters = resolve_record_parameters(self.parameters, executor.quality_profile)
        submissions = [
            (EnrollEye(parameters, frame, renders=self.renders), parts[frame.part_index][1])
            for frame in selection.eyes.values()
        ]
        outcomes = dict(zip(selection.eyes, await executor.run_jobs(submissions), strict=True))
        accepted, problems, frames = not selection.problems, selection.problems, selection.frames
        if self.renders:
            document = EnrollmentDocument(accepted=accepted, problems=problems, frames=frames)
            members = {str(eye): outcome.get_body() for eye, outcome in outcomes.items()}
            body = prepend_members(members, [to_json(document, exclude=set(members))])
            return Outcome(body=body, problem_codes=[problem.code for problem in problems])
        eyes = {eye: outcome.get_value() for eye, outcome in outcomes.items()}
        return Outcome(Enrollment(accepted, problems, eyes.get("left"), eyes.get("right"), frames))


def _get_analysis(outcome: Outcome[Any]) -> FrameAnalysis:
    if isinstance(outcome.error, InputError | NoIris):
        return FrameAnalysis(error=outcome.error)
    return cast("FrameAnalysis", outcome.get_value())


def split_part_frames(file: File, part_name: PartName = "image") -> Inputs:
    """A record is one frame, however many captures it holds."""
    from limbal.detection.selection import select_captures

    captures = select_captures(read_file_captures(file, all_pages=True), None if part_name == "image" else part_name)
    return [list(page) for _, page in groupby(captures, key=lambda capture: capture.page)]


@dataclass(frozen=True)
class AnalyzeFrame(FrameJob[EnrollParameters, FrameAnalysis]):
    part_name: PartName
    keeps_stages: bool

    def split_frames(self, file: File) -> Inputs:
        return split_part_frames(file)  # with the other eye's captures, which link the frames of one person

    def list_advice(self, value: FrameAnalysis) -> list[list[Advice]]:
        return [iris.advice for iris in value.irises]

    def compute_value(self, context: Context, inputs: Inputs) -> FrameAnalysis:
        from limbal.enrollment.analysis import analyze_frame

        return analyze_frame(context.pipeline, inputs[0], self.part_name, self.parameters, self.keeps_stages)


@dataclass(frozen=True)
class SelectFrames(Job[EnrollParameters, Selection]):
    analyses: Sequence[Sequence[FrameAnalysis]]

    def compute_value(self, context: Context, inputs: Inputs) -> Selection:
        from limbal.enrollment.selection import select_frames

        return select_frames(self.analyses, self.parameters.eyes, context.pipeline.iris_encoder)


@dataclass(frozen=True)
class _SelectedFrameJob[R](Job[EnrollParameters, R]):
    """Its file is the part that holds `frame`, and its input is the capture that shows the selected iris."""

    frame: SelectedFrame

    def read_inputs(self, files: Sequence[File]) -> Inputs:
        position = self.frame.iris.position
        return [[split_part_frames(files[0])[position.page][position.capture_index]]]

    def describe_footprint(self) -> Footprint:
        return Footprint(include=self.parameters.include, writes_record=True)


@dataclass(frozen=True)
class BuildLossyRecord(_SelectedFrameJob[bytes | EnrollmentProblem]):
    def compute_value(self, context: Context, inputs: Inputs) -> bytes | EnrollmentProblem:
        from limbal.enrollment.eyes import build_lossy_record

        return build_lossy_record(context.pipeline, inputs[0][0], self.frame, self.parameters)


@dataclass(frozen=True)
class EnrollEye(_SelectedFrameJob[EnrolledEye]):
    def compute_value(self, context: Context, inputs: Inputs) -> EnrolledEye:
        from limbal.enrollment.eyes import build_enrolled_eye

        return build_enrolled_eye(context.pipeline, inputs[0][0], self.frame, self.parameters)

    def render_value(self, value: EnrolledEye) -> Outcome[Any]:
        from limbal.enrollment.eyes import build_eye_document

        return Outcome(build_eye_document(value, self.parameters.include))
