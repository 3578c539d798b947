"""The settings of a verdict's fit."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from training.perceptron import PerceptronSettings
from training.recipes.loading import read_recipe

Condition = Literal["degraded", "varied", "stretched", "half exposure"]


class Source(BaseModel):
    """Captures of one sensor, in groups of one eye.

    Attributes:
        sensor: The sources of a sensor are left out of a fit together.
        directory: Its index.csv has an `eye` column. Without it, the eyes are rendered.
        pattern: Selects its images by file name.
        group_count: The maximum. Every eye gives a group before any gives a second.
        conditions: Each capture is used unchanged, and once under each of these.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    sensor: str
    directory: Path | None = None
    pattern: str = "*"
    group_count: PositiveInt
    conditions: tuple[Condition, ...] = ("degraded", "degraded")
    seed: NonNegativeInt = 0


class Recipe(PerceptronSettings):
    """`validation` is only reported on."""

    sources: list[Source]
    validation: list[Source] = Field(default_factory=list)


def load_recipe(name_or_path: str) -> Recipe:
    return read_recipe(Recipe, Path(__file__).parent, name_or_path)
