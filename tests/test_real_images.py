"""Floors on the research sets' `val` splits. These run when LIMBAL_DATA names their directory."""

import os
from functools import cache, partial
from pathlib import Path

import cv2
import pytest

import limbal
from limbal.evaluation.datasets import read_dataset
from limbal.evaluation.run import evaluate_dataset
from limbal.formats.images.decoding import decode_image

pytestmark = pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")

LOWER_BOUNDS = [
    ("fast", "casia-interval", {"iou": 0.960, "located": 0.995, "curve_iou": 0.953, "line_iou": 0.93, "kept": 0.9}),
    ("fast", "iitd", {"iou": 0.952, "answered": 0.995}),
    ("fast", "mmu1", {"iou": 0.910}),
    ("fast", "eyedataset", {"iou": 0.895}),
    ("fast", "ubiris-v1", {"located": 0.98}),
    ("fast", "ubiris-v2", {"box_iou": 0.912}),
    ("fast", "casia-lamp", {"kept": 0.88, "answered": 0.995}),
    ("fast", "two-eye", {"both_eyes": 1}),
    ("fast", "studio-faces", {"both_eyes": 1}),
    ("fast", "open-colour", {"answered": 0.99}),
    ("hybrid", "two-eye", {"both_eyes": 1}),
    ("hybrid", "casia-interval", {"iou": 0.945, "precision": 0.965, "recall": 0.96, "located": 0.99, "kept": 0.88}),
    ("hybrid", "mmu1", {"iou": 0.885}),
    ("hybrid", "casia-lamp", {"answered": 0.99}),
    ("unsupervised", "ubiris-v2", {"box_iou": 0.75}),
    ("unsupervised", "wild-eyes", {"limbus_located": 0.72}),
    ("unsupervised", "ubiris-v1", {"located": 0.98}),
    ("unsupervised", "casia-interval", {"located": 0.98, "line_iou": 0.89}),
]
OPEN_LOWER_BOUNDS = [
    ("casia-interval", "iou", 0.940),
    ("iitd", "iou", 0.930),
    ("mmu1", "iou", 0.900),
    ("eyedataset", "iou", 0.840),
    ("ubiris-v2", "box_iou", 0.900),
]
UPPER_BOUNDS = [
    ("fast", "casia-lamp", {"eer_percent": 0.5, "accepted_fnmr_percent": 0.5}),
    ("hybrid", "casia-lamp", {"eer_percent": 2.0}),
    ("fast", "two-eye", {"extra_irises": 0.02}),
    ("fast", "studio-faces", {"extra_irises": 0.02}),
    ("fast", "closed-faces", {"answered": 0.02}),
    ("fast", "closed-colour", {"answered": 0.02}),
]


def read_validation_set(name):
    return read_dataset(Path(os.environ["LIMBAL_DATA"], name, "val"))


@cache
def compute_metrics(method, name, weights="research"):
    segmenter = limbal.Segmenter(weights=weights)
    segment, encoder = partial(segmenter.irises, method=method), segmenter.pipeline.iris_encoder
    return evaluate_dataset(name, read_validation_set(name), segment, encoder, 2).metrics


@pytest.mark.parametrize(("name", "metric", "lower_bound"), OPEN_LOWER_BOUNDS)
def test_open_weights_reach_their_lower_bounds(name, metric, lower_bound):
    assert compute_metrics("fast", name, "open")[metric] >= lower_bound


@pytest.mark.parametrize(("method", "name", "lower_bounds"), LOWER_BOUNDS)
def test_metrics_reach_their_lower_bounds(method, name, lower_bounds):
    metrics = compute_metrics(method, name)
    assert {
        metric: metrics[metric] for metric, lower_bound in lower_bounds.items() if not metrics[metric] >= lower_bound
    } == {}


@pytest.mark.parametrize(("method", "name", "upper_bounds"), UPPER_BOUNDS)
def test_error_rates_stay_under_their_upper_bounds(method, name, upper_bounds):
    metrics = compute_metrics(method, name)
    assert {
        metric: metrics[metric] for metric, upper_bound in upper_bounds.items() if not metrics[metric] <= upper_bound
    } == {}


@pytest.mark.parametrize("name", ["two-eye", "studio-faces"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_no_record_is_written_for_an_eye_that_is_painted_over(name, side):
    for index, entry in enumerate(read_validation_set(name)):
        pixels, iris = decode_image(entry.path.read_bytes()).pixels.copy(), getattr(entry, f"{side}_iris")
        colour = [(0, 0, 0), (128, 128, 128), cv2.mean(pixels)][index % 3]
        cv2.ellipse(pixels, ((iris.x, iris.y), (5.5 * iris.r, 3.5 * iris.r), 0), colour, cv2.FILLED)
        with pytest.raises(limbal.NoIris):
            limbal.iso_record(pixels, eye=side)


def test_sample_records_segment_and_crops_have_their_stated_radius():
    for entry in read_validation_set("iso-records"):
        result = limbal.segment(entry.path)
        width = result.pixels.shape[1]
        assert entry.path.name == "sample_iris.iso" or result.limbus.r == pytest.approx(width / 3.2, rel=0.05)
