"""Adds, reads and removes the subjects of a gallery."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from limbal.enrollment.values import Enrollment, IrisAnalysis, Selection
from limbal.errors import GalleryDisabled
from limbal.gallery.values import MAX_FRAMES_PER_EYE, EyeFrames
from limbal.operations.base import Context, Executor, Inputs, Job, Operation, Part
from limbal.operations.enroll import Enroll
from limbal.operations.outcome import Outcome
from limbal.rendering.json_chunks import prepend_members
from limbal.schemas.enrollment import EnrollmentProblem
from limbal.schemas.gallery import Candidate, Subject, SubjectPage
from limbal.schemas.options import Eye
from limbal.schemas.parameters import AdditionParameters, EnrollParameters, PageParameters

if TYPE_CHECKING:
    from limbal.gallery.registry import Registry


@dataclass(frozen=True)
class GalleryJob[P, R](Job[P, R]):
    """Runs in the one process that holds the gallery's index. It takes no file."""

    uses_gallery = True

    @abstractmethod
    def query_gallery(self, registry: Registry) -> R: ...

    def compute_value(self, context: Context, inputs: Inputs) -> R:
        if context.registry is None:
            raise GalleryDisabled("No gallery is open: set LIMBAL_GALLERY.")
        return self.query_gallery(context.registry)


@dataclass(frozen=True)
class ListSubjects(GalleryJob[PageParameters, SubjectPage]):
    def query_gallery(self, registry: Registry) -> SubjectPage:
        return registry.storage.read_subject_page(self.parameters.after, self.parameters.limit)


@dataclass(frozen=True)
class GetSubject(GalleryJob[str, Subject]):
    def query_gallery(self, registry: Registry) -> Subject:
        return registry.storage.read_subject(self.parameters)[1]


@dataclass(frozen=True)
class RemoveSubject(GalleryJob[str, None]):
    def query_gallery(self, registry: Registry) -> None:
        registry.remove_subject(self.parameters)


@dataclass(frozen=True)
class CheckAddition(GalleryJob[str, None]):
    """Fails if the id is in use, before any frame is segmented."""

    def query_gallery(self, registry: Registry) -> None:
        registry.storage.check_addition(self.parameters)


@dataclass(frozen=True)
class StoreSubject(GalleryJob[str, list[Candidate]]):
    """Searches for an enrollment's irises, and stores it if it has neither a problem nor a candidate."""

    selection: Selection

    def query_gallery(self, registry: Registry) -> list[Candidate]:
        selection = self.selection
        probes = [frame.iris.template for frame in selection.eyes.values()]
        if selection.problems:
            return registry.search_subjects(probes).candidates
        eyes = [
            _select_stored_frames(eye, frame.iris, selection.acceptable_irises[eye])
            for eye, frame in selection.eyes.items()
            if not frame.has_problem
        ]
        return registry.add_subject(self.parameters, eyes, probes).candidates


def _select_stored_frames(eye: Eye, best: IrisAnalysis, ranked: Sequence[IrisAnalysis]) -> EyeFrames:
    """`best`, and the next best distinct frames that match it: no other iris may enter the subject."""
    from limbal.recognition.matching import match_templates

    templates = {best.sheet: best.template}
    for iris in ranked:
        is_new = len(templates) < MAX_FRAMES_PER_EYE and iris.sheet not in templates
        if is_new and match_templates(best.template, iris.template).is_match:
            templates[iris.sheet] = iris.template
    return EyeFrames(eye, best.score, list(templates), list(templates.values()))


@dataclass(frozen=True)
class SelectEnrollment(Operation[EnrollParameters, Selection]):
    """The part of an addition that needs no gallery."""

    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[Selection]:
        return Outcome(await Enroll(self.parameters, renders=self.renders).select_frames(executor, parts))


@dataclass(frozen=True, eq=False)
class Addition(Enrollment):
    """An enrollment, whether its subject is now in the gallery, and the stored subjects that match it."""

    stored: bool
    candidates: list[Candidate]


@dataclass(frozen=True)
class AddSubject(Operation[AdditionParameters, Addition]):
    async def execute(self, executor: Executor, parts: Sequence[Part]) -> Outcome[Addition]:
        subject_id, enroll = self.parameters.subject_id, Enroll(self.parameters, renders=self.renders)
        (await executor.run_job(CheckAddition(subject_id))).get_value()
        selection = await enroll.select_frames(executor, parts)
        # Built before the subject is stored, so that a request that fails here has stored nothing.
        outcome = await enroll.build_eyes(executor, parts, selection)
        if candidates := (await executor.run_job(StoreSubject(subject_id, selection))).get_value():
            selection = mark_duplicate(selection, candidates)
            outcome = await enroll.build_eyes(executor, parts, selection)
        fields: dict[str, Any] = {"stored": not selection.problems, "candidates": candidates}
        if self.renders:
            members = {name: [to_json(value)] for name, value in fields.items()}
            return Outcome(body=prepend_members(members, outcome.get_body()), problem_codes=outcome.problem_codes)
        return Outcome(Addition(**vars(outcome.get_value()), **fields))


def mark_duplicate(selection: Selection, candidates: Sequence[Candidate]) -> Selection:
    """Each eye gets the problem, and so no record."""
    detail = f"The person is already enrolled, as {', '.join(candidate.subject_id for candidate in candidates)}."
    return selection.add_problems([EnrollmentProblem("duplicate_subject", eye, detail) for eye in selection.eyes])
