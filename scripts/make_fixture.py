"""Stores a small data folder, and what it answers, for every later version to open.

Run `python -m scripts.make_fixture` for each release that changes what is stored. Never remake the
archive of a version that has been released.
"""

import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.data import EXAMPLES
from tests.service.server import Server, strict

ROWS = [
    {"island": "Dream", "bill_length_mm": 49.5, "body_mass_g": 3800, "sex": "male"},
    {"island": "Biscoe", "bill_length_mm": None, "body_mass_g": 5000, "sex": None},
]
LEARNING = {"target": "species", "features": list(ROWS[0])}
MODELS = {
    "tree": LEARNING,
    "forest": LEARNING | {"kind": "forest", "params": {"n_estimators": 5}},
    "mass": {"target": "body_mass_g", "features": ["island", "sex"], "task": "regression"},
}


def fill(server: Server) -> dict[str, object]:
    dataset_id = server.upload((EXAMPLES / "penguins.csv").read_text())["id"]
    requests: list[dict[str, object]] = [{"method": "GET", "url": f"/v1/datasets/{dataset_id}"}]
    for name, job in MODELS.items():
        done = server.job(server.submit(dataset_id=dataset_id, name=name, **job)["id"], wait=120)
        strict(server.put(f"/v1/models/{name}/aliases/live", json={"version": 1}))
        url = f"/v1/models/{name}@live"
        requests += [
            {"method": "GET", "url": f"/v1/jobs/{done['id']}"},
            {"method": "GET", "url": url},
            {"method": "GET", "url": f"{url}/importance"},
            {"method": "POST", "url": f"{url}/predict", "json": {"rows": ROWS}},
        ]
    answers = [(request, strict(server.request(**request))) for request in requests]
    server.stop()
    server.start(run_jobs=False)
    queued = server.submit(dataset_id=dataset_id, name="tree", **LEARNING)
    return {"answers": answers, "queued": queued["id"]}


def main() -> None:
    archive = Path(__file__).parents[1] / f"tests/fixtures/data-{version('ginitree')}.tar.gz"
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        with Server(Path(folder)) as server:
            Path(folder, "recorded.json").write_text(json.dumps(fill(server)))
        with tarfile.open(archive, "w:gz") as files:
            for pattern in ("recorded.json", "data/catalogue.db*", "data/files", "data/*.key"):
                for path in Path(folder).glob(pattern):
                    files.add(path, path.relative_to(folder))
    print(f"Wrote {archive}, of {archive.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
