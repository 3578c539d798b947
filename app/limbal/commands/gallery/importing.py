"""`limbal gallery import`: enrolls each subdirectory as a subject of its name."""

import os
import re
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from limbal.commands.gallery.location import open_gallery_runner, open_subjects
from limbal.commands.inputs import find_input_files, read_required_file, require_input_files
from limbal.commands.reporting import print_json, report_failure, track_progress
from limbal.commands.runners import PoolRunner, Runner, build_finished_future, collect_outcomes, is_small_workload
from limbal.errors import InputError, InvalidParameter, LimbalError, SubjectExists
from limbal.operations.outcome import Outcome
from limbal.operations.subjects import AddSubject, SelectEnrollment, StoreSubject, mark_duplicate
from limbal.schemas.enrollment import EnrollmentProblem, PartName
from limbal.schemas.gallery import AdditionDocument, Candidate, iterate_subjects
from limbal.schemas.parameters import AdditionParameters, parse_parameters
from limbal.settings import load_settings

SIDE_PATTERNS: dict[PartName, re.Pattern[str]] = {
    "left": re.compile(r"(?<![a-z])(l|left(eye)?)(?![a-z])", re.IGNORECASE),
    "right": re.compile(r"(?<![a-z])(r|right(eye)?)(?![a-z])", re.IGNORECASE),
}
STATUSES = ("stored", "exists", "duplicate", "rejected", "failed")


def import_subjects(arguments: Namespace) -> int:
    """Frames are segmented in parallel. A local gallery stores in name order, so the later of two is the duplicate."""
    directories = _list_subject_directories(arguments.directory)
    with ExitStack() as resources:
        read_page = open_subjects(arguments, resources, creates=True).read_subject_page
        stored_ids = {subject.subject_id for subject in iterate_subjects(read_page)}
        pending = [directory for directory in directories if directory.name not in stored_ids]
        counts = Counter(exists=len(directories) - len(pending))
        runner = gallery_runner = open_gallery_runner(arguments, resources, creates=True)
        settings = load_settings(workers=arguments.workers, methods=[arguments.parameters.method])
        worker_count = min(settings.workers, len(pending))
        paths = (path for directory in pending for path in directory.rglob("*"))
        if not arguments.url and worker_count > 1 and not is_small_workload(paths):
            runner = PoolRunner(settings.model_copy(update={"workers": worker_count}), resources)
        submissions = (
            (directory.name, _submit_subject(arguments, runner, directory))
            for directory in track_progress(pending, unit="subject")
        )
        for subject_id, outcome in collect_outcomes(submissions, runner.concurrency):
            counts[_finish_subject(subject_id, outcome, gallery_runner)] += 1
    print("Subjects:", ", ".join(f"{counts[status]} {status}" for status in STATUSES), file=sys.stderr)
    return 0 if counts["stored"] + counts["exists"] == len(directories) else 1


def find_part_name(name: str, subject_id: str) -> PartName:
    """The side that a file's name states, or else its nearest directory's. `name` starts with `subject_id`."""
    for component in reversed(Path(os.path.splitext(name)[0]).parts[1:]):
        # An id such as R-17 that is repeated in the name is no side.
        words = re.sub(rf"^{re.escape(subject_id)}(?![a-z]{{2}})", "", component)
        if len(sides := [side for side, pattern in SIDE_PATTERNS.items() if pattern.search(words)]) == 1:
            return sides[0]
    return "image"


def _list_subject_directories(root: Path) -> list[Path]:
    with os.scandir(root) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))
    if not names:
        raise InvalidParameter(f"{os.fspath(root)!r} has no subdirectory: each subject needs one, named by its id.")
    return [root / name for name in names]


def _submit_subject(arguments: Namespace, runner: Runner, directory: Path) -> Future[Outcome[Any]]:
    try:
        values = arguments.parameters.model_dump(exclude_unset=True) | {"subject_id": directory.name}
        parameters = parse_parameters(AdditionParameters, values)
        files = require_input_files(find_input_files([directory]))
        parts = [(find_part_name(file.name, directory.name), read_required_file(file.path)) for file in files]
    except InputError as error:
        return build_finished_future(Outcome.from_error(error))
    return runner.submit_operation((AddSubject if arguments.url else SelectEnrollment)(parameters, renders=True), parts)


def _finish_subject(subject_id: str, outcome: Outcome[Any], gallery_runner: Runner) -> str:
    """Print the subject's line, and return its status. A failure of the gallery itself ends the import."""
    try:
        problems, candidates = _store_subject(subject_id, outcome, gallery_runner)
    except SubjectExists:
        return "exists"
    except LimbalError as error:
        if error.code.startswith("gallery_"):
            raise
        print_json({"subject_id": subject_id, "status": "failed", "code": error.code, "detail": str(error)})
        report_failure(subject_id, error)
        return "failed"
    status = "duplicate" if candidates else "rejected" if problems else "stored"
    line = {"subject_id": subject_id, "status": status, "candidates": candidates, "problems": problems}
    print_json(to_jsonable_python(line))
    for message in dict.fromkeys(f"{problem.code}: {problem.detail}" for problem in problems):
        report_failure(subject_id, message)
    return status


def _store_subject(
    subject_id: str, outcome: Outcome[Any], gallery_runner: Runner
) -> tuple[Sequence[EnrollmentProblem], Sequence[Candidate]]:
    if (selection := outcome.get_value()) is None:  # a service has done all of it
        document = AdditionDocument.model_validate_json(b"".join(outcome.body))
        return document.problems, document.candidates
    candidates = gallery_runner.submit_operation(StoreSubject(subject_id, selection), []).result().get_value()
    return (mark_duplicate(selection, candidates) if candidates else selection).problems, candidates
