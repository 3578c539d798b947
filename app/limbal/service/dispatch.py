"""Admits an image request, reads it, runs its jobs in the pool and builds its response."""

from collections.abc import Sequence
from functools import lru_cache, partial

from limbal.errors import BadRequest, InvalidParameter, Overloaded
from limbal.records.parameters import resolve_record_parameters
from limbal.schemas.parameters import RecordParameters
from limbal.service.exchange import Exchange
from limbal.service.forms import Field, Form
from limbal.service.metrics import Metrics
from limbal.service.parameters import merge_parameters
from limbal.service.responses import Response, build_error_response
from limbal.service.routes import ACCEPTABLE_HEADER, MEDIA_TYPES, SCORE_HEADER, ImageRoute
from limbal.service.uploads import read_form
from limbal.workers.batches import BatchRunner, segment_files
from limbal.workers.enrollment import enroll_files
from limbal.workers.memory import Lease
from limbal.workers.messages import Blob, Job, Outcome
from limbal.workers.pool import WorkerPool

CONTENT_HEADERS = {name: [(b"content-type", media_type.encode())] for name, media_type in MEDIA_TYPES.items()}
CONTENT_HEADERS["mask"].append((b"content-disposition", b'inline; filename="mask.png"'))
CONTENT_HEADERS["overlay"].append((b"content-disposition", b'inline; filename="overlay.png"'))


class Dispatcher:
    def __init__(self, pool: WorkerPool, metrics: Metrics) -> None:
        self._pool, self._metrics, self._settings = pool, metrics, pool.settings
        self._admitted_count = 0
        # Most requests repeat a query and have no fields, so these are validated once.
        self._check_query = lru_cache(128)(lambda route, query: merge_parameters(route.parameter_type, query, ()))
        self._get_cached_job = lru_cache(128)(self._build_job)

    async def dispatch_request(
        self, route: ImageRoute, exchange: Exchange, request_id: bytes, lease: Lease
    ) -> Response:
        query = exchange.scope["query_string"]
        # Refuse before the body is read, where that is already certain.
        self._check_query(route, query)
        self._check_queue()
        form = await read_form(route, exchange, self._settings, lease)
        if form.fields:
            job = self._build_job(route, query, form.is_base64, form.fields)
        else:
            job = self._get_cached_job(route, query, form.is_base64)
        files = _select_files(route, form)
        self._check_queue()
        self._admitted_count += 1
        try:
            if route.repeats_parts:
                record_outcome = partial(self._metrics.record_outcome, request_id, job.parameters.method)
                runner = BatchRunner(self._pool, lease, record_outcome)
                if route.operation == "batch":
                    return Response(200, CONTENT_HEADERS["json"], await segment_files(runner, job, files))
                return Response(200, CONTENT_HEADERS["json"], await enroll_files(runner, job, form.files))
            outcome = await self._pool.run(job, *files, lease=lease)
        finally:
            self._admitted_count -= 1
        self._metrics.record_outcome(request_id, job.parameters.method, outcome)
        return _build_response(route, outcome)

    def _check_queue(self) -> None:
        if self._admitted_count >= self._settings.workers + self._settings.queue_size:
            raise Overloaded("The queue is full.")

    def _build_job(self, route: ImageRoute, query: bytes, is_base64: bool, fields: Sequence[Field] = ()) -> Job:
        parameters = merge_parameters(route.parameter_type, query, fields)
        if parameters.method not in self._settings.methods:
            raise InvalidParameter(f"`method`: This service runs only {', '.join(self._settings.methods)}.")
        if isinstance(parameters, RecordParameters):
            parameters = resolve_record_parameters(parameters, self._settings.quality_profile)
        return Job(route.operation, parameters, (route.artifact,), is_base64=is_base64, include_summaries=False)


def _quote_names(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _select_files(route: ImageRoute, form: Form) -> list[Blob]:
    """A route that takes one of each part gets them in the order of `part_names`."""
    if route.repeats_parts:
        if not form.files:
            raise BadRequest(f"The form has no part named {_quote_names(route.part_names)}.")
        return [file for _, file in form.files]
    files = dict(form.files)
    if missing_names := [name for name in route.part_names if name not in files]:
        raise BadRequest(f"The form has no part named {_quote_names(missing_names)}.")
    return [files[name] for name in route.part_names]


def _build_response(route: ImageRoute, outcome: Outcome) -> Response:
    if outcome.error:
        return build_error_response(outcome.error)
    headers = CONTENT_HEADERS[route.artifact]
    if record := outcome.record:
        headers = [
            *headers,
            (b"content-disposition", b'attachment; filename="iris%b"' % record.file_extension.encode()),
            (ACCEPTABLE_HEADER.encode(), b"true" if record.acceptable else b"false"),
            (SCORE_HEADER.encode(), b"%d" % record.score),
        ]
    return Response(200, headers, [outcome.artifacts[route.artifact]])
