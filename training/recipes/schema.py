"""A recipe lists every step that shapes a set of weights: its data, its rounds and their stages."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from training.data.sampler import Category
from training.models.architectures import Architecture
from training.recipes.loading import read_recipe

RECIPE_DIRECTORY = Path(__file__).parent
ModelName = Literal["locator", "segmenter", "hybrid_mask", "hybrid_enlarged", "orientation"]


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
    """Trains `model` from the checkpoint of the stage `start`, else as a new `architecture`, else from the models
    directory of the previous round or of `--fine-tune`.

    With both `start` and `architecture`, the checkpoint's weights are truncated to that architecture's channels.

    Attributes:
        batch_size: Distinct views in a step.
        crop: The side of the segmenter's input and the iris's radius in it, in pixels. The default is that of the
            weights that the stage starts from.
        frozen_batch_norm_fraction: Of the steps: the last ones, which use the batch norms as inference does.
        weight_factors: Multiply the weights of these sources, named as in the manifest, for a segmentation network.
        is_paired: Show a segmentation network each view twice, and add the consistency loss.
    """

    model: ModelName
    steps: PositiveInt
    learning_rate: PositiveFloat
    batch_size: PositiveInt
    crop: tuple[PositiveInt, PositiveFloat] | None = None
    frozen_batch_norm_fraction: float = Field(0.15, ge=0, le=1)
    weight_factors: dict[str, NonNegativeFloat] = {}
    is_paired: bool = False
    start: str | None = None
    architecture: Architecture | None = None


class VerifierFit(_Table):
    """Fits the detector's decision to the round's locator and segmenter.

    Attributes:
        false_positive_cost: Of an iris that is not there, relative to a missed one.
    """

    frame_count: PositiveInt
    false_positive_cost: PositiveFloat = 1.0


class Round(_Table):
    """Stages that share their data. The previous round's models label the images that have no mask.

    `sources` and `synthetic_eye_count` replace those of the recipe.
    """

    stages: dict[str, Stage]
    verifier: VerifierFit | None = None
    sources: list[Source] | None = None
    synthetic_eye_count: PositiveInt | None = None


class Recipe(_Table):
    """`name` goes into the manifest. See `DatasetSampler` for `synthetic_fractions`."""

    name: str
    synthetic_eye_count: PositiveInt
    synthetic_fractions: dict[Category, float]
    sources: list[Source] = []
    rounds: list[Round] = Field(min_length=1)


def load_recipe(name_or_path: str) -> Recipe:
    return read_recipe(Recipe, RECIPE_DIRECTORY, name_or_path)
