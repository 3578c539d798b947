"""Whether a proposal is an iris: a logistic model on both networks' logits, the radius and the pair's geometry.

The training recipe fits its coefficients for each set of weights, and the manifest stores them.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from limbal.detection.eye_pairs import compute_pairing_cost, is_close_up, is_eye_pair
from limbal.detection.proposals import Proposal
from limbal.detection.refinement import IrisDetection
from limbal.imaging.source import SourceImage

# Logits are clipped to this magnitude, beyond which they add no evidence.
MAX_LOGIT = 8.0
# In pixels: the iris radii at which `resolution` is 0 and 1.
MIN_DETAIL_RADIUS, FULL_DETAIL_RADIUS = 5.0, 40.0


class Features(NamedTuple):
    """All that is known of a proposal before the segmentation network has run on it.

    Attributes:
        is_further: another iris has been verified.
        has_partner: a verified iris lies where this eye's partner would.
        partner_objectness: that iris's logit. If it shows much detail, a real second iris does too.
        partner_logit: without a verified iris, the detection logit of the best proposal in that position.
    """

    constant: float
    detection_logit: float
    resolution: float
    is_close_up: float
    is_further: float
    has_partner: float
    partner_objectness: float
    pairing_cost: float
    partner_logit: float


# The objectness logit's coefficient varies linearly between these two, because a small iris lacks the detail for it.
OBJECTNESS_TERMS = ("low_resolution_objectness", "high_resolution_objectness")


def compute_features(
    proposal: Proposal, proposals: Sequence[Proposal], detections: Sequence[IrisDetection], image: SourceImage
) -> Features:
    """`proposals` are those of the same pyramid level, and `detections` the irises that are verified so far."""
    logit, limbus = proposal
    resolution = math.log(limbus.r / MIN_DETAIL_RADIUS) / math.log(FULL_DETAIL_RADIUS / MIN_DETAIL_RADIUS)
    partner = detections[0] if len(detections) == 1 and is_eye_pair(limbus, detections[0].limbus) else None
    partner_logits = [other.logit for other in proposals if not partner and is_eye_pair(limbus, other.limbus)]
    return Features(
        constant=1,
        detection_logit=clip_logit(logit),
        resolution=min(max(resolution, 0), 1),
        is_close_up=is_close_up(limbus, image),
        is_further=bool(detections),
        has_partner=partner is not None,
        partner_objectness=clip_logit(partner.prediction.objectness_logit) if partner else 0,
        pairing_cost=compute_pairing_cost(limbus, partner.limbus) if partner else 0,
        partner_logit=clip_logit(max([0, *partner_logits])),
    )


def compute_min_objectness(coefficients: Mapping[str, float], features: Features) -> float:
    """The objectness logit at which the model's logit is 0. Above `MAX_LOGIT`, no crop can verify the proposal."""
    logit = sum(coefficients[name] * value for name, value in zip(Features._fields, features, strict=True))
    low, high = (coefficients[name] for name in OBJECTNESS_TERMS)
    return -logit / (low + (high - low) * features.resolution)


def clip_logit(logit: float) -> float:
    return min(max(logit, -MAX_LOGIT), MAX_LOGIT)
