import pytest
import torch

from training import trainer
from training.checkpoints import Checkpoint, load_checkpoint
from training.models.architectures import build_network
from training.recipes.schema import Stage
from training.tasks import build_task
from training.trainer import BatchDataset, Resources, Trainer

ARCHITECTURE = {"name": "patch_segmentation", "widths": [8, 8, 8, 8], "bottleneck_widths": [8, 8, 8, 8]}


@pytest.fixture(autouse=True)
def shorten_validation(monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_VIEW_COUNT", 8)


class InterruptedDataset(BatchDataset):
    def __getitem__(self, index):
        if index == 2:
            raise KeyboardInterrupt
        return super().__getitem__(index)


def train_stage(path, sampler, steps, dataset_class=BatchDataset, **resources):
    stage = Stage(model="segmenter", steps=steps, learning_rate=0.01, batch_size=2, is_paired=True)
    torch.manual_seed(0)
    initial = Checkpoint(ARCHITECTURE, [], build_network(ARCHITECTURE).state_dict())
    task = build_task(stage, (64, 26))
    datasets = dataset_class(stage, task, sampler, 0), BatchDataset(stage, task, sampler, 1)
    Trainer(load_checkpoint(path) if path.exists() else initial, path, *datasets, Resources(**resources)).train()
    return load_checkpoint(path)


def test_interrupted_run_ends_with_the_weights_of_a_whole_run_with_workers(tmp_path, sampler, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_stage(tmp_path / "resumed.pt", sampler, 4, InterruptedDataset)
    assert load_checkpoint(tmp_path / "resumed.pt").step == 2
    resumed = train_stage(tmp_path / "resumed.pt", sampler, 4)
    whole = train_stage(tmp_path / "whole.pt", sampler, 4, worker_count=1)
    torch.testing.assert_close(resumed.weights, whole.weights, rtol=0, atol=0)
    assert [metrics["step"] for metrics in resumed.history] == [1, 2, 3, 4]


def test_validation_loss_falls(tmp_path, sampler):
    short, long = (train_stage(tmp_path / f"{steps}.pt", sampler, steps).history[-1] for steps in (1, 60))
    assert long["validation_loss"] < 0.9 * short["validation_loss"]


def test_time_limit_completes_the_schedule_early(tmp_path, sampler):
    checkpoint = train_stage(tmp_path / "limited.pt", sampler, 1000, time_limit=1e-9)
    assert (checkpoint.step, checkpoint.progress) == (1, 1)
