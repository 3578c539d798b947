"""Derives the match threshold and the `recognition` limits from `train`, and reports the figures on `val`."""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import limbal
from benchmarks import degradations
from limbal import NoIris, Segmentation
from limbal.evaluation.datasets import read_dataset
from limbal.imaging.colour import convert_to_grey
from limbal.quality.frame import compute_entropy, compute_sharpness
from limbal.recognition.error_rates import compute_error_rates, split_pairs
from limbal.recognition.matching import MATCH_THRESHOLD, compute_distance_matrix, match_templates
from limbal.recognition.template import Template
from limbal.schemas.measures import MEASURE_DEFINITIONS, Quality

DATASETS = ("casia-lamp", "casia-interval", "iitd", "mmu1")
ENCODER = limbal.Segmenter().pipeline.iris_encoder
TAIL_PAIR_COUNT = 100
DUPLICATE_DISTANCE = 0.3  # a typical genuine distance, far beyond the impostor tail
Degradation = Callable[[np.ndarray, Segmentation], np.ndarray]

# The bin edges of the measures that vary enough among real images.
NATURAL_BINS = {
    "usable_iris_area": (0, 35, 40, 45, 50, 55, 60, 70, 101),
    "clear_iris_area": (0, 25, 35, 40, 45, 50, 60, 101),
    "iris_sharpness": (0, 0.35, 0.4, 0.45, 0.5, 0.6, 9),
    "confidence": (0, 0.6, 0.8, 0.9, 1.1),
    "off_axis_degrees": (0, 15, 20, 25, 30, 90),
    "pupil_dilation": (0, 25, 30, 50, 55, 60, 100),
}
# For each measure, a degradation as a function of its strength, and the strengths to apply.
SWEEPS: dict[str, tuple[Callable[[np.ndarray, Segmentation, float], np.ndarray], tuple[float, ...]]] = {
    "iris_radius": (
        lambda grey, result, radius: degradations.scale_image(grey, radius / result.limbus.r),
        (50, 45, 40, 30, 20),
    ),
    "iris_sharpness": (degradations.blur_iris, (0.02, 0.03, 0.04, 0.06)),
    "interlace_comb": (degradations.shift_alternate_rows, (0.02, 0.04, 0.06, 0.1)),
    "off_axis_degrees": (lambda grey, _, degrees: degradations.foreshorten_iris(grey, degrees), (20, 30, 40, 50)),
    "iris_brightness": (lambda grey, _, gain: degradations.add_noise(gain * grey), (0.15, 0.25, 0.35, 0.5, 2, 2.5)),
    "iris_pupil_contrast": (
        lambda grey, _, gain: degradations.add_noise(100 + gain * (grey - 100.0)),
        (0.5, 0.35, 0.2),
    ),
    "glare": (degradations.add_glare, (0.2, 0.3, 0.4)),
    "iris_in_frame": (
        lambda grey, result, x: grey[:, max(round(result.limbus.x - x * result.limbus.r), 0) :],
        (0.8, 0.6, 0.3),
    ),
}
POOR_IMAGES: dict[str, Degradation] = {
    "defocused": lambda grey, result: cv2.GaussianBlur(grey, (0, 0), 0.04 * result.limbus.r),
    "radius 15": lambda grey, result: degradations.scale_image(grey, 15 / result.limbus.r),
    "overexposed": lambda grey, _: degradations.add_noise(2.8 * grey),
}
# Each degradation's name in the report, and whether it should leave the verdict unchanged.
REPORTED: dict[str, tuple[Degradation, bool]] = {
    "blurred iris": (degradations.blur_iris, False),
    "interlace comb": (degradations.shift_alternate_rows, False),
    "enlarged": (lambda grey, _: degradations.scale_image(grey, 4), True),
    "bars": (lambda grey, _: degradations.add_bars(grey), True),
}


@dataclass(frozen=True)
class Sample:
    """`quality` and `template` are None if the image shows no iris."""

    path: Path
    eye: str
    quality: Quality | None
    template: Template | None

    @property
    def is_accepted(self) -> bool:
        return self.quality is not None and self.quality.acceptable

    def get_value(self, measure: str) -> float:
        value = getattr(self.quality.measures, measure).value if self.quality else None
        return math.nan if value is None else value


