"""From a recording's frames to rows of measurements."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from limbal.errors import UnreadableImage
from limbal.formats.video import Frame
from limbal.schemas.measurement import Measurement
from limbal.tracking.following import EyeFollower, EyeObservation
from limbal.tracking.parallel import observe_frames
from limbal.tracking.tracks import Tracks


class TrackedFrame(NamedTuple):
    """`rows` holds each track's measurement, with its iris if the status is `ok`."""

    frame: Frame
    rows: list[tuple[Measurement, EyeObservation | None]]


def track_frames(follower: EyeFollower, frames: Iterator[Frame], worker_count: int) -> Generator[TrackedFrame]:
    """Raises `UnreadableImage` after the last frame if the input was truncated or a frame was corrupt."""
    tracks, faults, fps = Tracks(), list[str](), follower.parameters.fps
    unreadable_count, first_unreadable = 0, ""
    with closing(observe_frames(follower, _record_truncation(frames, faults), worker_count)) as observed_frames:
        for index, (frame, observation) in enumerate(observed_frames):
            if observation.thumbnail is None:
                unreadable_count += 1
                first_unreadable = first_unreadable or f"frame {index}" + (f", {frame.name!r}" if frame.name else "")
            time_seconds = index / fps if fps else frame.time_seconds
            is_closed_at = partial(follower.detect_closed_eye, frame.capture)
            yield TrackedFrame(frame, tracks.add_frame(index, time_seconds, observation, is_closed_at))
    if unreadable_count:
        faults.append(
            f"Truncated or corrupt frames have the status `lost`: {unreadable_count}, starting at {first_unreadable}."
        )
    if faults:
        raise UnreadableImage(" ".join(faults))


def _record_truncation(frames: Iterator[Frame], faults: list[str]) -> Iterator[Frame]:
    """End normally where `frames` fails, so that the frames that were read ahead still get their rows."""
    try:
        yield from frames
    except UnreadableImage as error:
        faults.append(str(error))
