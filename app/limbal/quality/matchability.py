"""What a quality verdict means for a match, and what an iris code adds to the verdict."""

from dataclasses import replace

from limbal.recognition.template import Template
from limbal.results import Segmentation
from limbal.schemas.measures import REMOVE_PATTERN
from limbal.schemas.quality import resolve_measure_limits


def add_pattern_advice(result: Segmentation, template: Template) -> Segmentation:
    """`result`, made unacceptable if its `template` shows a pattern. Call it wherever a capture is encoded."""
    if not template.has_pattern:
        return result
    advice = [REMOVE_PATTERN, *result.quality.advice]
    return replace(result, quality=replace(result.quality, acceptable=False, advice=advice))


def is_matchable(result: Segmentation) -> bool:
    """Whether the `recognition` profile accepts the capture, whichever profile the request chose."""
    quality = result.quality
    if quality.profile == "recognition":
        return quality.acceptable
    for name, (minimum, maximum) in resolve_measure_limits("recognition", None).items():
        value = getattr(quality.measures, name).value
        if value is not None and (
            (minimum is not None and value < minimum) or (maximum is not None and value > maximum)
        ):
            return False
    return result.pupil_visible
