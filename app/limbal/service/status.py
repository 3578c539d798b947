"""The routes that take no upload, as a FastAPI application: information, probes, metrics and pages."""

import asyncio
from functools import cache
from http import HTTPStatus
from typing import Any

import fastapi
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Scope

from limbal import __version__
from limbal.errors import Overloaded
from limbal.schemas.options import FORMATS, MAX_SIDE
from limbal.schemas.quality import resolve_limits
from limbal.schemas.service import Info, Status
from limbal.service.metrics import Metrics
from limbal.service.openapi import build_openapi_document, describe_problems
from limbal.service.pages import add_pages
from limbal.service.responses import Response, build_status_response
from limbal.service.subjects import add_subject_routes
from limbal.workers.pool import WorkerPool

PUBLISHED_LIMITS = {
    "max_request_bytes",
    "max_pixels",
    "max_batch_images",
    "queue_size",
    "upload_timeout_seconds",
    "deadline_seconds",
}
# Exchange.send_response writes these itself.
REPLACED_HEADERS = (b"content-length", b"cache-control")


def create_status_app(pool: WorkerPool, metrics: Metrics) -> fastapi.FastAPI:
    settings = pool.settings
    app = fastapi.FastAPI(
        title="Limbal",
        summary="Iris segmentation: masks, circles, eyelids, quality verdicts and records.",
        version=__version__,
        openapi_url=None,
        servers=[{"url": "."}],
        redirect_slashes=False,  # a redirect would lose the gateway's prefix
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    info = Info(
        version=__version__,
        methods=settings.methods,
        weights=pool.weights_name,
        models=pool.model_hashes,
        formats=list(FORMATS),
        limits=settings.model_dump(include=PUBLISHED_LIMITS) | {"max_side": MAX_SIDE},
        quality_profile=settings.quality_profile,
        quality_thresholds=resolve_limits(settings.quality_profile, settings.quality),
        gallery=bool(settings.gallery),
    )
    get_document = cache(lambda: build_openapi_document(app, has_api_keys=bool(settings.api_keys)))

    @app.exception_handler(HTTPException)
    async def propagate_error(_: fastapi.Request, error: HTTPException) -> Any:
        raise error

    @app.get("/v1/info", responses=describe_problems(401))
    async def get_info() -> Info:
        """The version, methods, loaded weights, formats, limits and quality thresholds."""
        return info

    @app.get("/healthz")
    async def check_liveness() -> Status:
        """The process is alive."""
        return Status()

    @app.get("/readyz", responses=describe_problems(503))
    async def check_readiness() -> Status:
        """At least one worker is running."""
        if not pool.workers:
            raise Overloaded("No worker is running.")
        return Status()

    @app.get("/metrics", response_class=PlainTextResponse, responses=describe_problems(401))
    async def get_metrics() -> fastapi.Response:
        """Prometheus text."""
        return fastapi.Response(metrics.format_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/openapi.json", include_in_schema=False)
    async def get_openapi_document() -> fastapi.Response:
        return fastapi.responses.JSONResponse(get_document())

    add_subject_routes(app, pool)
    add_pages(app)
    return app


async def collect_response(app: ASGIApp, scope: Scope) -> Response:
    """Run a request without its body. The application's exceptions propagate, except those of its router."""
    messages: list[Message] = []

    async def collect_message(message: Message) -> None:
        messages.append(message)

    try:
        await app(scope, asyncio.get_running_loop().create_future, collect_message)
    except HTTPException as error:
        headers = [(name.encode(), value.encode()) for name, value in (error.headers or {}).items()]
        return build_status_response(HTTPStatus(error.status_code), headers)
    start, *body = messages
    headers = [(name, value) for name, value in start["headers"] if name not in REPLACED_HEADERS]
    return Response(start["status"], headers, [message["body"] for message in body])
