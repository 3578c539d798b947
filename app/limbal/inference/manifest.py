"""A models directory: its manifest, and its files checked against their hashes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from limbal.errors import ConfigurationError
from limbal.schemas.options import DEFAULT_WEIGHTS, METHOD_MODELS, SHARED_MODELS, WEIGHT_SETS, Method, WeightSet

MANIFEST_NAME = "manifest.json"
# No other set's file may stand in for these. Any other model that a directory lacks comes from FALLBACK_WEIGHTS.
REQUIRED_MODELS = ("locator", "segmenter", "hybrid_mask", "hybrid_enlarged")
FALLBACK_WEIGHTS: WeightSet = "open"
# For an entry that states none. The hybrid paper's constants were set on irises with a radius of 105 pixels.
DEFAULT_CROPS = {"segmenter": (160, 66.0), "hybrid_mask": (256, 105.0), "hybrid_enlarged": (512, 210.0)}


class ModelEntry(BaseModel):
    """One model file.

    Attributes:
        crop: of a segmentation model: the side of its input and the iris's radius in it, both in pixels.
        verifier: of the locator: the coefficients of `limbal.detection.verification`.
    """

    file: str
    sha256: str
    trained_on: list[str] = []
    architecture: dict[str, Any] | None = None  # for fine-tuning; serving does not read it
    crop: tuple[int, float] | None = None
    verifier: dict[str, float] | None = None


class StoredModel(NamedTuple):
    content: bytes
    entry: ModelEntry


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
    return load_model(directory, name).content


def load_model(directory: Path, name: str) -> StoredModel:
    """The model file's bytes, verified against the manifest, and its entry with every default filled in."""
    directory = resolve_model_directory(directory, name)
    entry = read_manifest(directory).models.get(name)
    if entry is None or not (directory / entry.file).is_file():
        raise ConfigurationError(f"The model `{name}` is missing from {directory}.")
    content = (directory / entry.file).read_bytes()
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise ConfigurationError(f"{directory / entry.file} does not match its hash in {MANIFEST_NAME}.")
    entry.crop = entry.crop or DEFAULT_CROPS.get(name)
    if name == "locator" and not entry.verifier:
        entry.verifier = read_manifest(get_bundled_models_directory(FALLBACK_WEIGHTS)).models[name].verifier
    return StoredModel(content, entry)


def load_served_models(directory: Path, methods: Iterable[Method]) -> dict[str, StoredModel]:
    """Every model that a service of these `methods` runs, by name."""
    names = sorted({*SHARED_MODELS, *(name for method in methods for name in METHOD_MODELS[method])})
    return {name: load_model(directory, name) for name in names}
