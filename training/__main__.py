"""Train the networks, and write them to a models directory. Run the same command again to resume."""

import argparse
import math
import os
from collections.abc import Sequence
from pathlib import Path

import torch

from limbal.errors import LimbalError
from limbal.inference.manifest import resolve_models_directory
from limbal.schemas.options import LABEL_KINDS
from training.recipes.schema import Recipe, Round, Source, load_recipe
from training.run import Run
from training.trainer import Resources


def parse_source(text: str) -> Source:
    directory, separator, weight = text.rpartition("=")
    return Source(directory=Path(directory), weight=float(weight)) if separator else Source(directory=Path(text))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    add = parser.add_argument
    add("sources", type=parse_source, nargs="*", metavar="DIRECTORY[=WEIGHT]", help="added to the recipe's sources")
    add("--out", type=Path, required=True, help="the models directory to write")
    add("--work", type=Path, required=True, help="for checkpoints and prepared copies of the images; one for each run")
    add("--recipe", help="open, research, scratch, fine-tune or a TOML file (default: scratch, or fine-tune)")
    add("--data", type=Path, default=os.environ.get("LIMBAL_DATA", "."), help="the root of the recipe's sources")
    add("--fine-tune", type=Path, metavar="MODELS", help="start from this models directory")
    add("--validate", type=parse_source, nargs="+", default=[], metavar="DIRECTORY", help="default: synthetic eyes")
    add("--kind", choices=LABEL_KINDS, help="of masks that no index.csv describes (default: ring; COCO: usable)")
    add("--stages", nargs="+", default=[], metavar="STAGE", help="run only these stages of the recipe")
    add("--effort", type=float, default=1.0, help="scales the number of steps (default: 1)")
    add("--time-limit", type=float, default=math.inf, metavar="SECONDS", help="shortens each stage to fit")
    add("--seed", type=int, default=0)
    add("--device", default="cpu", help="cpu or cuda (default: cpu)")
    add("--threads", type=int, default=torch.get_num_threads(), help="PyTorch threads of each stage")
    add("--workers", type=int, default=0, help="augmentation processes of each stage (default: 0)")
    add("--jobs", type=int, default=1, help="stages of a round that run at the same time (default: 1)")
    return parser


def resolve_sources(recipe: Recipe, data_directory: Path, added_sources: list[Source]) -> Recipe:
    """Return the recipe with each round's sources under `data_directory`, followed by `added_sources`."""

    def resolve_round(training_round: Round) -> Round:
        sources = recipe.sources if training_round.sources is None else training_round.sources
        resolved = [source.model_copy(update={"directory": data_directory / source.directory}) for source in sources]
        return training_round.model_copy(update={"sources": resolved + added_sources})

    return recipe.model_copy(update={"rounds": list(map(resolve_round, recipe.rounds))})


def main(command_line: Sequence[str] | None = None) -> None:
    parser = build_parser()
    arguments = parser.parse_args(command_line)
    try:
        base_directory = resolve_models_directory(arguments.fine_tune) if arguments.fine_tune else None
        if base_directory and base_directory.resolve() == arguments.out.resolve():
            parser.error("--out must differ from the directory of --fine-tune")
        recipe = load_recipe(arguments.recipe or ("fine-tune" if base_directory else "scratch"))
        Run(
            resolve_sources(recipe, arguments.data, arguments.sources),
            arguments.work,
            arguments.out,
            base_directory,
            validation_sources=arguments.validate,
            default_kind=arguments.kind,
            stage_names=arguments.stages,
            effort=arguments.effort,
            seed=arguments.seed,
            job_count=arguments.jobs,
            resources=Resources(arguments.device, arguments.threads, arguments.workers, arguments.time_limit),
        ).train_rounds()
    except LimbalError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
