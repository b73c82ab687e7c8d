"""Prediction, the hot path."""

import io
import json
import re
from itertools import accumulate
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from ginitree import Prediction
from ginitree.columns import Label
from ginitree.schemas import Schema
from ginitree_service.api.accept import Output, preferred
from ginitree_service.api.bodies import Upload, receive_table
from ginitree_service.api.problems import declares
from ginitree_service.api.routing import Ref, Service, TableQuery
from ginitree_service.api.table_schemas import TABLE_BODY, table_reply
from ginitree_service.services import Services
from ginitree_service.serving import LoadedModel, Unseen
from ginitree_service.tables import MEDIA_TYPES, ResultFormat, read_table, write_table

# Not `new_router`, whose routes make the next prediction look its ref up again.
router = APIRouter(tags=["predict"])

PREDICT_PATH = re.compile(r"/v1/models/([^/]+)/predict")

_JSON = "application/json"
_PLAIN_JSON = (b"application/json", b"application/json; charset=utf-8")

# Up to here a request takes about a millisecond, and may hold up the event loop.
_SMALL_BYTES = 32_768
_SMALL_BYTES_TIMES_TREES = 4_000_000
# Proxies commonly allow a reply 4 KiB of headers.
_WARNING_HEADER_BYTES = 3000


class Predictions(Schema):
    """One answer for each row, in the rows' order."""

    model_id: str = Field(examples=["mdl_7d793037a0760186574b"])
    """The version that answered."""
    classes: list[Label] | None = Field(examples=[["no", "yes"]])
    """Null for regression."""
    predictions: list[Label] = Field(examples=[["yes"]])
    probabilities: list[list[float]] | None = Field(examples=[[[0.0, 1.0]]])
    """`probabilities[i][k]` is that of `classes[k]` in row i. Null for regression."""
    warnings: list[str] = Field(examples=[[]])
    """Unseen categories, absent columns, and choices made in reading the table."""


class UnseenQuery(TableQuery):
    unseen: Unseen | None = Field(
        None,
        description="Whether a category not seen in training is a gap or an error. By default, "
        "the model's parameter of this name.",
    )


class PredictQuery(UnseenQuery):
    output: Output | None = Field(
        None, description="The reply's format. By default the one that `Accept` names, or JSON."
    )


@router.post(
    "/v1/models/{ref}/predict",
    response_model=Predictions,
    responses={**table_reply("csv", "arrow", "parquet"), **declares(404, 413, 415, 422)},
    openapi_extra=TABLE_BODY,
)
async def predict(
    ref: Ref, request: Request, services: Service, query: Annotated[PredictQuery, Query()]
) -> Response:
    """Predict each row of a table. Columns are matched by name, and extra ones are ignored.

    A reply that is a file has the columns `prediction` and `probability_<class>`. Its headers
    `Ginitree-Model-Id` and `Ginitree-Warnings` (a JSON list) hold the rest.
    """
    serving, options, threads = services.serving, query.read_options(), services.settings.threads
    loaded = serving.at_hand(ref) or await run_in_threadpool(serving.get, ref)
    output = query.output or preferred(request.headers.get("accept", ""))

    def answer(upload: Upload) -> Response:
        predicted = loaded.predict(upload.read(options, services.limits), query.unseen, threads)
        if output == "json":
            return Response(_as_json(loaded, *predicted), media_type=_JSON)
        return _as_file(loaded, *predicted, output)

    async with receive_table(request, services) as upload:
        return await run_in_threadpool(answer, upload)


class FastLane:
    """Answers small JSON predictions by a loaded model, ahead of the framework.

    Routing, dependencies and a thread would cost several times the prediction. Every other request
    goes on to the route above, which also loads the model for the next one.
    """

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._serving = services.serving
        self._limits = services.limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loaded = self._model_if_small(scope)
        if loaded is None:
            return await self._app(scope, receive, send)
        message = await receive()
        body = message.get("body", b"")
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        if message["type"] == "http.disconnect":
            return None
        # A file labelled as JSON, a gzipped one above all, may be far more work than its size.
        if body.startswith((b"{", b"[")):
            reply = self._answer(loaded, body)
        else:
            reply = await run_in_threadpool(self._answer, loaded, body)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})

    def _answer(self, loaded: LoadedModel, body: bytes) -> bytes:
        table = read_table(body, content_type=_JSON, limits=self._limits)
        return _as_json(loaded, *loaded.predict(table))

    def _model_if_small(self, scope: Scope) -> LoadedModel | None:
        found = PREDICT_PATH.fullmatch(scope["path"])
        if not found or scope["method"] != "POST" or scope["query_string"]:
            return None
        headers = dict(scope["headers"])
        if preferred(headers.get(b"accept", b"").decode("latin-1")) != "json":
            return None
        size = int(headers.get(b"content-length", 0))
        plain = headers.get(b"content-type") in _PLAIN_JSON and b"content-encoding" not in headers
        loaded = self._serving.at_hand(found[1]) if plain and 0 < size <= _SMALL_BYTES else None
        return loaded if loaded and size * loaded.trees <= _SMALL_BYTES_TIMES_TREES else None


def prediction_fields(
    loaded: LoadedModel, prediction: Prediction, warnings: list[str]
) -> dict[str, Any]:
    """`Predictions`, for orjson to write straight from the arrays."""
    labels, values = loaded.labels_as_json, prediction.values
    return {
        "model_id": loaded.id,
        "classes": labels,
        "predictions": values if labels is None else [labels[k] for k in values.tolist()],
        "probabilities": prediction.probabilities,
        "warnings": warnings,
    }


def _as_json(loaded: LoadedModel, prediction: Prediction, warnings: list[str]) -> bytes:
    reply = prediction_fields(loaded, prediction, warnings)
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)


def _as_file(
    loaded: LoadedModel, prediction: Prediction, warnings: list[str], output: ResultFormat
) -> Response:
    content = io.BytesIO()
    write_table([loaded.answer_columns(prediction)], content, output)
    # json.dumps escapes all but printable ASCII, so a user's text cannot break out of the header.
    sizes = accumulate(len(json.dumps(warning)) for warning in warnings)
    shown = warnings[: sum(size <= _WARNING_HEADER_BYTES for size in sizes)]
    if len(shown) < len(warnings):
        shown.append(f"Further warnings, which a JSON reply lists: {len(warnings) - len(shown)}.")
    headers = {"Ginitree-Model-Id": loaded.id, "Ginitree-Warnings": json.dumps(shown)}
    return Response(content.getvalue(), headers=headers, media_type=MEDIA_TYPES[output])
