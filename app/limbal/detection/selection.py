"""Applies the `eye` parameter to a file's captures and to an image's irises. It never selects the other eye."""

from collections.abc import Sequence
from typing import NamedTuple

from limbal.detection.eye_pairs import EyePosition
from limbal.errors import InvalidParameter, NoIris
from limbal.formats.capture import Capture
from limbal.results import IrisInstance, Segmentation
from limbal.schemas.options import Eye, EyeSource


class EyeLabel(NamedTuple):
    eye: Eye | None
    source: EyeSource | None
    roll_degrees: float | None
    orientation_degrees: int | None


def select_captures(captures: Sequence[Capture], eye: Eye | None) -> list[Capture]:
    """The captures that may show `eye`: those labelled so, or else the unlabelled ones."""
    if eye is None:
        return list(captures)
    for label in (eye, None):
        if selected := [capture for capture in captures if capture.eye == label]:
            return selected
    raise InvalidParameter(f"The record holds no {eye} eye.")


def select_single_capture(captures: Sequence[Capture], eye: Eye | None) -> Capture:
    selected, *others = select_captures(captures, eye)
    if any(other.eye != selected.eye for other in others):
        raise InvalidParameter("The record holds two eyes: choose one with eye=left or eye=right.")
    if others:
        raise InvalidParameter("The record holds several images that `eye` cannot tell apart: send it to /v1/batch.")
    return selected


def select_single(results: Sequence[Segmentation]) -> Segmentation:
    """The only result, for an operation that must not choose an eye by itself."""
    if len(results) > 1:
        raise InvalidParameter(f"The image shows {len(results)} irises: choose one with eye=left or eye=right.")
    return results[0]


def select_irises(
    irises: Sequence[IrisInstance], positions: Sequence[EyePosition], record_eye: Eye | None, request_eye: Eye | None
) -> list[tuple[IrisInstance, EyeLabel]]:
    """Every iris with its label, or only the eye that the request or the record names."""
    eye = request_eye or record_eye
    labelled = [
        (
            iris,
            EyeLabel(
                position.eye, "position" if position.eye else None, position.roll_degrees, position.orientation_degrees
            ),
        )
        for iris, position in zip(irises, positions, strict=True)
    ]
    if eye is None:
        return labelled
    if len(irises) == 1 and positions[0].eye in (None, eye):
        if record_eye:
            return [(irises[0], labelled[0][1]._replace(eye=eye, source="record"))]
        if positions[0].is_close_up:
            return [(irises[0], labelled[0][1]._replace(eye=eye, source="request"))]
    selected = [(iris, label) for iris, label in labelled if label.eye == eye]
    if len(selected) > 1:
        raise InvalidParameter(f"The image shows {len(selected)} {eye} eyes: crop it to one person.")
    if selected:
        return selected
    if degrees := next((position.orientation_degrees for position in positions if position.orientation_degrees), None):
        raise NoIris(
            f"An iris was found, but whether it is the {eye} one is in doubt: the image is rotated by {degrees} "
            "degrees clockwise. Rotate the camera until the eyes are upright."
        )
    if any(position.eye is None for position in positions):
        raise NoIris(
            f"An iris was found, but whether it is the {eye} one is in doubt: the frame has room for both eyes and "
            "shows no upright pair. Capture both eyes, or a close-up of one."
        )
    if irises[0].closed_partner:
        raise NoIris(f"The {eye} eye is closed.", reason="eye_closed")
    raise NoIris(f"The {eye} eye shows no iris: it is closed, covered or outside the frame.")
