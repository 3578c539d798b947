"""Whether two images show the same iris."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from limbal.errors import InputError, NoIris
from limbal.operations.base import Context, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome
from limbal.schemas.comparison import Comparison
from limbal.schemas.parameters import CompareParameters

if TYPE_CHECKING:
    from limbal.results import Segmentation

PART_NAMES = ("reference", "probe")


class ComparedIrises(NamedTuple):
    comparison: Comparison
    results: list[Segmentation]


@dataclass(frozen=True)
class CompareIrises(Job[CompareParameters, ComparedIrises]):
    """Each file must show only one iris, unless `eye` selects it."""

    def describe_footprint(self) -> Footprint:
        return Footprint(keeps_pixels=True)

    def compute_value(self, context: Context, inputs: Inputs) -> ComparedIrises:
        from limbal.detection.selection import select_single
        from limbal.recognition.matching import compare_irises

        parameters, results = self.parameters, []
        for name, captures in zip(PART_NAMES, inputs, strict=True):
            try:
                results.append(select_single(context.pipeline.segment_file(captures, parameters, parameters.eye)))
            except (InputError, NoIris) as error:
                error.args = (f"`{name}`: {error}",)
                raise
        return ComparedIrises(compare_irises(*results), results)

    def render_value(self, value: ComparedIrises) -> Outcome[Any]:
        statistics = [("ok", result.confidence, result.timings_ms) for result in value.results]
        return Outcome(value.comparison, statistics=statistics)
