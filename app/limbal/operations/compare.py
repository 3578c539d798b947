"""Selects the two irises of a comparison."""

from collections.abc import Sequence

from limbal.detection.selection import select_single
from limbal.errors import InputError, NoIris
from limbal.formats.capture import Capture
from limbal.pipeline import Pipeline
from limbal.results import Segmentation
from limbal.schemas.options import Eye
from limbal.schemas.parameters import ImageParameters


def segment_pair(
    pipeline: Pipeline, file_captures: Sequence[Sequence[Capture]], parameters: ImageParameters, eye: Eye | None
) -> list[Segmentation]:
    """The iris of the reference and of the probe. Each must show only one, unless `eye` selects it."""
    results = []
    for name, captures in zip(("reference", "probe"), file_captures, strict=True):
        try:
            results.append(select_single(pipeline.segment_file(captures, parameters, eye)))
        except (InputError, NoIris) as error:
            error.args = (f"`{name}`: {error}",)
            raise
    return results
