"""Starting, stopping and crashing."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.server import (
    COMMAND,
    TEXTBOOK_FOREST,
    Server,
    environment,
    eventually,
    strict,
)

TABLE = {"x": [1, 2, 8, 9], "y": list("aabb")}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A server that these tests may kill, and must leave running."""
    with Server(tmp_path_factory.mktemp("own"), threads=1, worker_jobs=1) as server:
        yield server


def test_a_crash_loses_nothing_and_its_job_ends_with_the_one_right_model(own, noise):
    model = own.train(TABLE, name="kept")
    strict(own.put("/v1/models/kept/aliases/live", json={"version": 1}))
    params = {**TEXTBOOK_FOREST, "n_estimators": 400, "max_depth": 8}
    job = {"dataset_id": own.upload(noise)["id"], "target": "y", "kind": "forest", "params": params}
    interrupted, waiting = own.submit(**job, name="twin"), own.submit(**job, name="twin")
    assert eventually(lambda: own.job(interrupted["id"])["progress"]) < 1
    own.process.kill()
    own.process.wait()

    # The new worker can start only if the old one has followed its parent.
    own.start(worker_jobs=1)
    assert own.labels("kept@live", TABLE) == TABLE["y"]
    assert own.model("kept") == {**model, "aliases": ["live"]}
    ended = [own.job(each["id"], wait=200) for each in (interrupted, waiting)]
    twins = strict(own.get("/v1/models?name=twin"))["items"]
    assert sorted(twin["id"] for twin in twins) == sorted(each["model_id"] for each in ended)
    assert own.model_file(twins[0]).read_bytes() == own.model_file(twins[1]).read_bytes()


def test_a_job_that_keeps_losing_its_worker_fails_and_the_queue_goes_on(own, endless):
    job = own.submit(**endless(own))
    seen = 0
    for _ in range(4):
        # Progress is kept over a crash, so only a worker that has the job again can add to it.
        eventually(lambda seen=seen: own.job(job["id"])["progress"] > seen)
        pid = own.worker_pid
        os.kill(pid, signal.SIGKILL)
        seen = own.job(job["id"], wait=0.1)["progress"]
        eventually(lambda pid=pid: own.worker_pid != pid)
    assert "stopped 4 times" in own.job(job["id"], wait=60)["error"]
    own.train(TABLE)


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["serve", "--port", "0"], {}, "Another `ginitree serve`"),
        (["serve", "--port", "{port}"], {}, "--port"),
        (["serve"], {"threads": "many"}, "GINITREE_THREADS"),
        (["worker", "--name", "serve"], {}, "already running"),
    ],
)
def test_a_start_that_cannot_work_says_why(own, arguments, settings, words):
    command = [*COMMAND, *(word.format(port=own.base_url.port) for word in arguments)]
    env = environment(data_dir=own.data_dir, **settings)
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert words in ended.stderr
    assert "Traceback" not in ended.stderr


def test_sigterm_answers_waiting_requests_and_takes_the_worker_along(tmp_path, endless):
    with Server(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.post, "/v1/jobs?wait=200", json=endless(server))
        eventually(lambda: strict(server.get("/v1/jobs?status=running"))["items"])
        assert server.stop() == 0
        assert strict(waiting.result(), 202)["status"] == "running"
        with pytest.raises(ProcessLookupError):
            os.kill(server.worker_pid, 0)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "serve" in ended.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "pydantic", "sqlalchemy", "fastapi"}
