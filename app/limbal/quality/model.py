"""The `verdict` model: a network with one hidden layer, fitted by `python -m training.verdict` and stored as JSON."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

# The score is linear in the log-odds, so that it still ranks captures whose probability is nearly 1.
EVEN_ODDS_SCORE, SCORE_PER_LOG_ODDS = 30, 6
# Beside the costliest, a cause is reported if it has this fraction of the cost.
MIN_COST_FRACTION = 0.35


class VerdictWeights(BaseModel):
    """Each layer's matrix has a row for each input, and then one of biases.

    Attributes:
        minimums, maximums: of each feature. The fit has no evidence beyond them. NaN counts as the minimum.
        output_layer: gives the log-odds of a match, and then the logit of each cause's fraction of the cost.
        causes: fields of `QualityLimits`.
    """

    features: list[str]
    minimums: list[float]
    maximums: list[float]
    hidden_layer: list[list[float]]
    output_layer: list[list[float]]
    causes: list[str]


class Prediction(NamedTuple):
    """`causes` are the fields of `QualityLimits` whose measures cost the most probability, the costliest first."""

    probability: float
    score: int
    causes: list[str]


class VerdictModel:
    def __init__(self, content: bytes) -> None:
        weights = VerdictWeights.model_validate_json(content)
        self._features, self._causes = weights.features, weights.causes
        self._minimums, self._maximums = np.array(weights.minimums), np.array(weights.maximums)
        self._hidden_layer, self._output_layer = np.array(weights.hidden_layer), np.array(weights.output_layer)

    def predict_match(self, features: Mapping[str, float]) -> Prediction:
        inputs = np.fmin(np.fmax([features[name] for name in self._features], self._minimums), self._maximums)
        hidden = np.maximum(inputs @ self._hidden_layer[:-1] + self._hidden_layer[-1], 0)
        log_odds, *logits = (hidden @ self._output_layer[:-1] + self._output_layer[-1]).tolist()
        ranked = sorted(zip(logits, self._causes, strict=True), reverse=True)
        costs = [math.exp(logit - ranked[0][0]) for logit, _ in ranked]
        count = max(sum(cost >= MIN_COST_FRACTION * sum(costs) for cost in costs[:2]), 1)
        return Prediction(
            (1 + math.tanh(log_odds / 2)) / 2,
            min(max(round(EVEN_ODDS_SCORE + SCORE_PER_LOG_ODDS * log_odds), 0), 100),
            [cause for _, cause in ranked[:count]],
        )
