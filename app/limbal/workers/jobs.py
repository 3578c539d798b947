"""Runs one job inside a worker: decode, segment, assess, encode."""

import binascii
import json
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from limbal.detection.selection import select_captures, select_single_capture
from limbal.enrollment.steps import analyze_part, build_enrolled_eye, build_eye_document, select_frames
from limbal.enrollment.values import SelectedFrame
from limbal.errors import BadRequest, LimbalError, build_error, format_traceback
from limbal.formats.capture import Capture
from limbal.formats.containers import read_captures
from limbal.operations.compare import segment_pair
from limbal.pipeline import Pipeline
from limbal.recognition.matching import compare_irises
from limbal.records.building import build_record
from limbal.records.parameters import resolve_record_parameters
from limbal.rendering.artifacts import build_document, build_irises_document, encode_mask_png, encode_overlay_png
from limbal.results import Segmentation
from limbal.segmenter import Segmenter
from limbal.settings import Settings
from limbal.workers.admission import compute_reservation
from limbal.workers.messages import ImageStatistics, IrisSummary, Job, Outcome, RecordSummary, encode_batch_entry

URL_SAFE_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")


def build_segmenter(settings: Settings) -> Segmenter:
    return Segmenter(
        settings.models_dir,
        quality_profile=settings.quality_profile,
        quality_limits=settings.quality,
        max_pixels=settings.max_pixels,
    )


def run_job(
    segmenter: Segmenter, job: Job, files: Sequence[bytes], argument: Any = None, budget_bytes: int | None = None
) -> Outcome:
    """Any failure becomes the outcome's error. Given `budget_bytes`, a large job only reports the memory it needs."""
    pipeline = segmenter.pipeline
    try:
        if job.is_base64:
            files = [_decode_base64_string(file) for file in files]
        is_enrollment = job.operation in ("analyze_part", "enroll_eye")
        file_captures = [read_captures(file, all_pages=is_enrollment) for file in files]
        if budget_bytes and (captures := [capture for captures in file_captures for capture in captures]):
            required_bytes = compute_reservation(job, captures, pipeline.max_pixels, budget_bytes)
            if required_bytes:
                return Outcome(required_bytes=required_bytes)
        match job.operation:
            case "segment" | "irises" | "iso":
                return _encode_results(pipeline, job, _segment_file(pipeline, job, file_captures[0]))
            case "batch":
                return _segment_batch_part(pipeline, job, file_captures[0], argument)
            case "compare":
                return _compare_files(pipeline, job, file_captures)
            case "analyze_part":
                return _analyze_frames(pipeline, job, files[0], file_captures[0], argument)
            case "select_frames":
                return Outcome(value=select_frames(argument, job.parameters))
            case "enroll_eye":
                return _enroll_eye(pipeline, job, files[0], argument)
    except Exception as error:
        return _describe_failure(error)


def _decode_base64_string(json_string: bytes) -> bytes:
    """Either alphabet, with or without padding, line breaks and the prefix of a data URL."""
    try:
        text = json.loads(json_string).encode("ascii").rpartition(b",")[2]
        text = text.translate(URL_SAFE_TO_STANDARD_BASE64, b" \t\r\n").rstrip(b"=")
        return binascii.a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)
    except ValueError:
        raise BadRequest("The JSON key `image` does not hold valid base64.") from None


def _segment_file(pipeline: Pipeline, job: Job, captures: Sequence[Capture]) -> list[Segmentation]:
    eye = getattr(job.parameters, "eye", None)
    if job.operation == "segment":
        return [pipeline.segment_single(captures, job.parameters, eye)]
    if "overlay" in job.artifacts:  # an overlay shows one image
        captures = [select_single_capture(captures, eye)]
    return pipeline.segment_file(captures, job.parameters, eye)


