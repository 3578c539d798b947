"""A conditional logit model: in each image, every proposal and hypothesis competes with "no iris", which scores 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from limbal.methods.unsupervised.scoring import MIN_SCORE, Hypothesis
from training.unsupervised.examples import Example

L2_PENALTY = 0.5  # on the coefficients of standardized features
# From the highest score of a real closed eye to MIN_SCORE. Unseen closed eyes score higher than the fitted ones.
CLOSED_EYE_MARGIN = 0.4
# This quantile of the true proposals' crop scores stands for a crop that is not yet measured. A higher one is slower.
CROP_SCORE_QUANTILE = 0.6


@dataclass(frozen=True, eq=False)
class LinearScore:
    """The constants of `limbal.methods.unsupervised.coefficients`. Each array is (3,), by hypothesis."""

    coefficients: dict[str, np.ndarray]
    intercepts: np.ndarray
    max_crop_scores: np.ndarray

    def compute_scores(self, example: Example) -> np.ndarray:
        """(P, 3), and -inf for an impossible hypothesis."""
        scores = _sum_features(example.context_features | example.crop_features, self.coefficients) + self.intercepts
        return np.where(example.is_possible, scores, -np.inf)


def fit_score(examples: Sequence[Example], closed_eyes: Sequence[Example]) -> LinearScore:
    """Maximize the likelihood of `examples`, then shift the intercepts so that all `closed_eyes` are rejected."""
    names = [*examples[0].context_features, *examples[0].crop_features]
    features = np.vstack([np.transpose([*e.context_features.values(), *e.crop_features.values()]) for e in examples])
    mean, deviation = features.mean(0), features.std(0)
    targets = [example.compute_targets() for example in examples]
    # A dark iris has no pupil to measure.
    is_free = np.ones((len(names), len(Hypothesis)), bool)
    is_free[[name.startswith("pupil_") for name in names], Hypothesis.DARK_IRIS] = False
    weights, intercepts = _maximize_likelihood((features - mean) / deviation, targets, is_free)
    weights = (weights / deviation[:, None]).round(2)
    coefficients, intercepts = dict(zip(names, weights, strict=True)), intercepts - mean @ weights

    unshifted = LinearScore(coefficients, intercepts, np.zeros(len(Hypothesis)))
    threshold = max(unshifted.compute_scores(eye).max() for eye in closed_eyes) + CLOSED_EYE_MARGIN
    crop_scores: list[list[float]] = [[] for _ in Hypothesis]
    for example, (is_true, _) in zip(examples, targets, strict=True):
        if is_true.any():
            scores = np.where(is_true, unshifted.compute_scores(example), -np.inf)
            index, hypothesis = np.unravel_index(scores.argmax(), scores.shape)
            crop_scores[hypothesis].append(_sum_features(example.crop_features, coefficients)[index, hypothesis])
    # A hypothesis that never wins gets a bound of 0.
    max_crop_scores = np.array([np.quantile(values or [0], CROP_SCORE_QUANTILE) for values in crop_scores])
    return LinearScore(coefficients, (intercepts + MIN_SCORE - threshold).round(2), max_crop_scores.round(2))


def _sum_features(features: dict[str, np.ndarray], coefficients: dict[str, np.ndarray]) -> np.ndarray:
    return np.transpose(list(features.values())) @ np.array([coefficients[name] for name in features])


def _maximize_likelihood(
    features: np.ndarray, targets: Sequence[tuple[np.ndarray, np.ndarray]], is_free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3) weights, zero where not `is_free`, and (3,) intercepts for the (N, F) `features` of all proposals."""
    is_true, is_false = (np.vstack(masks) for masks in zip(*targets, strict=True))
    image_indices = np.repeat(np.arange(len(targets)), [len(mask) for mask, _ in targets])
    has_no_iris = np.bincount(image_indices, is_true.any(1)) == 0

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        rows = parameters.reshape(-1, len(Hypothesis))
        weights, intercepts = rows[:-1] * is_free, rows[-1]
        odds = np.exp((features @ weights + intercepts).clip(-100, 100))
        true_odds, all_odds = odds * is_true, odds * (is_true | is_false)
        true_sums = np.bincount(image_indices, true_odds.sum(1)) + has_no_iris
        all_sums = np.bincount(image_indices, all_odds.sum(1)) + 1
        residuals = all_odds / all_sums[image_indices, None] - true_odds / true_sums[image_indices, None]
        gradient = np.vstack([features.T @ residuals * is_free + 2 * L2_PENALTY * weights, residuals.sum(0)])
        return np.log(all_sums / true_sums).sum() + L2_PENALTY * np.square(weights).sum(), gradient.ravel()

    result = minimize(compute_loss, np.zeros(is_free.size + len(Hypothesis)), jac=True, method="L-BFGS-B", tol=1e-7)
    rows = result.x.reshape(-1, len(Hypothesis))
    return rows[:-1], rows[-1]
