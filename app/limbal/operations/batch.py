"""A result or a problem for each image of several files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pydantic_core import to_json

from limbal.operations.base import Context, Executor, File, Footprint, Inputs, Operation, Part, read_file_captures
from limbal.operations.frames import FrameJob, run_on_frames
from limbal.operations.outcome import Outcome
from limbal.operations.segment import SegmentIris
from limbal.rendering.json_chunks import Chunks, join_array, prepend_members
from limbal.schemas.parameters import EyeParameters, SegmentParameters
from limbal.schemas.service import BatchProblem


@dataclass(frozen=True)
class _SegmentFrame(FrameJob[EyeParameters, list[Outcome[Any]]]):
    """The rendered outcome of each capture. A record is one frame, however many images it holds."""

    def split_frames(self, file: File) -> Inputs:
        from limbal.detection.selection import select_captures

        captures = select_captures(read_file_captures(file, all_pages=True), self.parameters.eye)
        return [list(frame) for _, frame in groupby(captures, key=lambda capture: capture.page)]

    def describe_footprint(self) -> Footprint:
        return SegmentIris(self.parameters).describe_footprint()

    def compute_value(self, context: Context, inputs: Inputs) -> list[Outcome[Any]]:
        job = SegmentIris(self.parameters, renders=True)
        return [job.run(context, [[capture]]) for capture in inputs[0]]

    def run(self, context: Context, inputs: Inputs) -> Outcome[list[Outcome[Any]]]:
        outcome = super().run(context, inputs)
        if entries := outcome.value:
            outcome.statistics = [statistic for entry in entries for statistic in entry.statistics]
            outcome.verdicts = [verdict for entry in entries for verdict in entry.verdicts]
            outcome.trace = next((entry.trace for entry in entries if entry.trace), None)
        return outcome


@dataclass(frozen=True)
class SegmentBatch(Operation[SegmentParameters, None]):
    """It always renders."""

    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[None]:
        job = _SegmentFrame(self.parameters)
        files = await run_on_frames(executor, [(job, file) for _, file in parts], executor.max_frame_count)
        entries = (
            _render_entry(entry, index, frame_index)
            for index, file in enumerate(files)
            for frame_index, frame in enumerate(file.value or [Outcome(error=file.error)])
            for entry in frame.value or [frame]
        )
        return Outcome(body=prepend_members({"results": join_array(entries)}))


def _render_entry(outcome: Outcome[Any], index: int, frame: int) -> Chunks:
    if outcome.error:
        return [to_json(BatchProblem.from_error(outcome.error, index, kind="problem", frame=frame))]
    return prepend_members({"kind": [b'"result"'], "index": [to_json(index)], "frame": [to_json(frame)]}, outcome.body)
