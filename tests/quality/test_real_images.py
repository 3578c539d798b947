"""The verdict on the research sets' `val` splits. These run when LIMBAL_DATA names their directory."""

import os
from contextlib import suppress
from pathlib import Path

import cv2
import pytest

import limbal
from benchmarks.degradations import add_noise, scale_image
from benchmarks.quality import DATASETS, FAULTS, HARMLESS_CHANGES, run_trial, segment_pairs

pytestmark = pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")


@pytest.fixture(scope="module")
def pairs():
    segmenter, data = limbal.Segmenter(), Path(os.environ["LIMBAL_DATA"])
    return [pair for name in DATASETS for pair in segment_pairs(segmenter, data / name / "val", 10)]


@pytest.fixture(scope="module")
def run_trials(pairs):
    segmenter = limbal.Segmenter()
    return lambda change: [run_trial(segmenter, *pair, change) for pair in pairs]


@pytest.mark.parametrize("label", HARMLESS_CHANGES)
def test_a_harmless_change_leaves_captures_acceptable(run_trials, label):
    trials = run_trials(HARMLESS_CHANGES[label])
    assert sum(trial.is_accepted for trial in trials) >= 0.85 * len(trials)


@pytest.mark.parametrize("label", FAULTS)
def test_few_degraded_captures_are_accepted_and_fail_to_match(run_trials, label):
    trials = run_trials(FAULTS[label])
    assert sum(trial.is_accepted and not trial.is_matched for trial in trials) <= 0.1 * len(trials)


@pytest.mark.parametrize(
    ("code", "degrade"),
    [
        ("hold_still", lambda result: cv2.GaussianBlur(result.pixels, (0, 0), 0.06 * result.limbus.r)),
        ("more_light", lambda result: add_noise(result.pixels / 12, 3)),
        ("move_closer", lambda result: scale_image(result.pixels, 16 / result.limbus.r)),
    ],
)
def test_degraded_captures_get_the_right_advice(pairs, code, degrade):
    codes = []
    for _, probe in pairs:
        with suppress(limbal.NoIris):
            codes += [advice.code for advice in limbal.segment(degrade(probe)).quality.advice[:1]]
    assert codes.count(code) >= max(0.85 * len(codes), 0.5 * len(pairs))
