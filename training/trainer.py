"""The training loop of one stage. It can be interrupted at any time, and resumes from its last checkpoint."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from training.checkpoints import Checkpoint, save_checkpoint
from training.data.cache import initialize_worker
from training.data.sampler import DatasetSampler
from training.models.unet import ExportableNetwork
from training.optimizer import build_optimizers
from training.recipes.schema import Stage
from training.tasks import Batch, Task

CHECKPOINT_INTERVAL_SECONDS = 120.0
WARMUP_STEPS = 100
VALIDATION_VIEW_COUNT = 32


@dataclass(frozen=True)
class Resources:
    """`worker_count` processes augment views. After `time_limit` seconds a stage ends, with its schedule compressed."""

    device: str = "cpu"
    thread_count: int = 1
    worker_count: int = 0
    time_limit: float = math.inf


@dataclass(frozen=True)
class BatchDataset(Dataset[Batch]):
    """An unbounded sequence of augmented batches. Each depends only on `seed` and its index."""

    stage: Stage
    task: Task
    sampler: DatasetSampler
    seed: int

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, index])
        return self.task.generate_batch(rng, self.sampler, self.stage.batch_size)


class Trainer:
    """Continues `checkpoint`, and saves it to `path`. The learning rate warms up, then falls linearly to zero."""

    def __init__(
        self, checkpoint: Checkpoint, path: Path, dataset: BatchDataset, validation: BatchDataset, resources: Resources
    ) -> None:
        self._checkpoint, self._path, self._dataset, self._resources = checkpoint, path, dataset, resources
        self._stage, self._task, self._device = dataset.stage, dataset.task, torch.device(resources.device)
        batch_count = math.ceil(VALIDATION_VIEW_COUNT / self._stage.batch_size)
        self._validation_batches = [validation[index] for index in range(batch_count)]
        self._network: ExportableNetwork = checkpoint.restore_network()
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizers = build_optimizers(self._network)
        for optimizer, state in zip(self._optimizers, checkpoint.optimizer_states, strict=False):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self._losses: list[Tensor] = []  # since the last checkpoint

    def train(self) -> None:
        checkpoint, stage = self._checkpoint, self._stage
        indices = range(checkpoint.step, stage.steps)
        worker_count = min(self._resources.worker_count, len(indices) - 1)
        loader = DataLoader(
            self._dataset, None, sampler=indices, num_workers=worker_count, worker_init_fn=initialize_worker
        )
        last_save_time = time.monotonic()
        start_time = last_save_time - checkpoint.elapsed_seconds
        for batch in loader:
            torch.manual_seed(self._dataset.seed + checkpoint.step)
            self._network.train(checkpoint.progress < 1 - stage.frozen_batch_norm_fraction)
            self._update_learning_rate()
            self._run_step(batch)
            checkpoint.step += 1
            checkpoint.elapsed_seconds = time.monotonic() - start_time
            time_fraction = checkpoint.elapsed_seconds / self._resources.time_limit
            checkpoint.progress = min(max(checkpoint.step / stage.steps, time_fraction), 1)
            if checkpoint.progress == 1 or time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS:
                self._save_progress()
                last_save_time = time.monotonic()
            if checkpoint.progress == 1:
                break

    def _update_learning_rate(self) -> None:
        warmup = (self._checkpoint.step + 1) / min(WARMUP_STEPS, 0.1 * self._stage.steps + 1)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = self._stage.learning_rate * min(warmup, 1 - self._checkpoint.progress)

    def _run_step(self, batch: Batch) -> None:
        self._network.zero_grad()
        loss = _sum_losses(self._task.run_step(self._network, self._move_to_device(batch)).losses)
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for optimizer in self._optimizers:
            optimizer.step()
        self._losses.append(loss.detach())

    def _move_to_device(self, batch: Batch) -> Batch:
        return [{name: tensor.to(self._device) for name, tensor in group.items()} for group in batch]

    @torch.no_grad()
    def _compute_validation_metrics(self) -> dict[str, float]:
        results = []
        self._network.eval()
        torch.manual_seed(0)
        for batch in self._validation_batches:
            output = self._task.run_step(self._network, self._move_to_device(batch), has_metrics=True)
            results.append({"validation_loss": _sum_losses(output.losses), **output.losses, **output.metrics})
        return {name: sum(result[name].item() for result in results) / len(results) for name in results[0]}

    def _save_progress(self) -> None:
        checkpoint = self._checkpoint
        metrics = {"training_loss": torch.stack(self._losses).mean().item(), **self._compute_validation_metrics()}
        self._losses.clear()
        checkpoint.history.append({"step": checkpoint.step, **metrics})
        checkpoint.weights = {name: value.cpu().contiguous() for name, value in self._network.state_dict().items()}
        optimizers = self._optimizers if checkpoint.progress < 1 else []
        checkpoint.optimizer_states = [optimizer.state_dict()["state"] for optimizer in optimizers]
        save_checkpoint(checkpoint, self._path)
        summary = " ".join(f"{name}={value:.4f}" for name, value in metrics.items())
        print(f"{self._path.stem} step {checkpoint.step} ({checkpoint.progress:.0%}): {summary}", flush=True)


def _sum_losses(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(losses.values())).sum()
