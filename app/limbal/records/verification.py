"""Reads a record back, so that its verdict describes the record as well as the capture."""

from collections.abc import Sequence
from dataclasses import replace

from limbal.detection.selection import select_single_capture
from limbal.errors import NoIris
from limbal.formats.capture import Capture
from limbal.formats.containers import read_captures
from limbal.pipeline import Pipeline
from limbal.recognition.matching import CHANCE_DISTANCE, match_templates
from limbal.records.building import build_record
from limbal.records.parameters import is_record_lossy
from limbal.records.record import Record
from limbal.results import Segmentation
from limbal.schemas.parameters import RecordParameters

# Of the source's score against itself. A record shares its source's noise, so one that barely matches its source fails
# against other captures. `python -m benchmarks.enrollment` counts both kinds of error.
MIN_RETAINED_SCORE_FRACTION = 0.6


def build_verified_record(pipeline: Pipeline, results: Sequence[Segmentation], parameters: RecordParameters) -> Record:
    """`build_record` under resolved `parameters`. Each lossy image is then segmented and compared with its source."""
    record = build_record(results, parameters)
    if not is_record_lossy(parameters):
        return record
    captures = read_captures(record.content)
    for result in results:
        stored = _read_matching_iris(pipeline, select_single_capture(captures, result.eye), result, parameters)
        if stored is None:
            return replace(record, acceptable=False, score=0, is_degraded=True)
        quality = stored.quality
        record = replace(
            record, acceptable=record.acceptable and quality.acceptable, score=min(record.score, quality.score)
        )
    return record


def _read_matching_iris(
    pipeline: Pipeline, capture: Capture, source: Segmentation, parameters: RecordParameters
) -> Segmentation | None:
    """None also if the comparison is undecided: a record that cannot be matched with its own source is unusable."""
    try:
        stored = pipeline.segment_single([capture], parameters, None)
    except NoIris:
        return None
    reference, probe = map(pipeline.iris_encoder.encode_iris, (source, stored))
    match, self_match = match_templates(reference, probe), match_templates(reference, reference)
    min_score = MIN_RETAINED_SCORE_FRACTION * (CHANCE_DISTANCE - self_match.distance)
    return stored if match.is_match and CHANCE_DISTANCE - match.distance >= min_score else None
