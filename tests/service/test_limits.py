import gzip

import pytest

from tests.service.server import Server, eventually, refusal

BIG = b"x\n" + b"1\n" * 600_000


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("small"),
        max_bytes=1_000_000,
        max_json_bytes="10kB",
        max_columns=5,
        max_queued_jobs=1,
        worker_jobs=1,
        threads=1,
        model_cache_bytes=1,
    ) as server:
        yield server


@pytest.mark.parametrize(
    "way",
    [
        {"content": BIG},
        {"content": [BIG]},
        {"content": gzip.compress(BIG)},
        {"content": gzip.compress(BIG), "headers": {"Content-Encoding": "gzip"}},
        {"files": {"file": BIG}},
    ],
    ids=["declared", "chunked", "gz", "encoded", "multipart"],
)
def test_a_body_past_the_limit_is_refused(small, way):
    assert "max_bytes" in refusal(small.post("/v1/datasets", **way), 413).lower()


def test_a_json_request_past_its_limit_is_refused(small):
    reply = small.post("/v1/impurity", json={"children": [[1, 2]] * 5000})
    assert "GINITREE_MAX_JSON_BYTES" in refusal(reply, 413)


def test_the_readers_limits_are_settings(small):
    job = {"rows": [dict.fromkeys("abcdey", 1)], "target": "y"}
    assert "columns" in refusal(small.post("/v1/jobs", json=job), 413)


def test_a_full_queue_refuses_a_job_and_keeps_nothing_of_it(small, endless):
    running = small.submit(**endless(small))
    eventually(lambda: small.job(running["id"])["status"] == "running")
    job = {"rows": [{"x": 1, "y": "a"}], "target": "y"}
    waiting = small.submit(**job)
    files = set(small.data_dir.rglob("*.parquet"))
    refusal(small.post("/v1/jobs", json=job), 429)
    assert set(small.data_dir.rglob("*.parquet")) == files
    small.post(f"/v1/jobs/{running['id']}/cancel")
    assert small.job(waiting["id"], wait=60)["status"] == "succeeded"


def test_a_full_cache_keeps_only_the_model_last_used(small):
    first, second = (small.train({"x": [1], "y": [label]}) for label in "ab")
    for model in (first, second):
        small.predict(model, [{"x": 1}])
        small.model_file(model).unlink()
    assert small.labels(second, [{"x": 1}]) == ["b"]
    reply = small.post(f"/v1/models/{first['id']}/predict", json={"rows": [{"x": 1}]})
    assert "is missing" in refusal(reply, 500)


def test_the_number_of_threads_does_not_change_a_model(small, api, noise):
    job = {"kind": "forest", "params": {"n_estimators": 31}}
    # The second is large enough for threads to be used at all.
    for table in ({"x": list(range(60)), "y": [n % 3 for n in range(60)]}, noise):
        one, many = (server.model_file(server.train(table, **job)) for server in (small, api))
        assert one.read_bytes() == many.read_bytes()
