"""The verdict on a comparison."""

from dataclasses import dataclass
from typing import Literal

from limbal.schemas.measures import Quality

UndecidedReason = Literal["too_few_bits", "low_quality", "shared_pattern"]


@dataclass(frozen=True, slots=True)
class Comparison:
    """Whether two images show the same iris.

    `match`: true on evidence of one iris; false if both captures were good enough to have matched; otherwise null,
    with a `reason`: capture again. `distance`: 0.5 is chance, and a match needs at most `threshold`.
    `rotation_degrees`: the probe's rotation from the reference, clockwise when unmirrored.
    """

    match: bool | None
    reason: UndecidedReason | None
    distance: float
    threshold: float
    compared_bits: int
    rotation_degrees: float
    reference_quality: Quality
    probe_quality: Quality
