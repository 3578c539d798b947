"""Distances between iris codes at the best rotation, and the decision on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limbal.recognition.correlation import (
    IS_SMALL_ROTATION,
    MIN_OVERLAP_FRACTION,
    ROTATION_COUNT,
    ROTATION_DEGREES,
    Spectra,
    compute_scores,
)
from limbal.recognition.overlay import estimate_overlay_fraction
from limbal.recognition.template import MAX_PERIODIC_FRACTION, MAX_SYMMETRY, Template
from limbal.schemas.comparison import UndecidedReason

# The distance is linear in the score: CHANCE_DISTANCE at 0, and MATCH_THRESHOLD at the encoder's threshold score.
CHANCE_DISTANCE, MATCH_THRESHOLD = 0.5, 0.4
# The constants below are scores. `python -m benchmarks.recognition` measures their effect.
# There are seven times as many large rotations as small ones. This gives both groups the same false-match rate.
LARGE_ROTATION_PENALTY = 0.4
# The inner rings of a match must exceed chance, by more if its score is high, and hold a fraction of that score.
MIN_INNER_SCORE, INNER_SCORE_SLOPE, MIN_INNER_SCORE_FRACTION = 3.3, 0.05, 0.15
# What a pattern can add to a score, for each unit of its fraction of the texture's power.
PERIODIC_SCORE_GAIN, OVERLAY_SCORE_GAIN = 20.0, 80.0
# The most that is ascribed to a pattern, as a fraction of the score of identical codes.
MAX_PATTERN_SCORE_FRACTION = 0.65
# A pair is too near a match to be ruled out at this fraction of the threshold score, or at this inner score.
UNCERTAIN_SCORE_FRACTION, UNCERTAIN_INNER_SCORE = 0.8, 5.0
MATRIX_BLOCK_SIZE = 16

_PENALTIES = np.where(IS_SMALL_ROTATION, 0, LARGE_ROTATION_PENALTY).astype(np.float32)


class Match(NamedTuple):
    """`reason` is given exactly when `is_match` is None."""

    is_match: bool | None
    reason: UndecidedReason | None
    distance: float
    compared_bits: int
    rotation_degrees: float


def match_templates(
    reference: Template, probe: Template, threshold: float = MATCH_THRESHOLD, is_quality_sufficient: bool = True
) -> Match:
    """Decide whether two templates of one encoder are of the same iris, at any rotation.

    Args:
        is_quality_sufficient: whether the quality verdict expects both captures to match their eyes. If not, the
            decision is never False.
    """
    scores = compute_scores(reference.spectra, probe.spectra)[0, 0] - _PENALTIES
    rotation = int(scores.argmax())
    score, shape = scores.item(rotation), reference.shape
    bit_count = int(np.count_nonzero(reference.code * np.roll(probe.code, -rotation * shape[2] // ROTATION_COUNT, 2)))
    inner_spectra = (template.spectra.select_inner_rings(shape) for template in (reference, probe))
    inner_scores = compute_scores(*inner_spectra)[0, 0]
    score_unit = reference.threshold_score / (CHANCE_DISTANCE - MATCH_THRESHOLD)
    min_score = (CHANCE_DISTANCE - threshold) * score_unit

    reason: UndecidedReason | None = None
    if bit_count < MIN_OVERLAP_FRACTION * math.prod(shape):
        reason = "too_few_bits"
    elif score >= min_score:
        iris_score = score - _estimate_pattern_score(reference, probe, bit_count)
        if iris_score < min_score or inner_scores[rotation] < _compute_min_inner_score(score):
            reason = "shared_pattern"
    elif reference.has_pattern and probe.has_pattern:
        reason = "shared_pattern"
    elif (
        not is_quality_sufficient
        or reference.has_pattern
        or probe.has_pattern
        or score >= UNCERTAIN_SCORE_FRACTION * min_score
        or (inner_scores - _PENALTIES).max() >= UNCERTAIN_INNER_SCORE
    ):
        reason = "low_quality"
    distance = min(max(CHANCE_DISTANCE - score / score_unit, 0), CHANCE_DISTANCE)
    return Match(None if reason else score >= min_score, reason, distance, bit_count, ROTATION_DEGREES.item(rotation))


def _compute_min_inner_score(score: float) -> float:
    """Two printed lenses agree only in the outer rings, where one iris gives about half its score in the inner ones."""
    return max(MIN_INNER_SCORE + INNER_SCORE_SLOPE * score, MIN_INNER_SCORE_FRACTION * score)


def _estimate_pattern_score(reference: Template, probe: Template, bit_count: int) -> float:
    """The part of a pair's score that a pattern over both irises can explain."""
    fractions = reference.periodic_fraction, probe.periodic_fraction
    if min(fractions) > MAX_PERIODIC_FRACTION:  # the pupils still hold the pattern that was removed from the irises
        score = PERIODIC_SCORE_GAIN * math.sqrt(math.prod(fractions))
    else:
        score = OVERLAY_SCORE_GAIN * estimate_overlay_fraction(reference.pupil_patch, probe.pupil_patch)
    if max(reference.symmetry, probe.symmetry) > MAX_SYMMETRY:
        score = max(score, math.sqrt(2 * abs(reference.symmetry * probe.symmetry)))
    identical_score = math.sqrt(bit_count / math.sqrt(reference.correlation_area * probe.correlation_area))
    return min(score, MAX_PATTERN_SCORE_FRACTION * identical_score)


def compute_distance_matrix(templates: Sequence[Template | None]) -> np.ndarray:
    """The distances of `match_templates`: (N, N) float32, symmetric. A missing template is at CHANCE_DISTANCE."""
    distances = np.full((len(templates), len(templates)), CHANCE_DISTANCE, np.float32)
    present = {index: template for index, template in enumerate(templates) if template}
    if not present:
        return distances
    planes = zip(*(template.spectra for template in present.values()), strict=True)
    spectra, scores = Spectra(*(np.hstack(plane) for plane in planes)), np.zeros((len(present),) * 2, np.float32)
    for start in range(0, len(present), MATRIX_BLOCK_SIZE):
        rows, columns = slice(start, start + MATRIX_BLOCK_SIZE), slice(start, None)
        block = compute_scores(spectra.select_codes(rows), spectra.select_codes(columns))
        scores[rows, columns] = np.subtract(block, _PENALTIES, out=block).max(2)
    score_unit = next(iter(present.values())).threshold_score / (CHANCE_DISTANCE - MATCH_THRESHOLD)
    scores = np.maximum(scores, scores.T)
    distances[np.ix_(list(present), list(present))] = np.maximum(CHANCE_DISTANCE - scores / score_unit, 0)
    return distances
