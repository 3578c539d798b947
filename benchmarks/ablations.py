"""Measures what each step of the two papers adds, by replacing it. Prints the tables of the methods' manual pages."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

import limbal
from benchmarks.images import read_labelled_eye
from limbal.evaluation.datasets import read_dataset
from limbal.evaluation.run import evaluate_dataset
from limbal.methods.hybrid import curvature, daugman
from limbal.methods.hybrid import method as hybrid
from limbal.methods.unsupervised import limbus, regions
from limbal.methods.unsupervised import method as unsupervised
from limbal.schemas.options import Method
from limbal.settings import count_usable_cpus

K_MEANS_CLASS_COUNT = 8
COMPLETE = "Complete"
LASH_EYES = ("subject_1", "subject_3", "subject_5", "subject_9", "grey")
LASH_RECALL = ("synthetic", "lash_recall")

Replacement = tuple[object, str, Callable[..., Any]]  # a module, the name of one of its functions, and a substitute
Column = tuple[str, str]  # a data set and a metric

_trace_ridges = curvature.trace_ridges


def skip_curvature_stages(*stage_numbers: int) -> list[Replacement]:
    skipped_gammas = [curvature.GAMMAS[number - 1] for number in stage_numbers]

    def trace_ridges(field: curvature.RidgeField, seeds: np.ndarray, gamma: float) -> np.ndarray:
        return np.zeros_like(seeds) if gamma in skipped_gammas else _trace_ridges(field, seeds, gamma)

    return [(curvature, "trace_ridges", trace_ridges)]


def cluster_by_k_means(observations: np.ndarray, *_: int) -> np.ndarray:
    cv2.setRNGSeed(0)
    points, criteria = np.ascontiguousarray(observations.T), (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
    labels = np.empty((len(points), 1), np.int32)
    return cv2.kmeans(points, K_MEANS_CLASS_COUNT, labels, criteria, 1, cv2.KMEANS_PP_CENTERS)[1].ravel()


VARIANTS: dict[str, list[Replacement]] = {
    COMPLETE: [],
    "First UNet alone": skip_curvature_stages(1, 2, 3),
    "After curvature stage 1": skip_curvature_stages(2, 3),
    "After curvature stage 2": skip_curvature_stages(3),
    "First UNet's circles": [(hybrid, "_is_supported", lambda *_: False)],
    "Classical operator": [
        (daugman, "compute_side_arcs", lambda *_: daugman.WHOLE_CIRCLE),
        (daugman, "refine_pupil_boundary", lambda _, pupil: np.full(daugman.OUTLINE_RAY_COUNT, pupil.r)),
    ],
    "Plain Canny and Hough": [
        (unsupervised, "find_limbus", lambda grey, _, *circles: limbus.find_limbus_in_grey(grey, *circles))
    ],
    "k-means": [(regions, "cluster_observations", cluster_by_k_means)],
}
TABLES: dict[Method, list[tuple[list[str], list[Column]]]] = {
    "hybrid": [
        ([COMPLETE], [("casia-interval", metric) for metric in ("precision", "recall", "iou")]),
        (
            ["First UNet alone", "After curvature stage 1", "After curvature stage 2", COMPLETE],
            [("mmu1", "precision"), ("mmu1", "recall"), ("mmu1", "iou"), LASH_RECALL],
        ),
        (
            ["First UNet's circles", "Classical operator", COMPLETE],
            [("casia-interval", "iou"), ("casia-interval", "located"), ("casia-lamp", "eer_percent")],
        ),
    ],
    "unsupervised": [
        (
            ["Plain Canny and Hough", "k-means", COMPLETE],
            [
                ("ubiris-v1", "located"),
                ("ubiris-v2", "box_iou"),
                ("wild-eyes", "limbus_located"),
                ("casia-interval", "located"),
                ("casia-interval", "line_iou"),
                ("casia-lamp", "eer_percent"),
            ],
        )
    ],
}


@contextmanager
def replace_steps(replacements: list[Replacement]) -> Iterator[None]:
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch.object(*replacement))
        yield


def memoize_step(module: object, name: str, get_pixels: Callable[..., np.ndarray]) -> Replacement:
    """Caches a step by the pixels that `get_pixels` selects from its arguments."""
    step, results = getattr(module, name), {}

    def run_step(*arguments: Any) -> Any:
        key = hash(get_pixels(*arguments).tobytes())
        if key not in results:
            results[key] = step(*arguments)
        return results[key]

    return module, name, run_step


# No variant changes these steps, and they take half of the time.
SHARED_STEPS = [
    memoize_step(hybrid, "predict_thin_lashes", lambda _, crop: crop),
    memoize_step(unsupervised, "_search_image", lambda image, _: image.pixels),
]


def measure_lash_recall(method: Method) -> float:
    """The fraction of the synthetic eyes' eyelash pixels over the iris that the mask excludes."""
    kept = [
        limbal.segment(image, method).mask[lash & visible & ~pupil]
        for image, (visible, pupil, lash, *_) in map(read_labelled_eye, LASH_EYES)
    ]
    return float(1 - np.concatenate(kept).mean())


@cache
def evaluate_variant(data_directory: Path, method: Method, variant: str, dataset: str) -> dict[str, float]:
    with replace_steps(SHARED_STEPS + VARIANTS[variant]):
        if dataset == LASH_RECALL[0]:
            return {LASH_RECALL[1]: measure_lash_recall(method)}
        entries, segment = read_dataset(data_directory / dataset / "val"), partial(limbal.segment, method=method)
        return evaluate_dataset(
            dataset, entries, segment, limbal.Segmenter().pipeline.iris_encoder, count_usable_cpus()
        ).metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=TABLES)
    parser.add_argument("data_directory", type=Path, help="holds SET/val for each research data set")
    arguments = parser.parse_args()
    evaluate = partial(evaluate_variant, arguments.data_directory, arguments.method)
    for variants, columns in TABLES[arguments.method]:
        print("\n| variant |", *(f"`{dataset}` {metric} |" for dataset, metric in columns))
        print("|---" * (len(columns) + 1) + "|")
        for variant in variants:
            cells = (f"{evaluate(variant, dataset)[metric]:.3f} |" for dataset, metric in columns)
            print(f"| {variant} |", *cells, flush=True)


if __name__ == "__main__":
    main()
