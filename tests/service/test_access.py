import re

import pytest
from fastapi.routing import iter_route_contexts

from ginitree_service.access import load_access
from ginitree_service.api.app import Api
from ginitree_service.settings import Settings
from ginitree_service.store import Store
from tests.service.server import Server, refusal, strict

HEALTH = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
OPEN = {*HEALTH, "/openapi.json", "/docs", "/", "/console/{path:path}"}
ROUTES = sorted(
    (method, route.path)
    for route in iter_route_contexts(Api().routes)
    for method in route.methods
    if method != "HEAD"
)
FULL, PREDICT_ONLY = "full-key", "predict-key"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def statuses(server, headers):
    return {
        (method, path): server.request(
            method, re.sub("{.*?}", "index.html", path), headers=headers
        ).status_code
        for method, path in ROUTES
    }


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with Server(folder, api_key=FULL, predict_api_key=PREDICT_ONLY) as server:
        yield server


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), {"Authorization": f"Basic {FULL}"}])
def test_no_route_is_open_without_a_key_but_health_and_the_description(locked, headers):
    assert statuses(locked, headers) == {r: 200 if r[1] in OPEN else 401 for r in ROUTES}


def test_the_full_key_opens_every_route(locked):
    assert not {401, 403} & set(statuses(locked, bearer(FULL)).values())
    assert FULL not in locked.log


def test_the_predict_key_only_predicts(locked):
    found = statuses(locked, bearer(PREDICT_ONLY))
    allowed = {path for (_, path), status in found.items() if status != 403} - OPEN
    # The other protocols' routes only predict, or say what a model takes.
    assert {path for path in allowed if not re.match("/v2|.*/(invocations|ping)$", path)} == {
        "/v1/models/{ref}/predict"
    }


@pytest.mark.parametrize(
    "path", ["/console/../v1/models", "/console/%2e%2e/__init__.py", "//metrics"]
)
def test_an_open_path_leads_to_nothing_else(locked, path):
    assert locked.get("/", extensions={"target": path.encode()}).status_code in (401, 404)


def test_a_loaded_model_still_needs_the_key(locked):
    job = {"rows": [{"x": 1, "y": "a"}], "target": "y", "name": "m"}
    strict(locked.post("/v1/jobs?wait=60", json=job, headers=bearer(FULL)))
    body = {"rows": [{"x": 1}]}
    strict(locked.post("/v1/models/m/predict", json=body, headers=bearer(PREDICT_ONLY)))
    reply = locked.post("/v1/models/m/predict", json=body)
    assert "Authorization" in refusal(reply, 401)
    assert reply.headers["www-authenticate"] == "Bearer"


def test_beyond_loopback_a_key_is_made_once_and_stored_hashed(tmp_path, capsys):
    settings = Settings(host="0.0.0.0", data_dir=tmp_path)
    store = Store(settings)
    load_access(settings, store.database)
    (key,) = re.findall(rb"Bearer (\S+)", capsys.readouterr().err.encode())

    again = load_access(settings, store.database)
    replaced = load_access(Settings(host="0.0.0.0", api_key="mine"), store.database)
    store.close()
    assert not capsys.readouterr().err
    assert (again.needs_key, again.scope_of(key), replaced.scope_of(key)) == (True, "full", None)
    assert not any(key in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_without_a_key_a_foreign_host_or_origin_is_refused_everywhere(api, headers):
    assert set(statuses(api, headers).values()) == {403}


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_without_a_key_the_services_own_pages_are_let_in(api, host):
    strict(api.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"}))
