"""The result for one iris, or for every iris of a file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from limbal.operations.base import Context, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome
from limbal.schemas.measures import Advice
from limbal.schemas.options import Extra
from limbal.schemas.parameters import EyeParameters, ImageParameters, IrisesParameters

if TYPE_CHECKING:
    from limbal.results import Segmentation


def _get_extras(parameters: ImageParameters) -> tuple[Extra, ...]:
    """The library's parameters have no `include`."""
    return parameters.include if isinstance(parameters, IrisesParameters) else ()


@dataclass(frozen=True)
class SegmentIris(Job[EyeParameters, "Segmentation"]):
    """The iris of `eye`, or else the most confident one."""

    def describe_footprint(self) -> Footprint:
        return Footprint(include=_get_extras(self.parameters))

    def compute_value(self, context: Context, inputs: Inputs) -> Segmentation:
        return context.pipeline.segment_single(inputs[0], self.parameters, self.parameters.eye)

    def list_advice(self, value: Segmentation) -> list[list[Advice]]:
        return [value.quality.advice]

    def render_value(self, value: Segmentation) -> Outcome[Any]:
        from limbal.rendering.artifacts import build_document

        document = build_document(value, _get_extras(self.parameters))
        return Outcome(document, statistics=[("ok", value.confidence, document.timings_ms)])


@dataclass(frozen=True)
class SegmentIrises(Job[ImageParameters, "list[Segmentation]"]):
    """Every iris of every capture. With `appends_overlay`, the body's second chunk is a PNG that shows them all."""

    appends_overlay: bool = False

    def describe_footprint(self) -> Footprint:
        include = _get_extras(self.parameters)
        return Footprint(keeps_pixels=True, include=include, repeats_extras=True, draws_overlay=self.appends_overlay)

    def compute_value(self, context: Context, inputs: Inputs) -> list[Segmentation]:
        from limbal.detection.selection import select_single_capture

        captures = [select_single_capture(inputs[0], None)] if self.appends_overlay else inputs[0]
        return context.pipeline.segment_file(captures, self.parameters)

    def list_advice(self, value: list[Segmentation]) -> list[list[Advice]]:
        return [result.quality.advice for result in value]

    def render_value(self, value: list[Segmentation]) -> Outcome[Any]:
        from limbal.rendering.artifacts import build_irises_document, encode_overlay_png

        first = value[0]
        body = [encode_overlay_png(first.pixels, [result.iris for result in value])] if self.appends_overlay else []
        document = build_irises_document(value, _get_extras(self.parameters))
        return Outcome(document, body, statistics=[("ok", first.confidence, first.timings_ms)])
