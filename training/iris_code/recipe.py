"""The settings of an encoder's training."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from training.iris_code.network import Architecture
from training.recipes.loading import read_recipe


class Source(BaseModel):
    """A directory of one sensor, whose index.csv has an `eye` column.

    Attributes:
        rendered_eye_count: Without a `directory`, this many eyes are rendered.
        weight: Its relative number of batches.
        max_images: Use only its first entries, so that each eye keeps all its images.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    directory: Path | None = None
    rendered_eye_count: PositiveInt = 150
    weight: PositiveFloat = 1.0
    max_images: PositiveInt | None = None

    @property
    def name(self) -> str:
        return "-".join(self.directory.resolve().parts[-2:]) if self.directory else "synthetic"


class Recipe(BaseModel):
    """With 0 `steps`, the encoder is the Gabor filters from which training starts.

    Attributes:
        pattern_count: The random patterns to which the pattern model is fitted.
        pattern_false_match_rate: Of the pairs of different eyes that share one of them: the fraction that it passes.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    architecture: Architecture
    steps: NonNegativeInt
    learning_rate: PositiveFloat = 0.006
    eyes_per_batch: int = Field(12, ge=2)
    sheets_per_eye: int = Field(3, ge=2)
    pattern_count: PositiveInt = 300
    pattern_false_match_rate: float = Field(4e-4, gt=0, lt=1)
    seed: NonNegativeInt = 0
    sources: list[Source]


def load_recipe(name_or_path: str) -> Recipe:
    return read_recipe(Recipe, Path(__file__).parent, name_or_path)
