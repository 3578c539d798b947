"""Fits the network to labelled samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from limbal.quality.model import VerdictWeights
from limbal.recognition.matching import MATCH_THRESHOLD
from training.verdict.degradations import CAUSES, STEPS
from training.verdict.recipe import Recipe
from training.verdict.samples import LabelledSample

BATCH_SIZE = 256
RANGE_QUANTILES = 0.002, 0.998
# In deviations of each feature. Noise on the inputs keeps the fit off the details of a sensor or a segmenter.
INPUT_NOISE = 0.1
# The regression's target is the margin to the threshold in these units of distance, compressed where it is large.
MARGIN_UNIT, MARGIN_COMPRESSION = 0.025, 4.0
REGRESSION_WEIGHT, CAUSE_WEIGHT = 0.5, 0.3
SIGNIFICANT_DIGITS = 5


def fit_weights(samples: Sequence[LabelledSample], recipe: Recipe) -> VerdictWeights:
    """One output predicts the margin to the threshold and, scaled, is the log-odds. The others predict the fault."""
    samples = [labelled for labelled in samples if labelled.distance is not None]
    names = list(samples[0].sample.features)
    values = np.array([[labelled.sample.features[name] for name in names] for labelled in samples])
    minimums, maximums = np.nanquantile(values, RANGE_QUANTILES, 0)
    values = np.fmin(np.fmax(values, minimums), maximums)
    means, deviations = values.mean(0), values.std(0) + 1e-6
    inputs = torch.tensor((values - means) / deviations, dtype=torch.float32)
    distances, matched, costs = torch.tensor([[s.distance, s.matched_fraction, s.cost] for s in samples]).T
    margins = MARGIN_COMPRESSION * torch.asinh((MATCH_THRESHOLD - distances) / MARGIN_UNIT / MARGIN_COMPRESSION)
    is_blamed = torch.tensor(
        [[any(cause in STEPS[fault].limits for fault in s.sample.faults) for cause in CAUSES] for s in samples]
    )
    # A fault teaches its cause as far as it did harm.
    cause_weights = is_blamed.any(1) * (costs / (4 * MARGIN_UNIT)).clamp(0.05, 1)

    torch.manual_seed(0)
    hidden, output = (
        torch.nn.Linear(len(names), recipe.hidden_width),
        torch.nn.Linear(recipe.hidden_width, 1 + len(CAUSES)),
    )
    calibration = torch.tensor([1.0, 0.0], requires_grad=True)
    groups: list[dict[str, Any]] = [
        {"params": [hidden.weight, output.weight]},
        {"params": [hidden.bias, output.bias, calibration], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, recipe.learning_rate, recipe.steps, pct_start=0.1)
    for batch in torch.randint(len(samples), (recipe.steps, BATCH_SIZE)):
        outputs = output(hidden(inputs[batch] + INPUT_NOISE * torch.randn(BATCH_SIZE, len(names))).relu())
        log_odds = calibration[0] * outputs[:, 0] + calibration[1]
        # Of two faults, either may be the costlier.
        blamed_fractions = (outputs[:, 1:].softmax(1) * is_blamed[batch]).sum(1)
        loss = (
            functional.binary_cross_entropy_with_logits(log_odds, matched[batch])
            + REGRESSION_WEIGHT * functional.smooth_l1_loss(outputs[:, 0], margins[batch])
            - CAUSE_WEIGHT * (cause_weights[batch] * (blamed_fractions + 1e-6).log()).mean()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    hidden_layer, output_layer = (
        torch.vstack([layer.weight.T, layer.bias]).detach().double().numpy() for layer in (hidden, output)
    )
    hidden_layer[:-1] /= deviations[:, None]
    hidden_layer[-1] -= means @ hidden_layer[:-1]
    output_layer[:, 0] *= calibration[0].item()
    output_layer[-1, 0] += calibration[1].item()
    return VerdictWeights(
        features=names,
        minimums=_round_values(minimums),
        maximums=_round_values(maximums),
        hidden_layer=list(map(_round_values, hidden_layer)),
        output_layer=list(map(_round_values, output_layer)),
        causes=CAUSES,
    )


def _round_values(values: np.ndarray) -> list[float]:
    return [float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in values]
