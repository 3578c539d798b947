"""Labels that one round's models make for the next round, and their false positives as hard negatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse
from limbal.imaging.fitting import compute_elliptical_radius, fit_moment_ellipse
from limbal.imaging.masks import compute_expected_iou, compute_sigmoid, keep_largest_component
from limbal.imaging.sampling import Window, warp_affine
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import read_model
from limbal.inference.preprocessing import ANCHOR_RADIUS, DETECTOR_STRIDE, FAST_CROP
from limbal.inference.session import ModelSession
from training.data.extraction import Annotation
from training.data.labels import label_from_limbus, label_from_masks
from training.data.samples import Eye, EyeState, Sample

# The longer side of the detection network's input.
CLOSE_UP_SIZES, FACE_SIZES = (64, 128), (128, 256, 512)
# Far lower than at inference, so that near misses become hard negatives too.
MIN_PROPOSAL_LOGIT, PROPOSALS_PER_SIZE = -4.0, 5
MIN_CLOSED_LOGIT = -1.5
# Of the detection logit plus the objectness logit.
MIN_SCORE, MIN_PAIR_SCORE = 0.0, 6.0
# In limbus radii: the distance between the two irises of a face.
MIN_EYE_DISTANCE, MAX_EYE_DISTANCE = 8.0, 14.5
MAX_RADIUS_RATIO, MAX_ROLL = 1.3, math.radians(25)
# Expected IoU, below which a predicted mask is not used.
MIN_VISIBLE_CONFIDENCE, MIN_PUPIL_CONFIDENCE = 0.88, 0.7
# A box whose size differs by a larger fraction from the predicted mask's stays a plain box.
MAX_BOX_STRETCH = 0.25
ZOOMS = (0.94, 1.05)


@dataclass(frozen=True)
class Candidate:
    limbus: Circle
    score: float


class PseudoLabeler:
    """Masks are averaged over mirrored and zoomed crops, which is more exact than any one prediction."""

    def __init__(self, models_directory: Path) -> None:
        self._detector = ModelSession(read_model(models_directory, "locator"))
        self._segmenter = ModelSession(read_model(models_directory, "segmenter"))

    def annotate_close_up(self, image: np.ndarray) -> Annotation | None:
        """Label the best iris. Any other confident one is ignored in training."""
        source = SourceImage(image)
        candidates = self._verify_proposals(source, self._propose_circles(source, CLOSE_UP_SIZES))
        best = max(candidates, key=lambda candidate: candidate.score, default=None)
        if best is None or best.score < MIN_SCORE:
            return None
        others = [each for each in candidates if each.limbus.compute_centre_distance(best.limbus) > 2 * best.limbus.r]
        ignored = [Eye(each.limbus, EyeState.IGNORED) for each in others if each.score > MIN_PAIR_SCORE]
        return Annotation(image, [self._label_iris(image, best.limbus)], ignored, [each.limbus for each in others])

    def annotate_face(self, image: np.ndarray) -> Annotation | None:
        """Label the best pair of irises. All other proposals are hard negatives."""
        source = SourceImage(image)
        proposals = self._propose_circles(source, FACE_SIZES)
        candidates = [each for each in self._verify_proposals(source, proposals) if each.score > MIN_SCORE]
        pair = _select_pair(candidates, MIN_PAIR_SCORE)
        if not pair:
            return None
        irises = [self._label_iris(image, each.limbus) for each in pair]
        return Annotation(image, irises, hard_negatives=[each.limbus for each in proposals], category="face")

    def annotate_without_iris(self, image: np.ndarray, closed_eye_count: int) -> Annotation:
        """Locate the `closed_eye_count` closed eyes. All iris proposals are hard negatives."""
        source, sizes = SourceImage(image), CLOSE_UP_SIZES if closed_eye_count == 1 else (*CLOSE_UP_SIZES, 256)
        candidates = self._propose_circles(source, sizes, has_closed_eyes=True) if closed_eye_count else []
        candidates = [each for each in candidates if each.score > MIN_CLOSED_LOGIT]
        if closed_eye_count == 2:
            closed = _select_pair(candidates, 2 * MIN_CLOSED_LOGIT)
        else:  # the eye of a close-up is not a small detail of it
            candidates = [each for each in candidates if each.limbus.r > 0.06 * max(image.shape)]
            closed = sorted(candidates, key=lambda each: each.score)[-1:]
        return Annotation(
            image,
            other_eyes=[Eye(each.limbus, EyeState.CLOSED) for each in closed],
            hard_negatives=[each.limbus for each in self._propose_circles(source, sizes)],
            category="close_up" if closed_eye_count == 1 else "face" if closed else "background",
            has_closed_labels=bool(closed),
        )

    def refine_box_label(self, iris: Sample, box: tuple[float, ...]) -> Sample:
        """Return the predicted masks, stretched to fit `box`, or `iris` if they disagree with it."""
        circle = self._refine_circle(SourceImage(iris.image), iris.limbus)[0]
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

    def _propose_circles(
        self, source: SourceImage, sizes: Sequence[int], *, has_closed_eyes: bool = False
    ) -> list[Candidate]:
        """Return the local maxima of the iris logit, or of the logit of an eye in either state."""
        proposals = []
        for size in sizes:
            window = Window.from_letterbox(source.grey.shape, size)
            cells = self._detector.predict(source.sample_grey(window))[0]
            logits = np.logaddexp(cells[0], cells[4]) if has_closed_eyes and len(cells) > 4 else cells[0]
            is_peak = (logits == cv2.dilate(logits, np.ones((2, 2), np.uint8))) & (logits > MIN_PROPOSAL_LOGIT)
            accepted: list[Candidate] = []
            for row, column in sorted(np.argwhere(is_peak).tolist(), key=lambda cell: -logits[cell[0], cell[1]]):
                dx, dy, log_radius = cells[1:4, row, column].tolist()
                x, y = ((i + 0.5) * DETECTOR_STRIDE - 0.5 + ANCHOR_RADIUS * d for i, d in ((column, dx), (row, dy)))
                circle = window.map_circle_to_image(Circle(x, y, ANCHOR_RADIUS * math.exp(log_radius)))
                if all(circle.compute_centre_distance(each.limbus) > 1.5 * each.limbus.r for each in accepted):
                    accepted.append(Candidate(circle, float(logits[row, column])))
            proposals += accepted[:PROPOSALS_PER_SIZE]
        return proposals

    def _verify_proposals(self, source: SourceImage, proposals: list[Candidate]) -> list[Candidate]:
        refined = (self._refine_circle(source, proposal.limbus) for proposal in proposals)
        return [Candidate(circle, each.score + logit) for each, (circle, logit) in zip(proposals, refined, strict=True)]

    def _refine_circle(self, source: SourceImage, circle: Circle) -> tuple[Circle, float]:
        """Crop twice, the second time about the predicted limbus. Return that limbus and its objectness logit."""
        for _ in range(2):
            regions, window, objectness = self._predict_crop(source, circle)
            if not (limbus := fit_moment_ellipse(regions[2])):
                return circle, -math.inf
            circle = window.map_circle_to_image(limbus.circle)
        return circle, objectness

    def _predict_crop(self, source: SourceImage, circle: Circle) -> tuple[list[np.ndarray], Window, float]:
        """Return the probabilities of the three regions, the window that they lie on, and the objectness logit."""
        window = FAST_CROP.build_window(circle)
        chroma = source.sample_chroma(window.resize(self._segmenter.chroma_scale))
        regions, _, objectness = self._segmenter.predict(source.sample_grey(window), chroma)
        planes = [compute_sigmoid(keep_largest_component(cv2.resize(plane, None, fx=2, fy=2))[0]) for plane in regions]
        return planes, window.resize(0.5), objectness.item()

    def _predict_regions(self, image: np.ndarray, circle: Circle) -> tuple[np.ndarray, Ellipse | None, Ellipse | None]:
        """Return the (H, W) probability of the visible eye, the pupil if it is certain, and the limbus."""
        total = np.zeros((3, *image.shape[:2]), np.float32)
        mirrored = replace(circle, x=image.shape[1] - 1 - circle.x)
        for pixels, sums, centre in ((image, total, circle), (cv2.flip(image, 1), total[..., ::-1], mirrored)):
            source = SourceImage(pixels)
            for zoom in ZOOMS:
                regions, window, _ = self._predict_crop(source, replace(centre, r=centre.r * zoom))
                box = window.compute_box(image.shape)
                if sums[0][box].size:
                    for plane, region in zip(sums, regions, strict=True):
                        plane[box] += window.resample_to_image(region, box) / (2 * len(ZOOMS))
        visible, pupil, limbus = total
        is_pupil_certain = compute_expected_iou(pupil) > MIN_PUPIL_CONFIDENCE
        return visible, fit_moment_ellipse(pupil) if is_pupil_certain else None, fit_moment_ellipse(limbus)


def _select_pair(candidates: list[Candidate], min_score: float) -> list[Candidate]:
    """Return the two candidates with the highest total score that are placed like the eyes of an upright face."""

    def is_eye_pair(first: Circle, second: Circle) -> bool:
        distance = first.compute_centre_distance(second)
        return (
            max(first.r, second.r) < MAX_RADIUS_RATIO * min(first.r, second.r)
            and MIN_EYE_DISTANCE < 2 * distance / (first.r + second.r) < MAX_EYE_DISTANCE
            and abs(first.y - second.y) < distance * math.sin(MAX_ROLL)
        )

    pairs = [[a, b] for a, b in combinations(candidates, 2) if is_eye_pair(a.limbus, b.limbus)]
    best = max(pairs, key=lambda pair: pair[0].score + pair[1].score, default=[])
    return best if sum(each.score for each in best) >= min_score else []
