"""What a quality verdict means for a match, and what an iris code adds to the verdict."""

from dataclasses import replace

from limbal.recognition.template import Template
from limbal.results import Segmentation
from limbal.schemas.measures import MIN_MATCH_PROBABILITY, REMOVE_PATTERN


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
    return (quality.measures.match_probability.value or 0) >= MIN_MATCH_PROBABILITY and not result.orientation_degrees
