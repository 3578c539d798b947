"""Finds every iris, from coarse to fine: the detection model proposes, and a segmentation model verifies."""

from dataclasses import dataclass, field, replace

from limbal.detection.eye_pairs import MAX_EYE_DISTANCE, is_close_up, is_eye_pair
from limbal.detection.proposals import Proposal, build_detection_window, generate_proposals, magnify_proposal
from limbal.detection.refinement import IrisDetection, refine_proposal
from limbal.detection.verification import MAX_LOGIT, Features, compute_features, compute_min_objectness
from limbal.errors import NoIris, TooLarge
from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.sampling import Window
from limbal.imaging.source import SourceImage
from limbal.inference.preprocessing import COARSE_SIZE, DETECTOR_SIZE
from limbal.inference.session import ModelSession
from limbal.schemas.options import MAX_IRIS_COUNT

# The image's longer side at each pyramid level. The fine levels run only while the coarser ones find no eye pair.
FINE_SIZES = (256, 512)
# The coarse level counts only if every proposal has this logit, and a radius of this fraction of the longer side.
MIN_COARSE_LOGIT, MIN_COARSE_RADIUS = 3.0, 0.07
MIN_RADIUS = 4.5  # pixels
MIN_LONE_IRIS_CONFIDENCE = 0.65  # to end the search
# Input pixels: a smaller coarse proposal is dropped, and a smaller one of any level is magnified.
MIN_RELIABLE_RADIUS, MIN_PRECISE_RADIUS = 2.8, 6.0
MIN_MAGNIFIED_LOGIT = -2.5
MAX_REJECTIONS_PER_LEVEL = 4
# An iris within this many radii of where a cropped record puts it needs little other evidence.
MAX_RECORD_DISTANCE, MIN_RECORD_OBJECTNESS = 0.2, -7.0
# Input pixels: the iris radius at which the second eye is searched, and the height of that search.
PARTNER_SEARCH_RADIUS, PARTNER_SEARCH_HEIGHT = 4.7, 96
# A closed eye's estimated radius is too coarse to compare, so only its distance counts; in iris radii.
MIN_CLOSED_PARTNER_DISTANCE = 4.5
CONFIDENT_CLOSED_EYE_LOGIT = 1.5


@dataclass
class _SearchState:
    image: SourceImage
    detections: list[IrisDetection] = field(default_factory=list)
    closed_eyes: list[Proposal] = field(default_factory=list)
    undersized_radius: float | None = None
    has_unverified_proposals: bool = False  # at the last level: hints of further irises that it could not confirm


