"""Fits the network to labelled samples."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from limbal.quality.model import VerdictWeights
from limbal.recognition.matching import MATCH_THRESHOLD
from training.perceptron import PerceptronTrainer
from training.verdict.degradations import CAUSES, STEPS
from training.verdict.recipe import Recipe
from training.verdict.samples import LabelledSample

# The regression's target is the margin to the threshold in these units of distance, compressed where it is large.
MARGIN_UNIT, MARGIN_COMPRESSION = 0.025, 4.0
REGRESSION_WEIGHT, CAUSE_WEIGHT = 0.5, 0.3


def fit_weights(samples: Sequence[LabelledSample], recipe: Recipe) -> VerdictWeights:
    """One output predicts the margin to the threshold and, scaled, is the log-odds. The others predict the fault."""
    samples = [labelled for labelled in samples if labelled.distance is not None]
    distances, matched, costs = torch.tensor([[s.distance, s.matched_fraction, s.cost] for s in samples]).T
    margins = MARGIN_COMPRESSION * torch.asinh((MATCH_THRESHOLD - distances) / MARGIN_UNIT / MARGIN_COMPRESSION)
    is_blamed = torch.tensor(
        [[any(cause in STEPS[fault].limits for fault in s.sample.faults) for cause in CAUSES] for s in samples]
    )
    # A fault teaches its cause as far as it did harm.
    cause_weights = is_blamed.any(1) * (costs / (4 * MARGIN_UNIT)).clamp(0.05, 1)

    calibration = torch.tensor([1.0, 0.0], requires_grad=True)

    def compute_loss(outputs: Tensor, batch: Tensor) -> Tensor:
        log_odds = calibration[0] * outputs[:, 0] + calibration[1]
        # Of two faults, either may be the costlier.
        blamed_fractions = (outputs[:, 1:].softmax(1) * is_blamed[batch]).sum(1)
        return (
            functional.binary_cross_entropy_with_logits(log_odds, matched[batch])
            + REGRESSION_WEIGHT * functional.smooth_l1_loss(outputs[:, 0], margins[batch])
            - CAUSE_WEIGHT * (cause_weights[batch] * (blamed_fractions + 1e-6).log()).mean()
        )

    trainer = PerceptronTrainer([labelled.sample.features for labelled in samples], 1 + len(CAUSES), recipe)
    trainer.minimize_loss(compute_loss, calibration)
    return VerdictWeights(**trainer.export_weights(*calibration.tolist()).model_dump(), causes=CAUSES)
