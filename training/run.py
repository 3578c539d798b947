"""Runs the rounds of a recipe. Every result is kept in the work directory, so a second run resumes the first."""

import shutil
import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch

from limbal.errors import ConfigurationError
from limbal.formats.files import write_atomically
from limbal.inference.manifest import MANIFEST_NAME, read_manifest
from training.checkpoints import Checkpoint, load_checkpoint
from training.data.real_sources import prepare_real_source
from training.data.sampler import CATEGORIES, DatasetSampler, PreparedSource
from training.data.synthetic_sources import prepare_synthetic_sources
from training.export import copy_model, export_int8_model, import_model, write_model
from training.models.architectures import build_network
from training.recipes.schema import Recipe, Source, Stage
from training.tasks import TASKS
from training.trainer import BatchDataset, Resources, Trainer

CALIBRATION_VIEW_COUNT = 200
VALIDATION_EYE_COUNT = 300
MIN_SAMPLE_COUNT = 8


@dataclass(frozen=True)
class RoundData:
    training: DatasetSampler
    validation: DatasetSampler
    trained_on: list[str]
    cache_names: list[str]


@dataclass(frozen=True)
class Run:
    """One invocation of the trainer.

    Attributes:
        base_directory: The models to fine-tune.
        stage_names: Only these stages run. Empty means all.
        effort: Scales every number of steps.
        job_count: The stages of one round that run at the same time.
    """

    recipe: Recipe
    work_directory: Path
    output_directory: Path
    base_directory: Path | None = None
    validation_sources: Sequence[Source] = ()
    default_kind: str | None = None
    stage_names: Sequence[str] = ()
    effort: float = 1.0
    seed: int = 0
    job_count: int = 1
    resources: Resources = field(default_factory=Resources)

    def train_rounds(self) -> None:
        known_names = [name for each in self.recipe.rounds for name in each.stages]
        if unknown_names := set(self.stage_names) - set(known_names):
            raise ConfigurationError(f"--stages {' '.join(unknown_names)}: the stages are {', '.join(known_names)}.")
        teacher = self.base_directory
        for number, training_round in enumerate(self.recipe.rounds, 1):
            directory = self.work_directory / f"{self.recipe.name}-round-{number}"
            stages = {name: stage for name, stage in training_round.stages.items() if self._is_selected(name)}
            if stages:
                self._train_round(stages, self._prepare_data(teacher))
                self._write_models(stages, directory, teacher)
            teacher = directory
        if directory.exists():  # `stage_names` may have left out the last round
            shutil.copytree(directory, self.output_directory, dirs_exist_ok=True)
            for model_name, source_directory in self.recipe.replacements.items():
                copy_model(source_directory, self.output_directory, self.recipe.name, model_name)

    def _is_selected(self, stage_name: str) -> bool:
        return not self.stage_names or stage_name in self.stage_names

    def _scale_count(self, count: int) -> int:
        """A very short run does not need every sample."""
        return max(round(count * min(10 * self.effort, 1)), MIN_SAMPLE_COUNT)

    def _prepare_data(self, teacher: Path | None) -> RoundData:
        cache, worker_count = self.work_directory / "cache", self.resources.worker_count * self.job_count

        def prepare_sources(sources: Sequence[Source], eye_count: int, seed: list[int]) -> list[PreparedSource]:
            real = [prepare_real_source(cache, source, self.default_kind, teacher, worker_count) for source in sources]
            synthetic = prepare_synthetic_sources(cache, self._scale_count(eye_count), seed, worker_count)
            return [source for source in real if any(map(source.list_samples, CATEGORIES))] + synthetic

        teacher_models = read_manifest(teacher).models.values() if teacher else []
        training = prepare_sources(self.recipe.sources, self.recipe.synthetic_eye_count, [self.seed, 0, 0])
        validation = prepare_sources(self.validation_sources, VALIDATION_EYE_COUNT, [self.seed, 1, 0])
        return RoundData(
            DatasetSampler(training, self.recipe.synthetic_fractions),
            DatasetSampler(validation, dict.fromkeys(CATEGORIES, 0.0)),
            # The labels that a teacher makes derive from its data too.
            [name for entry in teacher_models for name in entry.trained_on] + [source.name for source in training],
            [f"{source.directory.name}={source.crop_weight},{source.frame_weight}" for source in training],
        )

    def _train_round(self, stages: dict[str, Stage], data: RoundData) -> None:
        if self.job_count == 1:
            for name, stage in stages.items():
                self._train_stage(name, stage, data)
            return
        futures: dict[str, Future[None]] = {}
        with ProcessPoolExecutor(self.job_count) as executor:
            for name, stage in stages.items():
                if stage.start in futures:
                    futures[stage.start].result()
                futures[name] = executor.submit(self._train_stage, name, stage, data)
            for future in futures.values():
                future.result()

    def _write_models(self, stages: dict[str, Stage], directory: Path, previous: Path | None) -> None:
        """A model that the round does not train stays as it is in the `previous` models directory."""
        if previous and not (directory / MANIFEST_NAME).exists():
            shutil.copytree(previous, directory, ignore=shutil.ignore_patterns("*.md"), dirs_exist_ok=True)
        for name, stage in stages.items():
            path = self.work_directory / f"{name}.pt"
            write_model(
                directory, self.recipe.name, stage.model, path.with_suffix(".onnx").read_bytes(), load_checkpoint(path)
            )

    def _train_stage(self, name: str, stage: Stage, data: RoundData) -> None:
        """Leave the checkpoint NAME.pt and the INT8 model NAME.onnx in the work directory."""
        cv2.setNumThreads(1)
        torch.set_num_threads(self.resources.thread_count)
        torch.set_flush_denormal(True)
        stage = stage.model_copy(update={"steps": max(round(stage.steps * self.effort), 1)})
        seed, path = zlib.crc32(f"{self.seed} {name}".encode()), self.work_directory / f"{name}.pt"
        settings = {
            "recipe": self.recipe.name,
            "stage": stage.model_dump(),
            "seed": self.seed,
            "data": data.cache_names,
            "synthetic_fractions": self.recipe.synthetic_fractions,
            "base": read_manifest(self.base_directory).models[stage.model].sha256 if self.base_directory else None,
        }
        if path.exists():
            checkpoint = load_checkpoint(path)
            if changed := [key for key, value in settings.items() if checkpoint.settings[key] != value]:
                raise ConfigurationError(f"{path} was trained with another {' and '.join(changed)}: use a new --work.")
        else:
            initial = self._load_initial_weights(stage, seed)
            trained_on = list(dict.fromkeys(initial.trained_on + data.trained_on))
            checkpoint = Checkpoint(initial.architecture, initial.is_folded, trained_on, initial.weights, settings)
        if checkpoint.progress < 1:
            path.with_suffix(".onnx").unlink(missing_ok=True)
            datasets = BatchDataset(stage, data.training, seed), BatchDataset(stage, data.validation, self.seed)
            Trainer(checkpoint, path, *datasets, self.resources).train()
        if not path.with_suffix(".onnx").exists():
            torch.manual_seed(seed)
            rng, task = np.random.default_rng(seed), TASKS[stage.model]
            inputs = [
                task.generate_inputs(rng, data.training) for _ in range(self._scale_count(CALIBRATION_VIEW_COUNT))
            ]
            write_atomically(path.with_suffix(".onnx"), export_int8_model(checkpoint.restore_network(), inputs))

    def _load_initial_weights(self, stage: Stage, seed: int) -> Checkpoint:
        if stage.start:
            checkpoint = load_checkpoint(self.work_directory / f"{stage.start}.pt")
            return checkpoint.truncate_to(stage.architecture) if stage.architecture else checkpoint
        if self.base_directory:
            return import_model(self.base_directory, stage.model)
        if not stage.architecture:
            raise ConfigurationError(f"The stage for `{stage.model}` needs `start`, `architecture` or --fine-tune.")
        torch.manual_seed(seed)
        return Checkpoint(stage.architecture, False, [], build_network(stage.architecture).state_dict())
