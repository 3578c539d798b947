"""Drives the three steps of `limbal.enrollment` from the parent, spread over the workers."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace

from limbal.enrollment.values import FrameAnalysis, Selection
from limbal.errors import Overloaded, TooLarge
from limbal.schemas.enrollment import EnrollmentDocument
from limbal.workers.batches import BatchRunner
from limbal.workers.messages import Blob, Job, Outcome


async def enroll_files(runner: BatchRunner, job: Job, parts: Sequence[tuple[str, Blob]]) -> list[Blob]:
    """The chunks of the enrollment's JSON document. Raises a `LimbalError` if the request as a whole fails."""
    analyses = await _analyze_parts(runner, replace(job, operation="analyze_part", artifacts=()), parts)
    selection: Selection = _raise_for_error(
        await runner.run_job(replace(job, operation="select_frames"), argument=analyses)
    ).value
    eye_job = replace(job, operation="enroll_eye", artifacts=("json", "record"))
    outcomes = await asyncio.gather(
        *(runner.run_job(eye_job, parts[frame.part_index][1], argument=frame) for frame in selection.eyes.values())
    )
    # Each eye's document may be very large, so it is appended as its worker encoded it.
    document = EnrollmentDocument.from_selection(selection, {}).model_dump_json(exclude=set[str](selection.eyes))
    chunks: list[Blob] = [document.encode().removesuffix(b"}")]
    for eye, outcome in zip(selection.eyes, outcomes, strict=True):
        chunks += (b',"%b":' % eye.encode(), _raise_for_error(outcome).artifacts["json"])
    return [*chunks, b"}"]


async def _analyze_parts(runner: BatchRunner, job: Job, parts: Sequence[tuple[str, Blob]]) -> list[list[FrameAnalysis]]:
    max_frame_count, total_frame_count = runner.pool.settings.max_batch_images, 0
    # With fewer parts than workers, each part's pages are dealt out to several workers.
    shard_count = math.ceil(runner.pool.settings.workers / len(parts))
    shards = [slice(index, None, shard_count) for index in range(shard_count)]

    async def analyze_part(name: str, file: Blob) -> list[FrameAnalysis]:
        nonlocal total_frame_count
        outcomes = await asyncio.gather(
            *(runner.run_job(job, file, argument=(name, shard, max_frame_count)) for shard in shards)
        )
        frame_count = max((outcome.value[0] for outcome in outcomes if outcome.value), default=1)
        total_frame_count += frame_count
        if total_frame_count > max_frame_count:
            raise TooLarge(f"The enrollment has more than the limit of {max_frame_count} frames.")
        frames = [FrameAnalysis()] * frame_count
        for shard, outcome in zip(shards, outcomes, strict=True):
            if isinstance(outcome.error, Overloaded):  # not the frame's fault, so the request should be retried
                _raise_for_error(outcome)
            frames[shard] = (
                outcome.value[1] if outcome.value else [FrameAnalysis(error=outcome.error)] * len(frames[shard])
            )
        return frames

    tasks = [asyncio.create_task(analyze_part(name, file)) for name, file in parts]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _raise_for_error(outcome: Outcome) -> Outcome:
    if outcome.error:
        raise outcome.error
    return outcome
