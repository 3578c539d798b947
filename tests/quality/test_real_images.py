"""The verdict and the matcher on the research sets' `val` splits. These run when LIMBAL_DATA names their directory."""

import os
from pathlib import Path

import numpy as np
import pytest

from benchmarks.quality import REPORTED, build_sample, match_samples, read_samples, segment_samples
from limbal.recognition.error_rates import split_pairs
from limbal.recognition.matching import MATCH_THRESHOLD

pytestmark = pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")


def read_val(name, max_count):
    return read_samples(Path(os.environ["LIMBAL_DATA"], name, "val"), max_count)


@pytest.mark.parametrize(
    ("name", "min_accepted", "min_matched"),
    [("casia-lamp", 0.78, 0.93), ("casia-interval", 0.95, 0.98), ("iitd", 0.97, 0.98), ("mmu1", 0.8, 0.98)],
)
def test_good_captures_are_accepted_and_match_only_their_own_eye(name, min_accepted, min_matched):
    samples = read_val(name, 600)
    genuine, impostor = split_pairs(*match_samples(samples))
    assert np.mean([sample.is_accepted for sample in samples]) >= min_accepted
    assert np.mean(genuine <= MATCH_THRESHOLD) >= min_matched
    assert impostor[0] > MATCH_THRESHOLD


@pytest.mark.parametrize("label", REPORTED)
def test_a_degradation_gives_the_right_verdict(label):
    degrade, is_harmless = REPORTED[label]
    samples = [sample for name in ("casia-lamp", "casia-interval", "iitd", "mmu1") for sample in read_val(name, 25)]
    errors = [
        build_sample(sample.path, sample.eye, degrade(grey, result)).is_accepted != (is_harmless and sample.is_accepted)
        for sample, grey, result in segment_samples(samples)
    ]
    assert np.mean(errors) <= 0.05
