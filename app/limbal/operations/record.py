"""An identity record of one eye or of both."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from limbal.errors import QualityTooLow
from limbal.operations.base import Context, Footprint, Inputs, Job
from limbal.operations.outcome import Outcome
from limbal.records.parameters import MOSIP_VALUES, resolve_record_parameters
from limbal.schemas.measures import Advice
from limbal.schemas.parameters import IsoParameters
from limbal.schemas.records import RecordBytes

if TYPE_CHECKING:
    from limbal.results import Segmentation


class BuiltRecord(NamedTuple):
    record: RecordBytes
    results: list[Segmentation]


@dataclass(frozen=True)
class BuildRecord(Job[IsoParameters, BuiltRecord]):
    def describe_footprint(self) -> Footprint:
        return Footprint(keeps_pixels=True, writes_record=True)

    def compute_value(self, context: Context, inputs: Inputs) -> BuiltRecord:
        from limbal.records.verification import build_verified_record

        parameters = resolve_record_parameters(self.parameters, context.pipeline.quality_profile)
        results = context.pipeline.segment_file(inputs[0], parameters, parameters.eye)
        try:
            record = build_verified_record(context.pipeline, results, parameters)
            if record.is_degraded and parameters.profile in MOSIP_VALUES:
                raise QualityTooLow(
                    f"The record no longer matches its capture, and fails profile={parameters.profile}."
                )
        except QualityTooLow as error:
            error.verdicts = tuple([advice.code for advice in result.quality.advice] for result in results)
            raise
        content = RecordBytes.from_content(record.content, record.file_extension, record.acceptable, record.score)
        return BuiltRecord(content, results)

    def list_advice(self, value: BuiltRecord) -> list[list[Advice]]:
        return [result.quality.advice for result in value.results]

    def render_value(self, value: BuiltRecord) -> Outcome[Any]:
        statistics = [("ok", value.results[0].confidence, value.results[0].timings_ms)]
        return Outcome(body=[value.record], headers=value.record.build_headers(), statistics=statistics)
