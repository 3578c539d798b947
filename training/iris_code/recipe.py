"""The settings of an encoder's training."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from limbal.errors import ConfigurationError
from training.iris_code.network import Architecture


class Source(BaseModel):
    """A directory of one sensor, whose index.csv has an `eye` column.

    Attributes:
        weight: Its relative number of batches.
        max_images: Use only its first entries, so that each eye keeps all its images.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    directory: Path
    weight: PositiveFloat = 1.0
    max_images: PositiveInt | None = None

    @property
    def name(self) -> str:
        return "-".join(self.directory.resolve().parts[-2:])


class Recipe(BaseModel):
    """With 0 `steps`, the encoder is the Gabor filters from which training starts."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    architecture: Architecture
    steps: NonNegativeInt
    learning_rate: PositiveFloat = 0.006
    eyes_per_batch: int = Field(12, ge=2)
    sheets_per_eye: int = Field(3, ge=2)
    seed: NonNegativeInt = 0
    sources: list[Source] = []


def load_recipe(name_or_path: str) -> Recipe:
    """Return a bundled recipe, or that of a TOML file."""
    bundled = Path(__file__).parent / f"{name_or_path}.toml"
    try:
        return Recipe.model_validate(
            tomllib.loads((bundled if bundled.is_file() else Path(name_or_path)).read_text("utf-8"))
        )
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigurationError(f"The recipe {name_or_path} cannot be loaded: {error}") from None
