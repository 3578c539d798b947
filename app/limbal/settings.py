"""Every setting, read from `LIMBAL_*` environment variables."""

import difflib
import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory, read_weights_name, resolve_models_directory
from limbal.schemas.options import DEFAULT_PROFILE, DEFAULT_WEIGHTS, MAX_PIXELS, METHODS, Method, Profile, WeightSet
from limbal.schemas.parameters import CommaSeparated
from limbal.schemas.quality import QualityLimits

PREFIX = "LIMBAL_"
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


class LibrarySettings(BaseSettings):
    """The settings that a `Segmenter` reads too. An argument beats the environment."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False, allow_inf_nan=False
    )

    weights: WeightSet = DEFAULT_WEIGHTS
    models_dir: Path = Path()  # once loaded, the directory that holds the manifest
    quality_profile: Profile = DEFAULT_PROFILE


class Settings(LibrarySettings):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = Field(default_factory=count_usable_cpus)
    methods: Annotated[list[Method], CommaSeparated, Field(min_length=1)] = list(METHODS)
    api_keys: Annotated[Annotated[list[SecretStr], Field(min_length=1)] | None, CommaSeparated] = None
    api_key_names: Annotated[list[Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]], CommaSeparated] = []
    cors_origins: Annotated[list[str], CommaSeparated] = []
    gallery: SecretStr | None = None  # a URL may hold a password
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
    quality: QualityLimits = QualityLimits()

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        if FOREIGN_VARIABLE.match(f"PORT={port}"):
            raise PydanticUseDefault
        return port

    @model_validator(mode="after")
    def _check_key_names(self) -> Self:
        keys = [key.get_secret_value() for key in self.api_keys or ()]
        if self.api_key_names and len(self.api_key_names) != len(keys):
            raise ValueError(f"{PREFIX}API_KEY_NAMES must have one name for each key of {PREFIX}API_KEYS")
        if set(self.api_key_names) & set(keys):
            raise ValueError(f"{PREFIX}API_KEY_NAMES must hold no key, because names are logged")
        return self

    @model_validator(mode="after")
    def _resolve_memory_budget(self) -> Self:
        if "memory_budget_bytes" not in self.model_fields_set:
            scale = max(self.workers, 2) * max(self.max_pixels / MAX_PIXELS, 1)
            self.memory_budget_bytes = self.max_bytes_in_flight + round(scale * DECODING_BYTES_PER_WORKER)
        for name in ("max_bytes_in_flight", "memory_budget_bytes"):
            if getattr(self, name) < self.max_request_bytes:
                raise ValueError(f"{PREFIX}{name.upper()} must be at least {PREFIX}MAX_REQUEST_BYTES")
        return self


def load_settings(**overrides: Any) -> Settings:
    """The environment's settings, under any overrides that are not None."""
    _check_variable_names()
    return _load_environment(Settings, overrides)


def load_library_settings(**overrides: Any) -> LibrarySettings:
    """Like `load_settings`, but the other variables are ignored: they may configure a service."""
    return _load_environment(LibrarySettings, overrides)


def _check_variable_names() -> None:
    """An unknown variable is an error: it may be a misspelt LIMBAL_API_KEYS."""
    known_names = [name.upper() for name in Settings.model_fields if name != "quality"]
    known_names += [f"QUALITY__{name.upper()}" for name in QualityLimits.model_fields]
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix(PREFIX)
        if name != variable.upper() and name not in known_names and not FOREIGN_VARIABLE.match(f"{name}={value}"):
            hints = [f" Did you mean {PREFIX}{match}?" for match in difflib.get_close_matches(name, known_names, 1)]
            raise ConfigurationError(f"{variable} is not a setting.{''.join(hints)}")


def _load_environment[S: LibrarySettings](settings_type: type[S], overrides: dict[str, Any]) -> S:
    """An error names the argument or the variable, never its value."""
    arguments = {name: value for name, value in overrides.items() if value is not None}
    try:
        settings = settings_type(**arguments)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = "__".join(part for part in error["loc"] if isinstance(part, str))
        subject = f"`{name}`: " if name in arguments else f"{PREFIX}{name.upper()}: " if name else ""
        raise ConfigurationError(f"{subject}{error['msg'].removeprefix('Value error, ')}.") from None
    settings.models_dir = _select_models_directory(settings, arguments.keys())
    return settings


def _select_models_directory(settings: LibrarySettings, argument_names: Collection[str]) -> Path:
    if "models_dir" not in settings.model_fields_set:
        return get_bundled_models_directory(settings.weights)
    directory = resolve_models_directory(settings.models_dir, settings.weights)
    if "weights" in argument_names and "models_dir" not in argument_names:
        is_requested_set = directory != settings.models_dir
        return directory if is_requested_set else get_bundled_models_directory(settings.weights)
    # The research weights have other terms of use, so they must never replace the open ones.
    is_overridden = "models_dir" in argument_names and "weights" not in argument_names
    if settings.weights == "open" and not is_overridden and read_weights_name(directory) == "research":
        raise ConfigurationError(f"`weights` is open, but the models directory {directory} holds the research weights.")
    return directory
