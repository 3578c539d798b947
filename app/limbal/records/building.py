"""Builds one record from the results of one file."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from limbal.errors import InvalidParameter, QualityTooLow
from limbal.formats.capture import CROPPED, MASKED, CaptureTime, CompressionHistory, EncodedCapture, Orientation
from limbal.formats.images.jpeg2000 import BOX_HEADER, MIN_LOSSY_BYTES, encode_lossless_jp2, encode_lossy_jp2
from limbal.formats.images.png import encode_png
from limbal.formats.records import ansi_nist, iso19794
from limbal.imaging.paint import detect_paint
from limbal.records.cropping import compute_boundaries, compute_crop_window, crop_image, mask_crop
from limbal.records.parameters import MOSIP_VALUES, resolve_record_parameters
from limbal.records.record import FILE_EXTENSIONS, Record
from limbal.results import Segmentation
from limbal.schemas.parameters import RecordParameters

DEFAULT_TRANSACTION_TYPE = "IRIS"
DEFAULT_COMPRESSION_RATIO, DEFAULT_MIN_PAYLOAD_BYTES = 12, 4096
MOSIP_MAX_COMPRESSION_RATIO, MOSIP_MIN_PAYLOAD_BYTES = 15, 3584
# The most by which the variable-width length fields of DER and of Type-17 grow with one payload.
LENGTH_GROWTH_BYTES = 16


def build_record(results: Sequence[Segmentation], parameters: RecordParameters) -> Record:
    """A record of one iris, or of a left and a right one.

    Raises:
        InvalidParameter: the parameters conflict, or the record could not state the capture truthfully under them.
        QualityTooLow: the profile is MOSIP's and the capture fails it.
    """
    parameters = resolve_record_parameters(parameters, results[0].quality.profile)
    _check_eye_count(results, parameters)
    if parameters.profile in MOSIP_VALUES:
        _check_mosip_capture(results[0], parameters)
    now = datetime.now(UTC)
    results = sorted(results, key=lambda result: result.eye == "left")
    captures = [_describe_capture(result, parameters, now) for result in results]
    budget = None
    if parameters.max_bytes:
        header_bytes = len(_write_record(captures, parameters, now))
        budget = (parameters.max_bytes - header_bytes) // len(captures) - LENGTH_GROWTH_BYTES
    captures = [
        replace(capture, payload=_encode_payload(_render_crop(result, capture.image_type), parameters, budget))
        for result, capture in zip(results, captures, strict=True)
    ]
    return Record(
        _write_record(captures, parameters, now),
        FILE_EXTENSIONS[parameters.standard or "19794-6"],
        acceptable=all(result.quality.acceptable for result in results),
        score=min(result.quality.score for result in results),
    )


def _check_eye_count(results: Sequence[Segmentation], parameters: RecordParameters) -> None:
    if len(results) == 1:
        return
    if len(results) != 2 or {result.eye for result in results} != {"left", "right"}:
        raise InvalidParameter(
            f"The file shows {len(results)} irises that are not one left and one right eye: "
            "select one with `eye`, or send an image of one person."
        )
    if parameters.profile in MOSIP_VALUES:
        raise InvalidParameter(
            f"The file shows two eyes, and profile={parameters.profile} takes one: set `eye` to left or right."
        )


def _check_mosip_capture(result: Segmentation, parameters: RecordParameters) -> None:
    if parameters.profile == "mosip-registration":
        history = _get_source_history(result)
        if history != "lossless":
            cause = "has had lossy compression" if history == "lossy" else "has an unknown compression history"
            raise InvalidParameter(
                f"profile=mosip-registration requires a lossless source, and this image {cause}: "
                "send the camera's own pixels as a PNG, BMP or TIFF file, or as an array."
            )
        if _is_masked(result):
            raise InvalidParameter("profile=mosip-registration requires type 3, and this image is masked (type 7).")
        if result.eye is None:
            raise InvalidParameter("profile=mosip-registration requires an eye label: set `eye` to left or right.")
    if not result.quality.acceptable:
        advice = "".join(f" {advice.code}: {advice.message}" for advice in result.quality.advice)
        raise QualityTooLow(f"The capture fails profile={parameters.profile} (score {result.quality.score}).{advice}")


def _is_masked(result: Segmentation) -> bool:
    """A bare payload has no header, and 0.4.1 labelled masked sources as type 3, so the pixels count too."""
    return result.capture.image_type == MASKED or detect_paint(result.source.grey, result.limbus)


def _get_source_history(result: Segmentation) -> CompressionHistory:
    if result.is_lossy:
        return "lossy"
    return result.capture.compression_history or ("unknown" if result.is_lossy is None else "lossless")


def _describe_capture(result: Segmentation, parameters: RecordParameters, now: datetime) -> EncodedCapture:
    """Everything but the payload."""
    source, window = result.capture, compute_crop_window(result.limbus)
    stated_orientation: Orientation | None = source.horizontal_orientation if parameters.mirrored is None else "normal"
    is_upside_down = source.vertical_orientation == "flipped"
    is_transaction = parameters.standard == "ansi-nist"
    return EncodedCapture(
        payload=b"",
        eye=result.eye,
        captured_at=_select_capture_time(source.captured_at, parameters, now),
        horizontal_orientation="flipped" if result.mirrored else stated_orientation,
        vertical_orientation=source.vertical_orientation,
        image_type=MASKED if _is_masked(result) else parameters.type or CROPPED,
        declared_size=(window.width, window.height),
        compression_history="lossy" if parameters.compression == "jp2-lossy" else _get_source_history(result),
        roll_degrees=source.roll_degrees if result.roll_degrees is None else result.roll_degrees,
        compression=parameters.compression or "png",
        limbus=window.map_circle_from_image(result.limbus),
        quality_score=result.quality.score,
        boundaries=compute_boundaries(result.iris, window, is_upside_down=is_upside_down) if is_transaction else {},
    )


def _select_capture_time(source_time: CaptureTime | None, parameters: RecordParameters, now: datetime) -> CaptureTime:
    if parameters.captured_at or source_time is None:
        time = parameters.captured_at or now
        return CaptureTime(*time.timetuple()[:6], time.microsecond // 1000)
    is_mosip = parameters.profile in MOSIP_VALUES
    if source_time.day is None and (is_mosip or parameters.standard == "ansi-nist"):
        raise InvalidParameter("This record requires a capture date, and the source states no day: set `captured_at`.")
    if not is_mosip or source_time.millisecond is not None:
        return source_time
    # MOSIP takes a date alone, or every component.
    return CaptureTime(*source_time[:3]) if source_time.second is None else source_time._replace(millisecond=0)


def _render_crop(result: Segmentation, image_type: int) -> np.ndarray:
    window = compute_crop_window(result.limbus)
    if _is_masked(result):
        return crop_image(result.source.grey, window, fill=None)
    crop = crop_image(result.source.grey, window)
    return mask_crop(crop, window, result.iris) if image_type == MASKED else crop


def _encode_payload(crop: np.ndarray, parameters: RecordParameters, budget: int | None) -> bytes:
    """`budget` is the share of `max_bytes` that is left for this (height, width) uint8 crop."""
    if parameters.compression == "png":
        return encode_png(crop, use_up_filter=True)
    if parameters.compression == "jp2-lossless":
        return encode_lossless_jp2(crop)
    min_bytes = 0
    if parameters.profile in MOSIP_VALUES:
        min_bytes = max(math.ceil(crop.size / MOSIP_MAX_COMPRESSION_RATIO), MOSIP_MIN_PAYLOAD_BYTES)
    if budget is None:
        budget = max(crop.size // DEFAULT_COMPRESSION_RATIO, DEFAULT_MIN_PAYLOAD_BYTES)
    elif budget < (required := max(min_bytes + BOX_HEADER.size, MIN_LOSSY_BYTES)):
        raise InvalidParameter(
            f"`max_bytes` is {parameters.max_bytes}, which leaves {max(budget, 0)} bytes for an image "
            f"that needs at least {required} under profile={parameters.profile}."
        )
    return encode_lossy_jp2(crop, max_bytes=budget, min_bytes=min_bytes)


def _write_record(captures: Sequence[EncodedCapture], parameters: RecordParameters, now: datetime) -> bytes:
    if parameters.standard == "19794-6":
        return iso19794.write_record(captures)
    if parameters.standard == "39794-6":
        from limbal.formats.records import iso39794  # only this standard pays for importing pyasn1

        return iso39794.write_record(captures)
    transaction = ansi_nist.Transaction(
        transaction_type=parameters.transaction_type or DEFAULT_TRANSACTION_TYPE,
        date=now.date(),
        destination_agency=parameters.destination_agency or "",
        originating_agency=parameters.originating_agency or "",
        control_number=parameters.control_number or uuid.uuid4().hex,
    )
    return ansi_nist.write_record(captures, transaction)
