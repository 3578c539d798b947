"""How many type 7 records read back with the iris radius within 5%.

python -m benchmarks.records DIRECTORY... [--count 200] [--scale 1]
"""

import argparse
import math
from pathlib import Path

import cv2

import limbal
from limbal.evaluation.datasets import read_dataset
from limbal.formats.containers import decode_capture, read_captures
from limbal.records.building import build_record
from limbal.schemas.options import MAX_PIXELS, Compression
from limbal.schemas.parameters import RecordParameters

MAX_RADIUS_ERROR = 0.05
COMPRESSIONS: tuple[Compression, ...] = ("png", "jp2-lossy")


def segment_scaled(path: Path, scale: float) -> list[limbal.Segmentation]:
    results = []
    for capture in read_captures(path.read_bytes()):
        pixels = decode_capture(capture, MAX_PIXELS).pixels
        try:
            results += limbal.irises(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
        except limbal.NoIris:
            continue
    return results


def measure_radius_error(result: limbal.Segmentation, compression: Compression) -> float:
    """The relative error of the radius that the type 7 record of `result` gives; infinite for `no_iris`."""
    record = build_record([result], RecordParameters(type=7, compression=compression))
    try:
        return limbal.segment(record.content).limbus.r / result.limbus.r - 1
    except limbal.NoIris:
        return math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=200, help="the most images of each directory, evenly spaced")
    parser.add_argument("--scale", type=float, default=1, help="resize each image by this factor first")
    arguments = parser.parse_args()
    for directory in arguments.directories:
        entries = read_dataset(directory)
        errors = [
            (measure_radius_error(result, compression), entry.path.name, compression, result.limbus.r)
            for entry in entries[:: math.ceil(len(entries) / arguments.count)]
            for result in segment_scaled(entry.path, arguments.scale)
            for compression in COMPRESSIONS
        ]
        failures = [case for case in errors if abs(case[0]) > MAX_RADIUS_ERROR]
        print(f"{directory}: {len(errors) - len(failures)} of {len(errors)} records read back")
        for error, name, compression, radius in failures:
            outcome = "no_iris" if math.isinf(error) else f"{error:+.1%}"
            print(f"  {name}, radius {radius:.0f} px, {compression}: {outcome}")


if __name__ == "__main__":
    main()
