"""The result and the record of an eye's best frame."""

import base64
from collections.abc import Collection

from limbal.enrollment.values import EnrolledEye, SelectedFrame
from limbal.formats.capture import Capture
from limbal.pipeline import Pipeline
from limbal.records.building import build_record
from limbal.records.verification import build_verified_record
from limbal.rendering.artifacts import build_document
from limbal.results import Segmentation
from limbal.schemas.enrollment import EnrolledEyeDocument, EnrollmentProblem
from limbal.schemas.options import Extra
from limbal.schemas.parameters import EnrollParameters


def _restore_result(
    pipeline: Pipeline, capture: Capture, selected: SelectedFrame, parameters: EnrollParameters
) -> Segmentation:
    """`capture` is that of the `selected` frame. It is decoded again, but not segmented again."""
    source, _ = pipeline.decode_source(capture, parameters)
    return selected.iris.result.attach_image(capture, source)


def build_lossy_record(
    pipeline: Pipeline, capture: Capture, selected: SelectedFrame, parameters: EnrollParameters
) -> bytes | EnrollmentProblem:
    record = build_verified_record(pipeline, [_restore_result(pipeline, capture, selected, parameters)], parameters)
    if not record.is_degraded:
        return record.content
    detail = (
        f"The record of frame {selected.index} no longer matches that frame. "
        "Raise `max_bytes`, use type=3 with a lossless `compression`, or capture again."
    )
    return EnrollmentProblem("record_degraded", selected.iris.eye, detail)


def build_enrolled_eye(
    pipeline: Pipeline, capture: Capture, selected: SelectedFrame, parameters: EnrollParameters
) -> EnrolledEye:
    result = _restore_result(pipeline, capture, selected, parameters)
    record = None if selected.has_problem else selected.lossy_record or build_record([result], parameters).content
    return EnrolledEye(selected.index, result, record)


def build_eye_document(enrolled: EnrolledEye, include: Collection[Extra] = ()) -> EnrolledEyeDocument:
    record = enrolled.record and base64.b64encode(enrolled.record)
    return EnrolledEyeDocument(index=enrolled.index, result=build_document(enrolled.result, include), record=record)
