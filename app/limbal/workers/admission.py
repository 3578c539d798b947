"""Estimates a job's peak memory from its files' headers, before anything is decoded."""

from collections.abc import Sequence

from limbal.errors import TooLarge
from limbal.formats.capture import Capture
from limbal.formats.images.headers import estimate_image_cost
from limbal.operations.base import Footprint
from limbal.rendering.artifacts import MAX_REPEATED_PIXELS
from limbal.schemas.options import MAX_IRIS_COUNT, MAX_PIXELS
from limbal.settings import MIB

MAX_UNRESERVED_BYTES = 128 * MIB
# Bytes for each pixel: an RGB image with its grey copy and masks; the encoding of a record; and an incompressible
# PNG of the image, as base64 and again in the JSON.
IMAGE_BYTES, RECORD_BYTES, FULL_SIZE_PNG_BYTES = 6, 10, 10
FULL_SIZE_OUTPUTS = frozenset({"image", "overlay"})
# The outputs' estimate is a worst case, so it may claim only this fraction of the budget, leaving room for uploads.
MAX_OUTPUT_FRACTION = 15 / 16


def compute_reservation(footprint: Footprint, captures: Sequence[Capture], max_pixels: int, budget_bytes: int) -> int:
    """The bytes that the pool must reserve before the job runs, or 0 for an ordinary job, which runs at once."""
    costs = [_estimate_capture_cost(capture, max_pixels) for capture in captures]
    pixel_counts = sorted(pixel_count for pixel_count, _ in costs)
    other_pixels = sum(pixel_counts[:-1]) if footprint.keeps_pixels or footprint.accumulates_outputs else 0
    decoding_bytes = max(IMAGE_BYTES * pixel_counts[-1], *(peak_bytes for _, peak_bytes in costs))
    if footprint.keeps_pixels:
        decoding_bytes += IMAGE_BYTES * other_pixels
    if decoding_bytes > budget_bytes:
        raise TooLarge(f"Decoding needs about {decoding_bytes:,} bytes, over memory_budget_bytes={budget_bytes:,}.")
    output_bytes = _estimate_output_bytes(footprint, pixel_counts[-1] + other_pixels, max_pixels)
    required_bytes = max(decoding_bytes, min(output_bytes, round(MAX_OUTPUT_FRACTION * budget_bytes)))
    return required_bytes if required_bytes > MAX_UNRESERVED_BYTES else 0


def _estimate_capture_cost(capture: Capture, max_pixels: int) -> tuple[int, int]:
    """The pixel count, and the peak bytes of decoding."""
    if isinstance(capture.payload, bytes) and capture.raw_layout is None:
        return estimate_image_cost(capture.payload, max_pixels, capture.page)
    return len(capture.payload), len(capture.payload)


def _estimate_output_bytes(footprint: Footprint, pixel_count: int, max_pixels: int) -> int:
    included_pixels = len(FULL_SIZE_OUTPUTS.intersection(footprint.include)) * pixel_count
    is_repeated = footprint.repeats_extras  # the count of irises is not known yet, and is usually 2
    if included_pixels * (2 if is_repeated else 1) > (limit := 2 * max(max_pixels, MAX_PIXELS)):
        raise TooLarge(f"`include`: The response's full-size images would exceed the limit of {limit:,} pixels in all.")
    if is_repeated:
        included_pixels *= max(2, min(MAX_IRIS_COUNT, MAX_REPEATED_PIXELS // max(pixel_count, 1)))
    png_pixels = included_pixels + pixel_count * footprint.draws_overlay
    encoding_bytes = FULL_SIZE_PNG_BYTES * png_pixels + RECORD_BYTES * pixel_count * footprint.writes_record
    return IMAGE_BYTES * pixel_count + encoding_bytes if encoding_bytes else 0
