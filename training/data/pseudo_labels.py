"""Labels that one round's models make for the next round, and their false positives as hard negatives."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from limbal.detection.eye_pairs import compute_pairing_cost, is_eye_pair
from limbal.detection.proposals import Proposal, build_detection_window, generate_proposals
from limbal.detection.refinement import predict_crop, refine_crop
from limbal.geometry import Circle, Ellipse
from limbal.imaging.fitting import compute_elliptical_radius, fit_moment_ellipse
from limbal.imaging.masks import compute_expected_iou, compute_sigmoid
from limbal.imaging.sampling import warp_affine
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import load_model
from limbal.inference.session import ModelSession
from training.data.extraction import Annotation
from training.data.labels import label_from_limbus, label_from_masks
from training.data.samples import Eye, EyeState, Sample

TEACHER_MODELS = ("locator", "segmenter")
# The longer side of the detection network's input.
CLOSE_UP_SIZES, FACE_SIZES = (64, 128), (128, 256, 512)
PROPOSALS_PER_SIZE, MIN_CLOSED_LOGIT = 5, -1.5
# Of the detection logit plus the objectness logit.
MIN_SCORE, MIN_PAIR_SCORE = 0.0, 6.0
# Stricter than at inference, because a wrong pair would become a label.
MAX_PAIRING_COST = 0.6
# Expected IoU, below which a predicted mask is not used.
MIN_VISIBLE_CONFIDENCE, MIN_PUPIL_CONFIDENCE = 0.88, 0.7
# A box whose size differs by a larger fraction from the predicted mask's stays a plain box.
MAX_BOX_STRETCH = 0.25
ZOOMS = (0.94, 1.05)


class PseudoLabeler:
    """Masks are averaged over mirrored and zoomed crops, which is more exact than any one prediction."""

    def __init__(self, models_directory: Path) -> None:
        self._detector = ModelSession(load_model(models_directory, "locator"))
        self._segmenter = ModelSession(load_model(models_directory, "segmenter"))
        self._crop_spec = self._segmenter.crop_spec

    def annotate_close_up(self, image: np.ndarray) -> Annotation | None:
        """Label the best iris. Any other confident one is ignored in training."""
        source = SourceImage(image)
        candidates = self._verify_proposals(source, self._propose_circles(source, CLOSE_UP_SIZES)[0])
        if not candidates or candidates[0].logit < MIN_SCORE:
            return None
        best, *others = candidates
        distant = [other for other in others if other.limbus.compute_centre_distance(best.limbus) > 2 * best.limbus.r]
        ignored = [Eye(limbus, EyeState.IGNORED) for logit, limbus in distant if logit > MIN_PAIR_SCORE]
        return Annotation(image, [self._label_iris(image, best.limbus)], ignored, [limbus for _, limbus in distant])

    def annotate_face(self, image: np.ndarray) -> Annotation | None:
        """Label the best pair of irises. All other proposals are hard negatives."""
        source = SourceImage(image)
        proposals = self._propose_circles(source, FACE_SIZES)[0]
        candidates = [proposal for proposal in self._verify_proposals(source, proposals) if proposal.logit > MIN_SCORE]
        if not (pair := _select_pair(candidates, MIN_PAIR_SCORE)):
            return None
        irises = [self._label_iris(image, limbus) for _, limbus in pair]
        return Annotation(image, irises, hard_negatives=[limbus for _, limbus in proposals], category="face")

    def annotate_without_iris(self, image: np.ndarray, closed_eye_count: int) -> Annotation:
        """Locate the `closed_eye_count` closed eyes. All iris proposals are hard negatives."""
        sizes = CLOSE_UP_SIZES if closed_eye_count == 1 else (*CLOSE_UP_SIZES, 256)
        irises, closed_eyes = self._propose_circles(SourceImage(image), sizes)
        # The teacher may take a closed eye for an open one.
        candidates = _merge_proposals(
            [proposal for proposal in closed_eyes + irises if proposal.logit > MIN_CLOSED_LOGIT]
        )
        if closed_eye_count == 2:
            closed = _select_pair(candidates, 2 * MIN_CLOSED_LOGIT)
        else:  # the eye of a close-up is not a small detail of it
            closed = [proposal for proposal in candidates if proposal.limbus.r > 0.06 * max(image.shape)]
            closed = closed[:closed_eye_count]
        return Annotation(
            image,
            other_eyes=[Eye(limbus, EyeState.CLOSED) for _, limbus in closed],
            hard_negatives=[limbus for _, limbus in irises],
            category="close_up" if closed_eye_count == 1 else "face" if closed else "background",
            has_closed_labels=bool(closed),
        )

    def refine_box_label(self, iris: Sample, box: tuple[float, ...]) -> Sample:
        """Return the predicted masks, stretched to fit `box`, or `iris` if they disagree with it."""
        circle = (
            refine_crop(self._segmenter, SourceImage(iris.image), self._crop_spec, iris.limbus, 0)[1] or iris.limbus
        )
        visible, pupil, limbus = self._predict_regions(iris.image, circle)
        left, top, width, height = cv2.boundingRect((visible > 0.5).view(np.uint8))
        x0, y0, x1, y1 = box
        scale_x, scale_y = width / (x1 - x0), height / (y1 - y0)
        if limbus is None or max(abs(scale_x - 1), abs(scale_y - 1)) > MAX_BOX_STRETCH:
            return iris
        from_box = np.array([[scale_x, 0, left - scale_x * x0], [0, scale_y, top - scale_y * y0]])
        x = x0 + (limbus.x - left) / scale_x
        limbus = replace(limbus, x=x, major=limbus.major / scale_x, minor=limbus.minor / scale_x)
        return label_from_masks(iris.image, warp_affine(visible, from_box, *visible.shape[::-1]), limbus, pupil)

    def refine_limbus_label(self, iris: Sample) -> Sample:
        """Return the predicted masks, moved onto the labelled limbus, or `iris` if they disagree with it."""
        visible, pupil, predicted = self._predict_regions(iris.image, iris.limbus)
        circle = iris.limbus
        if predicted is None or predicted.circle.compute_max_distance(circle) > 0.12 * circle.r:
            return iris
        scale = circle.r / predicted.circle.r
        limbus = Ellipse(circle.x, circle.y, predicted.major * scale, predicted.minor * scale, predicted.angle)
        visible *= compute_elliptical_radius(limbus, *np.indices(visible.shape, np.float32)[::-1]) < 1.03
        return label_from_masks(iris.image, visible, limbus, pupil)

    def _label_iris(self, image: np.ndarray, circle: Circle) -> Sample:
        visible, pupil, limbus = self._predict_regions(image, circle)
        if limbus is None or compute_expected_iou(visible) < MIN_VISIBLE_CONFIDENCE:
            return label_from_limbus(image, limbus or Ellipse.from_circle(circle), 0.12)
        return label_from_masks(image, visible, limbus, pupil)

    def _propose_circles(self, source: SourceImage, sizes: Sequence[int]) -> tuple[list[Proposal], list[Proposal]]:
        """Return the proposals of irises and of closed eyes. The weak ones become hard negatives too."""
        irises, closed_eyes = [], []
        for size in sizes:
            proposals = generate_proposals(self._detector, source, build_detection_window(source.content_box, size))
            irises += proposals[0][:PROPOSALS_PER_SIZE]
            closed_eyes += proposals[1][:PROPOSALS_PER_SIZE]
        return _merge_proposals(irises), closed_eyes

    def _verify_proposals(self, source: SourceImage, proposals: list[Proposal]) -> list[Proposal]:
        """Return the refined circles, in descending order of the sum of the two networks' logits."""
        candidates = []
        for logit, estimate in proposals:
            prediction, limbus = refine_crop(self._segmenter, source, self._crop_spec, estimate, MIN_SCORE - logit)
            if limbus:
                candidates.append(Proposal(logit + prediction.objectness_logit, limbus))
        return _merge_proposals(candidates)

    def _predict_regions(self, image: np.ndarray, circle: Circle) -> tuple[np.ndarray, Ellipse | None, Ellipse | None]:
        """Return the (H, W) probability of the visible eye, the pupil if it is certain, and the limbus."""
        total = np.zeros((3, *image.shape[:2]), np.float32)
        mirrored = replace(circle, x=image.shape[1] - 1 - circle.x)
        for pixels, sums, centre in ((image, total, circle), (cv2.flip(image, 1), total[..., ::-1], mirrored)):
            source = SourceImage(pixels)
            for zoom in ZOOMS:
                crop_window = self._crop_spec.build_window(replace(centre, r=centre.r * zoom))
                prediction = predict_crop(self._segmenter, source, crop_window)
                regions = prediction.visible_logits, prediction.pupil_logits, prediction.limbus_logits
                box = crop_window.compute_box(image.shape)
                if sums[0][box].size:
                    for plane, logits in zip(sums, regions, strict=True):
                        probabilities = prediction.region_window.resample_to_image(compute_sigmoid(logits), box)
                        plane[box] += probabilities / (2 * len(ZOOMS))
        visible, pupil, limbus = total
        is_pupil_certain = compute_expected_iou(pupil) > MIN_PUPIL_CONFIDENCE
        return visible, fit_moment_ellipse(pupil) if is_pupil_certain else None, fit_moment_ellipse(limbus)


def _merge_proposals(proposals: list[Proposal]) -> list[Proposal]:
    """Keep the strongest of those that describe the same circle, in descending order of logit."""
    merged: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.logit):
        if all(proposal.limbus.compute_max_distance(limbus) > 0.5 * limbus.r for _, limbus in merged):
            merged.append(proposal)
    return merged


def _select_pair(candidates: list[Proposal], min_score: float) -> list[Proposal]:
    """Return the two candidates with the highest total logit that are placed like the eyes of an upright face."""
    pairs = [
        [first, second]
        for first, second in combinations(candidates, 2)
        if is_eye_pair(first.limbus, second.limbus)
        and compute_pairing_cost(first.limbus, second.limbus) < MAX_PAIRING_COST
    ]
    best = max(pairs, key=lambda pair: pair[0].logit + pair[1].logit, default=[])
    return best if sum(logit for logit, _ in best) >= min_score else []
