"""Fits the model that tells the agreement of one iris from that of a pattern over two different ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from limbal.inference.perceptron import Perceptron, PerceptronWeights
from limbal.recognition.alignment import MIN_ALIGNED_SCORE, align_templates, compute_rigid_score_matrix
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.evidence import compute_pair_features
from limbal.recognition.template import Template
from training.iris_code.extraction import IrisSet
from training.iris_code.patterns import sample_pattern
from training.iris_code.recipe import Recipe
from training.iris_crop import IrisCrop
from training.perceptron import PerceptronSettings, PerceptronTrainer
from training.synthetic.fields import Rng, sample_log_uniform

# The eyes that share each pattern, and the pairs of them that are kept.
EYES_PER_PATTERN, PAIRS_PER_PATTERN = 20, 80
# A few eyes have a second capture, so that one iris can match through a pattern.
REPEATED_EYE_COUNT = 3
# Of each source: the eyes whose clean pairs are used, and the captures that are matched with a copy of themselves.
MAX_GENUINE_EYE_COUNT, MAX_IMAGES_PER_EYE, COPY_COUNT = 500, 8, 40
# Above this many threshold scores, few genuine pairs are in doubt and only some are kept.
EASY_SCORE_RATIO, EASY_PAIR_FRACTION = 2.2, 0.25
MIN_ALLOWED_COUNT = 5
SETTINGS = PerceptronSettings(hidden_width=64, steps=5000, weight_decay=0.05, input_noise=0.1)


class Pair(NamedTuple):
    """`weight` is the number of pairs that it stands for."""

    is_genuine: bool
    score: float
    features: dict[str, float]
    weight: float = 1.0


def fit_pattern_model(pairs: Sequence[Pair], recipe: Recipe, threshold_score: float) -> PerceptronWeights:
    """The output is 0 at the recipe's `pattern_false_match_rate`, or at even odds if there are too few pairs for it."""
    trainer = PerceptronTrainer([pair.features for pair in pairs], 1, SETTINGS)
    labels = torch.tensor([float(pair.is_genuine) for pair in pairs])
    trainer.minimize_loss(lambda outputs, batch: binary_cross_entropy_with_logits(outputs[:, 0], labels[batch]))
    model = Perceptron(trainer.export_weights())
    impostors = [pair for pair in pairs if not pair.is_genuine and pair.score >= threshold_score]
    allowed_count = recipe.pattern_false_match_rate * recipe.pattern_count * math.comb(EYES_PER_PATTERN, 2)
    if allowed_count < MIN_ALLOWED_COUNT or len(impostors) < allowed_count:
        return trainer.export_weights()
    logits = [model.compute_outputs(pair.features)[0] for pair in impostors]
    weights = np.array([pair.weight for pair in impostors])
    logit = np.quantile(logits, 1 - allowed_count / weights.sum(), method="inverted_cdf", weights=weights)
    return trainer.export_weights(offset=-float(logit))


def collect_pairs(encoder: IrisEncoder, iris_sets: Sequence[IrisSet], pattern_count: int, seed: int) -> list[Pair]:
    """Genuine pairs, and impostors that share a pattern. Only those that agree enough to be aligned are kept."""
    rng, pairs = np.random.default_rng(seed), list[Pair]()
    for irises in iris_sets:
        pairs += _collect_clean_pairs(rng, encoder, irises)
    # A pattern does most harm on a sensor whose irises are smooth, and those sets are the large ones.
    sizes = np.sqrt([len(irises.eyes) for irises in iris_sets])
    distinct_eyes = [_select_distinct_eyes(encoder, irises) for irises in iris_sets]
    for index in rng.choice(len(iris_sets), pattern_count, p=sizes / sizes.sum()):
        pairs += _collect_patterned_pairs(rng, encoder, distinct_eyes[index])
    return pairs


def _select_distinct_eyes(encoder: IrisEncoder, irises: IrisSet) -> list[list[IrisCrop]]:
    """The crops of each eye, without an eye that the set has already listed under another label."""
    scores = compute_rigid_score_matrix([encoder.encode_sheet(irises.sheets[eye[0]]) for eye in irises.eye_indices])
    is_distinct = np.triu(scores, 1).max(0) < encoder.calibration.threshold_score
    return [[irises.crops[index] for index in eye] for eye in compress(irises.eye_indices, is_distinct)]


def _collect_clean_pairs(rng: Rng, encoder: IrisEncoder, irises: IrisSet) -> Iterator[Pair]:
    for eye in rng.permutation(len(irises.eye_indices))[:MAX_GENUINE_EYE_COUNT]:
        indices = rng.permutation(irises.eye_indices[eye])[:MAX_IMAGES_PER_EYE]
        templates = [encoder.encode_sheet(irises.sheets[index]) for index in indices]
        scores = compute_rigid_score_matrix(templates)
        for first, second in combinations(range(len(templates)), 2):
            is_easy = scores[first, second] > EASY_SCORE_RATIO * encoder.calibration.threshold_score
            if not is_easy or rng.random() < EASY_PAIR_FRACTION:
                yield from _build_pairs([(templates[first], templates[second])], is_genuine=True)
    for index in rng.permutation(len(irises.crops))[:COPY_COUNT]:
        sheets = irises.sheets[index], _degrade_crop(rng, irises.crops[index]).unwrap_iris()
        original, copy = map(encoder.encode_sheet, sheets)
        yield from _build_pairs([(original, copy), (original, original)], is_genuine=True)


def _collect_patterned_pairs(rng: Rng, encoder: IrisEncoder, eyes: list[list[IrisCrop]]) -> Iterator[Pair]:
    pattern, selected_eyes = sample_pattern(rng), [eyes[index] for index in rng.permutation(len(eyes))]
    crop_pairs = [[eye[index] for index in rng.permutation(len(eye))[:2]] for eye in selected_eyes[:EYES_PER_PATTERN]]
    templates, repeats = (
        [encoder.encode_sheet(pattern.apply_to(rng, crops[side]).unwrap_iris()) for crops in crop_pairs[:count]]
        for side, count in enumerate((EYES_PER_PATTERN, REPEATED_EYE_COUNT))
    )
    yield from _build_pairs(zip(templates, repeats, strict=False), is_genuine=True)
    candidates = rng.permutation(np.argwhere(np.triu(compute_rigid_score_matrix(templates), 1) >= MIN_ALIGNED_SCORE))
    selected = [(templates[first], templates[second]) for first, second in candidates[:PAIRS_PER_PATTERN]]
    yield from _build_pairs(selected, is_genuine=False, weight=max(len(candidates) / PAIRS_PER_PATTERN, 1))


def _build_pairs(pairs: Iterable[tuple[Template, Template]], is_genuine: bool, weight: float = 1.0) -> Iterator[Pair]:
    for reference, probe in pairs:
        if (alignment := align_templates(reference, probe)).cell_scores.any():
            yield Pair(is_genuine, alignment.score, compute_pair_features(reference, probe, alignment), weight)


def _degrade_crop(rng: Rng, crop: IrisCrop) -> IrisCrop:
    """A copy of a capture, as a record or another file holds it. Its pupil has the same noise and reflections."""
    levels = cv2.GaussianBlur(crop.levels.astype(np.float32), (0, 0), sample_log_uniform(rng, 0.3, 1.5))
    noise = rng.normal(0, sample_log_uniform(rng, 0.3, 6), levels.shape)
    return replace(crop, levels=np.rint(levels + noise).clip(0, 255).astype(np.uint8))
