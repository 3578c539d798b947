"""Whether two images show the same iris."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from limbal.errors import InputError, NoIris
from limbal.operations.base import Context, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome
from limbal.schemas.comparison import Comparison
from limbal.schemas.measures import Advice
from limbal.schemas.parameters import CompareParameters

if TYPE_CHECKING:
    from limbal.recognition.encoding import IrisEncoder
    from limbal.results import Segmentation

PART_NAMES = ("reference", "probe")


class ComparedIrises(NamedTuple):
    comparison: Comparison
    results: list[Segmentation]


def compare_irises(encoder: IrisEncoder, *results: Segmentation) -> Comparison:
    """`results` are the reference and the probe."""
    from limbal.quality.matchability import add_pattern_advice, is_matchable
    from limbal.recognition.matching import MATCH_THRESHOLD, match_templates

    templates = [encoder.encode_iris(result) for result in results]
    reference, probe = map(add_pattern_advice, results, templates, strict=True)
    match = match_templates(templates[0], templates[1], is_quality_sufficient=all(map(is_matchable, results)))
    return Comparison(
        match=match.is_match,
        reason=match.reason,
        distance=round(match.distance, 4),
        threshold=MATCH_THRESHOLD,
        compared_bits=match.compared_bits,
        rotation_degrees=round(match.rotation_degrees, 1),
        reference_quality=reference.quality,
        probe_quality=probe.quality,
    )


@dataclass(frozen=True)
class CompareIrises(Job[CompareParameters, ComparedIrises]):
    """Each file must show only one iris, unless `eye` selects it."""

    def describe_footprint(self) -> Footprint:
        return Footprint(keeps_pixels=True)

    def compute_value(self, context: Context, inputs: Inputs) -> ComparedIrises:
        from limbal.detection.selection import select_single

        parameters, results = self.parameters, []
        for name, captures in zip(PART_NAMES, inputs, strict=True):
            try:
                results.append(select_single(context.pipeline.segment_file(captures, parameters, parameters.eye)))
            except (InputError, NoIris) as error:
                error.args = (f"`{name}`: {error}",)
                raise
        return ComparedIrises(compare_irises(context.pipeline.iris_encoder, *results), results)

    def list_advice(self, value: ComparedIrises) -> list[list[Advice]]:
        return [value.comparison.reference_quality.advice, value.comparison.probe_quality.advice]

    def render_value(self, value: ComparedIrises) -> Outcome[Any]:
        statistics = [("ok", result.confidence, result.timings_ms) for result in value.results]
        return Outcome(value.comparison, statistics=statistics)
