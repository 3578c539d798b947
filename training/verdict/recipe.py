"""The settings of a verdict's fit."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt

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


class Recipe(BaseModel):
    """`validation` is only reported on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sources: list[Source]
    validation: list[Source] = []
    hidden_width: PositiveInt = 48
    steps: PositiveInt = 1200
    learning_rate: PositiveFloat = 0.01
    weight_decay: PositiveFloat = 0.3
