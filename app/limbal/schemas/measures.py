"""The quality verdict on a capture. Imports only the standard library.

`Measures` is the one table of quality measures: their descriptions, preconditions, limits and advice.
The keys `description` and `exclude_if` of a field's metadata are read by pydantic.
"""

from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, Literal, NamedTuple

from limbal.schemas.options import Profile

# In the order in which advice is given: a fault earlier in the list can cause the later ones.
AdviceCode = Literal[
    "rotate_camera",
    "remove_pattern",
    "move_closer",
    "move_back",
    "centre_eye",
    "more_light",
    "less_light",
    "hold_still",
    "avoid_reflections",
    "open_eye_wider",
    "look_at_camera",
    "improve_contrast",
]


def define_omitted_field() -> Any:
    """A field that defaults to None and is then omitted from the JSON."""
    return field(default=None, metadata={"exclude_if": lambda value: value is None})


@dataclass(frozen=True, slots=True)
class Advice:
    code: AdviceCode
    message: str


ROTATE_CAMERA = Advice("rotate_camera", "Rotate the camera so that the eye is upright.")
REMOVE_PATTERN = Advice("remove_pattern", "A pattern lies over the iris: remove the screen, print or reflection.")
MOVE_CLOSER = Advice("move_closer", "Move closer to the camera.")
MOVE_BACK = Advice("move_back", "Move back from the camera.")
CENTRE_EYE = Advice("centre_eye", "Centre the eye, with some room around the iris.")
MORE_LIGHT = Advice("more_light", "Use more light.")
LESS_LIGHT = Advice("less_light", "Use less light.")
HOLD_STILL = Advice("hold_still", "Hold still, at the camera's focus distance.")
AVOID_REFLECTIONS = Advice("avoid_reflections", "Take off glasses, or turn away from the lamp.")
AVOID_BRIGHT_PUPIL = Advice("avoid_reflections", "The pupil reflects the lamp: move the lamp away from the lens.")
OPEN_EYE_WIDER = Advice("open_eye_wider", "Open the eye wider.")
LOOK_AT_CAMERA = Advice("look_at_camera", "Look straight at the camera.")
IMPROVE_CONTRAST = Advice("improve_contrast", "The iris is indistinct: clean the lens and light the eye evenly.")
USE_INFRARED = Advice("improve_contrast", "The iris is too dark in visible light: use near-infrared light.")
REDUCE_NOISE = Advice("more_light", "The image is noisy: use more light, and less gain.")
KEEP_DETAIL = Advice("improve_contrast", "The image has lost its detail: compress it less, and do not enlarge it.")

MIN_MATCH_PROBABILITY = 0.8
# How `limbal.quality.advice` finds the cause of a failure, where that may not be the measure's own advice.
Diagnosis = Literal["prediction", "occlusion", "framing", "gaze", "lighting", "pigment", "iris_focus", "frame_focus"]


class Precondition(Enum):
    """What a measure needs. The value is the `reason` that is given without it."""

    UNMASKED = "The image is masked (ISO type 7), so its sclera and eyelids are painted."
    VISIBLE_REGIONS = "A region that this measure needs is hidden, or outside the image."
    VISIBLE_PUPIL = "No pupil edge is visible, so the pupil's circle is an estimate."
    RESOLVED_TEXTURE = "The iris is too small for this measure."
    RESOLVED_LIMBUS = "The limbus is too small or too occluded to give the gaze."


class Limits(NamedTuple):
    minimum: float | None = None
    maximum: float | None = None


class MeasureDefinition(NamedTuple):
    """A measure can have a minimum if it has `low_advice`, and a maximum if it has `high_advice`.

    Attributes:
        limits: has an entry for each profile that limits the measure.
        is_minimum_exclusive: a value equal to a minimum other than 0 fails.
        is_nonspecific: nearly any other fault also lowers it, so it gives advice only when nothing else does.
        fails_if_overexposed: its advice for a nearly saturated iris is LESS_LIGHT.
    """

    limits: dict[Profile, Limits]
    low_advice: Advice | None = None
    high_advice: Advice | None = None
    diagnosis: Diagnosis | None = None
    precondition: Precondition | None = None
    decimals: int = 2
    is_minimum_exclusive: bool = False
    is_nonspecific: bool = False
    fails_if_overexposed: bool = False


def _define_measure(description: str, limits: dict[Profile, Limits] | None = None, **rules: Any) -> Any:
    return field(metadata={"description": description, "definition": MeasureDefinition(limits or {}, **rules)})


@dataclass(slots=True)
class Measure:
    """`value` is null where it cannot be measured, and `reason` says why. `passed` is null without a value or limit."""

    value: float | None
    passed: bool | None
    minimum: float | None = None
    maximum: float | None = None
    reason: str | None = define_omitted_field()


