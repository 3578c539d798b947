"""The quality limits that a user sets, and how they combine with a profile."""

from functools import lru_cache
from typing import Any

from pydantic import ConfigDict, create_model

from limbal.schemas.measures import MEASURE_DEFINITIONS, Limits
from limbal.schemas.options import Profile

MAXIMUM_SUFFIX = "_max"

_LIMIT_FIELDS: dict[str, Any] = {
    name + suffix: (float | None, None)
    for name, definition in MEASURE_DEFINITIONS.items()
    for suffix, advice in (("", definition.low_advice), (MAXIMUM_SUFFIX, definition.high_advice))
    if advice
}
_LimitsBase: Any = create_model("_LimitsBase", __config__=ConfigDict(defer_build=True), **_LIMIT_FIELDS)


class QualityLimits(_LimitsBase):
    """A measure's name sets its minimum, and its name with `_max` its maximum. Null sets no limit of its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@lru_cache
def resolve_limits(profile: Profile, overrides: QualityLimits | None = None) -> QualityLimits:
    """The limits of `profile`, replaced by those that `overrides` sets. A mosip-* profile extends `recognition`."""
    values = {}
    for name, definition in MEASURE_DEFINITIONS.items():
        inherited = definition.limits.get("iso" if profile == "iso" else "recognition", Limits())
        values[name], values[name + MAXIMUM_SUFFIX] = definition.limits.get(profile, inherited)
    limits = {name: values[name] for name in _LIMIT_FIELDS}
    return QualityLimits(**limits | (overrides.model_dump(exclude_none=True) if overrides else {}))


@lru_cache
def resolve_measure_limits(profile: Profile, overrides: QualityLimits | None = None) -> dict[str, Limits]:
    """The result of `resolve_limits`, by measure."""
    limits = resolve_limits(profile, overrides).model_dump()
    return {name: Limits(limits.get(name), limits.get(name + MAXIMUM_SUFFIX)) for name in MEASURE_DEFINITIONS}
