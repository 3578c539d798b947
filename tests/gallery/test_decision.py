import numpy as np
import pytest

from limbal.gallery.decision import compute_fused_distance, compute_search_threshold, decide_subject
from limbal.recognition.error_rates import compute_threshold, estimate_false_match_rate
from limbal.recognition.matching import MATCH_THRESHOLD, match_templates
from tests.gallery.conftest import encode_noise


def test_the_threshold_follows_the_size():
    assert compute_search_threshold(0, 0) == compute_search_threshold(1, 2) == MATCH_THRESHOLD
    for subject_count in (1000, 2_000_000):
        rate = estimate_false_match_rate(compute_search_threshold(subject_count, 2))
        assert 1e-4 < rate * 12 * subject_count < 1e-3  # two irises against six frames


def test_fused_impostors_keep_the_rate_of_one_comparison():
    rates = np.random.default_rng(0).uniform(size=(5000, 2, 3)).min(2)  # the best of three frames of each eye
    distances = [compute_fused_distance([compute_threshold(rate) for rate in pair]) for pair in rates]
    assert np.mean(np.array(distances) <= compute_threshold(0.02)) == pytest.approx(0.02, abs=0.008)


@pytest.mark.parametrize("order", [1, -1])
def test_two_weak_eyes_match_together_but_not_alone(order):
    stored = {"left": [encode_noise(1)], "right": [encode_noise(2)]}
    probes = [encode_noise(1, noise=2.5), encode_noise(2, noise=2.5)]
    distances = [
        match_templates(frames[0], probe).distance for frames, probe in zip(stored.values(), probes, strict=True)
    ]
    threshold = min(distances) - 0.002
    decision = decide_subject(probes[::order], stored, threshold)
    assert decision.eyes == ["left", "right"]
    assert decision.distance < threshold
    for others in ([], [encode_noise(3)], probes[:1]):  # the same eye twice is not twice the evidence
        assert decide_subject([probes[0], *others], stored, threshold).eyes == []


def test_any_stored_frame_may_match():
    stored = {"left": [encode_noise(2)], "right": [encode_noise(3), encode_noise(1)]}
    assert decide_subject([encode_noise(1, noise=0.5)], stored, MATCH_THRESHOLD).eyes == ["right"]
