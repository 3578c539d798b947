"""Which irises belong to one person, and which of the subject's eyes each is. Distances are in iris radii."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from limbal.detection.orientation import decide_orientation_degrees
from limbal.geometry import Circle
from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance
from limbal.schemas.options import Eye

# Two irises are about 10.8 radii apart on a face, and as few as 3.2 in a frame that a scanner joined from two crops.
TYPICAL_EYE_DISTANCE, MIN_EYE_DISTANCE, MAX_EYE_DISTANCE = 10.8, 3.0, 17.0
MAX_RADIUS_RATIO = 1.45
# Beyond this roll, a pair is nearer to a quarter turn than to upright.
MAX_ROLL_DEGREES = 45.0
# Logits of 0 to 3 quarter turns: a horizontal pair is upright or upside down, unless its eyes clearly say otherwise.
HORIZONTAL_PAIR_LOGITS = np.array([4.0, 0.0, 4.0, 0.0])
# A frame that extends this far from an iris can hold the other eye.
MIN_SECOND_EYE_EXTENT = 9.5
# A frame of this aspect ratio is a scanner's two-eye frame, unless the iris is near its vertical midline.
MIN_TWO_EYE_ASPECT_RATIO, MIN_MIDLINE_DISTANCE = 1.9, 1.4


@dataclass(frozen=True, slots=True)
class EyePosition:
    """What the image alone says about an iris. With no `eye`, the side is in doubt unless `is_close_up`."""

    eye: Eye | None = None
    roll_degrees: float | None = None
    is_close_up: bool = False
    orientation_degrees: int | None = None


def is_eye_pair(first: Circle, second: Circle) -> bool:
    distance = 2 * first.compute_centre_distance(second) / (first.r + second.r)
    radius_ratio = max(first.r, second.r) / min(first.r, second.r)
    return radius_ratio < MAX_RADIUS_RATIO and MIN_EYE_DISTANCE < distance < MAX_EYE_DISTANCE


def is_close_up(limbus: Circle, image: SourceImage) -> bool:
    """Whether the frame has no room for the other eye."""
    height, width = image.grey.shape
    columns = image.content_box[1]
    # Only symmetric bars are discounted: a bar on one side may be the other eye, blanked out.
    width -= 2 * min(columns.start, width - columns.stop)
    midline_distance = abs(limbus.x - image.grey.shape[1] / 2) / limbus.r
    if width >= MIN_TWO_EYE_ASPECT_RATIO * height and midline_distance > MIN_MIDLINE_DISTANCE:
        return False
    return width / 2 / limbus.r + midline_distance < MIN_SECOND_EYE_EXTENT


def assign_eye_positions(
    irises: Sequence[IrisInstance], orientation_logits: Sequence[np.ndarray], image: SourceImage, mirrored: bool
) -> list[EyePosition]:
    """One position for each of `irises`. Only an eye that is upright beyond doubt gets a side."""
    circles = [iris.limbus for iris in irises]
    pairs = [pair for pair in combinations(range(len(circles)), 2) if is_eye_pair(circles[pair[0]], circles[pair[1]])]
    unpaired = _locate_lone_iris(irises[0], image, mirrored) if len(irises) == 1 else EyePosition()
    positions: dict[int, EyePosition] = {}
    logits = list(orientation_logits)
    for first, second in sorted(pairs, key=lambda pair: compute_pairing_cost(circles[pair[0]], circles[pair[1]])):
        if first not in positions and second not in positions:
            roll = _compute_roll_degrees(circles[first], circles[second])
            prior = HORIZONTAL_PAIR_LOGITS if abs(roll) <= MAX_ROLL_DEGREES else -HORIZONTAL_PAIR_LOGITS
            logits[first] = logits[second] = logits[first] + logits[second] + prior
            for index, other in ((first, second), (second, first)):
                positions[index] = EyePosition(_infer_side(circles[index], circles[other], mirrored), roll)
    return [_apply_orientation(positions.get(index, unpaired), logits[index]) for index in range(len(circles))]


def _apply_orientation(position: EyePosition, logits: np.ndarray) -> EyePosition:
    degrees = decide_orientation_degrees(logits)
    return replace(position, eye=position.eye if degrees == 0 else None, orientation_degrees=degrees)


def _locate_lone_iris(iris: IrisInstance, image: SourceImage, mirrored: bool) -> EyePosition:
    limbus = iris.limbus
    if iris.closed_partner:
        return EyePosition(_infer_side(limbus, iris.closed_partner, mirrored))
    if is_close_up(limbus, image):
        return EyePosition(is_close_up=True)
    height, width = image.grey.shape
    # In a two-eye frame the other eye lies opposite, and there is no room for it on this iris's own side.
    opposite = Circle(width - 1 - limbus.x, limbus.y, limbus.r)
    has_room_outside = min(limbus.x, opposite.x) >= MIN_SECOND_EYE_EXTENT * limbus.r
    if width >= MIN_TWO_EYE_ASPECT_RATIO * height and is_eye_pair(limbus, opposite) and not has_room_outside:
        return EyePosition(_infer_side(limbus, opposite, mirrored))
    return EyePosition()


def _infer_side(limbus: Circle, other_eye: Circle, mirrored: bool) -> Eye | None:
    """A subject who faces the camera has the left eye on the image's right."""
    if abs(_compute_roll_degrees(limbus, other_eye)) > MAX_ROLL_DEGREES:
        return None
    return "left" if (limbus.x > other_eye.x) != mirrored else "right"


def _compute_roll_degrees(first: Circle, second: Circle) -> float:
    """Clockwise in the image, from -90 to 90."""
    left, right = (first, second) if first.x <= second.x else (second, first)
    return math.degrees(math.atan2(right.y - left.y, right.x - left.x))


def compute_pairing_cost(first: Circle, second: Circle) -> float:
    distance = 2 * first.compute_centre_distance(second) / (first.r + second.r)
    roll = math.radians(_compute_roll_degrees(first, second))
    return abs(math.log(distance / TYPICAL_EYE_DISTANCE)) + abs(math.log(first.r / second.r)) + abs(roll)
