"""The gallery's routes that take no upload. Like those that do, they run in the gallery's worker."""

from typing import Annotated, Any

import fastapi
from fastapi.exceptions import RequestValidationError

from limbal.errors import GalleryDisabled, InvalidParameter
from limbal.operations.base import Job
from limbal.operations.subjects import GetSubject, ListSubjects, RemoveSubject
from limbal.schemas.gallery import Subject, SubjectPage
from limbal.schemas.parameters import PageParameters, SubjectId
from limbal.service.openapi import describe_problems
from limbal.service.routes import SUBJECT_PATH
from limbal.settings import Settings
from limbal.workers.pool import WorkerPool


def require_gallery(settings: Settings) -> None:
    if not settings.gallery:
        raise GalleryDisabled("The service has no gallery: set LIMBAL_GALLERY.")


def add_subject_routes(app: fastapi.FastAPI, pool: WorkerPool) -> None:
    async def check_gallery() -> None:
        require_gallery(pool.settings)

    async def run_job[R](job: Job[Any, R]) -> R:
        return (await pool.submit_job(job, ())).get_value()

    options: dict[str, Any] = {
        "dependencies": [fastapi.Depends(check_gallery)],
        "responses": describe_problems(401, 403, 404, 422, 503),
    }

    @app.exception_handler(RequestValidationError)
    async def raise_invalid_parameter(_: fastapi.Request, invalid: RequestValidationError) -> Any:
        error = invalid.errors()[0]
        raise InvalidParameter(f"`{error['loc'][-1]!s:.64}`: {error['msg'].removeprefix('Value error, ')}.")

    @app.get("/v1/subjects", **options)
    async def list_subjects(page: Annotated[PageParameters, fastapi.Query()]) -> SubjectPage:
        """One page of the gallery's subjects."""
        return await run_job(ListSubjects(page))

    @app.get(SUBJECT_PATH, **options)
    async def get_subject(subject_id: SubjectId) -> Subject:
        """A subject's eyes, scores and time of enrollment."""
        return await run_job(GetSubject(subject_id))

    @app.delete(SUBJECT_PATH, status_code=204, response_class=fastapi.Response, **options)
    async def remove_subject(subject_id: SubjectId) -> None:
        """Erase a subject."""
        await run_job(RemoveSubject(subject_id))
