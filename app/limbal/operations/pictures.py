"""A mask or an overlay as a PNG. Neither shows the quality verdict, so neither computes it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from limbal.operations.base import Context, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome
from limbal.schemas.parameters import EyeParameters

if TYPE_CHECKING:
    from limbal.pipeline import LocatedIrises


@dataclass(frozen=True)
class RenderMask(Job[EyeParameters, "LocatedIrises"]):
    """Of the iris of `eye`, or else of the most confident one."""

    def compute_value(self, context: Context, inputs: Inputs) -> LocatedIrises:
        return _locate_irises(context, inputs, self.parameters, max_count=1, needs_contours=False)

    def render_value(self, value: LocatedIrises) -> Outcome[Any]:
        from limbal.rendering.artifacts import encode_mask_png

        return _build_outcome(value, "mask.png", encode_mask_png(value.irises[0], value.source.grey.shape))


@dataclass(frozen=True)
class RenderOverlay(Job[EyeParameters, "LocatedIrises"]):
    """Of the iris of `eye`, or else of every iris."""

    def describe_footprint(self) -> Footprint:
        return Footprint(draws_overlay=True)

    def compute_value(self, context: Context, inputs: Inputs) -> LocatedIrises:
        return _locate_irises(context, inputs, self.parameters)

    def render_value(self, value: LocatedIrises) -> Outcome[Any]:
        from limbal.rendering.artifacts import encode_overlay_png

        return _build_outcome(value, "overlay.png", encode_overlay_png(value.source.pixels, value.irises))


def _locate_irises(
    context: Context,
    inputs: Inputs,
    parameters: EyeParameters,
    max_count: int | None = None,
    needs_contours: bool = True,
) -> LocatedIrises:
    from limbal.detection.selection import select_single_capture

    capture = select_single_capture(inputs[0], parameters.eye)
    return context.pipeline.locate_irises(capture, parameters, parameters.eye, max_count, needs_contours=needs_contours)


def _build_outcome(located: LocatedIrises, file_name: str, png: bytes) -> Outcome[Any]:
    return Outcome(
        body=[png],
        headers={"content-disposition": f'inline; filename="{file_name}"'},
        statistics=[("ok", located.irises[0].confidence, located.timings_ms)],
    )
