"""Measures the matcher on `val`: its error rates, its decisions under shared patterns, and its speed."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import limbal
from benchmarks.patterns import PATTERNS, apply_pattern
from limbal.evaluation.datasets import read_dataset
from limbal.formats.sources import Source
from limbal.quality.matchability import is_matchable
from limbal.recognition.error_rates import (
    THRESHOLD_FALSE_MATCH_RATE,
    fit_impostor_tail,
    merge_duplicate_eyes,
    split_pairs,
)
from limbal.recognition.matching import MATCH_THRESHOLD, compute_distance_matrix, match_templates
from limbal.recognition.template import Template

DATASETS = ("casia-thousand", "casia-lamp", "casia-interval", "iitd", "mmu1", "textured-lenses")
MIN_TAIL_PAIR_COUNT = 4000
PATTERN_DATASET, PATTERN_EYE_COUNT = "casia-lamp", 24


class Sample(NamedTuple):
    """`template` is None if the image shows no iris."""

    eye: str | None
    template: Template | None
    is_matchable: bool


def build_sample(segmenter: limbal.Segmenter, eye: str | None, image: Source) -> Sample:
    try:
        result = segmenter.segment(image)
    except limbal.NoIris:
        return Sample(eye, None, False)
    return Sample(eye, segmenter.pipeline.iris_encoder.encode_iris(result), is_matchable(result))


def count_decisions(samples: Sequence[Sample], is_selected: np.ndarray) -> Counter[str]:
    """Of the pairs above the diagonal of an (N, N) bool matrix: `True`, `False`, or the reason for neither."""
    counts: Counter[str] = Counter()
    for row, column in np.argwhere(np.triu(is_selected, 1)).tolist():
        reference, probe = samples[row], samples[column]
        if reference.template and probe.template:
            is_sufficient = reference.is_matchable and probe.is_matchable
            match = match_templates(reference.template, probe.template, is_quality_sufficient=is_sufficient)
            counts[match.reason or str(match.is_match)] += 1
        else:
            counts["no_iris"] += 1
    return counts


def print_pairs(name: str, samples: Sequence[Sample]) -> None:
    distances, eyes = (
        compute_distance_matrix([sample.template for sample in samples]),
        np.array([sample.eye for sample in samples]),
    )
    if name == "iitd":  # which lists a few eyes under two labels
        eyes = merge_duplicate_eyes(distances, eyes)
    is_genuine, (genuine, impostor) = eyes[:, None] == eyes, split_pairs(distances, eyes)
    genuine_counts = count_decisions(samples, is_genuine)
    impostor_counts = count_decisions(samples, ~is_genuine & (distances <= MATCH_THRESHOLD))
    pattern_count = sum(sample.template.has_pattern for sample in samples if sample.template)
    print(
        f"{name}: {1 - genuine_counts['True'] / genuine_counts.total():.2%} of {genuine_counts.total()} genuine pairs "
        f"not matched {dict(genuine_counts)}; {impostor_counts['True']} of {len(impostor)} impostor pairs matched "
        f"{dict(impostor_counts)}, the least at {impostor[0]:.3f}; {pattern_count} of {len(samples)} have a pattern",
        flush=True,
    )
    for rate in (1e-5, THRESHOLD_FALSE_MATCH_RATE) if len(impostor) > MIN_TAIL_PAIR_COUNT else ():
        distance = fit_impostor_tail(impostor, rate)
        print(f"  fitted rate {rate:g}: distance {distance:.3f}, genuine above it {np.mean(genuine > distance):.2%}")


def print_error_rates(segmenter: limbal.Segmenter, data: Path, names: Sequence[str]) -> None:
    for name in names:
        print_pairs(
            name, [build_sample(segmenter, entry.eye, entry.path) for entry in read_dataset(data / name / "val")]
        )


def print_patterns(segmenter: limbal.Segmenter, data: Path) -> None:
    """Two images each of PATTERN_EYE_COUNT eyes, all with the same pattern."""
    paths = defaultdict(list)
    for entry in read_dataset(data / PATTERN_DATASET / "val"):
        paths[entry.eye].append(entry.path)
    results = [(eye, segmenter.segment(path)) for eye in list(paths)[:PATTERN_EYE_COUNT] for path in paths[eye][:2]]
    for name in PATTERNS:
        images = ((eye, apply_pattern(name, result, seed)) for seed, (eye, result) in enumerate(results))
        print_pairs(name, [build_sample(segmenter, eye, image) for eye, image in images])


def print_speed(segmenter: limbal.Segmenter, data: Path) -> None:
    results = [segmenter.segment(entry.path) for entry in read_dataset(data / PATTERN_DATASET / "val")[:50]]
    encode = segmenter.pipeline.iris_encoder.encode_iris
    templates = [encode(result) for result in results]
    cases: list[tuple[str, Callable[..., object], Sequence[object]]] = [
        ("encoding", encode, results),
        ("matching", partial(match_templates, templates[0]), templates),
    ]
    for label, function, arguments in cases:
        start_time = time.process_time()
        for argument in arguments:
            function(argument)
        print(f"{label}: {1000 * (time.process_time() - start_time) / len(arguments):.2f} ms of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("rates", "patterns", "speed"))
    parser.add_argument("data", type=Path, help="the directory of the research sets")
    parser.add_argument("--sets", nargs="+", default=DATASETS, help="for `rates`")
    parser.add_argument("--models", type=Path, help="default: the bundled weights")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    segmenter = limbal.Segmenter(arguments.models)
    if arguments.part == "rates":
        print_error_rates(segmenter, arguments.data, arguments.sets)
    else:
        (print_patterns if arguments.part == "patterns" else print_speed)(segmenter, arguments.data)


if __name__ == "__main__":
    main()
