"""Fits the score at which an encoder's impostors have the false-match rate of the match threshold."""

from collections.abc import Sequence

import numpy as np

from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.error_rates import (
    THRESHOLD_FALSE_MATCH_RATE,
    fit_impostor_tail,
    merge_duplicate_eyes,
    split_pairs,
)
from limbal.recognition.matching import CHANCE_DISTANCE, MATCH_THRESHOLD, compute_distance_matrix
from limbal.recognition.sheets import Sheet
from training.iris_code.batches import SheetSet
from training.iris_code.network import IrisCodeNetwork, export_network

# The threshold score of normally distributed impostor scores, with a margin. No fit goes below it.
MIN_THRESHOLD_SCORE = 6.2
# For a network whose sources have too few pairs. Networks have a heavier impostor tail than linear filters.
UNFITTED_THRESHOLD_SCORE = 8.0
MAX_SHEET_COUNT = 1000  # of each source
MIN_PAIR_COUNT = 20_000


def fit_threshold_score(network: IrisCodeNetwork, sheet_sets: Sequence[SheetSet]) -> float:
    """One fit to the impostor pairs within each of `sheet_sets`. A rate cannot be extrapolated from few pairs."""
    encoder, impostor_distances = IrisEncoder(export_network(network, MIN_THRESHOLD_SCORE)), []
    for sheets in sheet_sets:
        subset = slice(None, None, -(-len(sheets.eyes) // MAX_SHEET_COUNT))
        distances = compute_distance_matrix([encoder.encode_sheet(Sheet(levels)) for levels in sheets.levels[subset]])
        impostor_distances.append(split_pairs(distances, merge_duplicate_eyes(distances, sheets.eyes[subset]))[1])
    if sum(map(len, impostor_distances)) < MIN_PAIR_COUNT:
        return UNFITTED_THRESHOLD_SCORE if network.correction else MIN_THRESHOLD_SCORE
    distance = fit_impostor_tail(np.sort(np.concatenate(impostor_distances)), THRESHOLD_FALSE_MATCH_RATE)
    return MIN_THRESHOLD_SCORE * max((CHANCE_DISTANCE - distance) / (CHANCE_DISTANCE - MATCH_THRESHOLD), 1)