@dataclass(slots=True)
class Measures:
    """The first ten follow the public definitions of ISO/IEC 29794-6."""

    usable_iris_area: Measure = _define_measure(
        "Percent of the ring that is free of eyelids, eyelashes and reflections.",
        {"iso": Limits(70)},
        low_advice=OPEN_EYE_WIDER,
        diagnosis="occlusion",
        fails_if_overexposed=True,
    )
    iris_sclera_contrast: Measure = _define_measure(
        "Percent.",
        {"iso": Limits(5)},
        low_advice=IMPROVE_CONTRAST,
        diagnosis="lighting",
        precondition=Precondition.UNMASKED,
    )
    iris_pupil_contrast: Measure = _define_measure(
        "Percent.", {"iso": Limits(30)}, low_advice=IMPROVE_CONTRAST, diagnosis="lighting"
    )
    pupil_circularity: Measure = _define_measure(
        "0 to 100, from 64 radii of the pupil's outline. 100 is a circle.",
        low_advice=LOOK_AT_CAMERA,
        diagnosis="gaze",
        precondition=Precondition.VISIBLE_PUPIL,
        is_nonspecific=True,
    )
    grey_scale_utilisation: Measure = _define_measure(
        "Entropy of the image's grey levels in bits, 0 to 8.",
        {"iso": Limits(6)},
        low_advice=IMPROVE_CONTRAST,
        diagnosis="lighting",
        precondition=Precondition.UNMASKED,
        is_nonspecific=True,
    )
    iris_radius: Measure = _define_measure(
        "Pixels.",
        {"iso": Limits(80), "mosip-registration": Limits(105), "mosip-authentication": Limits(75)},
        low_advice=MOVE_CLOSER,
    )
    pupil_dilation: Measure = _define_measure(
        "The pupil's radius as a percentage of the limbus's.",
        {"iso": Limits(20, 70)},
        low_advice=LESS_LIGHT,
        high_advice=MORE_LIGHT,
        precondition=Precondition.VISIBLE_PUPIL,
    )
    concentricity: Measure = _define_measure(
        "0 to 100. 100 when pupil and limbus share a centre.",
        {"iso": Limits(90)},
        low_advice=LOOK_AT_CAMERA,
        diagnosis="gaze",
        precondition=Precondition.VISIBLE_PUPIL,
        is_nonspecific=True,
    )
    margin_adequacy: Measure = _define_measure(
        "Percent of the required margin between the iris and the nearest edge of the image.",
        {"iso": Limits(80)},
        low_advice=CENTRE_EYE,
        diagnosis="framing",
        is_minimum_exclusive=True,
    )
    sharpness: Measure = _define_measure(
        "High-frequency power of the whole image, 0 to 100.",
        {"iso": Limits(7)},
        low_advice=HOLD_STILL,
        diagnosis="frame_focus",
        is_nonspecific=True,
    )
    clear_iris_area: Measure = _define_measure(
        "The usable area less the percent under eyelashes, which also shade the texture beside them.",
        low_advice=OPEN_EYE_WIDER,
        diagnosis="occlusion",
        fails_if_overexposed=True,
    )
    iris_sharpness: Measure = _define_measure(
        "Ratio of fine to coarse texture in the iris alone, independent of its size. About 0.3 when blurred.",
        {"iso": Limits(0.36)},
        low_advice=HOLD_STILL,
        diagnosis="iris_focus",
        precondition=Precondition.RESOLVED_TEXTURE,
        fails_if_overexposed=True,
    )
    interlace_comb: Measure = _define_measure(
        "Difference of adjacent rows over that of alternate rows. Above 1 when an interlaced eye moved.",
        {"iso": Limits(maximum=1.1)},
        high_advice=HOLD_STILL,
    )
    iris_brightness: Measure = _define_measure(
        "Median grey level of the iris, 0 to 255.", low_advice=MORE_LIGHT, high_advice=LESS_LIGHT, diagnosis="pigment"
    )
    iris_noise: Measure = _define_measure(
        "Deviation of the iris's pixel noise in grey levels, at a radius of at most 72.", high_advice=REDUCE_NOISE
    )
    flat_iris_area: Measure = _define_measure(
        "Percent of the usable iris in 2x2 blocks of one grey level, as strong compression leaves.",
        high_advice=KEEP_DETAIL,
        fails_if_overexposed=True,
    )
    glare: Measure = _define_measure(
        "Percent of the ring under reflections.", high_advice=AVOID_REFLECTIONS, fails_if_overexposed=True
    )
    iris_in_frame: Measure = _define_measure(
        "Percent of the limbus's area inside the image.", low_advice=CENTRE_EYE, diagnosis="framing"
    )
    off_axis_degrees: Measure = _define_measure(
        "The gaze's angle from the camera's axis.",
        high_advice=LOOK_AT_CAMERA,
        precondition=Precondition.RESOLVED_LIMBUS,
    )
    confidence: Measure = _define_measure(
        "The segmentation's confidence, 0 to 1.", low_advice=IMPROVE_CONTRAST, is_nonspecific=True
    )
    match_probability: Measure = _define_measure(
        "The estimated probability that this capture matches a good capture of the same eye, 0 to 1.",
        {"recognition": Limits(MIN_MATCH_PROBABILITY)},
        low_advice=IMPROVE_CONTRAST,
        diagnosis="prediction",
        decimals=4,
    )


MEASURE_DEFINITIONS: dict[str, MeasureDefinition] = {
    measure.name: measure.metadata["definition"] for measure in fields(Measures)
}


@dataclass(frozen=True, slots=True)
class Quality:
    """The verdict of `profile` on one iris.

    `acceptable`: the eye is upright and no measure fails its limits. `score`: 0 to 100 under any profile; it rises
    with `match_probability`. `advice`: what to change, the most useful first; empty when acceptable.
    """

    acceptable: bool
    score: int
    profile: Profile
    advice: list[Advice]
    measures: Measures
