import numpy as np
import pytest

from limbal.recognition.error_rates import (
    compute_error_rates,
    compute_threshold,
    estimate_false_match_rate,
    fit_impostor_tail,
    merge_duplicate_eyes,
)


def test_error_rates_follow_their_definitions():
    eyes = np.arange(8) // 2
    distances = np.where(eyes[:, None] == eyes, 0.2, 0.45)
    distances[0, 1] = distances[1, 0] = 0.48
    rates = compute_error_rates(distances, eyes, accepted=np.arange(8) > 0)
    assert (rates["eer_percent"], rates["fnmr_percent"], rates["accepted_fnmr_percent"]) == (25, 25, 0)
    assert compute_error_rates(distances, np.arange(8)) == {}


def test_a_threshold_has_the_rate_for_which_it_was_computed():
    assert compute_threshold(1e-10) < compute_threshold(1e-7) < 0.4
    assert estimate_false_match_rate(compute_threshold(1e-10)) == pytest.approx(1e-10)
    assert estimate_false_match_rate(0.5) == 1


def test_the_tail_fit_extrapolates_exponential_distances():
    distances = np.sort(0.47 - np.random.default_rng(0).exponential(0.004, 100_000))
    assert fit_impostor_tail(distances, 1e-7) == pytest.approx(0.47 + 0.004 * np.log(1e-7), abs=0.005)


def test_an_eye_under_two_labels_is_merged():
    distances = np.array([[0, 0.2, 0.45], [0.2, 0, 0.39], [0.45, 0.39, 0]])
    assert merge_duplicate_eyes(distances, np.array(["a", "b", "c"])).tolist() == ["a", "a", "c"]
