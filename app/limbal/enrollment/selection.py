"""Selects the best frame of each eye, and finds the problems of a burst."""

from collections.abc import Sequence
from dataclasses import dataclass

from limbal.enrollment.values import FrameAnalysis, IrisAnalysis, SelectedFrame, Selection
from limbal.recognition.matching import match_templates
from limbal.schemas.enrollment import EnrollmentProblem
from limbal.schemas.options import EYES, Eye
from limbal.schemas.parameters import EnrollParameters


@dataclass(frozen=True)
class _Candidate:
    index: int
    part_index: int
    iris: IrisAnalysis


def select_frames(parts: Sequence[Sequence[FrameAnalysis]], parameters: EnrollParameters) -> Selection:
    """Select each eye's best frame and find the problems. `parts` are in the order sent."""
    frames = [(part_index, frame) for part_index, part in enumerate(parts) for frame in part]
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
        frames=[
            summary
            for index, (part_index, frame) in enumerate(frames)
            for summary in frame.summarize_irises(index, part_index)
        ],
        acceptable_irises={eye: [entry.iris for entry in ranked[eye] if entry.iris.acceptable] for eye in EYES},
        eyes={
            eye: SelectedFrame(candidate.index, candidate.part_index, candidate.iris, eye in failed_eyes)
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
        return EnrollmentProblem("frames_differ", eye, detail, frames=indices)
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
