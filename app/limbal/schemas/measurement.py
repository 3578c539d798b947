"""One row of `limbal track`."""

from dataclasses import dataclass
from typing import Literal

from limbal.schemas.options import Eye

TrackStatus = Literal["ok", "blink", "lost"]


@dataclass(frozen=True, slots=True)
class Measurement:
    """One eye in one frame, in pixels. The fields after `status` are None unless that is `ok`.

    Attributes:
        pupil_diameter: the major axis of the whole pupil, which gaze does not shorten.
        pupil_major, pupil_minor: the full lengths of its axes.
        pupil_angle: the direction of the major axis, in degrees from +x towards +y.
        eyelid_aperture: the length of the limbus's vertical diameter that lies between the eyelids.
    """

    frame: int
    time_seconds: float | None
    track: int
    eye: Eye | None
    status: TrackStatus
    pupil_x: float | None = None
    pupil_y: float | None = None
    pupil_diameter: float | None = None
    pupil_major: float | None = None
    pupil_minor: float | None = None
    pupil_angle: float | None = None
    limbus_x: float | None = None
    limbus_y: float | None = None
    limbus_diameter: float | None = None
    pupil_iris_ratio: float | None = None
    eyelid_aperture: float | None = None
    pupil_visible: bool | None = None
    confidence: float | None = None
