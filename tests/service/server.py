"""A real `ginitree serve`, and shorthand for talking to it."""

import json
import os
import re
import subprocess
import sys
import time

import httpx

TEXTBOOK = {"prune": "none", "smoothing": 0}
TEXTBOOK_FOREST = {"max_features": "sqrt", "calibration": "none", "smoothing": 0}
COMMAND = [sys.executable, "-m", "ginitree_service"]


def environment(**settings):
    """This process's environment, with no settings of its own but where the kernels are kept."""
    kept = {k: v for k, v in os.environ.items() if not re.match("GINITREE_(?!KERNEL_CACHE)", k)}
    # At the lowest priority a worker would starve on a busy test machine.
    settings = {"worker_nice": 0, **settings}
    return kept | {f"GINITREE_{name.upper()}": str(value) for name, value in settings.items()}


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def strict(reply, status=200):
    """A reply's JSON, which may not hold NaN or Infinity."""
    assert reply.status_code == status, reply.text

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(reply.content, parse_constant=refuse)


def refusal(reply, status=422):
    """The detail of a reply that must be a problem document."""
    problem = strict(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    assert problem["title"]
    return problem["detail"]


class Server(httpx.Client):
    def __init__(self, folder, **settings):
        super().__init__(timeout=300, trust_env=False)
        self.data_dir = folder / "data"
        self._log = folder / "log"
        self.start(**settings)

    def start(self, **settings):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--port", "0", "--data-dir", self.data_dir],
                env=environment(**settings),
                stdout=log,
                stderr=log,
            )

        def port():
            assert self.process.poll() is None, self.log
            return re.search(r"Ready at \S+:(\d+)", self.log)

        self.base_url = f"http://127.0.0.1:{eventually(port)[1]}"

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __exit__(self, *details):
        self.stop()
        super().__exit__(*details)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def worker_pid(self):
        return int(re.findall(r"as process (\d+)", self.log)[-1])

    def upload(self, content, **options):
        return strict(self.post("/v1/datasets", content=content, params=options), 201)

    def submit(self, **job):
        return strict(self.post("/v1/jobs", json=job), 202)

    def job(self, job_id, wait=0):
        return strict(self.get(f"/v1/jobs/{job_id}", params={"wait": wait}))

    def train(self, table, target="y", **job):
        """A textbook tree, unless the job says otherwise. `table` is columns, or a file's text."""
        if isinstance(table, dict):
            job["columns"] = table
        else:
            job["dataset_id"] = self.upload(table)["id"]
        job = {"target": target, "params": TEXTBOOK, **job}
        done = strict(self.post("/v1/jobs?wait=240", json=job))
        assert done["status"] == "succeeded", done["error"]
        return self.model(done["model_id"])

    def model(self, ref):
        return strict(self.get(f"/v1/models/{ref}"))

    def nodes(self, model, tree=0):
        return strict(self.get(f"/v1/models/{model['id']}/trees/{tree}"))["nodes"]

    def predict(self, model, table):
        """`table` is rows, columns, or a file's text."""
        url = f"/v1/models/{model['id'] if isinstance(model, dict) else model}/predict"
        if isinstance(table, list | dict):
            shape = "rows" if isinstance(table, list) else "columns"
            return strict(self.post(url, json={shape: table}))
        return strict(self.post(url, content=table, headers={"Content-Type": "text/csv"}))

    def labels(self, model, table):
        return self.predict(model, table)["predictions"]

    def model_file(self, model):
        (path,) = (self.data_dir / "files" / "models").glob(f"{model['id']}*")
        return path
