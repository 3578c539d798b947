"""Maps failed measures to their causes, so that the operator is told only what would clear them."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

from limbal.imaging.colour import is_visible_light
from limbal.imaging.source import SourceImage
from limbal.quality.measures import HORIZONTAL_MARGIN, VERTICAL_MARGIN
from limbal.quality.regions import RegionLevels
from limbal.results import IrisInstance
from limbal.schemas import measures as table
from limbal.schemas.measures import MEASURE_DEFINITIONS, Advice, AdviceCode, Measure
from limbal.schemas.quality import MAXIMUM_SUFFIX

# Iris grey levels beyond which exposure is the likelier cause of low contrast or sharpness.
DARK_IRIS_LEVEL, BRIGHT_IRIS_LEVEL = 50, 215
# Percent of the ring: a smaller loss is not reported as a cause of too little usable area.
MIN_REPORTED_LOSS = 8
# Degrees: below this, an eccentric pupil is not attributed to the gaze.
MAX_FRONTAL_GAZE = 22
# Pixels: a larger iris that is in focus has its detail below the band of the frame's `sharpness`.
MAX_NOMINAL_RADIUS = 160
# Grey levels: by how much a bright pupil exceeds the iris.
BRIGHT_PUPIL_MARGIN = 12

_PRIORITIES = {code: index for index, code in enumerate(get_args(AdviceCode))}
# Advice that is dropped when its key is given, because that fault causes it.
_CONSEQUENCES: dict[AdviceCode, set[AdviceCode]] = {
    "move_closer": {"improve_contrast", "look_at_camera"},
    "move_back": {"centre_eye", "look_at_camera"},
    "centre_eye": {"look_at_camera"},
    "hold_still": {"look_at_camera"},
}


def select_advice(
    source: SourceImage, iris: IrisInstance, levels: RegionLevels, measures: dict[str, Measure], causes: Sequence[str]
) -> list[Advice]:
    """At most one piece of advice for each code, the most useful first; empty only if the capture is acceptable.

    Args:
        causes: the fields of `QualityLimits` whose measures cost the most probability, the costliest first.
    """
    failed = {name for name, measure in measures.items() if measure.passed is False}
    if not iris.pupil_visible and measures["iris_pupil_contrast"].minimum:
        failed.add("iris_pupil_contrast")
    find_advice = partial(_find_advice, source, iris, levels, measures, failed)
    predicted, limited = [], []
    for name in sorted({name for name in failed if not MEASURE_DEFINITIONS[name].is_nonspecific} or failed):
        if MEASURE_DEFINITIONS[name].diagnosis == "prediction":
            predicted = [item for cause in causes for item in find_advice(cause)]
        else:
            value, maximum = measures[name].value, measures[name].maximum
            is_high = value is not None and maximum is not None and value > maximum
            limited += find_advice(name + MAXIMUM_SUFFIX * is_high)
    advice: dict[AdviceCode, Advice] = {}
    for item in predicted + sorted(limited, key=lambda item: _PRIORITIES[item.code]):
        advice.setdefault(item.code, item)
    consequences = {consequence for code in advice for consequence in _CONSEQUENCES.get(code, ())}
    return [item for code, item in advice.items() if code not in consequences]


def _find_advice(
    source: SourceImage,
    iris: IrisInstance,
    levels: RegionLevels,
    measures: dict[str, Measure],
    failed: set[str],
    limit_name: str,
) -> list[Advice]:
    """For a measure that is too low, or too high if `limit_name` ends in MAXIMUM_SUFFIX."""
    name = limit_name.removesuffix(MAXIMUM_SUFFIX)
    definition, is_low = MEASURE_DEFINITIONS[name], name == limit_name
    if definition.fails_if_overexposed and (levels.iris or 0) > BRIGHT_IRIS_LEVEL:
        return [table.LESS_LIGHT]
    match definition.diagnosis:
        case "occlusion" if measures[name].passed is False:
            return _find_occlusion_causes(measures[name], source, iris, measures)
        case "pigment" if is_low and _is_pigmented(source, levels):
            return [table.USE_INFRARED]
        case "framing":
            return [_select_framing_advice(source, iris, measures)]
        case "gaze" if (iris.off_axis_degrees or 0) < MAX_FRONTAL_GAZE:
            return [table.IMPROVE_CONTRAST]
        case "frame_focus" if measures["iris_sharpness"].passed:
            return [table.MOVE_BACK if iris.limbus.r > MAX_NOMINAL_RADIUS else _select_lighting_advice(source, levels)]
        # Without light or contrast the iris shows no texture, in focus or not.
        case "iris_focus" if failed & {"iris_pupil_contrast", "iris_brightness"}:
            return [_select_lighting_advice(source, levels)]
        case "lighting":
            return [_select_lighting_advice(source, levels)]
    default = definition.low_advice if is_low else definition.high_advice
    assert default is not None
    return [default]


def _find_occlusion_causes(
    area: Measure, source: SourceImage, iris: IrisInstance, measures: dict[str, Measure]
) -> list[Advice]:
    """Glare and the frame's edge where they cost much, and the eyelids unless removing those would suffice."""
    losses = {
        table.AVOID_REFLECTIONS: measures["glare"].value or 0,
        _select_framing_advice(source, iris, measures): 100 - (measures["iris_in_frame"].value or 0),
    }
    losses = {advice: loss for advice, loss in losses.items() if loss >= MIN_REPORTED_LOSS}
    is_sufficient = (area.value or 0) + sum(losses.values()) >= (area.minimum or 0)
    return list(losses) if is_sufficient else [*losses, table.OPEN_EYE_WIDER]


def _select_framing_advice(source: SourceImage, iris: IrisInstance, measures: dict[str, Measure]) -> Advice:
    """`move_back` if the iris would lack its margins even at the frame's centre."""
    height, width = source.grey[source.content_box].shape
    fraction = (measures["margin_adequacy"].minimum or 0) / 100
    max_radius = min(height / (1 + fraction * VERTICAL_MARGIN), width / (1 + fraction * HORIZONTAL_MARGIN)) / 2
    return table.CENTRE_EYE if iris.limbus.r < max_radius else table.MOVE_BACK


def _select_lighting_advice(source: SourceImage, levels: RegionLevels) -> Advice:
    iris_level = levels.iris
    if iris_level is None:
        return table.IMPROVE_CONTRAST
    if iris_level > BRIGHT_IRIS_LEVEL:
        return table.LESS_LIGHT
    if (levels.pupil or 0) > (levels.inner_iris or iris_level) + BRIGHT_PUPIL_MARGIN:
        return table.AVOID_BRIGHT_PUPIL
    if _is_pigmented(source, levels):
        return table.USE_INFRARED
    return table.MORE_LIGHT if iris_level < DARK_IRIS_LEVEL else table.IMPROVE_CONTRAST


def _is_pigmented(source: SourceImage, levels: RegionLevels) -> bool:
    """An iris that is dark beside a well lit sclera is not underexposed."""
    return (levels.sclera or 0) > 2 * max(levels.iris or 0, DARK_IRIS_LEVEL) and is_visible_light(source.pixels)
