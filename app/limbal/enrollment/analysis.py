"""Segments and encodes the irises of one frame."""

from collections.abc import Sequence
from dataclasses import replace

from limbal.detection.eye_pairs import is_close_up
from limbal.enrollment.values import DetachedResult, FrameAnalysis, IrisAnalysis, IrisPosition
from limbal.errors import InputError, InvalidParameter, NoIris
from limbal.formats.capture import Capture
from limbal.pipeline import Pipeline
from limbal.quality.matchability import add_pattern_advice
from limbal.recognition.sheets import extract_sheet
from limbal.results import Segmentation
from limbal.schemas.enrollment import PartName
from limbal.schemas.options import Eye
from limbal.schemas.parameters import EnrollParameters


def analyze_frame(
    pipeline: Pipeline,
    captures: Sequence[Capture],
    part_name: PartName,
    parameters: EnrollParameters,
    keeps_stages: bool,
) -> FrameAnalysis:
    """Raises the error of the last capture if none gives an iris."""
    irises: list[IrisAnalysis] = []
    for capture_index, capture in enumerate(captures):
        try:
            results = _segment_sides(pipeline, capture, part_name, parameters)
        except InputError, NoIris:
            if not irises and capture_index == len(captures) - 1:
                raise
            continue
        position = IrisPosition(part_name, capture.page, capture_index)
        irises += [_analyze_iris(pipeline, position, eye, result, keeps_stages) for eye, result in results]
    return FrameAnalysis(tuple(irises))


def _analyze_iris(
    pipeline: Pipeline, position: IrisPosition, eye: Eye, result: Segmentation, keeps_stages: bool
) -> IrisAnalysis:
    sheet = extract_sheet(result)
    template = pipeline.iris_encoder.encode_sheet(sheet)
    result = add_pattern_advice(result, template)
    quality, detached = result.quality, DetachedResult.from_result(result, keeps_stages)
    return IrisAnalysis(
        position, eye, quality.score, quality.acceptable, quality.advice, template, sheet.to_bytes(), detached
    )


def _segment_sides(
    pipeline: Pipeline, capture: Capture, part_name: PartName, parameters: EnrollParameters
) -> list[tuple[Eye, Segmentation]]:
    """The irises whose side is known; at least one."""
    results = pipeline.segment_capture(capture, parameters, None if part_name == "image" else part_name)
    sides = [(result.eye, result) for result in results if result.eye]
    if len({eye for eye, _ in sides}) < len(sides):
        raise InvalidParameter("The frame shows the eyes of more than one person: crop it to one.")
    if sides:
        return sides
    result, eye = results[0], parameters.eyes
    if eye != "both" and len(results) == 1 and is_close_up(result.limbus, result.source):
        return [(eye, replace(result, eye=eye, eye_source="request"))]
    raise InvalidParameter(
        "The frame does not show which eye this is: send both eyes upright in one frame, "
        "or a close-up of one as `left` or `right`."
    )
