"""Whether a probe matches a stored subject: the threshold for a gallery's size, and the fusion of two eyes."""

import math
from collections.abc import Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple

from limbal.gallery.values import MAX_FRAMES_PER_EYE
from limbal.recognition.error_rates import compute_threshold, estimate_false_match_rate
from limbal.recognition.matching import MATCH_THRESHOLD, Match, match_templates
from limbal.recognition.template import Template
from limbal.schemas.options import EYES, Eye

FALSE_CANDIDATES_PER_SEARCH = 0.001
# The false-match rate is extrapolated from other sensors and far fewer pairs, so it is allowed this factor of error.
EXTRAPOLATION_MARGIN = 5
# Each probe iris can match a subject by any frame of either eye, or fused with the other probe iris.
TESTS_PER_SUBJECT = len(EYES) * MAX_FRAMES_PER_EYE + 1
# An eye at a greater distance is no evidence, and is not fused.
EVIDENCE_DISTANCE = compute_threshold(0.01)
# An eye's best frame may be this many times more probable for an impostor than the frame that matches.
SCREENING_MARGIN = 10

type Pair = tuple[int, Eye]  # a probe's index and a stored eye


class Decision(NamedTuple):
    """The subject matches if `eyes` is not empty."""

    distance: float
    eyes: list[Eye]
    has_shared_pattern: bool = False


def compute_search_threshold(subject_count: int, probe_count: int) -> float:
    """By the union bound, over every test of a search. It is never more lenient than a single comparison's."""
    test_count = TESTS_PER_SUBJECT * max(subject_count, 1) * max(probe_count, 1)
    return min(compute_threshold(FALSE_CANDIDATES_PER_SEARCH / EXTRAPOLATION_MARGIN / test_count), MATCH_THRESHOLD)


def compute_fused_distance(distances: Sequence[float]) -> float:
    """The distance of one comparison that is as improbable for an impostor as two eyes' together (Fisher's method)."""
    rate = math.prod(min(MAX_FRAMES_PER_EYE * estimate_false_match_rate(distance), 1) for distance in distances)
    return compute_threshold(rate * (1 - math.log(rate)))


def compute_screening_distance(threshold: float) -> float:
    """The distance that a best frame must reach. The better of two fused eyes has at least half the evidence."""
    return compute_threshold(SCREENING_MARGIN * math.sqrt(estimate_false_match_rate(threshold)))


def decide_subject(probes: Sequence[Template], stored: Mapping[Eye, Sequence[Template]], threshold: float) -> Decision:
    """Compare every frame of both stored eyes with every probe iris."""
    matches = _match_pairs(probes, stored, threshold)
    if distances := _select_distances(matches):
        return Decision(min(distances.values()), [eye for eye in EYES if any(eye == pair[1] for pair in distances)])
    near_matches = [match for frames in matches.values() for match in frames if match.distance <= EVIDENCE_DISTANCE]
    if len(probes) > 1 and len(stored) > 1 and len(near_matches) > 1:
        # Matched again, so that the matcher looks for shared patterns in the weaker evidence too.
        distances = _select_distances(_match_pairs(probes, stored, EVIDENCE_DISTANCE))
        for indices in permutations(range(len(probes)), len(EYES)):
            evidence = [distances[pair] for pair in zip(indices, EYES, strict=True) if pair in distances]
            if len(evidence) == len(EYES) and (distance := compute_fused_distance(evidence)) <= threshold:
                return Decision(distance, list(EYES))
    has_pattern = any(match.reason == "shared_pattern" and match.distance <= threshold for match in near_matches)
    return Decision(0.5, [], has_pattern)


def _match_pairs(
    probes: Sequence[Template], stored: Mapping[Eye, Sequence[Template]], threshold: float
) -> dict[Pair, list[Match]]:
    return {
        (index, eye): [match_templates(frame, probe, threshold) for frame in stored[eye]]
        for (index, probe), eye in product(enumerate(probes), stored)
    }


def _select_distances(matches: Mapping[Pair, Sequence[Match]]) -> dict[Pair, float]:
    """The least distance of each pair that matches by some frame."""
    distances = {pair: [match.distance for match in frames if match.is_match] for pair, frames in matches.items()}
    return {pair: min(values) for pair, values in distances.items() if values}
