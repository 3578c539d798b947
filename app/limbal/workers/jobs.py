"""Runs one job inside a worker."""

import binascii
import json
from collections.abc import Sequence
from typing import Any

from limbal.errors import BadRequest
from limbal.operations.base import Context
from limbal.operations.outcome import Outcome
from limbal.segmenter import Segmenter
from limbal.settings import Settings
from limbal.workers.admission import compute_reservation
from limbal.workers.messages import JobMessage

URL_SAFE_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")


def build_segmenter(settings: Settings) -> Segmenter:
    return Segmenter(
        settings.models_dir,
        quality_profile=settings.quality_profile,
        quality_limits=settings.quality,
        max_pixels=settings.max_pixels,
    )


def build_context(settings: Settings, opens_gallery: bool = False) -> Context:
    """For a worker or a command, in which any failure becomes an outcome's error."""
    pipeline = build_segmenter(settings).pipeline
    if not (opens_gallery and settings.gallery):
        return Context(pipeline, Exception)
    from limbal.gallery.registry import Registry

    registry = Registry(settings.gallery.get_secret_value(), lambda: pipeline.iris_encoder, settings.workers)
    return Context(pipeline, Exception, registry)


def run_job(context: Context, message: JobMessage, files: Sequence[bytes]) -> Outcome[Any]:
    job, is_base64, budget_bytes = message
    try:
        inputs = job.read_inputs([_decode_base64_string(file) for file in files] if is_base64 else files)
        if budget_bytes and (captures := job.list_decoded_captures(inputs)):
            footprint, max_pixels = job.describe_footprint(), context.pipeline.max_pixels
            if required_bytes := compute_reservation(footprint, captures, max_pixels, budget_bytes):
                return Outcome(required_bytes=required_bytes)
    except Exception as error:
        return Outcome.from_error(error)
    return job.run(context, inputs)


def _decode_base64_string(json_string: bytes) -> bytes:
    """Either alphabet, with or without padding, line breaks and the prefix of a data URL."""
    try:
        text = json.loads(json_string).encode("ascii").rpartition(b",")[2]
        text = text.translate(URL_SAFE_TO_STANDARD_BASE64, b" \t\r\n").rstrip(b"=")
        return binascii.a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)
    except ValueError:
        raise BadRequest("The JSON key `image` does not hold valid base64.") from None
