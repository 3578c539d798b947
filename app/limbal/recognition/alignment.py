"""Aligns two iris codes: one rotation for the whole iris, then a small one for each sector.

An error in a boundary's centre, or a pupil that dilates off centre, turns the sectors by different angles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limbal.recognition.correlation import (
    MAX_SMALL_ROTATION_DEGREES,
    ROTATION_COUNT,
    ROTATION_DEGREES,
    Spectra,
    compute_scores,
    synthesize_rows,
)
from limbal.recognition.template import Template

# Subtracted from a score, in full beyond a small rotation. Most captures are upright, so most of the false-match
# rate is spent on upright pairs.
LARGE_ROTATION_PENALTY = 1.4
ROTATION_PENALTIES = np.float32(LARGE_ROTATION_PENALTY) * np.square(
    np.minimum(abs(ROTATION_DEGREES) / MAX_SMALL_ROTATION_DEGREES, 1), dtype=np.float32
)
# Sectors are aligned only above this score, which one impostor pair in 100 reaches.
MIN_ALIGNED_SCORE = 4.0
SECTOR_COUNT = 8
# In steps of the rotation.
MAX_SECTOR_SHIFT, SECTOR_SHIFT_DEVIATION = 4, 1.5
# The log-likelihood ratio for each unit of score, near the threshold.
LIKELIHOOD_SLOPE = 7.0
MATRIX_BLOCK_SIZE = 16

_SHIFT_PRIOR = np.exp(-0.5 * (np.arange(-MAX_SECTOR_SHIFT, MAX_SECTOR_SHIFT + 1) / SECTOR_SHIFT_DEVIATION) ** 2)
_SHIFT_PRIOR /= _SHIFT_PRIOR.sum()


class Alignment(NamedTuple):
    """Two codes at their best rotation, which is an index of ROTATION_DEGREES.

    Attributes:
        cell_scores: (rings, SECTOR_COUNT) terms of the score, before any penalty. All 0 below MIN_ALIGNED_SCORE.
        cell_bit_counts: (rings, SECTOR_COUNT), of the bits that are valid in both codes.
    """

    score: float
    rotation: int
    cell_scores: np.ndarray
    cell_bit_counts: np.ndarray


def compute_rigid_score_matrix(templates: Sequence[Template]) -> np.ndarray:
    """(N, N) float32 scores at each pair's best rotation, without the sectors' shifts. Read only the upper triangle."""
    spectra = Spectra(*map(np.hstack, zip(*(template.spectra for template in templates), strict=True)))
    scores = np.zeros((len(templates),) * 2, np.float32)
    for start in range(0, len(templates), MATRIX_BLOCK_SIZE):
        rows, columns = slice(start, start + MATRIX_BLOCK_SIZE), slice(start, None)
        block = compute_scores(spectra.select_codes(rows), spectra.select_codes(columns))
        scores[rows, columns] = np.subtract(block, ROTATION_PENALTIES, out=block).max(2)
    return scores


def align_templates(reference: Template, probe: Template) -> Alignment:
    scores = compute_scores(reference.spectra, probe.spectra)[0, 0] - ROTATION_PENALTIES
    rotation = int(scores.argmax())
    channel_count, ring_count, angle_count = reference.shape
    probe_code = np.roll(probe.code, -rotation * angle_count // ROTATION_COUNT, 2)
    bit_counts = abs(reference.code * probe_code).sum(0, np.int8).reshape(ring_count, SECTOR_COUNT, -1).sum(2)
    if scores[rotation] < MIN_ALIGNED_SCORE:
        return Alignment(scores.item(rotation), rotation, np.zeros(bit_counts.shape), bit_counts)

    stride = ROTATION_COUNT // angle_count
    angles = np.arange(-MAX_SECTOR_SHIFT, ROTATION_COUNT + MAX_SECTOR_SHIFT) + rotation
    probe_rows = synthesize_rows(probe.spectra, ROTATION_COUNT).take(angles, 1, mode="wrap")
    shifted_rows = sliding_window_view(probe_rows, len(_SHIFT_PRIOR), 1)[:, ::stride]
    sector_shape = ring_count, channel_count, SECTOR_COUNT, -1
    products = np.einsum(
        "rcsa,rcsak->rsk",
        synthesize_rows(reference.spectra, angle_count).reshape(sector_shape),
        shifted_rows.reshape(*sector_shape, len(_SHIFT_PRIOR)),
    )
    # Scaled so that the terms without a shift sum to the rigid score.
    products *= (scores[rotation] + ROTATION_PENALTIES[rotation]) / products[..., MAX_SECTOR_SHIFT].sum()
    # The likelihood is summed over the shifts, not maximized, which would favour impostors too.
    likelihoods = np.exp(LIKELIHOOD_SLOPE * products.sum(0, np.float64)) * _SHIFT_PRIOR
    totals = likelihoods.sum(1, keepdims=True)
    score = np.log(totals).sum() / LIKELIHOOD_SLOPE - ROTATION_PENALTIES[rotation]
    return Alignment(float(score), rotation, (products * likelihoods / totals).sum(2), bit_counts)
