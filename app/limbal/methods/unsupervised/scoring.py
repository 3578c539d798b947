"""Which proposals are irises: a linear score of their features, under two hypotheses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.sampling import CropSpec, Window
from limbal.methods.unsupervised.features import LEVEL_OFFSET, compute_context_features, compute_crop_features
from limbal.methods.unsupervised.proposals import generate_proposals
from limbal.methods.unsupervised.pupil import find_pupil, remove_glints

# Each feature's coefficient in the log odds of an iris around a visible pupil, and of a dark iris in a colour image.
COEFFICIENTS = {
    "relative_votes": (5.9, 11.2),
    "enclosing_votes": (4.6, 16.3),
    "undersize": (-3.9, -7.9),
    "oversize": (-2.7, -1.4),
    "frame_margin": (0.0, 9.5),
    "iris_asymmetry": (-4.1, -2.7),
    "centre_level": (0.0, -4.0),
    "centre_contrast": (7.4, 0.0),
    "lash_line_contrast": (3.8, 2.2),
    "skin_contrast": (5.9, 1.1),
    "sclera_shading": (2.1, 3.3),
    "skin_redness": (0.0, 16.0),
    "sclera_whiteness": (0.7, 15.1),
    "sclera_redness": (-8.1, -3.1),
    "iris_colour_contrast": (13.6, 1.3),
    "limbus_step": (0.4, 1.5),
    "glint": (3.4, 1.8),
    "iris_variation": (-2.2, 0.0),
    "pupil_votes": (3.1, 0.0),
    "pupil_offset": (-9.3, 0.0),
    "pupil_ratio_deviation": (-6.6, 0.0),
}
INTERCEPTS = np.array([-7.9, -24.2])
MIN_SCORE = -0.6
# What the crop features add for an unusually clear iris. A proposal that would lose even with this gets no crop.
MAX_CROP_SCORES = np.array([10.8, 3.0])
MIN_PROPOSAL_VOTES = 0.04
MAX_CROP_COUNT = 8
SCORING_CROP = CropSpec(56, 22.0)

# Returns an (H, W) grey or (H, W, 3) RGB uint8 crop of the image, with a gamma of 0.5.
SampleWindow = Callable[[Window], np.ndarray]


@dataclass(frozen=True)
class Candidate:
    """The circles are in image pixels. `pupil` is the best circle inside `limbus`, however few its votes."""

    limbus: Circle
    pupil: Circle
    pupil_votes: float
    score: float


def find_candidates(
    sample_window: SampleWindow, window: Window, can_coexist: Callable[[Circle, Circle], bool]
) -> list[Candidate]:
    """The best iris in `window`, then the others that `can_coexist` with each better one, by descending score."""
    overview = sample_window(window)
    grey = compute_red_weighted_grey(overview)
    proposals = [proposal for proposal in generate_proposals(grey, window) if proposal.votes > MIN_PROPOSAL_VOTES]
    if not proposals:
        return []
    levels = np.sort(grey, None, kind="stable")
    darkest, brightest = levels[[len(levels) // 100, -len(levels) // 100]].tolist()
    level_span = brightest - darkest + LEVEL_OFFSET
    context_features = compute_context_features(overview, window, proposals, (darkest, level_span))
    # In infrared a dark disc without a pupil is the pupil itself.
    context_scores = _compute_scores(context_features) + INTERCEPTS + (0, 0 if overview.ndim == 3 else -np.inf)
    upper_bounds = (context_scores + MAX_CROP_SCORES).max(1)
    candidates: list[Candidate] = []
    crop_count = 0
    for index in np.argsort(-upper_bounds).tolist():
        limbus, bound = proposals[index].limbus, upper_bounds[index]
        if bound < MIN_SCORE or crop_count == MAX_CROP_COUNT:
            break
        if all(bound > other.score or can_coexist(other.limbus, limbus) for other in candidates):
            candidate = _score_crop(sample_window, limbus, context_scores[index], level_span)
            candidates, crop_count = suppress_conflicts([*candidates, candidate], can_coexist), crop_count + 1
    return candidates


def _compute_scores(features: Mapping[str, np.ndarray | float]) -> np.ndarray:
    """(..., 2) sums under both hypotheses."""
    return np.array(list(features.values())).T @ np.array([COEFFICIENTS[name] for name in features])


def _score_crop(
    sample_window: SampleWindow, limbus: Circle, context_scores: np.ndarray, level_span: float
) -> Candidate:
    window = SCORING_CROP.build_window(limbus)
    crop, crop_limbus = compute_red_weighted_grey(sample_window(window)), window.map_circle_from_image(limbus)
    without_glints = remove_glints(crop, crop_limbus.r)
    pupil, votes = find_pupil(without_glints, crop_limbus)
    features = compute_crop_features(crop, without_glints, crop_limbus, pupil, votes, level_span)
    score = float((context_scores + _compute_scores(features)).max())
    return Candidate(limbus, window.map_circle_to_image(pupil), votes, score)


def suppress_conflicts(candidates: list[Candidate], can_coexist: Callable[[Circle, Circle], bool]) -> list[Candidate]:
    """Non-maximum suppression of the candidates that reach MIN_SCORE."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        if candidate.score >= MIN_SCORE and all(can_coexist(other.limbus, candidate.limbus) for other in kept):
            kept.append(candidate)
    return kept
