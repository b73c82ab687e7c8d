"""Models out of the service and into it."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from ginitree import export
from ginitree.export.json import read_json
from ginitree_service import requests
from ginitree_service.api.bodies import body_chunks
from ginitree_service.api.models import Model
from ginitree_service.api.problems import declares
from ginitree_service.api.routing import Loaded, Service, new_router
from ginitree_service.offline import recipe_of
from ginitree_service.services import Services
from ginitree_service.store.models import ModelDraft, ModelRecord
from ginitree_service.store.schema import MODEL_ID_PREFIX, new_id

router = new_router("models")

_FILES = {"json": ("application/json", "json"), "joblib": ("application/octet-stream", "joblib")}


class ExportQuery(requests.Request):
    format: Literal["json", "joblib"] = "json"


class ImportQuery(requests.Request):
    name: requests.Name = Field("imported", examples=["loans"])
    """The model becomes the next version of this name."""
    target: str | None = Field(None, min_length=1, max_length=1000)
    """The column of true answers, for evaluation. By default the export's, or else `target`."""


@router.get("/v1/models/{ref}/export", responses=declares(404, 422))
def export_model(
    loaded: Loaded, services: Service, query: Annotated[ExportQuery, Query()]
) -> Response:
    """Download a model in a form that predicts what the service does."""
    record, (media_type, suffix) = services.store.models.get(loaded.id), _FILES[query.format]
    name = quote(f"{record.name}-{record.version}.{suffix}")
    write = export.to_json if query.format == "json" else export.to_joblib
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(
        write(loaded.model, loaded.recipe.model_dump(mode="json")), 200, headers, media_type
    )


@router.post(
    "/v1/models",
    status_code=201,
    responses=declares(413, 415, 422),
    openapi_extra={
        "requestBody": {
            "description": "A model's JSON export.",
            "required": True,
            "content": {"application/json": {"schema": {"type": "object"}}},
        }
    },
)
async def import_model(
    request: Request, response: Response, services: Service, query: Annotated[ImportQuery, Query()]
) -> Model:
    """Store a JSON export, from a service or from the library, as the next version of a name."""
    chunks = body_chunks(request, services.settings.max_json_bytes, "GINITREE_MAX_JSON_BYTES")
    content = b"".join([chunk async for chunk in chunks])
    record = await run_in_threadpool(_store, content, query, services)
    response.headers["Location"] = f"/v1/models/{record.id}"
    return Model.of(record)


def _store(content: bytes, query: ImportQuery, services: Services) -> ModelRecord:
    imported = read_json(content, services.settings.model_cache_bytes)
    recipe, model_id, store = recipe_of(imported), new_id(MODEL_ID_PREFIX), services.store
    draft = ModelDraft(
        id=model_id,
        name=query.name,
        dataset_id=None,
        job_id=None,
        parent_id=None,
        summary=imported.model.summary(),
        recipe=recipe.model_copy(update={"target": query.target or recipe.target}),
        file=store.model_files.save(model_id, imported.model),
    )
    with store.database.write() as connection:
        store.models.add(connection, draft)
    return store.models.get(model_id)
