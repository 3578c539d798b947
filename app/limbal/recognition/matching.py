"""Hamming distances between iris codes, at the best rotation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from limbal.recognition.encoding import RAY_COUNT, encode_iris
from limbal.recognition.template import Template
from limbal.results import Segmentation
from limbal.schemas.comparison import Comparison

# `python -m benchmarks.quality threshold` estimates its false-match rate.
MATCH_THRESHOLD = 0.4
# A distance is scaled towards 0.5 by the square root of its bit count over this (Daugman 2007), so that the impostor
# distribution does not widen as the overlap shrinks.
TYPICAL_BIT_COUNT = 8000
MIN_COMPARED_BITS = 1500
# A blurred or small iris has fewer independent bits, and would match others by chance. So a distance is also scaled
# towards 0.5 by the ratio by which the codes' correlation area exceeds this, that of a sharp iris.
TYPICAL_CORRELATION_AREA = 2.2
DEGREES_PER_RAY = 360 / RAY_COUNT
MAX_SHIFT = 16  # rays
# Each sector may deviate from the common rotation, as a decentred pupil requires. Its correlation is then discounted.
SECTOR_COUNT, MAX_SECTOR_SHIFT, SECTOR_SHIFT_PENALTY = 8, 2, 0.1

_SECTOR_SHIFTS = np.arange(-MAX_SECTOR_SHIFT, MAX_SECTOR_SHIFT + 1)
_SECTOR_WEIGHTS = (1 - SECTOR_SHIFT_PENALTY * abs(_SECTOR_SHIFTS))[:, None, None]


class Match(NamedTuple):
    distance: float
    compared_bits: int
    rotation_degrees: float

    @property
    def is_match(self) -> bool | None:
        return self.distance <= MATCH_THRESHOLD if self.compared_bits >= MIN_COMPARED_BITS else None


def match_templates(reference: Template, probe: Template) -> Match:
    """The least normalized Hamming distance within MAX_SHIFT of any rotation from none to the difference in roll."""
    roll_shift = round((probe.roll_degrees - reference.roll_degrees) / DEGREES_PER_RAY)
    first_shift, shift_count = min(roll_shift, 0) - MAX_SHIFT, abs(roll_shift) + 2 * MAX_SHIFT + 1
    probe_codes, probe_masks = (
        _rotate_words(words, first_shift - MAX_SECTOR_SHIFT, shift_count + 2 * MAX_SECTOR_SHIFT)
        for words in (probe.code, probe.mask)
    )
    overlaps = np.frombuffer(reference.mask, np.uint64) & probe_masks
    bit_counts = _count_sector_bits(overlaps)
    error_counts = _count_sector_bits((np.frombuffer(reference.code, np.uint64) ^ probe_codes) & overlaps)
    correlations = bit_counts - 2 * error_counts
    local = correlations.take(_SECTOR_SHIFTS[:, None] + MAX_SECTOR_SHIFT + np.arange(shift_count), 0)
    totals = bit_counts[MAX_SECTOR_SHIFT:-MAX_SECTOR_SHIFT].sum(1)
    similarities = (local * _SECTOR_WEIGHTS).max(0).sum(1) / np.sqrt(
        TYPICAL_BIT_COUNT * np.maximum(totals, MIN_COMPARED_BITS)
    )
    best = int(similarities.argmax())
    redundancy = max(math.sqrt(reference.correlation_area * probe.correlation_area) / TYPICAL_CORRELATION_AREA, 1)
    distance = max((1 - similarities.item(best) / redundancy) / 2, 0)
    return Match(distance, totals.item(best), (first_shift + best) * DEGREES_PER_RAY)


def _rotate_words(words: bytes, first_shift: int, shift_count: int) -> np.ndarray:
    """A (shift_count, RAY_COUNT) uint64 view, whose row i starts at word `first_shift` + i and wraps around."""
    return np.ndarray((shift_count, RAY_COUNT), np.uint64, 3 * words, 8 * (first_shift % RAY_COUNT), (8, 8))


def _count_sector_bits(words: np.ndarray) -> np.ndarray:
    """(N, SECTOR_COUNT) int32, from (N, RAY_COUNT) uint64."""
    counts = np.bitwise_count(words).reshape(-1, RAY_COUNT // SECTOR_COUNT)
    return cv2.reduce(counts, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).reshape(-1, SECTOR_COUNT)


def compare_irises(reference: Segmentation, probe: Segmentation) -> Comparison:
    match = match_templates(encode_iris(reference), encode_iris(probe))
    return Comparison(
        match=match.is_match,
        distance=round(match.distance, 4),
        threshold=MATCH_THRESHOLD,
        compared_bits=match.compared_bits,
        rotation_degrees=round(match.rotation_degrees, 1),
        reference_quality=reference.quality,
        probe_quality=probe.quality,
    )


def compute_distance_matrix(templates: Sequence[Template | None]) -> np.ndarray:
    """(N, N) float32, symmetric. A missing template is 0.5 from every other."""
    distances = np.full((len(templates), len(templates)), 0.5, np.float32)
    for row, reference in enumerate(templates):
        for column, probe in enumerate(templates[row:], row):
            if reference and probe:
                distances[row, column] = distances[column, row] = match_templates(reference, probe).distance
    return distances