def build_sample(path: Path, eye: str, pixels: np.ndarray | None = None) -> Sample:
    try:
        result = limbal.segment(path if pixels is None else pixels)
    except NoIris:
        return Sample(path, eye, None, None)
    return Sample(path, eye, result.quality, ENCODER.encode_iris(result))


def read_samples(directory: Path, max_count: int) -> list[Sample]:
    entries = read_dataset(directory)
    return [build_sample(entry.path, entry.eye or "") for entry in entries[:: math.ceil(len(entries) / max_count)]]


def segment_samples(samples: list[Sample]) -> Iterator[tuple[Sample, np.ndarray, Segmentation]]:
    for sample in samples:
        if sample.quality:
            result = limbal.segment(sample.path)
            yield sample, convert_to_grey(result.pixels), result


def match_samples(samples: list[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """The (N, N) distances and the (N,) eye of each sample."""
    return compute_distance_matrix([sample.template for sample in samples]), np.array([s.eye for s in samples])


def format_rate(outcomes: np.ndarray | list[bool]) -> str:
    return f"{np.mean(outcomes):.2%} of {len(outcomes)}" if len(outcomes) else "none"


def merge_duplicate_eyes(distances: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Give one label to an eye that a set lists under two, and print each such pair so that it can be checked."""
    eyes = eyes.copy()
    for first, second in np.argwhere(distances < DUPLICATE_DISTANCE):
        if eyes[first] != eyes[second]:
            print(f"{eyes[first]} and {eyes[second]} are taken as one eye: distance {distances[first, second]:.2f}")
            eyes[eyes == eyes[second]] = eyes[first]
    return eyes


def print_threshold(data: Path, max_count: int) -> None:
    """Fit an exponential tail to the least impostor distances, and extrapolate it."""
    for name in DATASETS:
        distances, eyes = match_samples(read_samples(data / name / "train", max_count))
        genuine, impostor = split_pairs(distances, merge_duplicate_eyes(distances, eyes))
        onset = impostor[TAIL_PAIR_COUNT]
        scale = float(np.mean(onset - impostor[:TAIL_PAIR_COUNT]))
        onset_rate = TAIL_PAIR_COUNT / len(impostor)
        thresholds = ", ".join(
            f"{onset + scale * math.log(rate / onset_rate):.3f} for {rate:g}" for rate in (1e-5, 1e-6)
        )
        print(
            f"{name}: {len(impostor)} impostor pairs, the least at {impostor[:3].round(3)}; threshold {thresholds}. "
            f"At {MATCH_THRESHOLD}: false matches {onset_rate * math.exp((MATCH_THRESHOLD - onset) / scale):.0e}, "
            f"false non-matches {format_rate(genuine > MATCH_THRESHOLD)}",
            flush=True,
        )
    print_degraded_impostors(data, max_count)


def print_degraded_impostors(data: Path, max_count: int) -> None:
    """Poor images have fewer independent bits, so the threshold is checked on them too."""
    samples = {sample.eye: sample for sample in read_samples(data / "casia-lamp" / "train", max_count // 4)}
    originals = list(segment_samples(list(samples.values())))
    for label, degrade in POOR_IMAGES.items():
        degraded = [build_sample(sample.path, sample.eye, degrade(grey, result)) for sample, grey, result in originals]
        impostor = split_pairs(*match_samples(degraded))[1]
        print(f"{label}: {len(impostor)} impostor pairs, the least at {impostor[:3].round(3)}", flush=True)


def print_limits(data: Path, max_count: int) -> None:
    """False non-matches of an image against the best image of its eye, by the value of each measure."""
    samples = []
    for name in DATASETS:
        dataset = read_samples(data / name / "train", max_count)
        print(f"{name}: accepted {format_rate([sample.is_accepted for sample in dataset])}")
        samples += dataset
    by_score = sorted(samples, key=lambda sample: sample.quality.score if sample.quality else -1)
    best = {(sample.path.parent, sample.eye): sample for sample in by_score}
    probes = [sample for sample in samples if best[sample.path.parent, sample.eye] is not sample]

    def is_missed(probe: Sample) -> bool:
        reference = best[probe.path.parent, probe.eye].template
        return not (reference and probe.template and match_templates(reference, probe.template).is_match)

    misses = np.array([is_missed(probe) for probe in probes])
    for measure, edges in NATURAL_BINS.items():
        bins = np.digitize([probe.get_value(measure) for probe in probes], edges) - 1
        cells = (f"from {edge}: {format_rate(misses[bins == index])}" for index, edge in enumerate(edges[:-1]))
        print(measure, "; ".join(cells), flush=True)
    good = [probe for probe, is_miss in zip(probes, misses, strict=True) if probe.is_accepted and not is_miss]
    originals = list(segment_samples(good[:: math.ceil(len(good) / (max_count / 20))]))
    for measure, (degrade, strengths) in SWEEPS.items():
        for strength in strengths:
            degraded = [build_sample(s.path, s.eye, degrade(grey, result, strength)) for s, grey, result in originals]
            print(
                f"{measure} {np.nanmedian([sample.get_value(measure) for sample in degraded]):.2f} "
                f"(strength {strength}, limits {tuple(MEASURE_DEFINITIONS[measure].limits['recognition'])}): "
                f"false non-matches {format_rate(list(map(is_missed, degraded)))}, "
                f"accepted {np.mean([sample.is_accepted for sample in degraded]):.0%}",
                flush=True,
            )


def print_recognition(data: Path, max_count: int) -> None:
    for name in DATASETS:
        samples = read_samples(data / name / "val", max_count)
        (distances, eyes), accepted = match_samples(samples), np.array([sample.is_accepted for sample in samples])
        genuine, impostor = split_pairs(distances, eyes)
        rates = {key: round(value, 2) for key, value in compute_error_rates(distances, eyes, accepted).items()}
        accepted_genuine = split_pairs(distances[accepted][:, accepted], eyes[accepted])[0]
        print(
            f"{name}: accepted {format_rate(accepted)}; genuine pairs match {format_rate(genuine <= MATCH_THRESHOLD)}, "
            f"accepted ones {format_rate(accepted_genuine <= MATCH_THRESHOLD)}; impostor pairs match "
            f"{np.count_nonzero(impostor <= MATCH_THRESHOLD)} of {len(impostor)}, the "
            f"least at {impostor[0]:.3f}; {rates}"
        )
        scores = np.array([sample.quality.score if sample.quality else 0 for sample in samples])
        for min_score in (20, 30, 40, 50):
            kept = scores >= min_score
            misses = split_pairs(distances[kept][:, kept], eyes[kept])[0] > MATCH_THRESHOLD
            print(
                f"  score {min_score} or more: {kept.mean():.0%}, false non-matches {format_rate(misses)}", flush=True
            )


def print_degradations(data: Path, max_count: int) -> None:
    for name in DATASETS:
        errors: dict[str, list[bool]] = {label: [] for label in REPORTED}
        entropy_errors, sharpness_errors = [], []
        for sample, grey, result in segment_samples(read_samples(data / name / "val", max_count // 6)):
            for label, (degrade, is_harmless) in REPORTED.items():
                if is_harmless or sample.is_accepted:
                    is_accepted = build_sample(sample.path, sample.eye, degrade(grey, result)).is_accepted
                    errors[label].append(is_accepted != (is_harmless and sample.is_accepted))
            probabilities = np.unique_counts(grey).counts / grey.size
            entropy_errors.append(abs(1 + compute_entropy(grey) / (probabilities @ np.log2(probabilities))))
            sharpness_errors.append(
                abs((compute_sharpness(grey) or 0) - (compute_sharpness(grey, is_exact=False) or 0))
            )
        print(
            f"{name}: wrong verdicts: {'; '.join(f'{label} {format_rate(wrong)}' for label, wrong in errors.items())}. "
            f"Largest error of the entropy {max(entropy_errors):.2%}, "
            f"of the estimated sharpness {max(sharpness_errors):.2f}",
            flush=True,
        )


def main() -> None:
    parts = {
        "threshold": print_threshold,
        "limits": print_limits,
        "recognition": print_recognition,
        "degradations": print_degradations,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, help="threshold and limits read `train`; the others read `val`")
    parser.add_argument("data", type=Path, help="the directory of the research sets")
    parser.add_argument("--max-images", type=int, default=600, help="from each set, evenly spaced")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    parts[arguments.part](arguments.data, arguments.max_images)


if __name__ == "__main__":
    main()
