"""Reports the verdict of the installed weights on `val`: what it accepts, and whether that matches."""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import degradations
from limbal import NoIris, Segmentation, Segmenter
from limbal.evaluation.datasets import read_dataset
from limbal.imaging.colour import convert_to_grey
from limbal.inference.session import open_session
from limbal.operations.compare import compare_irises
from limbal.quality.assessment import assess_quality
from limbal.schemas.options import METHODS, Method
from limbal.schemas.parameters import ImageParameters
from training.verdict.degradations import blur_by_motion, compress_jpeg
from training.verdict.rates import format_rate

DATASETS = ("casia-thousand", "casia-lamp", "iitd", "mmu1")
TIMED_RUN_COUNT = 20
type Change = Callable[[np.ndarray, Segmentation], np.ndarray]

HARMLESS_CHANGES: dict[str, Change] = {
    "unchanged": lambda grey, _: grey,
    "stretched by 1.15": lambda grey, _: cv2.resize(grey, None, None, 1.15, 1, cv2.INTER_CUBIC),
    "half exposure": lambda grey, _: grey // 2,
    "enlarged twice": lambda grey, _: degradations.scale_image(grey, 2),
    "black bars": lambda grey, _: degradations.add_bars(grey),
}
FAULTS: dict[str, Change] = {
    "defocus 5, noise 3, JPEG 75": lambda grey, _: compress_jpeg(
        degradations.add_noise(cv2.GaussianBlur(grey, (0, 0), 5), 3), 75
    ),
    "motion of 0.3 R": lambda grey, result: blur_by_motion(grey, 0.3 * result.limbus.r, 0),
    "radius 10, enlarged": lambda grey, result: degradations.pixelate_image(grey, 10 / result.limbus.r),
    "JPEG 8": lambda grey, _: compress_jpeg(grey, 8),
    "noise 20": lambda grey, _: degradations.add_noise(grey, 20),
}


class Trial(NamedTuple):
    is_accepted: bool
    is_matched: bool


def segment_pairs(
    segmenter: Segmenter, directory: Path, max_count: int, method: Method = "fast"
) -> Iterator[tuple[Segmentation, Segmentation]]:
    """Two images of each of `max_count` evenly spaced eyes: the one of the higher score, and the other."""
    paths_by_eye: dict[str | None, list[Path]] = {}
    for entry in read_dataset(directory):
        paths_by_eye.setdefault(entry.eye, []).append(entry.path)
    groups = [paths for paths in paths_by_eye.values() if len(paths) > 1]
    for paths in groups[:: math.ceil(len(groups) / max_count)]:
        try:
            probe, reference = sorted((segmenter.segment(path, method) for path in paths[:2]), key=_get_score)
        except NoIris:
            continue
        yield reference, probe


def _get_score(result: Segmentation) -> int:
    return result.quality.score


def run_trial(segmenter: Segmenter, reference: Segmentation, probe: Segmentation, change: Change) -> Trial:
    try:
        changed = segmenter.segment(change(convert_to_grey(probe.pixels), probe), probe.method)
    except NoIris:
        return Trial(False, False)
    comparison = compare_irises(segmenter.pipeline.iris_encoder, reference, changed)
    return Trial(changed.quality.acceptable, bool(comparison.match))


def measure_cpu_seconds(action: Callable[[], object]) -> float:
    start_time = time.process_time()
    action()
    return time.process_time() - start_time


def print_cost(segmenter: Segmenter, results: list[Segmentation], baseline: Path) -> None:
    """Each verdict follows a segmentation, as in a request, so that it starts with the same cache."""
    session, ratios = open_session(baseline.read_bytes()), []
    inputs = {entry.name: np.zeros((1, 1, 240, 320), np.float32) for entry in session.get_inputs()}
    session.run(None, inputs)
    for result in results:
        capture, model = result.capture, segmenter.pipeline.verdict_model
        located = segmenter.pipeline.locate_irises(capture, ImageParameters())
        seconds = measure_cpu_seconds(partial(assess_quality, model, located.source, located.irises[0]))
        ratios.append(seconds / measure_cpu_seconds(partial(session.run, None, inputs)))
    print(f"A verdict takes {median(ratios):.3f} baselines.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the research sets")
    parser.add_argument("--max-eyes", type=int, default=20, help="from each set (default: 20)")
    parser.add_argument("--method", choices=METHODS, default="fast")
    parser.add_argument("--baseline", type=Path, help="an ONNX model of input 1x1x240x320, to time a verdict against")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    segmenter = Segmenter()
    pairs = [
        pair
        for name in DATASETS
        for pair in segment_pairs(segmenter, arguments.data / name / "val", arguments.max_eyes, arguments.method)
    ]
    if arguments.baseline:
        print_cost(segmenter, [probe for _, probe in pairs[:TIMED_RUN_COUNT]], arguments.baseline)
    for label, change in (HARMLESS_CHANGES | FAULTS).items():
        trials = [run_trial(segmenter, *pair, change) for pair in pairs]
        matched, unmatched = ([t.is_accepted for t in trials if t.is_matched == outcome] for outcome in (True, False))
        print(f"{label}: accepted of those that match {format_rate(matched)}; of the others {format_rate(unmatched)}")


if __name__ == "__main__":
    main()
