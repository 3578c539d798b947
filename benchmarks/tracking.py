"""The accuracy and speed of `limbal.track`: `python -m benchmarks.tracking [--baseline MODEL.onnx]`.

With LIMBAL_DATA set, it also tracks the real recording and the open eyes of `meye`.
"""

import argparse
import math
import os
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

import limbal
from limbal import Circle
from limbal.evaluation.datasets import read_dataset
from limbal.evaluation.metrics import MAX_PUPIL_CENTRE_ERROR
from limbal.inference.session import open_session
from training.synthetic.eyes import render_eye
from training.synthetic.specs import EyeSpec

SPEC = EyeSpec(320, 240, Circle(160, 120, 60))
# Other than the seeds on which the edge fit was developed.
SEEDS = range(100, 120)
DILATIONS = (0.45, 0.4, 0.35, 0.3)


def measure_diameter_errors() -> None:
    """For each rendered eye, the largest error of a pupil that shrinks by a third."""
    absolute_errors, relative_errors = [], []
    for seed in SEEDS:
        eyes = [render_eye(replace(SPEC, dilation=dilation, seed=seed)) for dilation in DILATIONS]
        diameters = np.array([row.pupil_diameter for row in limbal.track(eye.image for eye in eyes)], float)
        ratios = diameters / [2 * eye.pupil.major for eye in eyes]
        absolute_errors.append(abs(ratios - 1).max())
        relative_errors.append(abs(ratios / ratios[0] - 1).max())
    for name, errors in (("diameter", absolute_errors), ("diameter over its first value", relative_errors)):
        within_count = sum(error <= 0.02 for error in errors)
        print(
            f"{name}: median {np.median(errors):.1%}, worst {np.max(errors):.1%}, {within_count} of {len(errors)} in 2%"
        )


def measure_speed(baseline_path: Path | None) -> None:
    """CPU time, in rounds that alternate with the baseline's."""
    image = render_eye(SPEC).image
    rows = limbal.track(np.roll(image, round(10 * math.sin(index / 5)), 1) for index in range(10**6))
    steps = {"frame": (64, rows.__next__)}
    if baseline_path:
        session = open_session(baseline_path.read_bytes())
        inputs = {session.get_inputs()[0].name: np.zeros((1, 1, 240, 320), np.float32)}
        steps["baseline"] = (10, lambda: session.run(None, inputs))
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(5):
        for name, (repeat_count, run_step) in steps.items():
            start_time = time.process_time()
            for _ in range(repeat_count):
                run_step()
            seconds[name].append((time.process_time() - start_time) / repeat_count)
    print(", ".join(f"{name} {1000 * np.median(values):.2f} ms" for name, values in seconds.items()))


def measure_real_data(directory: Path, stride: int) -> None:
    rows = list(limbal.track(directory / "videos/val/images/three_blinks.mp4"))
    runs = [(status, len(list(run))) for status, run in groupby(row.status for row in rows)]
    print(f"videos: {len({row.track for row in rows})} tracks, runs {runs}")
    errors = []
    for entry in read_dataset(directory / "meye/val")[::stride]:
        if not entry.is_blink and (mask := entry.read_mask((128, 128))).any():
            row = next(limbal.track([entry.path]))
            y, x = (indices.mean() for indices in np.nonzero(mask))
            errors.append(math.hypot(row.pupil_x - x, row.pupil_y - y) if row.pupil_x and row.pupil_y else math.inf)
    within = np.mean(np.array(errors) <= MAX_PUPIL_CENTRE_ERROR)
    print(f"meye: {within:.1%} of {len(errors)} centres in 5 px; {errors.count(math.inf)} are not ok")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="a network with a 1x1x240x320 input, to time beside it")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="use every Nth image of meye")
    arguments = parser.parse_args()
    measure_speed(arguments.baseline)
    measure_diameter_errors()
    if directory := os.environ.get("LIMBAL_DATA"):
        measure_real_data(Path(directory), arguments.stride)


if __name__ == "__main__":
    main()
