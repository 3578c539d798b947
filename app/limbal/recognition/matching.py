"""Distances between iris codes at the best rotation, and the decision on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limbal.recognition.alignment import (
    MIN_ALIGNED_SCORE,
    ROTATION_PENALTIES,
    align_templates,
    compute_rigid_score_matrix,
)
from limbal.recognition.correlation import MIN_OVERLAP_FRACTION, ROTATION_DEGREES, compute_scores
from limbal.recognition.evidence import compute_iris_logit
from limbal.recognition.template import Template
from limbal.schemas.comparison import UndecidedReason

# The distance is linear in the score: CHANCE_DISTANCE at 0, and MATCH_THRESHOLD at the encoder's threshold score.
CHANCE_DISTANCE, MATCH_THRESHOLD = 0.5, 0.4
# The impostor distances have an exponential tail: the rate falls tenfold over at most this distance.
DISTANCE_PER_DECADE = 0.01
# Of the threshold score: a pair is too near a match to be ruled out at the first, or at the second in its inner rings.
UNCERTAIN_SCORE_FRACTION, UNCERTAIN_INNER_FRACTION = 0.8, 0.6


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
    alignment, score_unit = align_templates(reference, probe), _compute_score_unit(reference)
    score, bit_count = alignment.score, int(alignment.cell_bit_counts.sum())
    min_score = (CHANCE_DISTANCE - threshold) * score_unit

    reason: UndecidedReason | None = None
    if bit_count < MIN_OVERLAP_FRACTION * math.prod(reference.shape):
        reason = "too_few_bits"
    elif score >= min_score:
        # A threshold that allows more false matches by chance allows that many times more by a pattern.
        min_logit = -math.log(10) * max(threshold - MATCH_THRESHOLD, 0) / DISTANCE_PER_DECADE
        if compute_iris_logit(reference, probe, alignment) < min_logit:
            reason = "shared_pattern"
    elif reference.has_pattern and probe.has_pattern:
        reason = "shared_pattern"
    elif (
        not is_quality_sufficient
        or reference.has_pattern
        or probe.has_pattern
        or score >= UNCERTAIN_SCORE_FRACTION * min_score
        or _compute_inner_score(reference, probe) >= UNCERTAIN_INNER_FRACTION * reference.calibration.threshold_score
    ):
        reason = "low_quality"
    distance = min(max(CHANCE_DISTANCE - score / score_unit, 0), CHANCE_DISTANCE)
    degrees = ROTATION_DEGREES.item(alignment.rotation)
    return Match(None if reason else score >= min_score, reason, distance, bit_count, degrees)


def _compute_score_unit(template: Template) -> float:
    """The score of one unit of distance."""
    return template.calibration.threshold_score / (CHANCE_DISTANCE - MATCH_THRESHOLD)


def _compute_inner_score(reference: Template, probe: Template) -> float:
    """At the inner rings' own best rotation. They alone agree if one capture has a printed lens."""
    spectra = (template.spectra.select_inner_rings(template.shape) for template in (reference, probe))
    return float((compute_scores(*spectra)[0, 0] - ROTATION_PENALTIES).max())


def compute_distance_matrix(templates: Sequence[Template | None]) -> np.ndarray:
    """The distances of `match_templates`: (N, N) float32, symmetric. A missing template is at CHANCE_DISTANCE."""
    distances = np.full((len(templates), len(templates)), CHANCE_DISTANCE, np.float32)
    indices, present = [index for index, template in enumerate(templates) if template], list(filter(None, templates))
    if not present:
        return distances
    scores = np.triu(compute_rigid_score_matrix(present))
    for row, column in np.argwhere(scores >= MIN_ALIGNED_SCORE).tolist():
        scores[row, column] = align_templates(present[row], present[column]).score
    scores += np.triu(scores, 1).T
    distances[np.ix_(indices, indices)] = np.maximum(CHANCE_DISTANCE - scores / _compute_score_unit(present[0]), 0)
    return distances
