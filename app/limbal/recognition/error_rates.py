"""Error rates of a matcher over all pairs of a labelled set."""

import numpy as np

FALSE_MATCH_RATE = 0.001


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
