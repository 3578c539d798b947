"""Segments and encodes the irises of one frame."""

from collections.abc import Sequence
from dataclasses import replace

from limbal.detection.eye_pairs import is_close_up
from limbal.detection.selection import select_captures
from limbal.enrollment.values import DetachedResult, FrameAnalysis, IrisAnalysis, IrisPosition
from limbal.errors import InputError, InvalidParameter, NoIris
from limbal.formats.capture import Capture
from limbal.pipeline import Pipeline
from limbal.quality.matchability import add_pattern_advice
from limbal.recognition.sheets import extract_sheet
from limbal.results import Segmentation
from limbal.schemas.enrollment import PartName
from limbal.schemas.options import EYES, Eye
from limbal.schemas.parameters import EnrollParameters


def analyze_frame(
    pipeline: Pipeline,
    captures: Sequence[Capture],
    part_name: PartName,
    parameters: EnrollParameters,
    keeps_stages: bool,
) -> FrameAnalysis:
    """Raises the error of the last capture of the part's eye if none gives an iris."""
    part_eye = None if part_name == "image" else part_name
    labels = {capture.eye for capture in select_captures(captures, part_eye)}
    irises: list[IrisAnalysis] = []
    partners: list[IrisAnalysis] = []
    errors: list[InputError | NoIris] = []
    is_two_eye = {capture.eye for capture in captures}.issuperset(EYES)
    for capture_index, capture in enumerate(captures):
        is_selected = capture.eye in labels
        if not is_selected and capture.eye is None:
            continue
        try:
            results = _segment_sides(pipeline, capture, part_eye if is_selected else capture.eye, parameters)
        except (InputError, NoIris) as error:
            errors += [error] if is_selected else []
            continue
        position = IrisPosition(capture.page, capture_index)
        for eye, result in results:
            is_candidate = part_eye in (None, eye)
            analysis = _analyze_iris(pipeline, position, eye, result, keeps_stages and is_candidate)
            (irises if is_candidate else partners).append(analysis)
            is_two_eye |= result.eye_source == "position"
    if not irises:
        raise errors[-1]
    return FrameAnalysis(tuple(irises), tuple(partners), is_two_eye)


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
    pipeline: Pipeline, capture: Capture, part_eye: Eye | None, parameters: EnrollParameters
) -> list[tuple[Eye, Segmentation]]:
    """The irises of one person whose side is known: at least one, and that of `part_eye` among them."""
    results = pipeline.segment_capture(capture, parameters)
    sides = [(result.eye, result) for result in results if result.eye]
    eyes = {eye for eye, _ in sides}
    if sides and len(eyes) == len(sides) and part_eye in (None, *eyes):
        return sides
    result, eye = results[0], part_eye or parameters.eyes
    if not sides and eye != "both" and len(results) == 1 and is_close_up(result.limbus, result.source):
        return [(eye, replace(result, eye=eye, eye_source="request"))]
    if part_eye:  # the pipeline selects it, or raises the error that names the cause
        return [(part_eye, result) for result in pipeline.segment_capture(capture, parameters, part_eye)]
    if sides:
        raise InvalidParameter("The frame shows the eyes of more than one person: crop it to one.")
    raise InvalidParameter(
        "The frame does not show which eye this is: send both eyes upright in one frame, "
        "or a close-up of one as `left` or `right`."
    )
