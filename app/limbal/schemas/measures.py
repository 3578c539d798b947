"""The quality verdict on a capture. Imports only the standard library.

`Measures` is the one table of quality measures: their descriptions, their limits under each profile and their advice.
The keys `description` and `exclude_if` of a field's metadata are read by pydantic.
"""

from dataclasses import dataclass, field, fields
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


class Limits(NamedTuple):
    minimum: float | None = None
    maximum: float | None = None


class MeasureDefinition(NamedTuple):
    """A measure can have a minimum if it has `low_advice`, and a maximum if it has `high_advice`."""

    low_advice: Advice | None
    high_advice: Advice | None
    limits: dict[str, Limits]
    is_minimum_exclusive: bool


def _define_measure(
    description: str,
    *,
    low: Advice | None = None,
    high: Advice | None = None,
    is_minimum_exclusive: bool = False,
    **limits: Limits,
) -> Any:
    """`limits` has an entry for each profile that limits the measure."""
    by_profile = {profile.replace("_", "-"): value for profile, value in limits.items()}
    definition = MeasureDefinition(low, high, by_profile, is_minimum_exclusive)
    return field(metadata={"description": description, "definition": definition})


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
        low=OPEN_EYE_WIDER,
        recognition=Limits(48),
        iso=Limits(70),
    )
    iris_sclera_contrast: Measure = _define_measure("Percent.", low=IMPROVE_CONTRAST, iso=Limits(5))
    iris_pupil_contrast: Measure = _define_measure(
        "Percent.", low=IMPROVE_CONTRAST, recognition=Limits(30), iso=Limits(30)
    )
    pupil_circularity: Measure = _define_measure(
        "0 to 100, from 64 radii of the pupil's outline. 100 is a circle.", low=LOOK_AT_CAMERA
    )
    grey_scale_utilisation: Measure = _define_measure(
        "Entropy of the image's grey levels in bits, 0 to 8.", low=IMPROVE_CONTRAST, iso=Limits(6)
    )
    iris_radius: Measure = _define_measure(
        "Pixels.",
        low=MOVE_CLOSER,
        recognition=Limits(45),
        iso=Limits(80),
        mosip_registration=Limits(105),
        mosip_authentication=Limits(75),
    )
    pupil_dilation: Measure = _define_measure(
        "The pupil's radius as a percentage of the limbus's.",
        low=LESS_LIGHT,
        high=MORE_LIGHT,
        recognition=Limits(20, 70),
        iso=Limits(20, 70),
    )
    concentricity: Measure = _define_measure(
        "0 to 100. 100 when pupil and limbus share a centre.", low=LOOK_AT_CAMERA, iso=Limits(90)
    )
    margin_adequacy: Measure = _define_measure(
        "Percent of the required margin between the iris and the nearest edge of the image.",
        low=CENTRE_EYE,
        is_minimum_exclusive=True,
        iso=Limits(80),
    )
    sharpness: Measure = _define_measure(
        "High-frequency power of the whole image, 0 to 100.", low=HOLD_STILL, iso=Limits(7)
    )
    clear_iris_area: Measure = _define_measure(
        "The usable area less the percent under eyelashes, which also shade the texture beside them.",
        low=OPEN_EYE_WIDER,
        recognition=Limits(45),
    )
    iris_sharpness: Measure = _define_measure(
        "Ratio of fine to coarse texture in the iris alone, independent of its size. About 0.3 when blurred.",
        low=HOLD_STILL,
        recognition=Limits(0.36),
        iso=Limits(0.36),
    )
    interlace_comb: Measure = _define_measure(
        "Difference of adjacent rows over that of alternate rows. Above 1 when an interlaced eye moved.",
        high=HOLD_STILL,
        recognition=Limits(maximum=1.1),
        iso=Limits(maximum=1.1),
    )
    iris_brightness: Measure = _define_measure(
        "Median grey level of the iris, 0 to 255.", low=MORE_LIGHT, high=LESS_LIGHT, recognition=Limits(40, 225)
    )
    glare: Measure = _define_measure(
        "Percent of the ring under reflections.", high=AVOID_REFLECTIONS, recognition=Limits(maximum=15)
    )
    iris_in_frame: Measure = _define_measure(
        "Percent of the limbus's area inside the image.", low=CENTRE_EYE, recognition=Limits(87)
    )
    off_axis_degrees: Measure = _define_measure(
        "The gaze's angle from the camera's axis.", high=LOOK_AT_CAMERA, recognition=Limits(maximum=30)
    )
    confidence: Measure = _define_measure(
        "The segmentation's confidence, 0 to 1.", low=IMPROVE_CONTRAST, recognition=Limits(0.6)
    )


MEASURE_DEFINITIONS: dict[str, MeasureDefinition] = {
    measure.name: measure.metadata["definition"] for measure in fields(Measures)
}


@dataclass(frozen=True, slots=True)
class Quality:
    """The verdict of `profile` on one iris.

    `acceptable`: the pupil is visible and no measure fails its limits. `score`: 0 to 100 under any profile; higher
    scores give fewer false non-matches. `advice`: what to change, the most useful first; empty when acceptable.
    """

    acceptable: bool
    score: int
    profile: Profile
    advice: list[Advice]
    measures: Measures
