"""Checkpoints: a network's weights, with all that is needed to rebuild it, resume its training or reproduce it."""

import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from limbal.errors import ConfigurationError
from limbal.formats.files import write_atomically
from training.models.architectures import Architecture, build_network
from training.models.unet import ExportableNetwork

CHECKPOINT_VERSION = 3


@dataclass
class Checkpoint:
    """The state of one stage.

    Attributes:
        crop: As in the manifest, for a segmenter.
        settings: The recipe's name, the stage, the seed and the hashes of the data. A resumed run must have the same.
        progress: The completed fraction of the learning rate schedule.
        history: The validation metrics so far.
    """

    architecture: Architecture
    trained_on: list[str]
    weights: dict[str, torch.Tensor]
    crop: tuple[int, float] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    step: int = 0
    elapsed_seconds: float = 0.0
    progress: float = 0.0
    optimizer_states: list[dict[int, Any]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)

    def restore_network(self) -> ExportableNetwork:
        network = build_network(self.architecture)
        network.load_state_dict(self.weights)
        return network

    def truncate_to(self, architecture: Architecture) -> Checkpoint:
        """Return the leading channels of each weight, for an `architecture` with the same layers and fewer channels."""
        shapes = {name: value.shape for name, value in build_network(architecture).state_dict().items()}
        weights = {name: value[tuple(map(slice, shapes[name]))] for name, value in self.weights.items()}
        return replace(self, architecture=architecture, weights=weights, crop=None)


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    content = io.BytesIO()
    torch.save({"version": CHECKPOINT_VERSION, **vars(checkpoint)}, content)
    write_atomically(path, content.getvalue())


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.exists():
        raise ConfigurationError(f"The checkpoint {path} does not exist: run its stage first.")
    content = torch.load(path, map_location="cpu")
    if not isinstance(content, dict) or content.pop("version", None) != CHECKPOINT_VERSION:
        raise ConfigurationError(f"{path} is not a checkpoint of version {CHECKPOINT_VERSION}: use a new --work.")
    return Checkpoint(**content)
