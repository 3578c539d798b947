"""Runs a job on every frame of several files. A frame that fails affects only its own outcome."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from limbal.errors import TooLarge
from limbal.formats.capture import Capture
from limbal.operations.base import Context, Executor, File, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome


@dataclass(frozen=True)
class FrameJob[P, R](Job[P, R]):
    """Its only input is the captures of one frame."""

    @abstractmethod
    def split_frames(self, file: File) -> Inputs:
        """The captures of each frame of `file`."""


class _Shard[R](NamedTuple):
    frame_count: int  # of the whole file
    outcomes: list[Outcome[R]]


@dataclass(frozen=True)
class _ShardJob[R](Job[slice, _Shard[R]]):
    """Runs `frame_job` on the frames of one file that `parameters` selects."""

    frame_job: FrameJob[Any, R]

    def read_inputs(self, files: Sequence[File]) -> Inputs:
        return self.frame_job.split_frames(files[0])

    def list_decoded_captures(self, inputs: Inputs) -> list[Capture]:
        return super().list_decoded_captures(inputs[self.parameters])

    def describe_footprint(self) -> Footprint:
        return self.frame_job.describe_footprint()._replace(accumulates_outputs=True)

    def compute_value(self, context: Context, inputs: Inputs) -> _Shard[R]:
        return _Shard(len(inputs), [self.frame_job.run(context, [frame]) for frame in inputs[self.parameters]])

    def run(self, context: Context, inputs: Inputs) -> Outcome[_Shard[R]]:
        outcome = super().run(context, inputs)
        if outcome.value:
            frames = outcome.value.outcomes
            outcome.statistics = [entry for frame in frames for entry in frame.statistics or [("ok", None, {})]]
            outcome.verdicts = [codes for frame in frames for codes in frame.verdicts]
            outcome.trace = next((frame.trace for frame in frames if frame.trace), None)
        return outcome


async def run_on_frames[R](
    executor: Executor, submissions: Sequence[tuple[FrameJob[Any, R], File]], max_frame_count: int | None = None
) -> list[Outcome[list[Outcome[R]]]]:
    """For each file, an outcome for each of its frames, or the error for which none of them ran.

    The job of a file's first frame also counts its frames, so a one-frame file goes to one worker. The other frames
    go in one shard for each worker, so a file is not copied once for each frame.

    Raises:
        TooLarge: the files hold more than `max_frame_count` frames.
    """
    heads = await executor.run_jobs([(_ShardJob(slice(1), job), file) for job, file in submissions])
    frame_counts = [head.value.frame_count if head.value else 1 for head in heads]
    if max_frame_count and sum(frame_counts) > max_frame_count:
        raise TooLarge(f"The request has {sum(frame_counts):,} frames, over the limit of {max_frame_count:,} frames.")
    stride = -(-executor.concurrency // max(sum(count > 1 for count in frame_counts), 1))
    shards = [
        (index, slice(start, None, stride))
        for index, count in enumerate(frame_counts)
        for start in range(1, min(1 + stride, count))
    ]
    tails = await executor.run_jobs(
        [(_ShardJob(frames, submissions[index][0]), submissions[index][1]) for index, frames in shards]
    )
    outcomes = [head.value.outcomes * head.value.frame_count if head.value else [] for head in heads]
    for (index, frames), tail in zip(shards, tails, strict=True):
        failures = [Outcome[R](error=tail.error)] * len(outcomes[index][frames])
        outcomes[index][frames] = tail.value.outcomes if tail.value else failures
    return [Outcome(frames, error=head.error) for head, frames in zip(heads, outcomes, strict=True)]
