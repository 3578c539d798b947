"""The features of an image's proposals, and which of them the score should select."""

from dataclasses import dataclass

import numpy as np

from limbal.evaluation.metrics import MAX_LIMBUS_ERROR, MAX_PUPIL_ERROR
from limbal.imaging.source import SourceImage
from limbal.methods.unsupervised.proposals import build_overview_window
from limbal.methods.unsupervised.sampler import ContentSampler
from limbal.methods.unsupervised.scoring import MIN_FLASH_PUPIL_VOTES, Hypothesis, ProposalSet
from training.unsupervised.flash import PUPIL_RATIOS, LabelledEye

# In iris radii. The limbus search recovers from some errors between MAX_LIMBUS_ERROR and this one.
MIN_FALSE_ERROR = 0.3


@dataclass(frozen=True, eq=False)
class Example:
    """One image with P proposals.

    Attributes:
        context_features, crop_features: (P,) values by name.
        is_possible: (3,) for each hypothesis.
        limbus_errors, pupil_errors: (P,) in labelled iris radii; infinite without an open eye.
        pupil_ratio: of the labelled radii; 0 without an open eye.
    """

    context_features: dict[str, np.ndarray]
    crop_features: dict[str, np.ndarray]
    is_possible: np.ndarray
    limbus_errors: np.ndarray
    pupil_errors: np.ndarray
    pupil_votes: np.ndarray
    pupil_ratio: float
    has_flash: bool

    def compute_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """(P, 3) masks of the proposals and hypotheses that should win and that must lose. The rest are ignored."""
        is_flash = np.arange(len(Hypothesis)) == Hypothesis.FLASH
        is_expected = is_flash == self.has_flash
        # The hypothesis selects the pupil search, so an unexpected one is false where it would give a wrong pupil.
        if self.has_flash:
            loses_pupil = self.pupil_errors > MAX_PUPIL_ERROR
        else:
            loses_pupil = (self.pupil_votes < MIN_FLASH_PUPIL_VOTES) & (self.pupil_ratio > PUPIL_RATIOS[1])
        errors = self.limbus_errors[:, None]
        is_true = (errors <= max(MAX_LIMBUS_ERROR, min(errors.min(), MIN_FALSE_ERROR))) & is_expected
        is_false = (errors > MIN_FALSE_ERROR) | (loses_pupil[:, None] & ~is_expected)
        return is_true & self.is_possible, is_false & self.is_possible


def measure_example(eye: LabelledEye) -> Example | None:
    """None if the image has no proposal."""
    image = SourceImage(eye.image)
    proposals = ProposalSet(ContentSampler(image), build_overview_window(*image.content_box))
    if not (crops := [proposals.measure_crop(limbus) for limbus in proposals.limbi]):
        return None
    limbus_errors = pupil_errors = np.full(len(crops), np.inf)
    if eye.limbus and eye.pupil:
        limbus_errors = np.array([eye.limbus.compute_max_distance(limbus) for limbus in proposals.limbi]) / eye.limbus.r
        pupil_errors = np.array([eye.pupil.compute_max_distance(crop.pupil) for crop in crops]) / eye.limbus.r
    return Example(
        proposals.context_features,
        {name: np.array([crop.features[name] for crop in crops]) for name in crops[0].features},
        proposals.is_possible,
        limbus_errors,
        pupil_errors,
        np.array([crop.pupil_votes for crop in crops]),
        eye.pupil.r / eye.limbus.r if eye.limbus and eye.pupil else 0,
        eye.has_flash,
    )
