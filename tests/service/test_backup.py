"""Restoring a backup, and opening what an earlier version stored."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.service.durability import SPREAD, long_forest, outcome, parts_started
from tests.service.server import COMMAND, Server, environment, eventually, strict

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("data-*.tar.gz"))
TABLE = {"x": [1, 2, 8, 9], "y": list("aabb")}


def back_up(server, target):
    command = [*COMMAND, "backup", target, "--data-dir", server.data_dir]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def test_a_backup_of_a_working_service_restores_its_models_and_finishes_its_jobs(tmp_path, noise):
    with Server(tmp_path / "lost", threads=1, **SPREAD) as server:
        model = server.train(TABLE, name="kept")
        strict(server.put("/v1/models/kept/aliases/live", json={"version": 1}))
        job = server.submit(**long_forest(server, noise, 80))
        eventually(lambda: "grow.2" in parts_started(server, job))
        with server.worker_paused():
            assert back_up(server, tmp_path / "restored" / "data").returncode == 0
        assert "exists" in back_up(server, tmp_path / "restored" / "data").stderr
        expected = outcome(server, job, server.files)
    shutil.rmtree(tmp_path / "lost")

    with Server(tmp_path / "restored", worker_timeout_seconds=2) as server:
        assert server.model("kept@live") == {**model, "aliases": ["live"]}
        assert server.labels("kept@live", TABLE) == TABLE["y"]
        assert not server.job(job["id"])["finished_at"]
        assert outcome(server, job, server.files) == expected


def includes(found, recorded):
    """A later version may add fields."""
    if isinstance(recorded, dict):
        return all(key in found and includes(found[key], value) for key, value in recorded.items())
    if isinstance(recorded, list):
        return len(found) == len(recorded) and all(map(includes, found, recorded))
    return found == (pytest.approx(recorded) if isinstance(recorded, float) else recorded)


def test_there_is_a_stored_data_folder():
    assert FIXTURES


@pytest.mark.parametrize("archive", FIXTURES, ids=lambda path: path.name)
def test_a_stored_data_folder_opens_and_answers_as_it_did(archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    recorded = json.loads((tmp_path / "recorded.json").read_text())
    with Server(tmp_path) as server:
        for request, answer in recorded["answers"]:
            assert includes(strict(server.request(**request)), answer), request
        for url, text in recorded["downloads"].items():
            assert server.get(url).text == text
        assert server.job(recorded["queued"], wait=120)["result"] == {"name": "tree", "version": 2}
