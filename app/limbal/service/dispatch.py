"""Admits an image request, reads it, runs its operation in the pool and builds its response."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlencode

from limbal.errors import BadRequest, InvalidParameter, Overloaded
from limbal.operations.base import Operation, Part
from limbal.records.parameters import resolve_record_parameters
from limbal.schemas.parameters import RecordParameters
from limbal.service.exchange import Exchange
from limbal.service.forms import Field, Form
from limbal.service.metrics import Metrics
from limbal.service.parameters import merge_parameters
from limbal.service.responses import Response, build_error_response
from limbal.service.routes import SUBJECT_PATH, SUBJECT_PREFIX, ImageRoute
from limbal.service.subjects import require_gallery
from limbal.service.uploads import read_form
from limbal.workers.executor import PoolExecutor
from limbal.workers.memory import Lease
from limbal.workers.pool import WorkerPool


class Dispatcher:
    def __init__(self, pool: WorkerPool, metrics: Metrics) -> None:
        self._pool, self._metrics, self._settings = pool, metrics, pool.settings
        self._admitted_count = 0
        # Most requests repeat a query and have no fields, so these are validated once.
        self._check_query = lru_cache(128)(lambda route, query: merge_parameters(route.parameter_type, query, ()))
        self._get_cached_operation = lru_cache(128)(self._build_operation)

    async def dispatch_request(
        self, route: ImageRoute, exchange: Exchange, request_id: bytes, lease: Lease
    ) -> Response:
        query = exchange.scope["query_string"]
        # Refuse before the body is read, where that is already certain.
        if route.uses_gallery:  # its query is not cached, because a removed subject's id must not stay in memory
            require_gallery(self._settings)
            if route.path == SUBJECT_PATH:
                subject_id = exchange.scope["path"].removeprefix(SUBJECT_PREFIX)
                query = urlencode({"subject_id": subject_id}).encode() + b"&" + query
            merge_parameters(route.parameter_type, query, ())
        else:
            self._check_query(route, query)
        self._check_queue()
        form = await read_form(route, exchange, self._settings, lease)
        if form.fields or route.uses_gallery:
            operation = self._build_operation(route, query, form.fields)
        else:
            operation = self._get_cached_operation(route, query)
        parts = _select_parts(route, form)
        record_outcome = partial(
            self._metrics.record_outcome, request_id, exchange.key_name, operation.parameters.method
        )
        self._check_queue()
        self._admitted_count += 1
        try:
            outcome = await operation.execute(PoolExecutor(self._pool, lease, record_outcome, form.is_base64), parts)
        finally:
            self._admitted_count -= 1
        if outcome.problem_codes is not None:
            self._metrics.record_enrollment(exchange.key_name, outcome.problem_codes)
        if outcome.error:
            return build_error_response(outcome.error)
        headers = [(name.encode(), value.encode()) for name, value in outcome.headers.items()]
        return Response(200, [(b"content-type", route.media_type.encode()), *headers], outcome.body)

    def _check_queue(self) -> None:
        if self._admitted_count >= self._settings.workers + self._settings.queue_size:
            raise Overloaded("The queue is full.")

    def _build_operation(self, route: ImageRoute, query: bytes, fields: Sequence[Field] = ()) -> Operation[Any, Any]:
        parameters = merge_parameters(route.parameter_type, query, fields)
        if parameters.method not in self._settings.methods:
            raise InvalidParameter(f"`method`: This service runs only {', '.join(self._settings.methods)}.")
        if isinstance(parameters, RecordParameters):
            parameters = resolve_record_parameters(parameters, self._settings.quality_profile)
        return route.operation_type(parameters, renders=True)


def _quote_names(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _select_parts(route: ImageRoute, form: Form) -> Sequence[Part]:
    """A route that takes one of each part gets them in the order of `part_names`."""
    if route.repeats_parts:
        if not form.files:
            raise BadRequest(f"The form has no part named {_quote_names(route.part_names)}.")
        return form.files
    files = dict(form.files)
    if missing_names := [name for name in route.part_names if name not in files]:
        raise BadRequest(f"The form has no part named {_quote_names(missing_names)}.")
    return [(name, files[name]) for name in route.part_names]
