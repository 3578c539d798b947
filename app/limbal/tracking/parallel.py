"""Observes a recording's frames in order, in several processes if it is long, with the results of one process.

A worker takes the frames from one run of the detector to the next, and assumes that the detector finds every eye that
was being followed. Where that was wrong, this process observes frames again until its state equals the worker's.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import batched, islice
from typing import NamedTuple

from limbal.errors import WorkerCrashed
from limbal.formats.video import Frame
from limbal.pipeline import Pipeline
from limbal.schemas.parameters import TrackParameters
from limbal.tracking.following import (
    DETECTION_INTERVAL,
    EyeFollower,
    FollowingState,
    FrameObservation,
    find_overlapping_eye,
)

# A shorter recording ends before the workers would have started.
IN_PROCESS_FRAME_COUNT = 20 * DETECTION_INTERVAL
MAX_PENDING_BYTES = 2**29

type Chunk = tuple[tuple[int, Frame], ...]
type ObservedFrame = tuple[Frame, FrameObservation]

_worker_follower: EyeFollower


class _PendingChunk(NamedTuple):
    frames: Chunk
    assumed_state: FollowingState
    observations: Future[list[FrameObservation]]


def observe_frames(follower: EyeFollower, frames: Iterator[Frame], worker_count: int) -> Generator[ObservedFrame]:
    """With one worker, no frame is read before the previous one is yielded."""
    numbered_frames, state = enumerate(frames), FollowingState()
    for index, frame in islice(numbered_frames, IN_PROCESS_FRAME_COUNT if worker_count > 1 else None):
        observation = follower.observe_frame(frame.capture, index, state)
        state = observation.state
        yield frame, observation
    if worker_count > 1:
        chunks = batched(numbered_frames, DETECTION_INTERVAL, strict=False)
        yield from _observe_in_workers(follower, chunks, state, worker_count)


def _observe_in_workers(
    follower: EyeFollower, chunks: Iterator[Chunk], state: FollowingState, worker_count: int
) -> Iterator[ObservedFrame]:
    context = multiprocessing.get_context("spawn")
    arguments = follower.pipeline, follower.parameters, follower.fits_eyelids
    executor = ProcessPoolExecutor(worker_count, context, _start_worker, arguments)
    pending: deque[_PendingChunk] = deque()
    try:
        for chunk in chunks:
            assumed_state = FollowingState(eye_count=state.eye_count)
            with _ignore_interrupts() if len(pending) < worker_count else nullcontext():  # these start the workers
                future = executor.submit(_observe_chunk, chunk, assumed_state)
            pending.append(_PendingChunk(chunk, assumed_state, future))
            chunk_bytes = sum(memoryview(frame.capture.payload).nbytes for _, frame in chunk if frame.capture)
            while len(pending) > 2 * worker_count or (len(pending) - 1) * chunk_bytes > MAX_PENDING_BYTES:
                state = yield from _verify_chunk(follower, pending.popleft(), state)
        while pending:
            state = yield from _verify_chunk(follower, pending.popleft(), state)
    except BrokenExecutor:
        raise WorkerCrashed("A worker process ended unexpectedly. With `workers` set to 1, none is started.") from None
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _ignore_interrupts() -> Iterator[None]:
    """A new process inherits this. Otherwise, SIGINT before `_start_worker` would end it with a traceback."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _verify_chunk(
    follower: EyeFollower, chunk: _PendingChunk, state: FollowingState
) -> Generator[ObservedFrame, None, FollowingState]:
    observations, assumed_state = chunk.observations.result(), chunk.assumed_state
    if all(find_overlapping_eye(target.limbus, observations[0].eyes) for target in state.targets):
        assumed_state = assumed_state._replace(targets=state.targets)  # a target that is detected again has no effect
    for (index, frame), speculated in zip(chunk.frames, observations, strict=True):
        observation = speculated if state == assumed_state else follower.observe_frame(frame.capture, index, state)
        state, assumed_state = observation.state, speculated.state
        yield frame, observation
    return state


def _start_worker(pipeline: Pipeline, parameters: TrackParameters, fits_eyelids: bool) -> None:
    global _worker_follower
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to every process, and the parent handles it
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _worker_follower = EyeFollower(pipeline, parameters, fits_eyelids)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _observe_chunk(chunk: Chunk, state: FollowingState) -> list[FrameObservation]:
    observations = []
    for index, frame in chunk:
        observations.append(_worker_follower.observe_frame(frame.capture, index, state))
        state = observations[-1].state
    return observations