def _encode_results(pipeline: Pipeline, job: Job, results: list[Segmentation], index: int | None = None) -> Outcome:
    """Empties `results`, so that the pixels are freed before the JSON, which may be large, is serialized."""
    parameters, is_list = job.parameters, job.operation == "irises"
    artifacts, record_summary, timings_ms = dict[str, bytes](), None, results[0].timings_ms
    if "mask" in job.artifacts:
        artifacts |= {f"mask.{n}" if is_list else "mask": encode_mask_png(result) for n, result in enumerate(results)}
    if "overlay" in job.artifacts:
        artifacts["overlay"] = encode_overlay_png(results)
    if "record" in job.artifacts:
        record = build_record(results, resolve_record_parameters(parameters, pipeline.quality_profile))
        artifacts["record"] = record.content
        record_summary = RecordSummary(record.file_extension, record.acceptable, record.score)
    summaries = [_summarize_iris(result) for result in results] if job.include_summaries else ()
    confidence = results[0].confidence
    if "json" in job.artifacts:
        if is_list:
            document: Any = build_irises_document(results, parameters.include)
        else:
            document = build_document(results[0], parameters.include, index)
            timings_ms = document.timings_ms
        results.clear()
        artifacts["json"] = _encode_json(job, document)
    return Outcome(artifacts, None, [("ok", confidence, timings_ms)], summaries, record_summary)


def _encode_json(job: Job, document: Any) -> bytes:
    content = to_json(document)
    if not job.document_fields:
        return content
    # Unlike pydantic, `json` can write a file name that is not valid Unicode.
    return b",".join([json.dumps(job.document_fields)[:-1].encode(), memoryview(content)[1:]])


def _summarize_iris(result: Segmentation) -> IrisSummary:
    pupil, limbus = ((circle.x, circle.y, circle.r) for circle in (result.pupil, result.limbus))
    quality = result.quality
    advice_codes = tuple(advice.code for advice in quality.advice)
    confidence = round(result.confidence, 4)
    return IrisSummary(result.eye, pupil, limbus, confidence, quality.score, quality.acceptable, advice_codes)


def _segment_batch_part(pipeline: Pipeline, job: Job, captures: Sequence[Capture], index: int) -> Outcome:
    """The artifact is the comma-separated results and problems of the part's captures."""
    eye = getattr(job.parameters, "eye", None)
    entries, statistics, trace = [], list[ImageStatistics](), None
    for capture in select_captures(captures, eye):
        try:
            outcome = _encode_results(pipeline, job, [pipeline.segment_single([capture], job.parameters, eye)], index)
        except Exception as error:
            outcome = _describe_failure(error)
        entries.append(encode_batch_entry(outcome, index))
        statistics += outcome.statistics
        trace = trace or outcome.trace
    return Outcome({"json": b",".join(entries)}, statistics=statistics, trace=trace)


def _compare_files(pipeline: Pipeline, job: Job, file_captures: Sequence[Sequence[Capture]]) -> Outcome:
    results = segment_pair(pipeline, file_captures, job.parameters, job.parameters.eye)
    statistics = [("ok", result.confidence, result.timings_ms) for result in results]
    return Outcome({"json": _encode_json(job, compare_irises(*results))}, statistics=statistics)


def _analyze_frames(pipeline: Pipeline, job: Job, file: bytes, captures: Sequence[Capture], argument: Any) -> Outcome:
    """The value is the part's frame count, and the analyses of one shard of its frames."""
    part_name, shard, max_frame_count = argument
    frame_count = len({capture.page for capture in captures})
    is_within_limit = frame_count <= max_frame_count
    analyses = analyze_part(pipeline, file, part_name, job.parameters, frames=shard) if is_within_limit else []
    statistics: list[ImageStatistics] = [(frame.error.code if frame.error else "ok", None, {}) for frame in analyses]
    return Outcome(statistics=statistics, value=(frame_count, analyses))


def _enroll_eye(pipeline: Pipeline, job: Job, file: bytes, frame: SelectedFrame) -> Outcome:
    document = build_eye_document(build_enrolled_eye(pipeline, file, frame, job.parameters), job.parameters.include)
    return Outcome({"json": to_json(document)})


def _describe_failure(error: Exception) -> Outcome:
    if isinstance(error, LimbalError):
        # A copy, because the traceback would keep the image alive.
        return Outcome.from_error(build_error(error.code, str(error), getattr(error, "reason", None)))
    return Outcome.from_error(LimbalError("An internal error stopped the job."), format_traceback(error))
