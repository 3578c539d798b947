"""`limbal gallery add`, `identify`, `list` and `remove`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from limbal.commands.enroll import read_frames, report_frames
from limbal.commands.gallery.location import open_gallery_runner, open_subjects
from limbal.commands.reporting import encode_json, print_json
from limbal.errors import SubjectNotFound
from limbal.operations.base import Operation
from limbal.operations.identify import Identify
from limbal.operations.subjects import AddSubject
from limbal.schemas.gallery import AdditionDocument, Identification, iterate_subjects
from limbal.schemas.parameters import check_subject_id

EXIT_INCONCLUSIVE = 3


def add_subject(arguments: Namespace) -> int:
    document = _run_on_frames(arguments, AddSubject(arguments.parameters, renders=True), AdditionDocument)
    return 0 if document.stored else 1


def identify_subject(arguments: Namespace) -> int:
    document = _run_on_frames(arguments, Identify(arguments.parameters, renders=True), Identification)
    for advice in document.advice:
        print(f"{advice.code}: {advice.message}", file=sys.stderr)
    return 0 if document.candidates else 1 if document.conclusive else EXIT_INCONCLUSIVE


def list_subjects(arguments: Namespace) -> int:
    with ExitStack() as resources:
        for subject in iterate_subjects(open_subjects(arguments, resources).read_subject_page):
            print_json(subject.model_dump_json().encode())
    return 0


def remove_subjects(arguments: Namespace) -> int:
    subject_ids, exit_status = [check_subject_id(subject_id) for subject_id in arguments.subject_ids], 0
    with ExitStack() as resources:
        subjects = open_subjects(arguments, resources)
        for subject_id in subject_ids:
            try:
                subjects.remove_subject(subject_id)
            except SubjectNotFound as error:
                print(f"{subject_id}: {error}", file=sys.stderr)
                exit_status = 1
    return exit_status


def _run_on_frames[D: (AdditionDocument, Identification)](
    arguments: Namespace, operation: Operation[Any, Any], document_type: type[D]
) -> D:
    """Prints the document, with the file of each frame."""
    parts, sources = read_frames(arguments)
    with ExitStack() as resources:
        runner = open_gallery_runner(arguments, resources, creates=isinstance(operation, AddSubject))
        body = runner.submit_operation(operation, parts).result().get_body()
    document = document_type.model_validate_json(b"".join(body))
    print_json(encode_json({"sources": sources} | document.model_dump(mode="json")))
    report_frames(sources, document.frames, document.problems if isinstance(document, AdditionDocument) else [])
    return document
