"""Fits a network with one hidden layer to named features, for `limbal.inference.perceptron`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from limbal.inference.perceptron import PerceptronWeights

BATCH_SIZE = 256
RANGE_QUANTILES = 0.002, 0.998
SIGNIFICANT_DIGITS = 5


class PerceptronSettings(BaseModel):
    """`input_noise` is in deviations of each feature. It keeps the fit off the details of a sensor or a segmenter."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    hidden_width: PositiveInt = 48
    steps: PositiveInt = 1200
    learning_rate: PositiveFloat = 0.01
    weight_decay: PositiveFloat = 0.3
    input_noise: NonNegativeFloat = 0.1


class PerceptronTrainer:
    def __init__(self, samples: Sequence[Mapping[str, float]], output_count: int, settings: PerceptronSettings) -> None:
        self._names, self._settings = list(samples[0]), settings
        values = np.array([[sample[name] for name in self._names] for sample in samples])
        self._minimums, self._maximums = np.nanquantile(values, RANGE_QUANTILES, 0)
        values = np.fmin(np.fmax(values, self._minimums), self._maximums)
        self._means, self._deviations = values.mean(0), values.std(0) + 1e-6
        self._inputs = torch.tensor((values - self._means) / self._deviations, dtype=torch.float32)
        torch.manual_seed(0)
        self._hidden = torch.nn.Linear(len(self._names), settings.hidden_width)
        self._output = torch.nn.Linear(settings.hidden_width, output_count)

    def minimize_loss(self, compute_loss: Callable[[Tensor, Tensor], Tensor], *loss_parameters: Tensor) -> None:
        """`compute_loss` takes a batch's outputs and the indices of its samples."""
        hidden, output, settings = self._hidden, self._output, self._settings
        groups: list[dict[str, Any]] = [
            {"params": [hidden.weight, output.weight]},
            {"params": [hidden.bias, output.bias, *loss_parameters], "weight_decay": 0},
        ]
        optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, settings.learning_rate, settings.steps, pct_start=0.1)
        for batch in torch.randint(len(self._inputs), (settings.steps, BATCH_SIZE)):
            inputs = self._inputs[batch] + settings.input_noise * torch.randn(BATCH_SIZE, len(self._names))
            optimizer.zero_grad()
            compute_loss(output(hidden(inputs).relu()), batch).backward()
            optimizer.step()
            schedule.step()

    def export_weights(self, scale: float = 1.0, offset: float = 0.0) -> PerceptronWeights:
        """`scale` and then `offset` are applied to the first output."""
        hidden_layer, output_layer = (
            torch.vstack([layer.weight.T, layer.bias]).detach().double().numpy()
            for layer in (self._hidden, self._output)
        )
        hidden_layer[:-1] /= self._deviations[:, None]
        hidden_layer[-1] -= self._means @ hidden_layer[:-1]
        output_layer[:, 0] *= scale
        output_layer[-1, 0] += offset
        return PerceptronWeights(
            features=self._names,
            minimums=_round_values(self._minimums),
            maximums=_round_values(self._maximums),
            hidden_layer=list(map(_round_values, hidden_layer)),
            output_layer=list(map(_round_values, output_layer)),
        )


def _round_values(values: np.ndarray) -> list[float]:
    return [float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in values]
