"""Assigns each frame's irises to tracks, one for each eye, and decides each track's status."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.schemas.measurement import Measurement, TrackStatus
from limbal.schemas.options import Eye
from limbal.tracking.following import EyeObservation, FrameObservation

# In iris radii: an eye that moved less since the previous frame is the same one, and beyond the second, all are as far.
MAX_CONTINUOUS_DISTANCE, MAX_DISTANCE = 2.0, 12.0
# Thumbnails that correlate better than this show the same eye. A subject's two eyes reach about 0.9.
SAME_EYE_CORRELATION = 0.95
# An assignment costs 0 to 1 for the distance and 0 to 3.7 for the appearance, so the side outweighs both.
SAME_SIDE_BONUS = 6.0
# After a blink, a pupil is measured again only above this openness, so that noise cannot split one blink into two.
MIN_REOPENED_OPENNESS = 1.1
# The detector misses some closed eyes. A blink continues for this many frames without it, unless the scene changes.
MAX_UNCONFIRMED_FRAME_COUNT, MIN_SCENE_CORRELATION = 15, 0.7
# An eye that vanished is tested for being closed in this many frames.
MAX_CLOSING_FRAME_COUNT = 3

type ClosedEyeTest = Callable[[Circle], bool]


@dataclass
class _Track:
    """`last_eye` is its latest iris, and `reference` the thumbnail of its latest open eye."""

    number: int
    last_eye: EyeObservation | None = None
    reference: np.ndarray | None = None
    side: Eye | None = None
    has_partner: bool = False
    status: TrackStatus = "lost"
    missed_frame_count: int = 0
    unconfirmed_frame_count: int = 0

    def record_eye(self, eye: EyeObservation) -> None:
        is_open = eye.openness >= (MIN_REOPENED_OPENNESS if self.status == "blink" else 1)
        self.status = "ok" if is_open else "blink"
        self.last_eye, self.missed_frame_count, self.unconfirmed_frame_count = eye, 0, 0
        if is_open or self.reference is None:
            self.reference = eye.thumbnail
        if eye.side and (self.side is None or (eye.has_partner and not self.has_partner)):
            self.side, self.has_partner = eye.side, eye.has_partner

    def record_miss(self, shows_closed_eye: bool, is_same_scene: bool, is_closed_at: ClosedEyeTest) -> None:
        continues_blink = (
            self.status == "blink" and is_same_scene and self.unconfirmed_frame_count < MAX_UNCONFIRMED_FRAME_COUNT
        )
        # The detector's search can end at the open eye, so a wink needs a look at this eye alone.
        may_be_closed = self.status == "blink" or self.missed_frame_count < MAX_CLOSING_FRAME_COUNT
        if self.last_eye and may_be_closed and not (shows_closed_eye or continues_blink):
            shows_closed_eye = is_closed_at(self.last_eye.limbus)
        self.status = "blink" if shows_closed_eye or continues_blink else "lost"
        self.missed_frame_count += 1
        self.unconfirmed_frame_count = 0 if shows_closed_eye else self.unconfirmed_frame_count + 1

    def compute_cost(self, eye: EyeObservation) -> float | None:
        """How unlike this track `eye` is; None if it is the subject's other eye."""
        if self.last_eye is None:
            return 0.0
        distance = eye.limbus.compute_centre_distance(self.last_eye.limbus) / self.last_eye.limbus.r
        correlation = _correlate(self.reference, eye.thumbnail)
        cost = min(distance / MAX_DISTANCE, 1) + math.log1p((1 - correlation) / (1 - SAME_EYE_CORRELATION))
        if not (self.side and eye.side):
            return cost
        # A lone eye's side is inferred from its half of the frame, which changes if the camera pans.
        is_continuous = not self.missed_frame_count and distance < MAX_CONTINUOUS_DISTANCE
        if self.side == eye.side or (is_continuous and not (self.has_partner and eye.has_partner)):
            return cost - SAME_SIDE_BONUS
        return None if eye.has_partner or self.has_partner or correlation < SAME_EYE_CORRELATION else cost


class Tracks:
    """Track 0 exists from the first frame, so that every frame has a row, and takes the first eye."""

    def __init__(self) -> None:
        self._tracks = [_Track(0)]
        self._scene: np.ndarray | None = None

    def add_frame(
        self, index: int, time_seconds: float | None, observation: FrameObservation, is_closed_at: ClosedEyeTest
    ) -> list[tuple[Measurement, EyeObservation | None]]:
        """The row of each track, with its iris if the status is `ok`."""
        eyes = self._assign_eyes(sorted(observation.eyes, key=lambda eye: eye.limbus.x))
        rows: list[tuple[Measurement, EyeObservation | None]] = []
        for track in self._tracks:
            if eye := eyes.get(track.number):
                track.record_eye(eye)
            else:
                is_same_scene = _correlate(self._scene, observation.thumbnail) >= MIN_SCENE_CORRELATION
                track.record_miss(observation.shows_closed_eye, is_same_scene, is_closed_at)
            eye = eye if track.status == "ok" else None
            values = _list_values(eye) if eye else ()
            rows.append((Measurement(index, time_seconds, track.number, track.side, track.status, *values), eye))
        self._scene = observation.thumbnail
        return rows

    def _assign_eyes(self, eyes: list[EyeObservation]) -> dict[int, EyeObservation]:
        """By track number, the cheapest pairs first. An eye for which no track is left starts one."""
        candidates = [
            (cost, track.number, eye)
            for track, eye in product(self._tracks, eyes)
            if (cost := track.compute_cost(eye)) is not None
        ]
        assigned: dict[int, EyeObservation] = {}
        for _, number, eye in sorted(candidates, key=lambda candidate: candidate[0]):
            if number not in assigned and eye not in assigned.values():
                assigned[number] = eye
        for eye in eyes:
            if eye not in assigned.values():
                assigned[len(self._tracks)] = eye
                self._tracks.append(_Track(len(self._tracks)))
        return assigned


def _correlate(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The normalized cross-correlation of two thumbnails; 0 if one is missing or uniform."""
    if first is None or second is None or second.min() == second.max():
        return 0.0
    return cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item()


def _list_values(eye: EyeObservation) -> tuple:
    """The fields of a `Measurement` that follow `status`."""
    pupil, limbus = eye.pupil, eye.limbus_ellipse
    return (
        *(pupil.x, pupil.y, 2 * pupil.major, 2 * pupil.major, 2 * pupil.minor, pupil.angle),
        *(eye.limbus.x, eye.limbus.y, 2 * limbus.major, pupil.major / limbus.major, eye.eyelid_aperture),
        *(eye.pupil_visible, eye.confidence),
    )
