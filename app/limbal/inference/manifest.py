"""A models directory: its manifest, and its files checked against their hashes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from limbal.errors import ConfigurationError
from limbal.schemas.options import DEFAULT_WEIGHTS, METHOD_MODELS, WEIGHT_SETS, Method, WeightSet

MANIFEST_NAME = "manifest.json"
# No other set's file may stand in for these. Any other model that a directory lacks comes from FALLBACK_WEIGHTS.
REQUIRED_MODELS = ("locator", "segmenter", "hybrid_mask", "hybrid_enlarged")
FALLBACK_WEIGHTS: WeightSet = "open"


class ModelEntry(BaseModel):
    """`crop` is the side of the input and the iris's radius in it, both in pixels."""

    file: str
    sha256: str
    trained_on: list[str] = []
    architecture: dict[str, Any] | None = None  # for fine-tuning; serving does not read it
    crop: tuple[int, float] | None = None


class Manifest(BaseModel):
    name: str | None = None
    models: dict[str, ModelEntry] = {}


def get_bundled_models_directory(weights: WeightSet = DEFAULT_WEIGHTS) -> Path:
    """Inside the package in a wheel, and at the top level in a checkout."""
    if weights not in WEIGHT_SETS:
        raise ConfigurationError(f"`weights` must be one of {', '.join(WEIGHT_SETS)}.")
    package = Path(__file__).parents[1]
    return (package / "_models" if (package / "_models").is_dir() else package.parents[1] / "models") / weights


def resolve_models_directory(directory: Path | None, weights: WeightSet = DEFAULT_WEIGHTS) -> Path:
    """`directory`, its `weights` subdirectory if it holds weight sets as `models/` does, or else the bundled set."""
    if directory is None:
        return get_bundled_models_directory(weights)
    holds_sets = not (directory / MANIFEST_NAME).exists() and (directory / weights).is_dir()
    return directory / weights if holds_sets else directory


def read_manifest(directory: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((directory / MANIFEST_NAME).read_bytes())
    except OSError, ValidationError:
        raise ConfigurationError(f"{directory} has no valid {MANIFEST_NAME}; check LIMBAL_MODELS_DIR.") from None


def read_weights_name(directory: Path) -> str:
    return read_manifest(directory).name or "custom"


def resolve_model_directory(directory: Path, name: str) -> Path:
    """The models directory that supplies the model `name` to a user of `directory`."""
    if name in REQUIRED_MODELS or ((directory / MANIFEST_NAME).exists() and name in read_manifest(directory).models):
        return directory
    return get_bundled_models_directory(FALLBACK_WEIGHTS)


def read_model(directory: Path, name: str) -> bytes:
    """The model file's bytes, verified against the manifest."""
    directory = resolve_model_directory(directory, name)
    entry = read_manifest(directory).models.get(name)
    if entry is None or not (directory / entry.file).is_file():
        raise ConfigurationError(f"The model `{name}` is missing from {directory}.")
    content = (directory / entry.file).read_bytes()
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise ConfigurationError(f"{directory / entry.file} does not match its hash in {MANIFEST_NAME}.")
    return content


def read_model_hashes(directory: Path, methods: Iterable[Method]) -> dict[str, str]:
    names = sorted({name for method in methods for name in METHOD_MODELS[method]})
    return {name: hashlib.sha256(read_model(directory, name)).hexdigest() for name in names}
