"""The features of each capture, labelled by the matcher with its distance to the other captures of its eye."""

import hashlib
import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from limbal.formats.files import write_atomically
from limbal.pipeline import Pipeline
from limbal.quality.measures import compute_measures
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.matching import CHANCE_DISTANCE, MATCH_THRESHOLD, match_templates
from limbal.recognition.sheets import Sheet
from limbal.schemas.options import METHOD_MODELS
from training.iris_crop import crop_iris
from training.verdict.captures import UNCHANGED, Variant, iterate_groups
from training.verdict.recipe import Source

UNDECIDED_DISTANCE = MATCH_THRESHOLD + 0.1 * (CHANCE_DISTANCE - MATCH_THRESHOLD)


class Sample(NamedTuple):
    """A `Variant`, reduced to what does not depend on the encoder. Without an iris, it has no features or sheet."""

    origin: int
    condition: str
    faults: list[str]
    features: dict[str, float]
    sheet: Sheet | None


class LabelledSample(NamedTuple):
    """Against the unchanged captures of its group, other than its origin.

    Attributes:
        distance: the median; None if there is no such capture, or no iris.
        cost: by how much it exceeds that of its origin.
    """

    sensor: str
    sample: Sample
    distance: float | None = None
    matched_fraction: float = 0.0
    cost: float = 0.0


def build_sample(variant: Variant) -> Sample:
    origin, condition, faults, result = variant
    if result is None:
        return Sample(origin, condition, faults, {}, None)
    source, iris = result.source, result.irises[0]
    sheet = crop_iris(source, iris).unwrap_iris()
    return Sample(origin, condition, faults, compute_measures(source, iris).features, sheet)


def load_groups(source: Source, pipeline: Pipeline, work_directory: Path) -> list[list[Sample]]:
    """Cached in `work_directory` for each source and segmentation model, so that a new encoder costs little."""
    key = source.model_dump_json() + repr([pipeline.load_model(name).entry for name in METHOD_MODELS["fast"]])
    path = work_directory / f"verdict-{hashlib.sha256(key.encode()).hexdigest()[:12]}.pickle"
    if not path.exists():
        groups = [list(map(build_sample, variants)) for variants in iterate_groups(source, pipeline)]
        work_directory.mkdir(parents=True, exist_ok=True)
        write_atomically(path, pickle.dumps(groups))
    return pickle.loads(path.read_bytes())


def label_groups(sensor: str, groups: Iterable[Sequence[Sample]], encoder: IrisEncoder) -> list[LabelledSample]:
    labelled = []
    for group in groups:
        encoded = [(sample, sample.sheet and encoder.encode_sheet(sample.sheet)) for sample in group]
        references = {s.origin: template for s, template in encoded if template and s.condition == UNCHANGED}
        origin_distances: dict[int, float] = {}
        for sample, probe in encoded:
            others = [template for origin, template in references.items() if origin != sample.origin]
            if not (probe and others):
                labelled.append(LabelledSample(sensor, sample))
                continue
            matches = [match_templates(reference, probe) for reference in others]
            # An undecided pair can have a small distance.
            distance = median(
                match.distance if match.is_match or match.distance > MATCH_THRESHOLD else UNDECIDED_DISTANCE
                for match in matches
            )
            cost = distance - origin_distances.setdefault(sample.origin, distance)
            labelled.append(LabelledSample(sensor, sample, distance, fmean(bool(m.is_match) for m in matches), cost))
    return labelled
