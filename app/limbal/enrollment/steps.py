"""Enrollment in three steps, which the library runs in sequence and the service spreads over its workers.

`analyze_part` runs for each part, `select_frames` once, and `build_enrolled_eye` for each eye. The last step segments
its frame again, which costs less than keeping or sending every frame's pixels.
"""

import base64
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from limbal.detection.eye_pairs import is_close_up
from limbal.detection.selection import select_captures
from limbal.enrollment.values import FrameAnalysis, IrisAnalysis, IrisPosition, SelectedFrame, Selection
from limbal.errors import InputError, InvalidParameter, NoIris
from limbal.formats.capture import Capture
from limbal.formats.containers import read_captures
from limbal.pipeline import Pipeline
from limbal.recognition.encoding import encode_iris
from limbal.recognition.matching import match_templates
from limbal.records.building import build_record
from limbal.records.parameters import resolve_record_parameters
from limbal.rendering.artifacts import build_document
from limbal.results import Segmentation
from limbal.schemas.enrollment import EnrolledEyeDocument, EnrollmentDocument, EnrollmentProblem, FrameSummary, PartName
from limbal.schemas.options import EYES, Extra, Eye
from limbal.schemas.parameters import EnrollParameters


@dataclass(frozen=True, eq=False)
class EnrolledEye:
    """The best frame of one eye. `record` is None if the eye has a problem."""

    index: int
    result: Segmentation
    record: bytes | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class Enrollment:
    """`accepted` is whether every required eye has a record. An eye is None if no frame shows it."""

    accepted: bool
    problems: list[EnrollmentProblem]
    left: EnrolledEye | None
    right: EnrolledEye | None
    frames: list[FrameSummary]


@dataclass(frozen=True)
class _Candidate:
    index: int
    part_index: int
    iris: IrisAnalysis


def enroll_parts(
    pipeline: Pipeline, parts: Iterable[tuple[PartName, bytes | np.ndarray]], parameters: EnrollParameters
) -> Enrollment:
    parameters = resolve_record_parameters(parameters, pipeline.quality_profile)
    # A camera's generator may reuse one buffer for every frame.
    parts = [(name, image.copy() if isinstance(image, np.ndarray) else image) for name, image in parts]
    selection = select_frames([analyze_part(pipeline, image, name, parameters) for name, image in parts], parameters)
    eyes = {
        eye: build_enrolled_eye(pipeline, parts[selected.part_index][1], selected, parameters)
        for eye, selected in selection.eyes.items()
    }
    return Enrollment(not selection.problems, selection.problems, eyes.get("left"), eyes.get("right"), selection.frames)


def analyze_part(
    pipeline: Pipeline,
    image: bytes | np.ndarray,
    part_name: PartName,
    parameters: EnrollParameters,
    frames: slice = slice(None),
) -> list[FrameAnalysis]:
    """One analysis for each page of `image` in `frames`. A frame's error is returned in its analysis, not raised."""
    try:
        captures = _read_part_captures(image, part_name)
    except InputError as error:
        return [FrameAnalysis.from_error(error)][frames]
    pages = [list(page) for _, page in groupby(enumerate(captures), key=lambda entry: entry[1].page)]
    return [_analyze_frame(pipeline, page, part_name, parameters) for page in pages[frames]]


def _read_part_captures(image: bytes | np.ndarray, part_name: PartName) -> list[Capture]:
    captures = [Capture(image)] if isinstance(image, np.ndarray) else read_captures(image, all_pages=True)
    return select_captures(captures, None if part_name == "image" else part_name)


def _analyze_frame(
    pipeline: Pipeline, captures: list[tuple[int, Capture]], part_name: PartName, parameters: EnrollParameters
) -> FrameAnalysis:
    """A record is one frame, however many captures it holds."""
    irises, failure = [], FrameAnalysis()
    for capture_index, capture in captures:
        try:
            results = _segment_sides(pipeline, capture, part_name, parameters)
        except (InputError, NoIris) as error:
            failure = FrameAnalysis.from_error(error)
            continue
        for iris_index, (eye, result) in enumerate(results):
            position, quality = IrisPosition(part_name, capture_index, iris_index), result.quality
            irises.append(
                IrisAnalysis(position, eye, quality.score, quality.acceptable, quality.advice, encode_iris(result))
            )
    return FrameAnalysis(tuple(irises)) if irises else failure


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


