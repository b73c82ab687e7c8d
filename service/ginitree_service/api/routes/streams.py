"""Streams."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Path, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from ginitree.data.ids import left_out_warnings
from ginitree.errors import InputError
from ginitree.threads import stop_if_asked
from ginitree_service.api.http.bodies import Upload, receive_table
from ginitree_service.api.http.idempotency import IdempotencyKey
from ginitree_service.api.http.pages import ListWindow
from ginitree_service.api.http.problems import declares
from ginitree_service.api.http.routing import Service, TableQuery, new_router
from ginitree_service.api.http.table_schemas import TABLE_BODY
from ginitree_service.api.http.turns import end_turn
from ginitree_service.api.routes.models import model_reply
from ginitree_service.api.services import Services
from ginitree_service.errors import ConflictError, UnavailableError
from ginitree_service.jobs.streams.intake import Source
from ginitree_service.jobs.streams.request import StreamRequest
from ginitree_service.schemas.models import Model
from ginitree_service.schemas.streams import Stream, StreamPage, StreamReceipt
from ginitree_service.store.idempotency import content_digest
from ginitree_service.store.streams import Receipt, StreamRecord

router = new_router("streams")

StreamName = Annotated[str, Path(description="The stream's name.", examples=["clicks"])]
Wait = Annotated[
    float,
    Field(
        ge=0, le=3600, description="Hold the reply up to this many seconds, until rows are learned."
    ),
]

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.25
_OPTIONAL_TABLE = {"requestBody": {**TABLE_BODY["requestBody"], "required": False}}


class RowsQuery(TableQuery):
    dataset_id: str | None = Field(None, description="A stored dataset, in place of a body.")
    wait: Wait = 0


def _fields(record: StreamRecord) -> dict[str, Any]:
    recipe = (
        record.reading["recipe"] if record.reading else {"features": [], "rules": [], "ids": []}
    )
    types = {rule["name"]: rule["type"] for rule in recipe["rules"]}
    warnings = [*left_out_warnings(recipe["ids"]), *record.summary["warnings"]]
    if record.publishing_error:
        warnings.append(f"The latest version was not published: {record.publishing_error}")
    return {
        **record.request,
        **dict(record),
        **record.summary,
        "rows_waiting": record.accepted - record.learned,
        "features": {name: types.get(name) for name in recipe["features"]},
        "warnings": warnings,
    }


@router.post("/v1/streams", status_code=201, responses=declares(409, 413, 415, 422))
def create_stream(
    stream: StreamRequest,
    response: Response,
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> Stream:
    """Make a stream. Its first rows will settle the columns and their types."""
    services.streams.create(stream, idempotency_key)
    response.headers["Location"] = f"/v1/streams/{quote(stream.name)}"
    return Stream.model_validate(_fields(services.store.streams.get(stream.name)))


@router.get("/v1/streams", responses=declares(422))
def list_streams(services: Service, window: ListWindow) -> StreamPage:
    """List the streams."""
    records, total = services.store.streams.page(window.offset, window.limit)
    items = [Stream.model_validate(_fields(record)) for record in records]
    return StreamPage(items=items, **window.paged(total))


@router.get("/v1/streams/{name}", responses=declares(404, 422))
async def get_stream(
    name: StreamName, services: Service, wait: Annotated[Wait, Query()] = 0
) -> Stream:
    """Get a stream's progress, size and accuracy. `wait` waits for the rows that it has now."""
    record = await run_in_threadpool(services.store.streams.get, name)
    record = await _once_learned(services, record, record.accepted, wait)
    if record.version:  # The next prediction must know of any version that this reply names.
        services.model_cache.forget_refs()
    return Stream.model_validate(_fields(record))


