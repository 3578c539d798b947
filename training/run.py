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
from limbal.inference.manifest import MANIFEST_NAME, load_model
from training.checkpoints import Checkpoint, load_checkpoint
from training.data.pseudo_labels import TEACHER_MODELS
from training.data.real_sources import prepare_real_source
from training.data.sampler import CATEGORIES, DatasetSampler, PreparedSource
from training.data.synthetic_sources import prepare_synthetic_sources
from training.export import export_int8_model, import_model, read_model_entry, write_entry, write_model
from training.models.architectures import build_network
from training.recipes.schema import Recipe, Round, Source, Stage, VerifierFit
from training.tasks import Task, build_task
from training.trainer import BatchDataset, Resources, Trainer
from training.verifier import fit_verifier

CALIBRATION_VIEW_COUNT, BATCH_NORM_VIEW_COUNT = 200, 48
VALIDATION_EYE_COUNT = 300
MIN_SAMPLE_COUNT = 8


@dataclass(frozen=True)
class RoundData:
    """`teacher` is the models directory of the previous round, or that of `--fine-tune`."""

    teacher: Path | None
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
        known_names = [name for training_round in self.recipe.rounds for name in training_round.stages]
        if unknown_names := set(self.stage_names) - set(known_names):
            raise ConfigurationError(f"--stages {' '.join(unknown_names)}: the stages are {', '.join(known_names)}.")
        teacher = self.base_directory
        for number, training_round in enumerate(self.recipe.rounds, 1):
            directory = self.work_directory / f"{self.recipe.name}-round-{number}"
            stages = {name: stage for name, stage in training_round.stages.items() if self._is_selected(name)}
            if stages:
                data = self._prepare_data(training_round, teacher)
                self._train_round(stages, data)
                self._write_models(stages, directory, teacher)
                if training_round.verifier and any(stage.model in TEACHER_MODELS for stage in stages.values()):
                    self._write_verifier(training_round.verifier, data, directory)
            teacher = directory
        if directory.exists():  # `stage_names` may have left out the last round
            shutil.copytree(directory, self.output_directory, dirs_exist_ok=True)

    def _is_selected(self, stage_name: str) -> bool:
        return not self.stage_names or stage_name in self.stage_names

    def _scale_count(self, count: int) -> int:
        """A very short run does not need every sample."""
        return max(round(count * min(10 * self.effort, 1)), MIN_SAMPLE_COUNT)

    def _prepare_data(self, training_round: Round, teacher: Path | None) -> RoundData:
        cache, worker_count = self.work_directory / "cache", self.resources.worker_count * self.job_count

        def prepare_sources(sources: Sequence[Source], eye_count: int, seed: list[int]) -> list[PreparedSource]:
            real = [prepare_real_source(cache, source, self.default_kind, teacher, worker_count) for source in sources]
            synthetic = prepare_synthetic_sources(cache, self._scale_count(eye_count), seed, worker_count)
            return [source for source in real if any(map(source.list_samples, CATEGORIES))] + synthetic

        teacher_models = [read_model_entry(teacher, name) for name in TEACHER_MODELS] if teacher else []
        eye_count = training_round.synthetic_eye_count or self.recipe.synthetic_eye_count
        training = prepare_sources(training_round.sources or [], eye_count, [self.seed, 0, 0])
        validation = prepare_sources(self.validation_sources, VALIDATION_EYE_COUNT, [self.seed, 1, 0])
        return RoundData(
            teacher,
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

    def _write_verifier(self, settings: VerifierFit, data: RoundData, directory: Path) -> None:
        settings = settings.model_copy(update={"frame_count": self._scale_count(settings.frame_count)})
        content, entry = load_model(directory, "locator")
        entry.verifier = fit_verifier(directory, data.training, settings, self.seed)
        write_entry(directory, self.recipe.name, "locator", content, entry)

    def _train_stage(self, name: str, stage: Stage, data: RoundData) -> None:
        """Leave the checkpoint NAME.pt and the INT8 model NAME.onnx in the work directory."""
        cv2.setNumThreads(1)
        torch.set_num_threads(self.resources.thread_count)
        torch.set_flush_denormal(True)
        stage = stage.model_copy(update={"steps": max(round(stage.steps * self.effort), 1)})
        seed, path = zlib.crc32(f"{self.seed} {name}".encode()), self.work_directory / f"{name}.pt"
        base = None if stage.start or stage.architecture else data.teacher
        settings = {
            "recipe": self.recipe.name,
            "stage": stage.model_dump(),
            "seed": self.seed,
            "data": data.cache_names,
            "synthetic_fractions": self.recipe.synthetic_fractions,
            "base": read_model_entry(base, stage.model).sha256 if base else None,
        }
        if path.exists():
            checkpoint = load_checkpoint(path)
            if changed := [key for key, value in settings.items() if checkpoint.settings[key] != value]:
                raise ConfigurationError(f"{path} was trained with another {' and '.join(changed)}: use a new --work.")
        else:
            initial = self._load_initial_weights(stage, base, data.training, seed)
            trained_on = list(dict.fromkeys(initial.trained_on + data.trained_on))
            checkpoint = Checkpoint(
                initial.architecture, trained_on, initial.weights, stage.crop or initial.crop, settings
            )
        task = build_task(stage, checkpoint.crop)
        if checkpoint.progress < 1:
            path.with_suffix(".onnx").unlink(missing_ok=True)
            datasets = (
                BatchDataset(stage, task, data.training.scale_crop_weights(stage.weight_factors), seed),
                BatchDataset(stage, task, data.validation, self.seed),
            )
            Trainer(checkpoint, path, *datasets, self.resources).train()
        if not path.with_suffix(".onnx").exists():
            inputs = _generate_inputs(task, data.training, self._scale_count(CALIBRATION_VIEW_COUNT), seed)
            write_atomically(path.with_suffix(".onnx"), export_int8_model(checkpoint.restore_network(), inputs))

    def _load_initial_weights(self, stage: Stage, base: Path | None, sampler: DatasetSampler, seed: int) -> Checkpoint:
        if stage.start:
            checkpoint = load_checkpoint(self.work_directory / f"{stage.start}.pt")
            return checkpoint.truncate_to(stage.architecture) if stage.architecture else checkpoint
        if base:
            task = build_task(stage, stage.crop or read_model_entry(base, stage.model).crop)
            views = _generate_inputs(task, sampler, self._scale_count(BATCH_NORM_VIEW_COUNT), seed)
            views = [view for view in views if view[0].shape == views[0][0].shape]
            return import_model(base, stage.model, list(map(torch.cat, zip(*views, strict=True))))
        if not stage.architecture:
            raise ConfigurationError(f"The stage for `{stage.model}` needs `start`, `architecture` or --fine-tune.")
        torch.manual_seed(seed)
        return Checkpoint(stage.architecture, [], build_network(stage.architecture).state_dict())


def _generate_inputs(task: Task, sampler: DatasetSampler, view_count: int, seed: int) -> list[list[torch.Tensor]]:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    return [task.generate_inputs(rng, sampler) for _ in range(view_count)]
