"""The capture page and the API reference. Their links are relative, so they work under any path prefix."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

STATIC_DIRECTORY = Path(__file__).with_name("static")
# The browser enforces that images go to no other origin, and that no text is parsed as markup or script.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
PAGE_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Permissions-Policy": "camera=(self), microphone=()",
    "X-Content-Type-Options": "nosniff",
}


def add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def get_capture_page() -> Response:
        return FileResponse(STATIC_DIRECTORY / "index.html", headers=PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def get_api_reference() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Limbal API",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/docs/", include_in_schema=False)
    async def redirect_to_api_reference() -> Response:
        return RedirectResponse("../docs")

    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
