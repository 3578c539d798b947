"""Measures the mask under opaque objects, the pupil when it is half covered or white, and the orientation."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from limbal import NoIris, Segmentation, segment
from limbal.evaluation.datasets import read_dataset
from limbal.schemas.options import METHODS, Method

OBJECT_KINDS = ("padding", "glare", "text")
# An object is left out if the mask keeps less than this fraction of the usable pixels that it covers.
MAX_KEPT_FRACTION = 0.1


def draw_object(rng: np.random.Generator, original: Segmentation, kind: str) -> np.ndarray:
    """The (H, W) uint8 mask, 0 or 1, of an object over the iris."""
    limbus, mask = original.limbus, np.zeros(original.mask.shape, np.uint8)
    x, y, radius = round(limbus.x), round(limbus.y), limbus.r
    side = int(rng.choice([-1, 1]))
    if kind == "padding":
        offset = round(rng.uniform(0.55, 0.75) * radius)
        mask[(np.s_[:, : max(x - offset, 0)], np.s_[:, x + offset :], np.s_[y + offset :])[rng.integers(3)]] = 1
    elif kind == "glare":
        cv2.circle(
            mask, (round(x + side * 0.68 * radius), round(y + 0.2 * radius)), round(0.22 * radius), 1, cv2.FILLED
        )
    else:
        origin = round(x - 1.1 * radius), round(y + 0.7 * radius)
        cv2.putText(mask, "CAM 02 14:37", origin, cv2.FONT_HERSHEY_SIMPLEX, radius / 100, 1, max(round(radius / 40), 1))
    return mask


def lower_upper_eyelid(original: Segmentation) -> np.ndarray | None:
    """The image with everything above the upper lid moved down to the pupil's centre, or None without such a lid."""
    lid, pixels = original.eyelids.upper, original.pixels
    if lid is None:
        return None
    x, y = np.array(lid.curve).T
    edge = np.interp(np.arange(pixels.shape[1]), x, y)
    shift = round(original.pupil.y - np.interp(original.pupil.x, x, y))
    rows = np.arange(len(pixels))
    covered, is_lid = pixels.copy(), rows[:, None] < edge + shift
    covered[is_lid] = pixels[abs(rows - shift).clip(max=len(rows) - 1)][is_lid]
    return covered if shift > original.pupil.r else None


def measure_faults(rng: np.random.Generator, original: Segmentation) -> Iterator[tuple[str, float]]:
    def try_segment(pixels: np.ndarray) -> Segmentation | None:
        with suppress(NoIris):
            return segment(np.ascontiguousarray(pixels), original.method)
        return None

    def compute_radius_error(result: Segmentation | None) -> float:
        return abs(result.pupil.r / original.pupil.r - 1) if result else 1

    for kind in OBJECT_KINDS:
        is_covered, pixels = draw_object(rng, original, kind) > 0, original.pixels.copy()
        pixels[is_covered] = rng.integers(180, 256) if kind == "glare" else rng.integers(256)
        if (is_covered := is_covered & original.mask).any():
            result = try_segment(pixels)
            yield f"{kind} left out", result is not None and result.mask[is_covered].mean() < MAX_KEPT_FRACTION
    if (covered := lower_upper_eyelid(original)) is not None:
        yield "half-covered pupil: median radius error", compute_radius_error(try_segment(covered))
    pixels = original.pixels.copy()
    pixels[original.layers == 2] = rng.integers(200, 256)
    yield "white pupil within 10%", compute_radius_error(try_segment(pixels)) < 0.1
    yield "upright, told to rotate", bool(original.orientation_degrees)
    yield "upright, in doubt", original.orientation_degrees is None
    quarter_turns = int(rng.integers(1, 4))
    result = try_segment(np.rot90(original.pixels, -quarter_turns))
    yield "rotated, and recognized as that", result is not None and result.orientation_degrees == 90 * quarter_turns
    yield "rotated, and accepted", result is not None and result.quality.acceptable


def measure_directory(directory: Path, method: Method, image_count: int) -> dict[str, list[float]]:
    entries, rng, values = read_dataset(directory), np.random.default_rng(0), defaultdict(list)
    for entry in entries[:: max(len(entries) // image_count, 1)]:
        with suppress(NoIris):
            for name, value in measure_faults(rng, segment(entry.path, method)):
                values[name].append(value)
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--method", choices=METHODS, default="fast")
    parser.add_argument("--count", type=int, default=100, help="about how many images to take from each directory")
    arguments = parser.parse_args()
    measured = [measure_directory(directory, arguments.method, arguments.count) for directory in arguments.directories]
    print(
        "| |",
        *(f"{directory} |" for directory in arguments.directories),
        "all |\n" + "|---" * (len(measured) + 2) + "|",
    )
    for name in dict.fromkeys(name for values in measured for name in values):
        columns = [values[name] for values in measured]
        summarize: Callable[[list[float]], float] = statistics.median if "median" in name else statistics.fmean
        cells = [
            f"{summarize(column):.1%} |" if column else "|" for column in (*columns, np.concatenate(columns).tolist())
        ]
        print(f"| {name} |", *cells)


if __name__ == "__main__":
    main()
