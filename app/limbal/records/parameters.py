"""Defaults and cross-field rules of the record parameters."""

import re
from datetime import UTC
from typing import Any

from limbal.errors import InvalidParameter
from limbal.formats.capture import CROPPED, MASKED
from limbal.schemas.options import Profile
from limbal.schemas.parameters import RecordParameters

DEFAULTS = {"standard": "19794-6", "type": CROPPED, "compression": "png"}
MOSIP_VALUES: dict[Profile | None, dict[str, object]] = {
    "mosip-registration": {"standard": "19794-6", "type": CROPPED, "compression": "jp2-lossless"},
    "mosip-authentication": {"standard": "19794-6", "type": MASKED, "compression": "jp2-lossy"},
}
REQUIRED_TRANSACTION_FIELDS = ("destination_agency", "originating_agency")
# Printable ASCII excludes the four separators. Text such as "17.999:" misleads readers that search for tags.
_TEXT_RULE = r"(?!.*\d\.\d+:)(?=.*\S)[ -~]{1,128}", "1 to 128 printable ASCII characters, and no field tag"
TRANSACTION_FIELD_RULES = {
    "destination_agency": _TEXT_RULE,
    "originating_agency": _TEXT_RULE,
    "control_number": _TEXT_RULE,
    "transaction_type": (r"[A-Za-z]{1,16}", "1 to 16 ASCII letters"),
}


def resolve_record_parameters[P: RecordParameters](parameters: P, profile: Profile) -> P:
    """A copy with `profile`, `standard`, `type` and `compression` set, and `captured_at` in UTC.

    Args:
        profile: the default for `parameters.profile`.

    Raises:
        InvalidParameter: a parameter conflicts with another, is missing or would have no effect.
    """
    profile = parameters.profile or profile
    values: dict[str, Any] = {"profile": profile}
    for name, default in MOSIP_VALUES.get(profile, DEFAULTS).items():
        values[name] = getattr(parameters, name) or default
        if profile in MOSIP_VALUES and values[name] != default:
            raise InvalidParameter(f"`{name}` is {values[name]}, but profile={profile} requires {default}.")
    if parameters.max_bytes and values["compression"] != "jp2-lossy":
        raise InvalidParameter(f"`max_bytes` requires compression=jp2-lossy, not {values['compression']}.")
    _check_transaction_fields(parameters, is_transaction=values["standard"] == "ansi-nist")
    if parameters.captured_at and parameters.captured_at.tzinfo:
        try:
            values["captured_at"] = parameters.captured_at.astimezone(UTC)
        except OverflowError:
            raise InvalidParameter("`captured_at` must lie in the years 1 to 9999 in UTC.") from None
    return parameters.model_copy(update=values)


def is_record_lossy(parameters: RecordParameters) -> bool:
    """Whether compression or masking alters the crop's pixels, under resolved `parameters`."""
    return parameters.compression == "jp2-lossy" or parameters.type == MASKED


def _check_transaction_fields(parameters: RecordParameters, *, is_transaction: bool) -> None:
    if is_transaction and (missing := [n for n in REQUIRED_TRANSACTION_FIELDS if getattr(parameters, n) is None]):
        raise InvalidParameter(f"standard=ansi-nist requires {' and '.join(f'`{name}`' for name in missing)}.")
    for name, (pattern, description) in TRANSACTION_FIELD_RULES.items():
        if (value := getattr(parameters, name)) is None:
            continue
        if not is_transaction:
            raise InvalidParameter(f"`{name}` requires standard=ansi-nist.")
        if not re.fullmatch(pattern, value):
            raise InvalidParameter(f"`{name}` must be {description}.")
