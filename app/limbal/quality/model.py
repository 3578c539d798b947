"""The `verdict` model: a network with one hidden layer, fitted by `python -m training.verdict` and stored as JSON."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from limbal.inference.perceptron import Perceptron, PerceptronWeights

# The score is linear in the log-odds, so that it still ranks captures whose probability is nearly 1.
EVEN_ODDS_SCORE, SCORE_PER_LOG_ODDS = 30, 6
# Beside the costliest, a cause is reported if it has this fraction of the cost.
MIN_COST_FRACTION = 0.35


class VerdictWeights(PerceptronWeights):
    """The outputs are the log-odds of a match, and then the logit of each cause's fraction of the cost.

    Attributes:
        causes: fields of `QualityLimits`.
    """

    causes: list[str]


class Prediction(NamedTuple):
    """`causes` are the fields of `QualityLimits` whose measures cost the most probability, the costliest first."""

    probability: float
    score: int
    causes: list[str]


class VerdictModel:
    def __init__(self, content: bytes) -> None:
        weights = VerdictWeights.model_validate_json(content)
        self._perceptron, self._causes = Perceptron(weights), weights.causes

    def predict_match(self, features: Mapping[str, float]) -> Prediction:
        log_odds, *logits = self._perceptron.compute_outputs(features)
        ranked = sorted(zip(logits, self._causes, strict=True), reverse=True)
        costs = [math.exp(logit - ranked[0][0]) for logit, _ in ranked]
        count = max(sum(cost >= MIN_COST_FRACTION * sum(costs) for cost in costs[:2]), 1)
        return Prediction(
            (1 + math.tanh(log_odds / 2)) / 2,
            min(max(round(EVEN_ODDS_SCORE + SCORE_PER_LOG_ODDS * log_odds), 0), 100),
            [cause for _, cause in ranked[:count]],
        )
