"""`limbal irises`: every iris of each image as a line of JSON, and their masks on request."""

from argparse import Namespace

from limbal.commands.batch import run_batch
from limbal.commands.inputs import InputFile, find_input_files, require_input_files
from limbal.commands.output_files import OutputFiles
from limbal.commands.reporting import print_json
from limbal.errors import InvalidParameter
from limbal.schemas.options import MAX_IRIS_COUNT
from limbal.workers.messages import ArtifactName, Job, Outcome

# By artifact name. They differ from the suffixes of `limbal segment`, so that both commands can use one directory.
SUFFIXES = {"json": ".irises.json", "overlay": ".irises.overlay.png"} | {
    f"mask.{index}": f".irises.{index}.mask.png" for index in range(MAX_IRIS_COUNT)
}


def run_command(arguments: Namespace) -> int:
    if arguments.overlay and not arguments.out:
        raise InvalidParameter("--overlay needs --out.")
    files = [
        file
        for file in find_input_files(arguments.paths, arguments.out)
        if not file.path.endswith(tuple(SUFFIXES.values()))
    ]
    artifacts: tuple[ArtifactName, ...] = ("json", "mask") if arguments.out else ("json",)
    job = Job("irises", arguments.parameters, (*artifacts, "overlay") if arguments.overlay else artifacts)
    outputs = OutputFiles(arguments.overwrite)

    def write_outcome(file: InputFile, outcome: Outcome) -> None:
        if arguments.out:
            paths = {name: arguments.out / (file.name + suffix) for name, suffix in SUFFIXES.items()}
            outputs.write_group({paths[name]: content for name, content in outcome.artifacts.items()}, paths.values())
        print_json(outcome.artifacts["json"])

    return run_batch(arguments, require_input_files(files), job, write_outcome)
