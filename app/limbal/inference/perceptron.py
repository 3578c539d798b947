"""A network with one hidden layer on named features. It is stored as JSON, and too small to need a runtime."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel


class PerceptronWeights(BaseModel):
    """Each layer's matrix has a row for each input, and then one of biases.

    Attributes:
        minimums, maximums: of each feature. The fit has no evidence beyond them. NaN counts as the minimum.
    """

    features: list[str]
    minimums: list[float]
    maximums: list[float]
    hidden_layer: list[list[float]]
    output_layer: list[list[float]]


class Perceptron:
    def __init__(self, weights: PerceptronWeights) -> None:
        self._features = weights.features
        self._minimums, self._maximums = np.array(weights.minimums), np.array(weights.maximums)
        self._hidden_layer, self._output_layer = np.array(weights.hidden_layer), np.array(weights.output_layer)

    def compute_outputs(self, features: Mapping[str, float]) -> list[float]:
        inputs = np.fmin(np.fmax([features[name] for name in self._features], self._minimums), self._maximums)
        hidden = np.maximum(inputs @ self._hidden_layer[:-1] + self._hidden_layer[-1], 0)
        return (hidden @ self._output_layer[:-1] + self._output_layer[-1]).tolist()
