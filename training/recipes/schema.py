"""A recipe lists every step that shapes a set of weights: its data, its rounds and their stages."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from limbal.errors import ConfigurationError
from training.data.sampler import Category
from training.models.architectures import Architecture

RECIPE_DIRECTORY = Path(__file__).parent
ModelName = Literal["locator", "segmenter", "hybrid_mask", "hybrid_enlarged"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(_Table):
    """A labelled directory.

    Attributes:
        weight: Scales its probability, which is otherwise proportional to the square root of its size.
        frame_weight: Replaces `weight` for the detection network.
        eye_count: 2 for faces. 1 marks images of kind `none` as close-ups of a closed eye.
        max_images: Use a fixed random subset of this size.
    """

    directory: Path
    weight: NonNegativeFloat = 1.0
    frame_weight: NonNegativeFloat | None = None
    eye_count: Literal[1, 2] | None = None
    max_images: PositiveInt | None = None

    @property
    def name(self) -> str:
        return "-".join(self.directory.resolve().parts[-2:])


class Stage(_Table):
    """Trains `model` from the checkpoint of the stage `start`, else from `--fine-tune`, else as a new `architecture`.

    With both `start` and `architecture`, the checkpoint's weights are truncated to that architecture's channels.

    Attributes:
        batch_size: Distinct views in a step.
        reuse: Steps for each newly augmented batch. Above 1, steps sample from a replay buffer.
        is_paired: Show a segmentation network each view twice, and add the consistency loss.
    """

    model: ModelName
    steps: PositiveInt
    learning_rate: PositiveFloat
    batch_size: PositiveInt
    reuse: PositiveInt = 1
    is_paired: bool = False
    start: str | None = None
    architecture: Architecture | None = None


class Round(_Table):
    """Stages that share their data. The previous round's models label the images that have no mask."""

    stages: dict[str, Stage]


class Recipe(_Table):
    """`name` goes into the manifest. See `DatasetSampler` for `synthetic_fractions`.

    Attributes:
        replacements: The models directory whose file goes to `--out` in place of a trained model that is worse. The
            trained one stays in the last round's directory under `--work`.
    """

    name: str
    synthetic_eye_count: PositiveInt
    synthetic_fractions: dict[Category, float]
    sources: list[Source] = []
    replacements: dict[ModelName, Path] = {}
    rounds: list[Round] = Field(min_length=1)


def load_recipe(name_or_path: str) -> Recipe:
    """Return a bundled recipe, or that of a TOML file."""
    bundled = RECIPE_DIRECTORY / f"{name_or_path}.toml"
    path = bundled if bundled.is_file() else Path(name_or_path)
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8")))
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigurationError(f"The recipe {name_or_path} cannot be loaded: {error}") from None
