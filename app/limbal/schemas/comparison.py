"""The verdict on a comparison."""

from dataclasses import dataclass

from limbal.schemas.measures import Quality


@dataclass(frozen=True, slots=True)
class Comparison:
    """Whether two images show the same iris.

    `match`: `distance` is at most `threshold`; null when too few bits overlap. `distance`: the normalized Hamming
    distance; 0.5 is chance. `rotation_degrees`: the probe's rotation from the reference, clockwise when unmirrored.
    """

    match: bool | None
    distance: float
    threshold: float
    compared_bits: int
    rotation_degrees: float
    reference_quality: Quality
    probe_quality: Quality
