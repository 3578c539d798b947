"""`limbal enroll`: a burst of frames to the best frame and the record of each eye."""

import sys
from argparse import Namespace
from pathlib import Path

from limbal.commands.inputs import find_input_files, read_required_file, require_input_files
from limbal.commands.output_files import OutputFiles, get_record_extension
from limbal.commands.reporting import encode_json, print_json, report_failure
from limbal.commands.runners import run_single_operation
from limbal.formats.images.frames import FrameIndex
from limbal.operations.base import Part
from limbal.operations.enroll import Enroll
from limbal.records.record import FILE_EXTENSIONS
from limbal.schemas.enrollment import EnrollmentDocument, EnrollmentProblem, FrameSummary
from limbal.schemas.options import EYES

# By argument name, in the order in which their frames are numbered.
PART_NAMES = {"left": "left", "right": "right", "images": "image"}
DOCUMENT_NAME = "enrollment.json"


def run_command(arguments: Namespace) -> int:
    parts, sources = read_frames(arguments, arguments.out)
    body = run_single_operation(arguments, Enroll(arguments.parameters, renders=True), parts)
    document = EnrollmentDocument.model_validate_json(body)
    encoded = encode_json({"sources": sources} | document.model_dump(mode="json"))
    if arguments.out and document.accepted:
        _write_outputs(arguments, document, encoded)
    print_json(encoded)
    report_frames(sources, document.frames, document.problems)
    return 0 if document.accepted else 1


def read_frames(arguments: Namespace, excluded_directory: Path | None = None) -> tuple[list[Part], list[str]]:
    """The parts of a request, and the path of each frame."""
    files = {name: find_input_files(getattr(arguments, name), excluded_directory) for name in PART_NAMES}
    all_files = require_input_files([file for group in files.values() for file in group])
    contents = {file.path: read_required_file(file.path) for file in all_files}
    parts: list[Part] = [(part, contents[file.path]) for name, part in PART_NAMES.items() for file in files[name]]
    return parts, [file.path for file in all_files for _ in range(FrameIndex(contents[file.path]).frame_count)]


def report_frames(sources: list[str], frames: list[FrameSummary], problems: list[EnrollmentProblem]) -> None:
    for frame in frames:
        if frame.detail:
            report_failure(sources[frame.index], f"frame {frame.index}: {frame.detail}")
    for problem in problems:
        print(f"{problem.eye}: {problem.code}: {problem.detail}", file=sys.stderr)
        for index in problem.frames:
            report_failure(sources[index], f"frame {index}: {problem.code}")


def _write_outputs(arguments: Namespace, document: EnrollmentDocument, encoded_document: bytes) -> None:
    out: Path = arguments.out
    outputs = {}
    for eye in EYES:
        if (enrolled := getattr(document, eye)) and enrolled.record:
            outputs[out / (eye + get_record_extension(arguments.parameters))] = enrolled.record
    outputs[out / DOCUMENT_NAME] = encoded_document  # last, so that it marks a complete enrollment
    # An earlier record must not remain beside the new ones: it may be another person's.
    record_paths = [out / (eye + extension) for eye in EYES for extension in FILE_EXTENSIONS.values()]
    OutputFiles(arguments.overwrite).write_group(outputs, record_paths)
