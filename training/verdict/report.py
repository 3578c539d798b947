"""How often a verdict agrees with the matcher."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from limbal.quality.model import Prediction, VerdictModel
from limbal.schemas.measures import MIN_MATCH_PROBABILITY
from training.verdict.degradations import STEPS
from training.verdict.rates import format_rate
from training.verdict.samples import LabelledSample


class JudgedSample(NamedTuple):
    labelled: LabelledSample
    prediction: Prediction

    @property
    def is_accepted(self) -> bool:
        return self.prediction.probability >= MIN_MATCH_PROBABILITY

    @property
    def is_matched(self) -> bool:
        return self.labelled.matched_fraction >= 0.5


def judge_samples(samples: Iterable[LabelledSample], models: Mapping[str, VerdictModel]) -> list[JudgedSample]:
    """`models` has one for each sensor. A capture without an iris is rejected."""
    return [
        JudgedSample(
            s, models[s.sensor].predict_match(s.sample.features) if s.sample.features else Prediction(0, 0, [])
        )
        for s in samples
    ]


def print_report(samples: Sequence[JudgedSample]) -> None:
    for sensor in dict.fromkeys(judged.labelled.sensor for judged in samples):
        selected = [judged for judged in samples if judged.labelled.sensor == sensor]
        for condition in dict.fromkeys(judged.labelled.sample.condition for judged in selected):
            _print_rates(f"{sensor}, {condition}", [j for j in selected if j.labelled.sample.condition == condition])
    degraded = [judged for judged in samples if judged.labelled.sample.faults and judged.prediction.causes]
    _print_rates("all degraded captures with an iris", degraded)
    is_blamed = [
        any(judged.prediction.causes[0] in STEPS[fault].limits for fault in judged.labelled.sample.faults)
        for judged in degraded
        if not (judged.is_accepted or judged.is_matched)
    ]
    print(f"of those rightly rejected, the first cause is a fault that was applied: {format_rate(is_blamed)}")


def _print_rates(label: str, samples: Sequence[JudgedSample]) -> None:
    compared = [judged for judged in samples if judged.labelled.distance is not None]
    matched, unmatched = ([j.is_accepted for j in compared if j.is_matched == outcome] for outcome in (True, False))
    print(
        f"{label}: accepted {format_rate([judged.is_accepted for judged in samples])}; "
        f"of those that match {format_rate(matched)}; of those that do not {format_rate(unmatched)}"
    )