@router.post(
    "/v1/streams/{name}/rows",
    status_code=202,
    response_description="The rows are stored, and will be learned.",
    responses={
        200: {"model": StreamReceipt, "description": "The rows have been learned."},
        **declares(404, 409, 413, 415, 422, 429),
    },
    openapi_extra=_OPTIONAL_TABLE,
)
async def add_stream_rows(
    name: StreamName,
    request: Request,
    response: Response,
    services: Service,
    query: Annotated[RowsQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> StreamReceipt:
    """Add a table's rows to a stream. Each is learned once, in order.

    If any row cannot be read, the whole table is refused. An Idempotency-Key lasts for a day.
    """
    async with receive_table(request, services) as upload:
        before, receipt, record = await run_in_threadpool(
            _accept, name, upload, query, idempotency_key, services
        )
    del upload
    await end_turn()
    record = await _once_learned(services, record, receipt.last_row, query.wait)
    if query.wait and record.learned >= receipt.last_row:
        response.status_code = 200
    if record.version != before.version:
        services.model_cache.forget_refs()
    fields = _fields(record)
    warnings = list(dict.fromkeys([*receipt.warnings, *fields["warnings"]]))
    return StreamReceipt.model_validate({**fields, **receipt._asdict(), "warnings": warnings})


def _accept(
    name: str, upload: Upload, query: RowsQuery, key: str | None, services: Services
) -> tuple[StreamRecord, Receipt, StreamRecord]:
    """The stream before, the receipt, and the stream after."""
    intake, options, streams = services.streams, query.read_options(), services.store.streams
    given, before = options.model_dump(exclude_none=True), streams.get(name)
    if query.dataset_id is not None and (upload.size or given):
        raise InputError(
            "dataset_id names a table that has been read. Send it without a body or options for "
            "reading.",
            parameter="dataset_id",
        )

    def read() -> Source:
        if query.dataset_id is not None:
            return intake.of_dataset(query.dataset_id)
        return intake.of_table(upload.read(options, services.limits))

    def as_given() -> object:
        return [query.dataset_id, content_digest(upload.content), given]

    return before, *intake.accept(before, read, key, as_given, query.wait > 0)


@router.post("/v1/streams/{name}/publish", status_code=201, responses=declares(404, 409, 422))
async def publish_stream(
    name: StreamName,
    response: Response,
    services: Service,
    wait: Annotated[Wait, Query()] = 300,
    idempotency_key: IdempotencyKey = None,
) -> Model:
    """Make the next version of the stream's name, from all the rows that it has been sent.

    If that takes longer than `wait`, the reply is 503, and the version is made later.
    """
    streams = services.store.streams
    record = await run_in_threadpool(streams.get, name)
    version_id = await run_in_threadpool(services.streams.ask_for_version, record, idempotency_key)
    await _until(services, lambda: any(streams.outcome(version_id)), wait)
    model_id, refusal = await run_in_threadpool(streams.outcome, version_id)
    if refusal:
        raise ConflictError(refusal, code="name_taken")
    if model_id is None:
        error = (await run_in_threadpool(streams.get, name)).error
        raise UnavailableError(
            f"{error or 'No worker has learned all the rows yet.'} The version will be made once "
            "they are learned. The same request with the same Idempotency-Key waits for it again."
        )
    services.model_cache.forget_refs()
    response.headers["Location"] = f"/v1/models/{model_id}"
    return model_reply(await run_in_threadpool(services.store.models.get, model_id))


@router.delete("/v1/streams/{name}", status_code=204, responses=declares(404, 422))
def delete_stream(name: StreamName, services: Service) -> None:
    """Delete a stream, with any rows that it has not learned. Its versions stay."""
    services.store.streams.delete(name)


async def _once_learned(
    services: Services, record: StreamRecord, rows: int, seconds: float
) -> StreamRecord:
    if not seconds or record.learned >= rows:
        return record
    await _until(services, partial(services.store.streams.has_learned, record.id, rows), seconds)
    return await run_in_threadpool(services.store.streams.get, record.name)


async def _until(services: Services, is_done: Callable[[], bool], seconds: float) -> None:
    """Also returns when the time is up, or the service stops."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds and not services.stopping.is_set():
        stop_if_asked()
        await asyncio.sleep(min(max(waited / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE))
        if await run_in_threadpool(is_done):
            return