class IrisDetector:
    def __init__(self, detection_model: ModelSession, segmentation_model: ModelSession) -> None:
        self.detection_model, self.segmentation_model = detection_model, segmentation_model

    def detect_irises(self, image: SourceImage) -> list[IrisDetection]:
        """Every iris in `image`, in descending order of confidence. Raises `NoIris` if there is none."""
        if image.pixels.ndim == 3 and not self.segmentation_model.chroma_scale:
            image = SourceImage(compute_red_weighted_grey(image.pixels), image.expected_limbus, image.quarter_turns)
        state = _SearchState(image)
        self._search_pyramid(state)
        if not state.detections:
            raise _build_no_iris_error(state)
        if len(state.detections) == 1 and (partner := _find_closed_partner(state)):
            return [replace(state.detections[0], closed_partner=partner)]
        return sorted(state.detections, key=lambda detection: -detection.confidence)

    def verify_proposal(self, image: SourceImage, estimate: Circle, features: Features) -> IrisDetection | None:
        min_objectness = compute_min_objectness(self.detection_model.verifier, features)
        return self._refine_circle(image, estimate, min_objectness) if min_objectness < MAX_LOGIT else None

    def _search_pyramid(self, state: _SearchState) -> None:
        image, detections = state.image, state.detections
        if expected := image.expected_limbus:
            detection = self._refine_circle(image, expected, MIN_RECORD_OBJECTNESS)
            if detection and detection.limbus.compute_max_distance(expected) < MAX_RECORD_DISTANCE * expected.r:
                detections.append(detection)
                return
        deferred: list[Proposal] = []
        for size in (COARSE_SIZE, DETECTOR_SIZE, *FINE_SIZES):
            window = build_detection_window(image.content_box, size)
            if size in FINE_SIZES and window.scale < 1:
                return
            proposals = self._propose_irises(state, window)
            if size == COARSE_SIZE and not _are_unambiguous(proposals, size * window.scale):
                min_radius = MIN_RELIABLE_RADIUS * window.scale
                deferred = [
                    proposal
                    for proposal in proposals
                    if proposal.logit >= MIN_COARSE_LOGIT and proposal.limbus.r >= min_radius
                ]
                continue
            previous_count = len(detections)
            proposals = self._examine_proposals(state, proposals, window)
            if size == DETECTOR_SIZE and not detections:
                self._verify_proposals(state, deferred)
            if len(detections) == 1 and not previous_count:
                if is_close_up(detections[0].limbus, image):
                    return
                self._search_partner(state)
            state.has_unverified_proposals = sum(not _overlaps_any(limbus, detections) for _, limbus in proposals) > 2
            if _is_search_complete(state):
                return

    def _search_partner(self, state: _SearchState) -> None:
        window = _build_partner_window(state.detections[0].limbus)
        self._examine_proposals(state, self._propose_irises(state, window), window)

    def _propose_irises(self, state: _SearchState, window: Window) -> list[Proposal]:
        irises, closed_eyes = generate_proposals(self.detection_model, state.image, window)
        state.closed_eyes += closed_eyes
        return irises

    def _examine_proposals(self, state: _SearchState, proposals: list[Proposal], window: Window) -> list[Proposal]:
        """Verify the proposals of irises that are not yet detected, and return them.

        Those that are small on `window` are magnified first. That costs a sixth of a repeated segmentation pass.
        """
        magnified = [
            magnify_proposal(self.detection_model, state.image, proposal)
            if proposal.limbus.r < MIN_PRECISE_RADIUS * window.scale and proposal.logit > MIN_MAGNIFIED_LOGIT
            else proposal
            for proposal in proposals
            if not _overlaps_any(proposal.limbus, state.detections)
        ]
        magnified.sort(key=lambda proposal: -proposal.logit)
        self._verify_proposals(state, magnified)
        return magnified

    def _verify_proposals(self, state: _SearchState, proposals: list[Proposal]) -> None:
        detections, rejection_count = state.detections, 0
        for proposal in proposals:
            if rejection_count == MAX_REJECTIONS_PER_LEVEL:
                return
            if _overlaps_any(proposal.limbus, detections):
                continue
            features = compute_features(proposal, proposals, detections, state.image)
            detection = self.verify_proposal(state.image, proposal.limbus, features)
            radius = (detection or proposal).limbus.r
            if detection and radius >= MIN_RADIUS and not _overlaps_any(detection.limbus, detections):
                detections.append(detection)
                if len(detections) > MAX_IRIS_COUNT:
                    raise TooLarge(f"The image shows more than the limit of {MAX_IRIS_COUNT} irises.")
                continue
            rejection_count += 1
            if radius < MIN_RADIUS and (detection or proposal.logit > 0):
                state.undersized_radius = radius

    def _refine_circle(self, image: SourceImage, estimate: Circle, min_objectness: float) -> IrisDetection | None:
        model = self.segmentation_model
        return refine_proposal(model, image, model.crop_spec, estimate, min_objectness)


def _are_unambiguous(proposals: list[Proposal], longer_side: float) -> bool:
    return all(logit >= MIN_COARSE_LOGIT and limbus.r >= MIN_COARSE_RADIUS * longer_side for logit, limbus in proposals)


def _overlaps_any(circle: Circle, detections: list[IrisDetection]) -> bool:
    return any(circle.compute_centre_distance(other.limbus) < circle.r + other.limbus.r for other in detections)


def _build_partner_window(limbus: Circle) -> Window:
    width, scale = round(2 * MAX_EYE_DISTANCE * PARTNER_SEARCH_RADIUS), limbus.r / PARTNER_SEARCH_RADIUS
    x, y = limbus.x - scale * (width - 1) / 2, limbus.y - scale * (PARTNER_SEARCH_HEIGHT - 1) / 2
    return Window(x, y, scale, width, PARTNER_SEARCH_HEIGHT)


def _is_search_complete(state: _SearchState) -> bool:
    """Whether one subject's eyes are accounted for. In a group, smaller faces may remain."""
    match state.detections:
        case [lone]:
            return lone.confidence >= MIN_LONE_IRIS_CONFIDENCE or _find_closed_partner(state) is not None
        case [first, second]:
            return is_eye_pair(first.limbus, second.limbus) and not state.has_unverified_proposals
    return False


def _find_closed_partner(state: _SearchState) -> Circle | None:
    """The closed eye beside a lone iris, unless there is one on each side."""
    limbus = state.detections[0].limbus
    candidates = [
        circle
        for logit, circle in state.closed_eyes
        if logit >= CONFIDENT_CLOSED_EYE_LOGIT
        and MIN_CLOSED_PARTNER_DISTANCE < circle.compute_centre_distance(limbus) / limbus.r < MAX_EYE_DISTANCE
    ]
    return candidates[0] if len({circle.x > limbus.x for circle in candidates}) == 1 else None


def _build_no_iris_error(state: _SearchState) -> NoIris:
    if state.undersized_radius is not None:
        message = f"The iris radius, about {state.undersized_radius:.1f} px, is below the minimum of {MIN_RADIUS} px."
        return NoIris(message, reason="too_small")
    if any(logit >= CONFIDENT_CLOSED_EYE_LOGIT for logit, _ in state.closed_eyes):
        return NoIris("No iris was found: the eye is closed.", reason="eye_closed")
    return NoIris("No iris was found in the image.")
