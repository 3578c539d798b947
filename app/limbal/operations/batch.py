"""A result or a problem for each image of several files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from limbal.operations.base import Executor, File, Inputs, Operation, Part, read_file_captures
from limbal.operations.frames import FrameJob, run_on_frames
from limbal.operations.outcome import Outcome
from limbal.operations.segment import SegmentIris
from limbal.rendering.json_chunks import Chunks, join_array, prepend_members
from limbal.schemas.parameters import EyeParameters, SegmentParameters
from limbal.schemas.service import BatchProblem


@dataclass(frozen=True)
class _SegmentEntry(SegmentIris, FrameJob[EyeParameters, Any]):
    def split_frames(self, file: File) -> Inputs:
        from limbal.detection.selection import select_captures

        return [[capture] for capture in select_captures(read_file_captures(file), self.parameters.eye)]


@dataclass(frozen=True)
class SegmentBatch(Operation[SegmentParameters, None]):
    """It always renders."""

    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[None]:
        job = _SegmentEntry(self.parameters, renders=True)
        files = await run_on_frames(executor, [(job, file) for _, file in parts])
        entries = (_render_entry(entry, index) for index, file in enumerate(files) for entry in file.value or [file])
        return Outcome(body=prepend_members({"results": join_array(entries)}))


def _render_entry(outcome: Outcome[Any], index: int) -> Chunks:
    if outcome.error:
        return [to_json(BatchProblem.from_error(outcome.error, index, kind="problem"))]
    return prepend_members({"kind": [b'"result"'], "index": [to_json(index)]}, outcome.body)
