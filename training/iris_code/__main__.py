"""Train the encoder of the iris code, and write it to a models directory. Run the same command again to resume."""

import argparse
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import torch

from limbal.errors import LimbalError
from limbal.inference.manifest import ModelEntry, read_weights_name
from training.export import write_entry
from training.iris_code.calibration import fit_calibration
from training.iris_code.extraction import load_irises
from training.iris_code.network import export_network
from training.iris_code.recipe import Recipe, Source, load_recipe
from training.iris_code.trainer import train_network

MODEL_NAME = "iris_code"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m training.iris_code", description=__doc__)
    add = parser.add_argument
    add("sources", type=Path, nargs="*", metavar="DIRECTORY", help="used in place of the recipe's sources")
    add("--models", type=Path, required=True, help="the models directory to segment with, and to write to")
    add("--work", type=Path, required=True, help="for the checkpoint and the cached irises")
    add("--recipe", default="research", help="open, research or a TOML file (default: research)")
    add("--data", type=Path, default=os.environ.get("LIMBAL_DATA", "."), help="the root of the recipe's sources")
    add("--leave-out", nargs="+", default=[], metavar="SET", help="skip the recipe's sources under these directories")
    add("--steps", type=int, help="default: the recipe's")
    add("--patterns", type=int, help="the random patterns for the pattern model; default: the recipe's")
    add("--threads", type=int, default=torch.get_num_threads())
    return parser


def resolve_recipe(arguments: argparse.Namespace) -> Recipe:
    recipe = load_recipe(arguments.recipe)
    sources = [Source(directory=directory) for directory in arguments.sources] or [
        source.model_copy(update={"directory": source.directory and arguments.data / source.directory})
        for source in recipe.sources
        if not (source.directory and any(map(source.directory.is_relative_to, arguments.leave_out)))
    ]
    steps = recipe.steps if arguments.steps is None else arguments.steps
    pattern_count = arguments.patterns or recipe.pattern_count
    return recipe.model_copy(update={"sources": sources, "steps": steps, "pattern_count": pattern_count})


def main(command_line: Sequence[str] | None = None) -> None:
    parser = build_parser()
    arguments = parser.parse_args(command_line)
    torch.set_num_threads(arguments.threads)
    try:
        recipe, set_name = resolve_recipe(arguments), read_weights_name(arguments.models)
        if recipe.steps < 0 or not recipe.sources:
            parser.error(f"{recipe.steps} steps cannot be trained on {len(recipe.sources)} sources")
        arguments.work.mkdir(parents=True, exist_ok=True)
        iris_sets = [load_irises(source, arguments.models, arguments.work) for source in recipe.sources]
        # Each recipe and each set of images has a checkpoint of its own.
        digest = hashlib.sha256(recipe.model_dump_json(exclude={"pattern_count", "pattern_false_match_rate"}).encode())
        for irises in iris_sets:
            digest.update(b"".join(sheet.levels.tobytes() for sheet in irises.sheets) + irises.eyes.tobytes())
        network = train_network(recipe, iris_sets, arguments.work / f"{MODEL_NAME}-{digest.hexdigest()[:12]}.pt")
        content = export_network(network, fit_calibration(network, iris_sets, recipe))
        entry = ModelEntry(
            file=f"{MODEL_NAME}.onnx",
            sha256=hashlib.sha256(content).hexdigest(),
            trained_on=[source.name for source in recipe.sources],
            architecture=recipe.architecture.model_dump(mode="json"),
        )
        write_entry(arguments.models, set_name, MODEL_NAME, content, entry)
    except LimbalError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
