"""Whether the irises of a burst are two eyes of one person. An undecided comparison is evidence of nothing."""

from collections.abc import Iterator, Sequence
from itertools import product

from limbal.enrollment.values import FrameAnalysis, IrisAnalysis
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.matching import MATCH_THRESHOLD, match_templates
from limbal.recognition.sheets import Sheet


def is_same_iris(left: IrisAnalysis, right: IrisAnalysis, encoder: IrisEncoder) -> bool:
    """Whether `right` is `left` at any rotation, mirrored or not.

    Two acceptable irises within the threshold count even if a shared pattern leaves the comparison undecided: their
    records would identify that pattern, or one eye twice.
    """
    mirrored = encoder.encode_sheet(Sheet.from_bytes(right.sheet).mirror())
    for template in (right.template, mirrored):
        match = match_templates(left.template, template)
        has_shared_pattern = match.reason == "shared_pattern" and match.distance <= MATCH_THRESHOLD
        if match.is_match or (has_shared_pattern and left.acceptable and right.acceptable):
            return True
    return False


def find_differing_frames(irises: Sequence[tuple[int, IrisAnalysis]]) -> list[int]:
    """The indices of the frames that no chain of matches connects to the first, and that fail to match one frame.

    A chain tolerates a single false non-match, as between the first and the last frame of a pupil's constriction.

    Args:
        irises: the acceptable irises of one eye, each with the index of its frame.
    """
    connected, remaining, mismatched = list(irises[:1]), irises[1:], set()
    for _, reference in connected:
        unmatched: list[tuple[int, IrisAnalysis]] = []
        for index, probe in remaining:
            is_match = match_templates(reference.template, probe.template).is_match
            (connected if is_match else unmatched).append((index, probe))
            if is_match is False:
                mismatched.add(index)
        remaining = unmatched
    return sorted(mismatched & {index for index, _ in remaining})


def are_subjects_different(frames: Sequence[FrameAnalysis], left_index: int, right_index: int) -> bool:
    """Whether the left iris of one frame must not be enrolled with the right iris of another.

    Two two-eye frames need a chain of matches. A close-up may have no eye in common with the other frame, so it is
    refused only on a non-match that no chain outweighs.
    """
    first, second = frames[left_index], frames[right_index]
    needs_chain = (first.is_two_eye and second.is_two_eye) or any(
        reference.acceptable
        and probe.acceptable
        and match_templates(reference.template, probe.template).is_match is False
        for reference, probe in _pair_irises(first, second)
    )
    return needs_chain and not _has_match_chain(frames, left_index, right_index)


def _has_match_chain(frames: Sequence[FrameAnalysis], start_index: int, end_index: int) -> bool:
    """A breadth-first search. A match of either eye links two frames, whatever the quality of its irises."""
    if start_index == end_index:
        return True
    connected = [frames[start_index]]
    remaining = [frame for index, frame in enumerate(frames) if index not in (start_index, end_index)]
    for reference in connected:
        if _is_frame_match(reference, frames[end_index]):
            return True
        unmatched: list[FrameAnalysis] = []
        for probe in remaining:
            (connected if _is_frame_match(reference, probe) else unmatched).append(probe)
        remaining = unmatched
    return False


def _is_frame_match(first: FrameAnalysis, second: FrameAnalysis) -> bool:
    pairs = _pair_irises(first, second)
    return any(match_templates(reference.template, probe.template).is_match for reference, probe in pairs)


def _pair_irises(first: FrameAnalysis, second: FrameAnalysis) -> Iterator[tuple[IrisAnalysis, IrisAnalysis]]:
    """The pairs of the same side."""
    pairs = product(first.irises + first.partners, second.irises + second.partners)
    return ((reference, probe) for reference, probe in pairs if reference.eye == probe.eye)