def select_frames(parts: Sequence[Sequence[FrameAnalysis]], parameters: EnrollParameters) -> Selection:
    """Select each eye's best frame and find the problems. `parts` are in the order sent."""
    frames = [(part_index, frame) for part_index, part in enumerate(parts) for frame in part]
    if not frames:
        raise InvalidParameter("An enrollment needs at least one frame in `left`, `right` or `image`.")
    candidates = [
        _Candidate(index, part_index, iris) for index, (part_index, frame) in enumerate(frames) for iris in frame.irises
    ]
    candidates.sort(key=lambda candidate: (candidate.iris.acceptable, candidate.iris.score), reverse=True)
    ranked = {eye: [candidate for candidate in candidates if candidate.iris.eye == eye] for eye in EYES}
    best = {eye: ranked[eye][0] for eye in EYES if ranked[eye]}
    problems = [problem for eye in EYES if (problem := _find_problem(eye, ranked[eye]))]
    if len(best) == 2 and match_templates(best["left"].iris.template, best["right"].iris.template).is_match:
        detail = f"Frames {best['left'].index} (left) and {best['right'].index} (right) show the same iris."
        problems += [EnrollmentProblem("same_eye_twice", eye, detail) for eye in EYES]
    failed_eyes = {problem.eye for problem in problems}
    return Selection(
        problems=[problem for problem in problems if parameters.eyes in ("both", problem.eye)],
        frames=[summary for index, (_, frame) in enumerate(frames) for summary in frame.summarize_irises(index)],
        eyes={
            eye: SelectedFrame(candidate.index, candidate.part_index, candidate.iris.position, eye, eye in failed_eyes)
            for eye, candidate in best.items()
        },
    )


def _find_problem(eye: Eye, ranked: list[_Candidate]) -> EnrollmentProblem | None:
    """`ranked` holds the irises of `eye`, the best first."""
    if not ranked:
        return EnrollmentProblem("missing_eye", eye, f"No frame shows the {eye} iris.")
    best = ranked[0]
    if not best.iris.acceptable:
        messages = " ".join(advice.message for advice in best.iris.advice)
        detail = f"No frame of the {eye} eye is acceptable; the best is frame {best.index}. {messages}"
        return EnrollmentProblem("quality_too_low", eye, detail, best.iris.advice)
    if indices := _find_differing_frames([candidate for candidate in ranked if candidate.iris.acceptable]):
        detail = f"These frames do not match the best frame of the {eye} eye, {best.index}: {str(indices)[1:-1]}."
        return EnrollmentProblem("frames_differ", eye, detail)
    return None


def _find_differing_frames(candidates: list[_Candidate]) -> list[int]:
    """The indices of the frames that no chain of matches connects to the first, and that fail to match one frame.

    A chain tolerates a single false non-match, as between the first and the last frame of a pupil's constriction.
    """
    connected, remaining, mismatched = candidates[:1], candidates[1:], set()
    for reference in connected:
        unmatched: list[_Candidate] = []
        for probe in remaining:
            is_match = match_templates(reference.iris.template, probe.iris.template).is_match
            (connected if is_match else unmatched).append(probe)
            if is_match is False:
                mismatched.add(probe.index)
        remaining = unmatched
    return sorted(mismatched & {candidate.index for candidate in remaining})


def build_enrolled_eye(
    pipeline: Pipeline, image: bytes | np.ndarray, selected: SelectedFrame, parameters: EnrollParameters
) -> EnrolledEye:
    """`image` is the part that holds the `selected` frame."""
    parameters, position = resolve_record_parameters(parameters, pipeline.quality_profile), selected.position
    capture = _read_part_captures(image, position.part_name)[position.capture_index]
    _, result = _segment_sides(pipeline, capture, position.part_name, parameters)[position.iris_index]
    record = None if selected.has_problem else build_record([result], parameters).content
    return EnrolledEye(selected.index, result, record)


def build_eye_document(enrolled: EnrolledEye, include: Collection[Extra] = ()) -> EnrolledEyeDocument:
    record = enrolled.record and base64.b64encode(enrolled.record)
    return EnrolledEyeDocument(index=enrolled.index, result=build_document(enrolled.result, include), record=record)


def build_enrollment_document(enrollment: Enrollment, include: Collection[Extra] = ()) -> EnrollmentDocument:
    left, right = (eye and build_eye_document(eye, include) for eye in (enrollment.left, enrollment.right))
    return EnrollmentDocument(
        accepted=enrollment.accepted, problems=enrollment.problems, left=left, right=right, frames=enrollment.frames
    )
