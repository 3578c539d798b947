"""Every setting, read from `LIMBAL_*` environment variables."""

import difflib
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)

from limbal.errors import ConfigurationError
from limbal.inference.manifest import resolve_models_directory
from limbal.schemas.options import DEFAULT_PROFILE, DEFAULT_WEIGHTS, MAX_PIXELS, METHODS, Method, Profile, WeightSet
from limbal.schemas.parameters import CommaSeparated
from limbal.schemas.quality import QualityLimits

PREFIX = "LIMBAL_"
QUALITY_LIMIT_PREFIX = "QUALITY__"
MIB = 2**20
# Matches NAME=value for the variables of our other tools, and for those that Kubernetes injects for a Service whose
# name starts with "limbal". One of the latter is LIMBAL_PORT=tcp://ADDRESS, which is not a port to listen on.
FOREIGN_VARIABLE = re.compile(
    r"(DATA|TOKEN)=|(\w+_)?(SERVICE_HOST=|SERVICE_PORT(_\w+)?=\d+$|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP))"
)
DECODING_BYTES_PER_WORKER = 448 * MIB


def _read_cpu_quotas(root: Path) -> Iterator[float]:
    """The quota in cores of this process's cgroup and of each ancestor that has one, under cgroup v1 or v2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount, files = ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]) if controllers else ("", ["cpu.max"])
        cgroup = Path(path.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            with suppress(OSError, ValueError):  # no such file, or the quota is "max"
                directory = root / "sys/fs/cgroup" / mount / ancestor
                quota, period = (int(word) for file in files for word in (directory / file).read_text().split())
                if quota > 0:
                    yield quota / period


def count_usable_cpus(root: Path = Path("/")) -> int:
    """The lesser of the cores that this process may run on and its CPU quota, rounded down but at least 1."""
    return max(math.floor(min([os.process_cpu_count() or 1, *_read_cpu_quotas(root)])), 1)


class Settings(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = Field(default_factory=count_usable_cpus)
    methods: Annotated[list[Method], CommaSeparated, Field(min_length=1)] = list(METHODS)
    weights: WeightSet = DEFAULT_WEIGHTS
    models_dir: Path = Path()  # after validation, the directory that holds the manifest
    api_keys: Annotated[Annotated[list[SecretStr], Field(min_length=1)] | None, CommaSeparated] = None
    cors_origins: Annotated[list[str], CommaSeparated] = []
    max_request_bytes: PositiveInt = 32 * MIB
    max_pixels: int = Field(MAX_PIXELS, gt=0, le=170_000_000)  # Pillow refuses more
    max_batch_images: PositiveInt = 64
    max_connections: PositiveInt = 1024
    queue_size: int = Field(128, ge=0)
    max_bytes_in_flight: PositiveInt = 512 * MIB
    memory_budget_bytes: PositiveInt = 1  # the default follows from the other settings
    upload_timeout_seconds: PositiveFloat = 30
    deadline_seconds: PositiveFloat = 30
    drain_seconds: PositiveInt = 40
    keep_alive_seconds: PositiveInt = 75
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    quality_profile: Profile = DEFAULT_PROFILE
    quality: QualityLimits = QualityLimits()

    @model_validator(mode="after")
    def _resolve_dependent_settings(self) -> Self:
        explicit_names = self.model_fields_set
        directory = self.models_dir if "models_dir" in explicit_names else None
        self.models_dir = resolve_models_directory(directory, self.weights)
        if "memory_budget_bytes" not in explicit_names:
            scale = max(self.workers, 2) * max(self.max_pixels / MAX_PIXELS, 1)
            self.memory_budget_bytes = self.max_bytes_in_flight + round(scale * DECODING_BYTES_PER_WORKER)
        for name in ("max_bytes_in_flight", "memory_budget_bytes"):
            if getattr(self, name) < self.max_request_bytes:
                raise ValueError(f"{PREFIX}{name.upper()} must be at least {PREFIX}MAX_REQUEST_BYTES")
        return self


def _read_environment() -> dict[str, Any]:
    """The non-empty settings by field name. An unknown variable is an error: it may be a misspelt LIMBAL_API_KEYS."""
    known_names = [name.upper() for name in Settings.model_fields if name != "quality"]
    known_names += [QUALITY_LIMIT_PREFIX + name.upper() for name in QualityLimits.model_fields]
    values: dict[str, Any] = {"quality": {}}
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix(PREFIX)
        if not variable.upper().startswith(PREFIX) or FOREIGN_VARIABLE.match(f"{name}={value}"):
            continue
        if name not in known_names:
            suggestions = [
                f" Did you mean {PREFIX}{match}?" for match in difflib.get_close_matches(name, known_names, 1)
            ]
            raise ConfigurationError(f"{variable} is not a setting.{''.join(suggestions)}")
        if value:
            target = values["quality"] if name.startswith(QUALITY_LIMIT_PREFIX) else values
            target[name.removeprefix(QUALITY_LIMIT_PREFIX).lower()] = value
    return values


def load_settings(**overrides: Any) -> Settings:
    """The environment's settings, under any overrides that are not None. An error names the variable, not its value."""
    values = _read_environment() | {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = "__".join(part for part in error["loc"] if isinstance(part, str)).upper()
        message = error["msg"].removeprefix("Value error, ")
        raise ConfigurationError(f"{PREFIX}{name}: {message}." if name else f"{message}.") from None
