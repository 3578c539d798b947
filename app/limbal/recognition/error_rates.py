"""Error rates of the matcher: over all pairs of a labelled set, and extrapolated to any threshold."""

import math

import numpy as np

from limbal.recognition.matching import DISTANCE_PER_DECADE, MATCH_THRESHOLD

FALSE_MATCH_RATE = 0.001
# An encoder's training scales its distances so that MATCH_THRESHOLD has this false-match rate on its sources.
THRESHOLD_FALSE_MATCH_RATE = 3e-7
DUPLICATE_DISTANCE = 0.3  # far beyond the impostor tail


def estimate_false_match_rate(distance: float) -> float:
    """The probability that two different irises are at most `distance` apart."""
    return min(THRESHOLD_FALSE_MATCH_RATE * 10 ** ((distance - MATCH_THRESHOLD) / DISTANCE_PER_DECADE), 1)


def compute_threshold(false_match_rate: float) -> float:
    """The inverse of `estimate_false_match_rate`."""
    return MATCH_THRESHOLD + DISTANCE_PER_DECADE * math.log10(false_match_rate / THRESHOLD_FALSE_MATCH_RATE)


def fit_impostor_tail(impostor_distances: np.ndarray, false_match_rate: float, tail_size: int = 200) -> float:
    """The distance of `false_match_rate`, from an exponential fit to the `tail_size` least of the sorted distances."""
    onset = impostor_distances[tail_size]
    scale = np.mean(onset - impostor_distances[:tail_size])
    return float(onset + scale * math.log(false_match_rate * len(impostor_distances) / tail_size))


def merge_duplicate_eyes(distances: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """The (N,) `eyes`, with one label for an eye that a set lists under two."""
    eyes = eyes.copy()
    for first, second in np.argwhere((distances < DUPLICATE_DISTANCE) & (eyes[:, None] != eyes)):
        eyes[eyes == eyes[second]] = eyes[first]
    return eyes


def split_pairs(distances: np.ndarray, eyes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted genuine and impostor distances of an (N, N) matrix, given the (N,) identity of each image's eye."""
    is_upper, is_genuine = np.triu(np.ones(distances.shape, bool), 1), eyes[:, None] == eyes
    return np.sort(distances[is_upper & is_genuine]), np.sort(distances[is_upper & ~is_genuine])


def compute_error_rates(
    distances: np.ndarray, eyes: np.ndarray, accepted: np.ndarray | None = None
) -> dict[str, float]:
    """Empty unless there are both genuine and impostor pairs. False non-matches are counted at FALSE_MATCH_RATE.

    Args:
        accepted: (N,) bool. Adds the false non-match rate among those images, at the threshold of all images.
    """
    genuine, impostor = split_pairs(distances, eyes)
    if not len(genuine) or not len(impostor):
        return {}
    false_match_rates = np.searchsorted(impostor, genuine, "right") / len(impostor)
    false_non_match_rates = np.arange(len(genuine))[::-1] / len(genuine)
    threshold = np.quantile(impostor, FALSE_MATCH_RATE)
    deviation = max(float(genuine.var() + impostor.var()) / 2, 1e-12) ** 0.5
    rates = {
        "eer_percent": 100 * float(np.maximum(false_match_rates, false_non_match_rates).min()),
        "fnmr_percent": 100 * float((genuine >= threshold).mean()),
        "d_prime": float(impostor.mean() - genuine.mean()) / deviation,
    }
    if accepted is not None and len(genuine := split_pairs(distances[accepted][:, accepted], eyes[accepted])[0]):
        rates["accepted_fnmr_percent"] = 100 * float((genuine >= threshold).mean())
    return rates
