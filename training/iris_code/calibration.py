"""Fits what the matcher must know of an encoder: its threshold score, and its pattern model."""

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
from limbal.recognition.template import Calibration
from training.iris_code.extraction import IrisSet
from training.iris_code.network import IrisCodeNetwork, export_network
from training.iris_code.pattern_model import collect_pairs, fit_pattern_model
from training.iris_code.recipe import Recipe

# The threshold score of normally distributed impostor scores, with a margin. No fit goes below it.
MIN_THRESHOLD_SCORE = 6.0
# For a network whose sources have too few pairs. Networks have a heavier impostor tail than linear filters.
UNFITTED_THRESHOLD_SCORE = 8.0
MAX_SHEET_COUNT = 1000  # of each source
MIN_PAIR_COUNT = 20_000
# The tail falls faster than exponentially, so a longer one would overstate the threshold.
TAIL_SIZE = 25
# The encoder was trained to separate the eyes of the fit, so other eyes have a longer tail.
UNSEEN_EYE_FACTOR = 1.05


def fit_calibration(network: IrisCodeNetwork, iris_sets: Sequence[IrisSet], recipe: Recipe) -> Calibration:
    threshold_score = round(fit_threshold_score(network, iris_sets), 2)
    pairs = collect_pairs(_build_encoder(network, threshold_score), iris_sets, recipe.pattern_count, recipe.seed)
    print(f"fitted threshold score {threshold_score}; {len(pairs)} pairs for the pattern model", flush=True)
    pattern_model = fit_pattern_model(pairs, recipe, threshold_score).model_dump_json()
    return Calibration(round(UNSEEN_EYE_FACTOR * threshold_score, 2), pattern_model)


def _build_encoder(network: IrisCodeNetwork, threshold_score: float) -> IrisEncoder:
    """For scores only: it has no pattern model."""
    return IrisEncoder(export_network(network, Calibration(threshold_score, "")))


def fit_threshold_score(network: IrisCodeNetwork, iris_sets: Sequence[IrisSet]) -> float:
    """One fit to the impostor pairs within each of `iris_sets`. A rate cannot be extrapolated from few pairs."""
    encoder, impostor_distances = _build_encoder(network, MIN_THRESHOLD_SCORE), []
    for irises in iris_sets:
        subset = slice(None, None, -(-len(irises.eyes) // MAX_SHEET_COUNT))
        distances = compute_distance_matrix([encoder.encode_sheet(sheet) for sheet in irises.sheets[subset]])
        impostor_distances.append(split_pairs(distances, merge_duplicate_eyes(distances, irises.eyes[subset]))[1])
    if sum(map(len, impostor_distances)) < MIN_PAIR_COUNT:
        return UNFITTED_THRESHOLD_SCORE if network.correction else MIN_THRESHOLD_SCORE
    distance = fit_impostor_tail(np.sort(np.concatenate(impostor_distances)), THRESHOLD_FALSE_MATCH_RATE, TAIL_SIZE)
    return MIN_THRESHOLD_SCORE * max((CHANCE_DISTANCE - distance) / (CHANCE_DISTANCE - MATCH_THRESHOLD), 1)
