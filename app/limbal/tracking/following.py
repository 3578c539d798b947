"""Finds the irises of one frame: where they were in the previous frame, or else with the detector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from limbal.detection.refinement import CropPrediction, IrisDetection, refine_proposal
from limbal.errors import NoIris, UnreadableImage, UnsupportedFormat
from limbal.formats.capture import Capture
from limbal.geometry import Circle, Ellipse, Eyelids
from limbal.imaging.eyelids import fit_eyelids
from limbal.imaging.masks import compute_sigmoid
from limbal.imaging.polar import is_pupil_edge_visible
from limbal.imaging.sampling import Window, sample_points
from limbal.imaging.source import SourceImage
from limbal.inference.preprocessing import DETECTOR_SIZE
from limbal.inference.session import ModelSession
from limbal.pipeline import Pipeline
from limbal.schemas.options import Eye
from limbal.schemas.parameters import ImageParameters, TrackParameters
from limbal.tracking.pupil import PupilFit, fit_pupil_edge

# The detector runs on every frame whose index is a multiple of this, to find an eye that enters the frame.
DETECTION_INTERVAL = 16
# An iris is followed while its objectness logit is above this, or within the margin of its value at detection.
MIN_OBJECTNESS_LOGIT, OBJECTNESS_MARGIN = 0.0, 2.0
# A pupil can be measured if this fraction of its height lies between the eyelids, or this fraction of its edge shows.
MIN_UNCOVERED_FRACTION, MIN_EDGE_SUPPORT = 0.75, 0.3
THUMBNAIL_SIZE, THUMBNAIL_SIDE = 16, 4.0  # pixels, and iris radii
CLOSE_UP_SIDE = 6.0  # iris radii

# Opening a session takes as long as several frames, so a pipeline's recordings share one.
_SESSIONS: WeakKeyDictionary[Pipeline, ModelSession] = WeakKeyDictionary()
_DIAMETER_POSITIONS = np.linspace(-63 / 64, 63 / 64, 64, dtype=np.float32)[None]


class Target(NamedTuple):
    limbus: Circle
    min_objectness: float


class FollowingState(NamedTuple):
    """All that one frame passes on to the next. `eye_count` is the most eyes that any frame has shown."""

    targets: tuple[Target, ...] = ()
    eye_count: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class EyeObservation:
    """One iris in one frame, in pixels.

    Attributes:
        openness: at least 1 if the eyelids leave enough of the pupil to measure it.
        thumbnail: the uint8 eye with its corners, which tells a subject's two eyes apart.
        side: None unless the detector ran on this frame.
        has_partner: whether `side` follows from the other eye, open or closed, and not only from the frame's layout.
    """

    target: Target
    pupil: Ellipse
    limbus_ellipse: Ellipse
    eyelids: Eyelids
    eyelid_aperture: float
    openness: float
    pupil_visible: bool
    confidence: float
    thumbnail: np.ndarray
    side: Eye | None = None
    has_partner: bool = False

    @property
    def limbus(self) -> Circle:
        return self.target.limbus


class FrameObservation(NamedTuple):
    """`thumbnail` is the whole frame, or None if it could not be decoded."""

    eyes: list[EyeObservation]
    eye_count: int
    shows_closed_eye: bool = False
    thumbnail: np.ndarray | None = None

    @property
    def state(self) -> FollowingState:
        return FollowingState(tuple(eye.target for eye in self.eyes), self.eye_count)


class EyeFollower:
    """It holds no state of a recording, so that any process can observe any frame.

    Only a drawing needs `fits_eyelids`, which costs a tenth of a frame's time.
    """

    def __init__(self, pipeline: Pipeline, parameters: TrackParameters, fits_eyelids: bool = False) -> None:
        self.pipeline, self.parameters, self.fits_eyelids = pipeline, parameters, fits_eyelids
        self._image_parameters = ImageParameters(mirrored=parameters.mirrored, bit_depth=parameters.bit_depth)
        if pipeline not in _SESSIONS:
            _SESSIONS[pipeline] = ModelSession(pipeline.load_model("segmenter"))
        self._model = _SESSIONS[pipeline]

    def observe_frame(self, capture: Capture | None, index: int, state: FollowingState) -> FrameObservation:
        if not (source := self.decode_frame(capture)):
            return FrameObservation([], state.eye_count)
        is_detection_frame = index % DETECTION_INTERVAL == 0
        eyes = [] if is_detection_frame else self._follow_targets(source, state.targets, [])
        shows_closed_eye = False
        if len(eyes) < max(state.eye_count, 1):
            eyes, shows_closed_eye = self._detect_eyes(source, eyes)
        if is_detection_frame:
            eyes = self._follow_targets(source, state.targets, eyes)
        eye_count = max(state.eye_count, len(eyes) + shows_closed_eye)
        thumbnail = cv2.resize(source.grey, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        return FrameObservation(eyes, eye_count, shows_closed_eye, thumbnail)

    def detect_closed_eye(self, capture: Capture | None, limbus: Circle) -> bool:
        """Whether a close-up of the frame about `limbus` shows a closed eye."""
        if not (source := self.decode_frame(capture)):
            return False
        window = Window.from_centre(limbus.x, limbus.y, CLOSE_UP_SIDE * limbus.r, DETECTOR_SIZE)
        try:
            self.pipeline.locate_irises(
                Capture(source.sample_grey(window)), self._image_parameters, needs_contours=False
            )
        except NoIris as error:
            return error.reason == "eye_closed"
        return False

    def decode_frame(self, capture: Capture | None) -> SourceImage | None:
        try:
            return self.pipeline.decode_source(capture, self._image_parameters)[0] if capture else None
        except UnreadableImage, UnsupportedFormat:
            return None

    def _follow_targets(
        self, source: SourceImage, targets: Sequence[Target], known_eyes: list[EyeObservation]
    ) -> list[EyeObservation]:
        """`known_eyes`, and each other iris that is still near its target."""
        eyes = list(known_eyes)
        for limbus, min_objectness in targets:
            if find_overlapping_eye(limbus, known_eyes):
                continue
            detection = refine_proposal(self._model, source, self._model.crop_spec, limbus, min_objectness)
            if detection and not find_overlapping_eye(detection.limbus, eyes):
                eyes.append(self._measure_eye(source, detection, min_objectness))
        return eyes

    def _detect_eyes(
        self, source: SourceImage, followed_eyes: list[EyeObservation]
    ) -> tuple[list[EyeObservation], bool]:
        """`followed_eyes` and the detected ones, with their sides; and whether the frame shows a closed eye."""
        try:
            located = self.pipeline.locate_irises(Capture(source.pixels), self._image_parameters, needs_contours=False)
        except NoIris as error:
            return followed_eyes, error.reason == "eye_closed" and not followed_eyes
        eyes = list(followed_eyes)
        for iris, label in zip(located.irises, located.labels, strict=True):
            if eye := find_overlapping_eye(iris.limbus, eyes):
                eyes.remove(eye)
            # The crop is centred on a fitted limbus, as a followed one is. Otherwise the detector's interval would
            # show as a periodic error in the measurements.
            elif detection := refine_proposal(self._model, source, self._model.crop_spec, iris.limbus, -math.inf):
                min_objectness = min(detection.prediction.objectness_logit - OBJECTNESS_MARGIN, MIN_OBJECTNESS_LOGIT)
                eye = self._measure_eye(source, detection, min_objectness)
            if eye:
                has_partner = label.roll_degrees is not None or iris.closed_partner is not None
                eyes.append(replace(eye, side=label.eye, has_partner=has_partner))
        return eyes, len(eyes) == 1 and located.irises[0].closed_partner is not None

    def _measure_eye(self, source: SourceImage, detection: IrisDetection, min_objectness: float) -> EyeObservation:
        prediction, limbus = detection.prediction, detection.limbus
        pupil_visible = is_pupil_edge_visible(source.grey, detection.pupil.circle, limbus)
        pupil, edge_support = (
            fit_pupil_edge(source.grey, detection) if pupil_visible else PupilFit(detection.pupil, 0.0)
        )
        uncovered_fraction = _measure_uncovered_fraction(pupil.circle, prediction)
        eyelids = Eyelids()
        if self.fits_eyelids:
            eyelids = fit_eyelids(prediction.visible_logits, prediction.limbus_logits, prediction.region_window, limbus)
        return EyeObservation(
            target=Target(limbus, min_objectness),
            pupil=pupil,
            limbus_ellipse=detection.limbus_ellipse,
            eyelids=eyelids,
            eyelid_aperture=2 * limbus.r * _measure_uncovered_fraction(limbus, prediction),
            openness=max(uncovered_fraction / MIN_UNCOVERED_FRACTION, edge_support / MIN_EDGE_SUPPORT),
            pupil_visible=pupil_visible,
            confidence=detection.confidence,
            thumbnail=source.sample_grey(
                Window.from_centre(limbus.x, limbus.y, THUMBNAIL_SIDE * limbus.r, THUMBNAIL_SIZE)
            ),
        )


def find_overlapping_eye(limbus: Circle, eyes: Sequence[EyeObservation]) -> EyeObservation | None:
    return next((eye for eye in eyes if limbus.compute_centre_distance(eye.limbus) < limbus.r + eye.limbus.r), None)


def _measure_uncovered_fraction(circle: Circle, prediction: CropPrediction) -> float:
    """The fraction of the circle's vertical diameter that lies between the eyelids."""
    circle = prediction.region_window.map_circle_from_image(circle)
    y = circle.y + circle.r * _DIAMETER_POSITIONS
    logits = sample_points(prediction.visible_logits, np.full_like(y, circle.x), y)
    return cv2.mean(compute_sigmoid(logits))[0]
