"""Every failure that Limbal reports. `code` is stable, and `status` is its HTTP status.

LimbalError
├── InputError: BadRequest, UnreadableImage, UnsupportedFormat, TooLarge, InvalidParameter
├── NoIris
├── QualityTooLow
├── GalleryError: GalleryDisabled, SubjectNotFound, SubjectExists, GalleryFull, GalleryUnavailable
├── ServiceError: Unauthorized, Forbidden, UploadTimeout, Overloaded, DeadlineExceeded, WorkerCrashed, Unreachable
└── ConfigurationError
"""

import traceback
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from limbal.schemas.options import NoIrisReason


class LimbalError(Exception):
    """Its one argument names the cause, and never quotes an upload."""

    code = "internal_error"
    status = 500


class InputError(LimbalError):
    """The request or the file is invalid, so a retry cannot succeed."""


class BadRequest(InputError):
    code, status = "bad_request", 400


class UnreadableImage(InputError):
    code, status = "unreadable_image", 400


class TooLarge(InputError):
    code, status = "too_large", 413


class UnsupportedFormat(InputError):
    code, status = "unsupported_format", 415


class InvalidParameter(InputError):
    code, status = "invalid_parameter", 422


class NoIris(LimbalError):
    """The image was decoded and shows no open eye, or not the requested one."""

    code, status = "no_iris", 422

    def __init__(self, detail: str, reason: NoIrisReason = "not_found") -> None:
        super().__init__(detail)
        self.reason = reason


class QualityTooLow(LimbalError):
    """The capture fails a profile that writes records only of acceptable captures."""

    code, status = "quality_too_low", 422
    verdicts: tuple[list[str], ...] = ()  # for metrics: the advice codes of each iris


class GalleryError(LimbalError):
    """The gallery did not carry out the request."""


class GalleryDisabled(GalleryError):
    code, status = "gallery_disabled", 404


class SubjectNotFound(GalleryError):
    code, status = "subject_not_found", 404


class SubjectExists(GalleryError):
    code, status = "subject_exists", 409


class GalleryUnavailable(GalleryError):
    """Its database failed, or its index is still loading."""

    code, status = "gallery_unavailable", 503


class GalleryFull(GalleryError):
    code, status = "gallery_full", 507


class ServiceError(LimbalError):
    """The service did not process the request."""


class Unauthorized(ServiceError):
    code, status = "unauthorized", 401


class Forbidden(ServiceError):
    code, status = "forbidden", 403


class UploadTimeout(ServiceError):
    code, status = "upload_timeout", 408


class WorkerCrashed(ServiceError):
    code, status = "worker_crashed", 500


class Overloaded(ServiceError):
    code, status = "overloaded", 503


class DeadlineExceeded(ServiceError):
    code, status = "deadline_exceeded", 504


class Unreachable(ServiceError):
    """The client got no response from the service itself."""

    code, status = "unreachable", 502


class ConfigurationError(LimbalError):
    """A setting or a model file is invalid."""

    code = "bad_configuration"


def build_error(code: str, detail: str, reason: NoIrisReason | None = None) -> LimbalError:
    """The error that corresponds to a problem document's `code`."""
    if code == NoIris.code and reason:
        return NoIris(detail, reason)
    error_types: list[type[LimbalError]] = [LimbalError]
    for error_type in error_types:
        if error_type.code == code:
            return error_type(detail)
        error_types += error_type.__subclasses__()
    return LimbalError(detail)


def format_traceback(error: BaseException) -> str:
    """The traceback and type of `error` without its message, which might quote an upload."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
