"""`limbal iso`: one record for each image."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from limbal.commands.batch import run_batch
from limbal.commands.inputs import InputFile, find_input_files, require_input_files
from limbal.commands.output_files import OutputFiles, get_record_extension
from limbal.commands.reporting import print_json, report_failure
from limbal.errors import InvalidParameter
from limbal.operations.outcome import Outcome
from limbal.operations.record import BuildRecord
from limbal.records.parameters import resolve_record_parameters
from limbal.records.record import FILE_EXTENSIONS
from limbal.schemas.options import IMAGE_SUFFIXES
from limbal.schemas.records import RecordBytes
from limbal.settings import load_settings

ALTERNATIVE_EXTENSIONS = {".iir": (".iso",), ".an2": (".eft", ".nist")}


def run_command(arguments: Namespace) -> int:
    out: Path = arguments.out
    if arguments.parameters.profile or not arguments.url:  # a service has its own default profile
        resolve_record_parameters(arguments.parameters, load_settings().quality_profile)  # fail once, not for each file
    files = require_input_files(_exclude_earlier_records(find_input_files(arguments.paths, out), out))
    extension = get_record_extension(arguments.parameters)
    is_file_name = out.suffix.lower() in IMAGE_SUFFIXES and not out.is_dir()
    if is_file_name and len(files) > 1:
        raise InvalidParameter(f"--out names one file, but there are {len(files)} images. Name a directory.")
    if is_file_name and out.suffix.lower() not in (extension, *ALTERNATIVE_EXTENSIONS.get(extension, ())):
        raise InvalidParameter(f"--out ends in {out.suffix}, but the extension of this standard is {extension}.")
    outputs = OutputFiles(arguments.overwrite)

    def write_outcome(file: InputFile, outcome: Outcome[Any]) -> None:
        record = RecordBytes.from_response(b"".join(outcome.body), outcome.headers)
        path = out if is_file_name else out / (file.name + extension)
        outputs.write_group({path: record})
        print_json({"source": file.path, "record": str(path), "acceptable": record.acceptable, "score": record.score})
        if not record.acceptable:
            report_failure(file.path, "The record was written, but it or its capture is not acceptable.")

    return run_batch(arguments, files, BuildRecord(arguments.parameters, renders=True), write_outcome)


def _exclude_earlier_records(files: list[InputFile], out: Path) -> list[InputFile]:
    """Where records are written among the images, a second run must not take them for inputs."""
    stems = [os.path.abspath(os.path.join(out, file.name)) for file in files]
    record_paths = {stem + extension for stem in stems for extension in FILE_EXTENSIONS.values()}
    return [file for file in files if file.path not in record_paths]
