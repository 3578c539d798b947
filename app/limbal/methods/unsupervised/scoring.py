"""Which proposals are irises: a linear score of their features, under three hypotheses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.sampling import CropSpec, Window
from limbal.methods.unsupervised.coefficients import COEFFICIENTS, INTERCEPTS, MAX_CROP_SCORES
from limbal.methods.unsupervised.features import LEVEL_OFFSET, CropMeasurement, compute_context_features, measure_crop
from limbal.methods.unsupervised.proposals import generate_proposals
from limbal.methods.unsupervised.pupil import estimate_constricted_pupil
from limbal.methods.unsupervised.sampler import ContentSampler

MIN_SCORE = -0.6
MIN_PROPOSAL_VOTES = 0.04
# A pupil with fewer votes than the first is not used. Under a flash it needs the second, which no collarette reaches.
MIN_PUPIL_VOTES, MIN_FLASH_PUPIL_VOTES = 0.25, 0.55
MAX_CROP_COUNT = 6
SCORING_CROP = CropSpec(56, 22.0)


class Hypothesis(IntEnum):
    """The columns of COEFFICIENTS."""

    VISIBLE_PUPIL = 0
    DARK_IRIS = 1  # in colour only: in infrared a dark disc without a pupil is the pupil itself
    FLASH = 2  # a constricted pupil that is largely hidden by the glint


@dataclass(frozen=True)
class Candidate:
    """The circles are in image pixels. `pupil` is None if none was found; only its centre holds if `is_constricted`."""

    limbus: Circle
    pupil: Circle | None
    is_constricted: bool
    score: float


class ProposalSet:
    """The proposals in `window`, as `limbi` in image pixels, and their features."""

    def __init__(self, sampler: ContentSampler, window: Window) -> None:
        overview = sampler.sample_compressed(window)
        grey = compute_red_weighted_grey(overview)
        proposals = [proposal for proposal in generate_proposals(grey, window) if proposal.votes > MIN_PROPOSAL_VOTES]
        levels = np.sort(grey, None, kind="stable")
        darkest, brightest = levels[[len(levels) // 100, -len(levels) // 100]].tolist()
        self._sampler, self._level_span = sampler, brightest - darkest + LEVEL_OFFSET
        self.limbi = [proposal.limbus for proposal in proposals]
        self.is_possible = np.array([overview.ndim == 3 or case != Hypothesis.DARK_IRIS for case in Hypothesis])
        self.context_features = (
            compute_context_features(overview, window, proposals, (darkest, self._level_span)) if proposals else {}
        )

    def measure_crop(self, limbus: Circle) -> CropMeasurement:
        window = SCORING_CROP.build_window(limbus)
        crop = compute_red_weighted_grey(self._sampler.sample_compressed(window))
        return measure_crop(crop, window, limbus, self._level_span)


def find_candidates(
    sampler: ContentSampler, window: Window, can_coexist: Callable[[Circle, Circle], bool]
) -> list[Candidate]:
    """The best iris in `window`, then the others that `can_coexist` with each better one, by descending score."""
    proposals = ProposalSet(sampler, window)
    if not proposals.limbi:
        return []
    context_scores = _compute_scores(proposals.context_features) + np.where(proposals.is_possible, INTERCEPTS, -np.inf)
    # A proposal that would lose even with the crop features of a clear iris gets no crop.
    upper_bounds = (context_scores + MAX_CROP_SCORES).max(1)
    candidates: list[Candidate] = []
    crop_count = 0
    for index in np.argsort(-upper_bounds).tolist():
        limbus, bound = proposals.limbi[index], upper_bounds[index]
        if bound < MIN_SCORE or crop_count == MAX_CROP_COUNT:
            break
        if all(bound > other.score or can_coexist(other.limbus, limbus) for other in candidates):
            candidate = _build_candidate(limbus, proposals.measure_crop(limbus), context_scores[index])
            candidates, crop_count = suppress_conflicts([*candidates, candidate], can_coexist), crop_count + 1
    return candidates


def _compute_scores(features: Mapping[str, np.ndarray | float]) -> np.ndarray:
    """(..., 3) sums under each hypothesis."""
    return np.array(list(features.values())).T @ np.array([COEFFICIENTS[name] for name in features])


def _build_candidate(limbus: Circle, crop: CropMeasurement, context_scores: np.ndarray) -> Candidate:
    scores = context_scores + _compute_scores(crop.features)
    is_constricted = bool(scores.argmax() == Hypothesis.FLASH) and crop.pupil_votes < MIN_FLASH_PUPIL_VOTES
    pupil = crop.pupil if crop.pupil_votes >= MIN_PUPIL_VOTES else None
    if is_constricted and not (pupil and pupil.compute_centre_distance(crop.glint) < pupil.r):
        pupil = estimate_constricted_pupil(limbus, crop.glint)
    return Candidate(limbus, pupil, is_constricted, float(scores.max()))


def suppress_conflicts(candidates: list[Candidate], can_coexist: Callable[[Circle, Circle], bool]) -> list[Candidate]:
    """Non-maximum suppression of the candidates that reach MIN_SCORE."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        if candidate.score >= MIN_SCORE and all(can_coexist(other.limbus, candidate.limbus) for other in kept):
            kept.append(candidate)
    return kept
