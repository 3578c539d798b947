"""Runs a method over the entries of a labelled directory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from limbal.detection.selection import select_single_capture
from limbal.errors import InputError, NoIris
from limbal.evaluation.datasets import LabelledImage
from limbal.evaluation.metrics import compute_centre_errors, compute_image_metrics, read_ground_truth
from limbal.formats.containers import decode_capture, read_captures
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.error_rates import compute_error_rates
from limbal.recognition.matching import compute_distance_matrix
from limbal.recognition.template import Template
from limbal.results import Segmentation
from limbal.schemas.options import MAX_PIXELS

# From (H, W) or (H, W, 3) uint8 pixels to one iris, or to every iris.
SegmentImage = Callable[[np.ndarray], Segmentation | list[Segmentation]]


class Prediction(NamedTuple):
    """`results` are ordered by decreasing confidence, and empty if no iris was found."""

    pixels: np.ndarray
    ground_truth: np.ndarray | None
    results: list[Segmentation]


class Comparisons(NamedTuple):
    """The (N, N) distances between N images, and each image's identity and verdict."""

    distances: np.ndarray
    eyes: np.ndarray
    accepted: np.ndarray


@dataclass(frozen=True)
class Case:
    """One image. `error` says why it or its mask could not be read; `metrics` is then empty."""

    entry: LabelledImage
    metrics: dict[str, float]
    confidence: float = 0.0
    quality_score: int = 0
    template: Template | None = None
    centre_errors: tuple[float, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class Evaluation:
    name: str
    cases: list[Case]

    @cached_property
    def comparisons(self) -> Comparisons | None:
        """Of the open eyes that have an identity."""
        if not (cases := [case for case in self.cases if case.entry.eye and "accepted" in case.metrics]):
            return None
        return Comparisons(
            compute_distance_matrix([case.template for case in cases]),
            np.array([case.entry.eye for case in cases]),
            np.array([case.metrics["accepted"] for case in cases], bool),
        )

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The mean of each metric over the images that have it, and the matcher's error rates."""
        cases = [case for case in self.cases if not case.error]
        names = dict.fromkeys(name for case in cases for name in case.metrics)
        metrics = {name: fmean(case.metrics[name] for case in cases if name in case.metrics) for name in names}
        if centre_errors := [error for case in cases for error in case.centre_errors]:
            metrics["centre_error"] = median(centre_errors)
        if self.comparisons:
            metrics |= compute_error_rates(*self.comparisons)
        return {"images": len(cases)} | {name: round(float(value), 4) for name, value in metrics.items()}


def evaluate_dataset(
    name: str,
    entries: list[LabelledImage],
    segment: SegmentImage,
    encoder: IrisEncoder,
    thread_count: int = 1,
    bit_depth: int | None = None,
) -> Evaluation:
    with ThreadPoolExecutor(thread_count) as executor:
        cases = executor.map(partial(_evaluate_entry, segment=segment, encoder=encoder, bit_depth=bit_depth), entries)
        return Evaluation(name, list(tqdm(cases, name, len(entries), leave=False, disable=None)))


def predict_entry(entry: LabelledImage, segment: SegmentImage, bit_depth: int | None) -> Prediction:
    capture = select_single_capture(read_captures(entry.path.read_bytes()), None)
    pixels = decode_capture(capture, MAX_PIXELS, bit_depth).pixels
    ground_truth = read_ground_truth(entry, pixels.shape)
    try:
        output = segment(pixels)
    except NoIris:
        output = []
    results = output if isinstance(output, list) else [output]
    return Prediction(pixels, ground_truth, sorted(results, key=lambda result: -result.confidence))


def _evaluate_entry(entry: LabelledImage, segment: SegmentImage, encoder: IrisEncoder, bit_depth: int | None) -> Case:
    try:
        _, ground_truth, results = predict_entry(entry, segment, bit_depth)
    except (InputError, OSError) as error:
        return Case(entry, {}, error=str(error))
    result = results[0] if results else None
    return Case(
        entry,
        compute_image_metrics(entry, ground_truth, results),
        confidence=result.confidence if result else 0.0,
        quality_score=result.quality.score if result else 0,
        template=encoder.encode_iris(result) if result and entry.eye else None,
        centre_errors=tuple(compute_centre_errors(entry, results).values()),
    )
