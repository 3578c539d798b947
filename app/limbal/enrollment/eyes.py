"""The result and the record of an eye's best frame."""

import base64
from collections.abc import Collection

from limbal.enrollment.values import EnrolledEye, SelectedFrame
from limbal.formats.capture import Capture
from limbal.pipeline import Pipeline
from limbal.records.building import build_record
from limbal.rendering.artifacts import build_document
from limbal.schemas.enrollment import EnrolledEyeDocument
from limbal.schemas.options import Extra
from limbal.schemas.parameters import EnrollParameters


def build_enrolled_eye(
    pipeline: Pipeline, capture: Capture, selected: SelectedFrame, parameters: EnrollParameters
) -> EnrolledEye:
    """`capture` is that of the `selected` frame."""
    source, _ = pipeline.decode_source(capture, parameters)
    result = selected.iris.result.attach_image(capture, source)
    record = None if selected.has_problem else build_record([result], parameters).content
    return EnrolledEye(selected.index, result, record)


def build_eye_document(enrolled: EnrolledEye, include: Collection[Extra] = ()) -> EnrolledEyeDocument:
    record = enrolled.record and base64.b64encode(enrolled.record)
    return EnrolledEyeDocument(index=enrolled.index, result=build_document(enrolled.result, include), record=record)
