"""Maps failed measures to their causes, so that the operator is told only what would clear them."""

from typing import get_args

from limbal.imaging.colour import is_visible_light
from limbal.imaging.source import SourceImage
from limbal.quality.measures import HORIZONTAL_MARGIN, VERTICAL_MARGIN
from limbal.quality.regions import RegionLevels
from limbal.results import IrisInstance
from limbal.schemas import measures as table
from limbal.schemas.measures import MEASURE_DEFINITIONS, Advice, AdviceCode, Measure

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
# Nearly any other fault also lowers these measures, so they give advice only when nothing else does.
_NONSPECIFIC_MEASURES = {"confidence", "concentricity", "pupil_circularity", "sharpness", "grey_scale_utilisation"}
# Overexposure fails these too.
_SATURATION_MEASURES = {
    "glare",
    "usable_iris_area",
    "clear_iris_area",
    "iris_sharpness",
}
# Advice that is dropped when its key is given, because that fault causes it.
_CONSEQUENCES: dict[AdviceCode, set[AdviceCode]] = {
    "move_closer": {"improve_contrast", "look_at_camera"},
    "move_back": {"centre_eye", "look_at_camera"},
    "centre_eye": {"look_at_camera"},
    "hold_still": {"look_at_camera"},
}


def select_advice(
    source: SourceImage, iris: IrisInstance, levels: RegionLevels, measures: dict[str, Measure]
) -> list[Advice]:
    """At most one piece of advice for each code, the most useful first; empty only if the capture is acceptable."""
    failed = {name for name, measure in measures.items() if measure.passed is False}
    if not iris.pupil_visible:
        failed.add("iris_pupil_contrast")
    advice = {
        item.code: item
        for name in sorted(failed - _NONSPECIFIC_MEASURES or failed)
        for item in _find_causes(name, failed, source, iris, levels, measures)
    }
    for code in [code for code in advice if code in _CONSEQUENCES]:
        advice = {other: item for other, item in advice.items() if other not in _CONSEQUENCES[code]}
    return sorted(advice.values(), key=lambda item: _PRIORITIES[item.code])


def _find_causes(
    name: str,
    failed: set[str],
    source: SourceImage,
    iris: IrisInstance,
    levels: RegionLevels,
    measures: dict[str, Measure],
) -> list[Advice]:
    measure, definition, brightness = measures[name], MEASURE_DEFINITIONS[name], measures["iris_brightness"].value
    is_high = measure.value is not None and measure.maximum is not None and measure.value > measure.maximum
    default = definition.high_advice if is_high else definition.low_advice
    assert default is not None
    match name:
        case _ if name in _SATURATION_MEASURES and (brightness or 0) > BRIGHT_IRIS_LEVEL:
            return [table.LESS_LIGHT]
        case "usable_iris_area" | "clear_iris_area":
            return _find_occlusion_causes(measure, source, iris, measures)
        case "iris_brightness" if not is_high and _is_pigmented(source, levels):
            return [table.USE_INFRARED]
        case "margin_adequacy" | "iris_in_frame":
            return [_select_framing_advice(source, iris, measures)]
        case "concentricity" | "pupil_circularity" if (iris.off_axis_degrees or 0) < MAX_FRONTAL_GAZE:
            return [table.IMPROVE_CONTRAST]
        case "sharpness" if measures["iris_sharpness"].passed:
            if iris.limbus.r > MAX_NOMINAL_RADIUS:
                return [table.MOVE_BACK]
            return [_select_lighting_advice(source, levels)]
        # Without light or contrast the iris shows no texture, in focus or not.
        case "iris_sharpness" if not failed & {"iris_pupil_contrast", "iris_brightness"}:
            return [default]
        case "iris_sharpness" | "iris_pupil_contrast" | "iris_sclera_contrast" | "grey_scale_utilisation":
            return [_select_lighting_advice(source, levels)]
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
