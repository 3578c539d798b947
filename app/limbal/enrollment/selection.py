"""Selects the best frame of each eye, and finds the problems of a burst."""

from collections.abc import Sequence

from limbal.enrollment.identity import are_subjects_different, find_differing_frames, is_same_iris
from limbal.enrollment.values import FrameAnalysis, SelectedFrame, Selection
from limbal.recognition.encoding import IrisEncoder
from limbal.schemas.enrollment import EnrollmentProblem
from limbal.schemas.options import EYES, Eye, Eyes


def select_frames(parts: Sequence[Sequence[FrameAnalysis]], required_eyes: Eyes, encoder: IrisEncoder) -> Selection:
    """Select each eye's best frame and find the problems. `parts` are in the order sent."""
    frames = [frame for part in parts for frame in part]
    part_indices = [part_index for part_index, part in enumerate(parts) for _ in part]
    candidates = [
        SelectedFrame(index, part_indices[index], iris) for index, frame in enumerate(frames) for iris in frame.irises
    ]
    candidates.sort(key=lambda candidate: (candidate.iris.acceptable, candidate.iris.score), reverse=True)
    ranked = {eye: [candidate for candidate in candidates if candidate.iris.eye == eye] for eye in EYES}
    best = {eye: ranked[eye][0] for eye in EYES if ranked[eye]}
    problems = [problem for eye in EYES if (problem := _find_eye_problem(eye, ranked[eye]))]
    if len(best) == 2:
        problems += _find_pair_problems(best["left"], best["right"], frames, encoder)
    summaries = [
        summary for index, frame in enumerate(frames) for summary in frame.summarize_irises(index, part_indices[index])
    ]
    acceptable_irises = {eye: [frame.iris for frame in ranked[eye] if frame.iris.acceptable] for eye in EYES}
    return Selection([], summaries, best, acceptable_irises).add_problems(problems, required_eyes)


def _find_eye_problem(eye: Eye, ranked: list[SelectedFrame]) -> EnrollmentProblem | None:
    """`ranked` holds the irises of `eye`, the best first."""
    if not ranked:
        return EnrollmentProblem("missing_eye", eye, f"No frame shows the {eye} iris.")
    best = ranked[0]
    if not best.iris.acceptable:
        messages = " ".join(advice.message for advice in best.iris.advice)
        detail = f"No frame of the {eye} eye is acceptable; the best is frame {best.index}. {messages}"
        return EnrollmentProblem("quality_too_low", eye, detail, best.iris.advice)
    if indices := find_differing_frames([(frame.index, frame.iris) for frame in ranked if frame.iris.acceptable]):
        detail = f"These frames do not match the best frame of the {eye} eye, {best.index}: {str(indices)[1:-1]}."
        return EnrollmentProblem("frames_differ", eye, detail, frames=indices)
    return None


def _find_pair_problems(
    left: SelectedFrame, right: SelectedFrame, frames: Sequence[FrameAnalysis], encoder: IrisEncoder
) -> list[EnrollmentProblem]:
    indices, subject = [left.index, right.index], f"frames {left.index} (left) and {right.index} (right)"
    if is_same_iris(left.iris, right.iris, encoder):
        detail = f"The same iris, or the same pattern over the iris, is in {subject}. One may be mirrored or rotated."
        return [EnrollmentProblem("same_eye_twice", eye, detail, frames=indices) for eye in EYES]
    if left.iris.acceptable and right.iris.acceptable and are_subjects_different(frames, *indices):
        detail = f"No match shows that {subject} are of one person. Capture both eyes in one frame."
        return [EnrollmentProblem("subjects_differ", eye, detail, frames=indices) for eye in EYES]
    return []
