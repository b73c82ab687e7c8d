"""The web console: static files that use only the public API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

# In a checkout the examples are links to examples/. The wheel holds the files themselves.
_files = StaticFiles(directory=Path(__file__).parent / "static", follow_symlink=True)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Browsers ask again each time, so an upgrade never mixes old modules with new ones.
    "Cache-Control": "no-cache",
}


@router.api_route("/console/{path:path}", methods=["GET", "HEAD"])
async def console_file(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.api_route("/", methods=["GET", "HEAD"])
async def console_page(request: Request) -> Response:
    return await console_file("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def docs_page(request: Request) -> Response:
    return await console_file("docs.html", request)
