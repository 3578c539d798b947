"""`limbal irises`: every iris of each image as a line of JSON, and their masks on request."""

import base64
import json
from argparse import Namespace
from typing import Any

from limbal.commands.batch import run_batch
from limbal.commands.inputs import InputFile, find_input_files, require_input_files
from limbal.commands.output_files import OutputFiles
from limbal.commands.reporting import encode_json, print_json
from limbal.errors import InvalidParameter
from limbal.operations.outcome import Outcome
from limbal.operations.segment import SegmentIrises
from limbal.schemas.options import MAX_IRIS_COUNT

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
    operation = SegmentIrises(arguments.parameters, appends_overlay=arguments.overlay, renders=True)
    outputs = OutputFiles(arguments.overwrite)

    def write_outcome(file: InputFile, outcome: Outcome[Any]) -> None:
        document = {"source": file.path} | json.loads(bytes(outcome.body[0]))
        artifacts = {"json": encode_json(document)}
        if arguments.out:
            for index, result in enumerate(document["irises"]):
                artifacts[f"mask.{index}"] = base64.b64decode(result["mask_png"])
            if arguments.overlay:
                artifacts["overlay"] = bytes(outcome.body[1])
            paths = {name: arguments.out / (file.name + suffix) for name, suffix in SUFFIXES.items()}
            outputs.write_group({paths[name]: content for name, content in artifacts.items()}, paths.values())
        print_json(artifacts["json"])

    return run_batch(arguments, require_input_files(files), operation, write_outcome)
