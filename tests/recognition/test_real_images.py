"""The matcher on the research sets' `val` splits. These run when LIMBAL_DATA names their directory."""

import os
from pathlib import Path

import numpy as np
import pytest

import limbal
from benchmarks.patterns import apply_pattern
from benchmarks.recognition import build_sample, count_decisions
from limbal.evaluation.datasets import read_dataset

pytestmark = pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")


def read_validation_set(name):
    return read_dataset(Path(os.environ["LIMBAL_DATA"], name, "val"))


def count_genuine_and_impostor_decisions(images):
    segmenter = limbal.Segmenter()
    samples = [build_sample(segmenter, eye, image) for eye, image in images]
    eyes = np.array([sample.eye for sample in samples])
    return count_decisions(samples, eyes[:, None] == eyes), count_decisions(samples, eyes[:, None] != eyes)


def test_printed_lenses_match_only_their_own_eye():
    entries = [entry for entry in read_validation_set("textured-lenses") if entry.path.name.startswith("lens")]
    genuine, impostor = count_genuine_and_impostor_decisions((entry.eye, entry.path) for entry in entries)
    assert genuine["True"] >= 18
    assert (impostor["True"], impostor.total()) == (0, 25)


@pytest.mark.parametrize("pattern", ["stripes", "bars", "blind", "overlay"])
def test_a_shared_pattern_makes_no_false_match(pattern):
    entries = enumerate(read_validation_set("casia-lamp")[::13])
    images = ((entry.eye, apply_pattern(pattern, limbal.segment(entry.path), seed)) for seed, entry in entries)
    _, impostor = count_genuine_and_impostor_decisions(images)
    assert impostor.total() > 400
    assert impostor["True"] == 0
