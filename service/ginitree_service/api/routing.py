"""What the routes share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from ginitree.errors import InputError
from ginitree.params import StrictModel
from ginitree_service.api.bodies import body_chunks
from ginitree_service.services import Services
from ginitree_service.serving import LoadedModel
from ginitree_service.tables import ReadOptions, parse_json


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Service = Annotated[Services, Depends(_services)]
Ref = Annotated[
    str,
    Path(
        description="A model's id, `name` (its newest version), `name@3` or `name@alias`.",
        examples=["loans"],
    ),
]


def _loaded_model(ref: Ref, services: Service) -> LoadedModel:
    return services.serving.get(ref)


Loaded = Annotated[LoadedModel, Depends(_loaded_model)]


class TableQuery(ReadOptions, StrictModel):
    """The query of a route that takes a table. A route adds its own parameters in a subclass."""

    def read_options(self) -> ReadOptions:
        given = self.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
        return ReadOptions.model_validate(given)


class _ReadRequest(Request):
    """A request whose body has been read as JSON, whatever its Content-Type said."""

    def __init__(self, request: Request, content: bytes, document: Any) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._content = content
        self._document = document

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._document


async def _read_json(request: Request, services: Services) -> Request:
    """`curl -d` labels JSON as a form. The guard, not the label, is what keeps other sites out."""
    chunks = body_chunks(request, services.settings.max_json_bytes, "GINITREE_MAX_JSON_BYTES")
    content = b"".join([chunk async for chunk in chunks])
    # A bare NaN gets through to be a gap in a table, or to be refused by its field's name.
    document = await run_in_threadpool(parse_json, content, services.limits)
    if not isinstance(document, dict):
        raise InputError("The body must be a JSON object, in braces.")
    return _ReadRequest(request, content, document)


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            services = await _services(request)
            if self.body_field:
                request = await _read_json(request, services)
            try:
                return await handle(request)
            finally:
                # Whatever this reply tells of a new version or alias, the next predict knows too.
                services.serving.forget_refs()

        return handler


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=Route)
