"""Fit the verdict to the segmenter and the iris code of a models directory, and write it there."""

import argparse
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import cv2
import torch

from limbal.errors import LimbalError
from limbal.inference.manifest import ModelEntry, read_weights_name
from limbal.pipeline import Pipeline
from limbal.quality.model import VerdictModel
from training.export import write_entry
from training.verdict.fitting import fit_weights
from training.verdict.recipe import Recipe, Source, load_recipe
from training.verdict.report import judge_samples, print_report
from training.verdict.samples import LabelledSample, label_groups, load_groups

MODEL_NAME = "verdict"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m training.verdict", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, required=True, help="the models directory to read and to write")
    add("--recipe", required=True, help="open, research or a TOML file")
    add("--work", type=Path, required=True, help="for cached features and sheets")
    add("--data", type=Path, default=os.environ.get("LIMBAL_DATA", "."), help="the root of the recipe's sources")
    return parser


def load_samples(sources: Sequence[Source], pipeline: Pipeline, data: Path, work: Path) -> list[LabelledSample]:
    samples = []
    for source in sources:
        resolved = source.model_copy(update={"directory": source.directory and data / source.directory})
        samples += label_groups(source.sensor, load_groups(resolved, pipeline, work), pipeline.iris_encoder)
        print(f"{source.directory or source.sensor}: {len(samples)} captures so far", flush=True)
    return samples


def fit_verdict(recipe: Recipe, models: Path, data: Path, work: Path) -> None:
    pipeline = Pipeline(models)
    samples = load_samples(recipe.sources, pipeline, data, work)
    content = fit_weights(samples, recipe).model_dump_json().encode() + b"\n"
    entry = ModelEntry(
        file=f"{MODEL_NAME}.json",
        sha256=hashlib.sha256(content).hexdigest(),
        trained_on=["-".join(s.directory.parts[-2:]) if s.directory else "synthetic" for s in recipe.sources],
    )
    write_entry(models, read_weights_name(models), MODEL_NAME, content, entry)
    validation = load_samples(recipe.validation, pipeline, data, work)
    models_by_sensor = dict.fromkeys((source.sensor for source in recipe.validation), VerdictModel(content))
    for sensor in models_by_sensor:
        others = [labelled for labelled in samples if labelled.sensor != sensor]
        if 0 < len(others) < len(samples):
            models_by_sensor[sensor] = VerdictModel(fit_weights(others, recipe).model_dump_json().encode())
    print("Validation, with each sensor left out of the fit if there is another:")
    print_report(judge_samples(validation, models_by_sensor))


def main(command_line: Sequence[str] | None = None) -> None:
    parser = build_parser()
    arguments = parser.parse_args(command_line)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    try:
        fit_verdict(load_recipe(arguments.recipe), arguments.models, arguments.data, arguments.work)
    except (LimbalError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
