"""From measures to a verdict, a score and advice."""

import math

from limbal.imaging.source import SourceImage
from limbal.quality.advice import select_advice
from limbal.quality.measures import OCCLUDED_REASON, compute_measures
from limbal.results import IrisInstance
from limbal.schemas.measures import MEASURE_DEFINITIONS, ROTATE_CAMERA, Limits, Measure, Measures, Quality
from limbal.schemas.options import DEFAULT_PROFILE, Profile
from limbal.schemas.quality import QualityLimits, resolve_measure_limits

# The score's factor for a measure falls linearly from 1 at the first value to 0 at the second.
SCORE_RAMPS = (
    ("clear_iris_area", 100, 0),
    ("confidence", 1, 0),
    ("iris_radius", 80, 0),
    ("iris_sharpness", 0.65, 0.1),
    ("iris_pupil_contrast", 40, -20),
    ("iris_brightness", 60, 0),
    ("iris_brightness", 200, 270),
    ("interlace_comb", 1, 2),
    ("off_axis_degrees", 20, 70),
)
NOMINAL_DILATION, DILATION_TOLERANCE = 40, 40
ESTIMATED_PUPIL_FACTOR = 0.5


def assess_quality(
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
    values, reasons, levels = compute_measures(
        source, iris, is_masked=is_masked, is_sharpness_exact=limits["sharpness"].minimum is not None
    )
    measures = {name: _check_limits(name, value, limits[name], reasons) for name, value in values.items()}
    advice = select_advice(source, iris, levels, measures)
    if orientation_degrees:
        advice.insert(0, ROTATE_CAMERA)
    return Quality(not advice, _compute_score(values), profile, advice, Measures(**measures))


def _check_limits(name: str, value: float | None, limits: Limits, reasons: dict[str, str]) -> Measure:
    minimum, maximum = limits
    if value is None:
        return Measure(None, None, minimum, maximum, reasons.get(name, OCCLUDED_REASON))
    value = round(float(value), 2)
    if minimum is None and maximum is None:
        return Measure(value, None)
    is_low = minimum is not None and (
        value < minimum or (value == minimum != 0 and MEASURE_DEFINITIONS[name].is_minimum_exclusive)
    )
    return Measure(value, not is_low and (maximum is None or value <= maximum), minimum, maximum)


def _compute_score(values: dict[str, float | None]) -> int:
    """The clear area, discounted for each thing that makes two captures of one eye differ."""
    dilation = values["pupil_dilation"]
    score = ESTIMATED_PUPIL_FACTOR
    if dilation is not None:
        score = math.exp(-(((dilation - NOMINAL_DILATION) / DILATION_TOLERANCE) ** 2))
    for name, best, worst in SCORE_RAMPS:
        if (value := values[name]) is not None:
            score *= min(max((value - worst) / (best - worst), 0), 1)
    return round(100 * score)
