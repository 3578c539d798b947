"""Whether two codes agree because of the iris, or because of a pattern that both captures share.

One iris agrees with itself in every part, and most near the pupil. A printed lens leaves the inner rings clear, a
reflection covers few sectors, and an overlay shows in the pupil, the spectrum or the symmetry. A model that
`python -m training.iris_code` fits to each encoder weighs these. It reads them by name, so a changed feature needs a
new name.
"""

import math
from functools import lru_cache

import numpy as np

from limbal.inference.perceptron import Perceptron, PerceptronWeights
from limbal.recognition.alignment import SECTOR_COUNT, Alignment
from limbal.recognition.correlation import INNER_RING_FRACTION, MIN_OVERLAP_FRACTION
from limbal.recognition.overlay import measure_shared_overlay
from limbal.recognition.template import Template

MIDDLE_RING_FRACTION = 0.45
# Chance gives every code this symmetry.
MIN_SYMMETRY = 3.0
# Real irises stay above -3.7. Painted ones are near -5, and agree only in the pixel steps of their edges.
BLANK_CONTRAST = -4.4
REFLECTION_SECTOR_COUNT = 3
# Row i selects the sectors outside a reflection that starts at sector i.
_REMAINING_SECTORS = np.subtract.outer(*[np.arange(SECTOR_COUNT)] * 2) % SECTOR_COUNT >= REFLECTION_SECTOR_COUNT


def compute_pair_features(reference: Template, probe: Template, alignment: Alignment) -> dict[str, float]:
    terms, bit_counts = alignment.cell_scores, alignment.cell_bit_counts
    bit_count = max(int(bit_counts.sum()), MIN_OVERLAP_FRACTION * math.prod(reference.shape))

    def compute_part_scores(part_terms: np.ndarray, part_bit_counts: np.ndarray | float) -> np.ndarray:
        """Each part's own score, compressed where it is far beyond chance."""
        return 4 * np.arcsinh(part_terms * np.sqrt(bit_count / (part_bit_counts + 1)) / 4)

    starts = [round(fraction * len(terms)) for fraction in (0, INNER_RING_FRACTION, MIDDLE_RING_FRACTION)]
    zone_terms, zone_bit_counts = (np.add.reduceat(cells.sum(1), starts) for cells in (terms, bit_counts))
    inner, middle, outer = compute_part_scores(zone_terms, zone_bit_counts)
    inner_overlap, middle_overlap, outer_overlap = np.sqrt(zone_bit_counts / math.prod(reference.shape))
    side_scores = compute_part_scores(*(_REMAINING_SECTORS @ cells.sum(0) for cells in (terms, bit_counts)))
    identical_score = math.sqrt(bit_count / math.sqrt(reference.correlation_area * probe.correlation_area))
    overlay = measure_shared_overlay(reference.pupil_patch, probe.pupil_patch)
    features = {
        "score": compute_part_scores(terms.sum(), bit_count),
        "first_ring_score": compute_part_scores(terms[0].sum(), bit_counts[0].sum()),
        "inner_score": inner,
        "middle_score": middle,
        "outer_score": outer,
        "inner_overlap": inner_overlap,
        "middle_overlap": middle_overlap,
        "outer_overlap": outer_overlap,
        "least_side_score": side_scores.min(),
        "correlation": terms.sum() / identical_score,
        "pupil_correlation": overlay.correlation,
        "pupil_covariance": math.sqrt(max(overlay.covariance, 0)),
        "pupil_sample_count": math.sqrt(overlay.sample_count),
        "periodic_fraction": math.sqrt(max(min(reference.periodic_fraction, probe.periodic_fraction), 0)),
        "least_symmetry": math.log(max(min(reference.symmetry, probe.symmetry), MIN_SYMMETRY)),
        "greatest_symmetry": math.log(max(reference.symmetry, probe.symmetry, MIN_SYMMETRY)),
        "outer_contrast": min(reference.outer_contrast, probe.outer_contrast),
        "contrast_ratio": min(template.outer_contrast - template.inner_contrast for template in (reference, probe)),
    }
    return {name: float(value) for name, value in features.items()}


@lru_cache(4)
def _load_pattern_model(content: str) -> Perceptron:
    return Perceptron(PerceptronWeights.model_validate_json(content))


def compute_iris_logit(reference: Template, probe: Template, alignment: Alignment) -> float:
    """Positive if a shared pattern cannot explain the agreement."""
    if (reference.outer_contrast + probe.outer_contrast) / 2 < BLANK_CONTRAST:
        return -math.inf
    model = _load_pattern_model(reference.calibration.pattern_model)
    return model.compute_outputs(compute_pair_features(reference, probe, alignment))[0]
