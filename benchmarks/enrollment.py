"""The outcomes of good and of corrupt enrollments, and whether accepted lossy records match another capture.

python -m benchmarks.enrollment DIRECTORY... [--count 20] [--only bursts|records]

The `eye` labels of a directory must end in L or R. Two-eye frames are joined from two close-ups.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import limbal
from limbal.evaluation.datasets import read_dataset
from limbal.formats.images.decoding import decode_image

FRAME_COUNT = 3
BLUR_SIGMA_FRACTION = 1 / 160  # of a close-up's width
RECORD_OPTIONS = [{"max_bytes": size} for size in (700, 1500, 2500, 4000)] + [{}, {"type": 7}]


class Subject(NamedTuple):
    left: list[np.ndarray]
    right: list[np.ndarray]

    def join_eyes(self, index: int, blurred_eye: str | None = None) -> np.ndarray:
        halves = {"right": self.right[index], "left": self.left[index]}
        if blurred_eye:
            sigma = BLUR_SIGMA_FRACTION * halves[blurred_eye].shape[1]
            halves[blurred_eye] = cv2.GaussianBlur(halves[blurred_eye], (0, 0), sigma)
        return np.hstack(list(halves.values()))


def load_subjects(directory: Path, count: int) -> list[Subject]:
    paths: defaultdict[str, list[Path]] = defaultdict(list)
    for entry in read_dataset(directory):
        paths[entry.eye or ""].append(entry.path)
    pairs = [(paths[eye], paths.get(eye[:-1] + "r", [])) for eye in paths if eye.endswith("l")]
    complete_pairs = [pair for pair in pairs if min(map(len, pair)) >= FRAME_COUNT][:count]
    return [
        Subject(*([decode_image(path.read_bytes()).pixels for path in side[:FRAME_COUNT]] for side in pair))
        for pair in complete_pairs
    ]


def build_bursts(subject: Subject, other: Subject) -> dict[str, dict[str, Any]]:
    """The arguments of `limbal.enroll`, by case."""
    first, second, _ = subject.left
    return {
        "one person, close-ups": subject._asdict(),
        "one person, two-eye frames": {"images": [subject.join_eyes(index) for index in range(FRAME_COUNT)]},
        "one person, one blurred eye a frame": {
            "images": [subject.join_eyes(0, "right"), subject.join_eyes(1, "left")]
        },
        "two people, one blurred eye a frame": {"images": [subject.join_eyes(0, "right"), other.join_eyes(0, "left")]},
        "two people, close-ups of one side": {"left": [first, other.left[0]], "eyes": "left"},
        "one eye, mirrored": {"left": first, "right": second[:, ::-1]},
        "one eye, upside down": {"left": first, "right": second[::-1, ::-1]},
    }


def describe_enrollment(arguments: dict[str, Any]) -> str:
    return "+".join(sorted({problem.code for problem in limbal.enroll(**arguments).problems})) or "accepted"


def describe_record(frames: Sequence[np.ndarray], options: dict[str, Any]) -> str:
    enrollment = limbal.enroll(left=frames[0], eyes="left", compression="jp2-lossy", **options)
    if not (enrollment.left and enrollment.left.record):
        return enrollment.problems[0].code
    is_match = limbal.compare(enrollment.left.record, frames[-1]).match
    return f"accepted, {'matches' if is_match else 'does not match'} another capture"


def is_matching_pair(frames: Sequence[np.ndarray]) -> bool:
    try:
        comparison = limbal.compare(frames[0], frames[-1])
    except limbal.NoIris:
        return False
    return bool(comparison.match) and comparison.reference_quality.acceptable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=20, help="the most subjects of each directory")
    parser.add_argument("--only", choices=["bursts", "records"])
    arguments = parser.parse_args()
    for directory in arguments.directories:
        subjects = load_subjects(directory, arguments.count)
        outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for subject, other in pairwise(subjects + subjects[:1]):
            if arguments.only != "records":
                for case, burst in build_bursts(subject, other).items():
                    outcomes[case][describe_enrollment(burst)] += 1
            if arguments.only != "bursts" and is_matching_pair(subject.left):
                for options in RECORD_OPTIONS:
                    outcomes[f"jp2-lossy {options}"][describe_record(subject.left, options)] += 1
        print(f"{directory}: {len(subjects)} subjects")
        for case, counts in outcomes.items():
            print(f"  {case}: {dict(counts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
