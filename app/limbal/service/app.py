"""What every request passes through: its id, the access policy, routing, the last resort for errors, the metrics."""

import asyncio
import logging
import random
import re
import time
from contextlib import suppress
from http import HTTPStatus

from starlette.types import Receive, Scope, Send

from limbal.errors import LimbalError, Overloaded, format_traceback
from limbal.service.access import AccessPolicy
from limbal.service.dispatch import Dispatcher
from limbal.service.exchange import DISCONNECT_MESSAGE, Exchange
from limbal.service.logs import LogWriter
from limbal.service.metrics import Metrics, identify_request
from limbal.service.responses import Response, build_error_response, build_status_response
from limbal.service.routes import IMAGE_ROUTES, SUBJECT_PATH, SUBJECT_PREFIX
from limbal.service.status import collect_response, create_status_app
from limbal.workers.memory import Lease
from limbal.workers.pool import WorkerPool

REQUEST_ID = re.compile(rb"[\x20-\x7e]{1,128}")
CLIENT_CLOSED_REQUEST = 499  # nginx's status, for the log and the metrics

logger = logging.getLogger("limbal")


def _get_route_path(scope: Scope) -> str:
    """The path without a subject's id, which must reach neither the log nor the metrics."""
    path: str = scope["path"]
    return SUBJECT_PATH if path.startswith(SUBJECT_PREFIX) else path


class Application:
    """The ASGI application. It serves the image routes itself, without middleware, and leaves the others to FastAPI."""

    def __init__(self, pool: WorkerPool, log_writer: LogWriter) -> None:
        self.metrics = Metrics(pool, log_writer)
        self._budget = pool.budget
        self._policy = AccessPolicy(pool.settings)
        self._dispatcher = Dispatcher(pool, self.metrics)
        self._status_app = create_status_app(pool, self.metrics)
        self._image_routes = {route.path: route for route in IMAGE_ROUTES}
        self._known_paths = {getattr(route, "path", "") for route in (*IMAGE_ROUTES, *self._status_app.routes)}
        self._read_lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()
        exchange, lease = Exchange(scope, receive, send, self._read_lock), Lease(self._budget)
        request_id = exchange.headers.get(b"x-request-id")
        if not request_id or not REQUEST_ID.fullmatch(request_id):
            request_id = b"%032x" % random.getrandbits(128)
        status = CLIENT_CLOSED_REQUEST
        with suppress(asyncio.CancelledError):
            try:
                response = await self._build_response(exchange, request_id, lease)
                headers = [(b"x-request-id", request_id), *self._policy.build_cors_headers(exchange)]
                await exchange.send_response(response, headers)
                status = response.status
            finally:
                lease.release()
                route = path if (path := _get_route_path(scope)) in self._known_paths else "other"
                self.metrics.record_request(
                    request_id, exchange.key_name, route, status, time.perf_counter() - start_time
                )
            if exchange.has_unread_body:
                await exchange.discard_body()

    async def _build_response(self, exchange: Exchange, request_id: bytes, lease: Lease) -> Response:
        try:
            if preflight_response := self._policy.check_request(exchange):
                return preflight_response
            route, is_post = self._image_routes.get(_get_route_path(exchange.scope)), exchange.scope["method"] == "POST"
            if route is None or (route.path == SUBJECT_PATH and not is_post):
                return await collect_response(self._status_app, exchange.scope)
            if not is_post:
                return build_status_response(HTTPStatus.METHOD_NOT_ALLOWED, [(b"allow", b"POST")])
            return await self._dispatcher.dispatch_request(route, exchange, request_id, lease)
        except LimbalError as error:
            # A traceback can form a reference cycle, which would keep the upload in memory.
            return build_error_response(error.with_traceback(None))
        except asyncio.CancelledError as cancellation:
            if DISCONNECT_MESSAGE in cancellation.args:
                raise
            return build_error_response(Overloaded("The service shut down before the request finished."))
        except Exception as error:
            fields = identify_request(request_id, exchange.key_name) | {"trace": format_traceback(error)}
            logger.error("request failed", extra={"fields": fields})
            return build_error_response(LimbalError("An internal error stopped the request."))
