"""From measures to a verdict, a score and advice."""

from limbal.imaging.source import SourceImage
from limbal.quality.advice import select_advice
from limbal.quality.measures import compute_measures
from limbal.quality.model import VerdictModel
from limbal.results import IrisInstance
from limbal.schemas.measures import MEASURE_DEFINITIONS, ROTATE_CAMERA, Limits, Measure, Measures, Precondition, Quality
from limbal.schemas.options import DEFAULT_PROFILE, Profile
from limbal.schemas.quality import QualityLimits, resolve_measure_limits


def assess_quality(
    model: VerdictModel,
    source: SourceImage,
    iris: IrisInstance,
    profile: Profile = DEFAULT_PROFILE,
    overrides: QualityLimits | None = None,
    *,
    is_masked: bool = False,
    orientation_degrees: int | None = 0,
) -> Quality:
    """`is_masked` states that the image is of ISO type 7; that is also detected from its pixels.

    An `orientation_degrees` of 90, 180 or 270 fails the capture under every profile. None, which is unknown, does not.
    """
    limits = resolve_measure_limits(profile, overrides)
    values, missing, features, levels = compute_measures(
        source, iris, is_masked=is_masked, is_sharpness_exact=limits["sharpness"].minimum is not None
    )
    prediction = model.predict_match(features)
    values["match_probability"] = prediction.probability
    measures = {name: _check_limits(name, value, limits[name], missing) for name, value in values.items()}
    advice = select_advice(source, iris, levels, measures, prediction.causes)
    if orientation_degrees:
        advice.insert(0, ROTATE_CAMERA)
    return Quality(not advice, prediction.score, profile, advice, Measures(**measures))


def _check_limits(name: str, value: float | None, limits: Limits, missing: dict[str, Precondition]) -> Measure:
    (minimum, maximum), definition = limits, MEASURE_DEFINITIONS[name]
    if value is None:
        return Measure(None, None, minimum, maximum, missing[name].value)
    value = round(float(value), definition.decimals)
    if minimum is None and maximum is None:
        return Measure(value, None)
    is_low = minimum is not None and (value < minimum or (value == minimum != 0 and definition.is_minimum_exclusive))
    return Measure(value, not is_low and (maximum is None or value <= maximum), minimum, maximum)
