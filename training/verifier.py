"""Fits the model that decides whether a proposal is an iris, on what the detector's own search proposes."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from limbal.detection.detector import MIN_RADIUS, IrisDetector
from limbal.detection.refinement import IrisDetection, refine_proposal
from limbal.detection.verification import OBJECTNESS_TERMS, Features, clip_logit
from limbal.errors import NoIris, TooLarge
from limbal.geometry import Circle
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import load_model
from limbal.inference.session import ModelSession
from training.augmentation.frames import Frame, create_frame
from training.data.sampler import Category, DatasetSampler
from training.data.samples import Eye, EyeState
from training.recipes.schema import VerifierFit
from training.synthetic.fields import Rng, sample_bernoulli

# The (height, width) of augmented frames. The other frames are samples as they were stored.
FRAME_SHAPES, AUGMENTED_FRACTION = ((96, 128), (192, 256), (128, 320), (384, 288)), 0.5
CATEGORY_PROBABILITIES: dict[Category, float] = {"close_up": 0.55, "face": 0.35, "background": 0.1}
MIN_OBJECTNESS_LOGIT = -10.0
# In radii of the label: a detection that is nearer is correct, and one that is further is false.
MAX_CORRECT_DISTANCE, MIN_FALSE_DISTANCE = 0.5, 1.0
# The fit is regularized towards the sum of the two networks' logits, so that few frames give a usable model too.
PRIOR_COEFFICIENTS = {"constant": -2.0, "detection_logit": 0.7} | dict.fromkeys(OBJECTNESS_TERMS, 0.7)
PRIOR_WEIGHT, MIN_OBJECTNESS_COEFFICIENT = 1.0, 0.1
TERMS = (*Features._fields, *OBJECTNESS_TERMS)


class _RecordingDetector(IrisDetector):
    """Accepts exactly the labelled `eyes`, and records the terms and the label of each decision."""

    def __init__(self, detection_model: ModelSession, segmentation_model: ModelSession) -> None:
        super().__init__(detection_model, segmentation_model)
        self.eyes: list[Eye] = []
        self.rows: list[list[float]] = []

    def verify_proposal(self, image: SourceImage, estimate: Circle, features: Features) -> IrisDetection | None:
        model = self.segmentation_model
        detection = refine_proposal(model, image, model.crop_spec, estimate, MIN_OBJECTNESS_LOGIT)
        if detection is None or detection.limbus.r < MIN_RADIUS:
            return None
        is_iris = _label_detection(detection.limbus, self.eyes)
        if is_iris is not None:
            objectness, resolution = clip_logit(detection.prediction.objectness_logit), features.resolution
            self.rows.append([*features, objectness * (1 - resolution), objectness * resolution, is_iris])
        return detection if is_iris else None


def fit_verifier(directory: Path, sampler: DatasetSampler, settings: VerifierFit, seed: int) -> dict[str, float]:
    """Return the coefficients for the locator and the segmenter of the models `directory`."""
    detector = _RecordingDetector(*(ModelSession(load_model(directory, name)) for name in ("locator", "segmenter")))
    rng = np.random.default_rng(seed)
    for _ in range(settings.frame_count):
        frame = _sample_frame(rng, sampler)
        detector.eyes = frame.eyes
        with suppress(NoIris, TooLarge):
            detector.detect_irises(SourceImage(frame.image))
    rows = torch.tensor(detector.rows, dtype=torch.float64).reshape(-1, len(TERMS) + 1)
    coefficients = fit_coefficients(rows[:, :-1], rows[:, -1])
    coefficients["constant"] -= math.log(settings.false_positive_cost)
    print(f"verifier: {len(rows)} proposals, {int(rows[:, -1].sum())} of them irises", flush=True)
    return {name: round(value, 4) for name, value in coefficients.items()}


def fit_coefficients(terms: torch.Tensor, labels: torch.Tensor) -> dict[str, float]:
    """Logistic regression of (N,) `labels` on (N, len(TERMS)) `terms`, both float64."""
    prior = torch.tensor([PRIOR_COEFFICIENTS.get(name, 0) for name in TERMS], dtype=torch.float64)
    weights = prior.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(terms @ weights, labels, reduction="sum")
        loss = loss + PRIOR_WEIGHT * (weights - prior).square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    coefficients = dict(zip(TERMS, weights.tolist(), strict=True))
    return coefficients | {name: max(coefficients[name], MIN_OBJECTNESS_COEFFICIENT) for name in OBJECTNESS_TERMS}


def _sample_frame(rng: Rng, sampler: DatasetSampler) -> Frame:
    if sample_bernoulli(rng, AUGMENTED_FRACTION):
        return create_frame(rng, sampler, FRAME_SHAPES[rng.integers(len(FRAME_SHAPES))])
    index = rng.choice(len(CATEGORY_PROBABILITIES), p=list(CATEGORY_PROBABILITIES.values()))
    sample = sampler.draw_sample(rng, list(CATEGORY_PROBABILITIES)[index])
    return Frame(sample.image, list(sample.eyes))


def _label_detection(limbus: Circle, eyes: list[Eye]) -> bool | None:
    """Return None if the label does not decide it."""
    for eye in eyes:
        distance = limbus.compute_max_distance(eye.limbus) / eye.limbus.r
        if eye.state in (EyeState.OPEN, EyeState.IGNORED) and distance < MIN_FALSE_DISTANCE:
            return True if eye.state == EyeState.OPEN and distance < MAX_CORRECT_DISTANCE else None
    return False
