"""The service through HTTP: starting, a small job, and predictions beside a peer."""

import json
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import accuracy, brief, generated, race, ratio
from benchmarks.onnx_peer import NAMES
from tests.data import EXAMPLES
from tests.service.server import TEXTBOOK_FOREST, Server, strict


@contextmanager
def service():
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), worker_nice=19) as server:
        yield server


@contextmanager
def onnx_service(forest, sample):
    with tempfile.NamedTemporaryFile() as file, socket.create_server(("127.0.0.1", 0)) as probe:
        model = to_onnx(forest, sample.astype(np.float32), options={"zipmap": False})
        Path(file.name).write_bytes(model.SerializeToString())
        port = probe.getsockname()[1]
        probe.close()
        command = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.onnx_peer:create_app"]
        command += ["--port", str(port), "--log-level", "error"]
        with subprocess.Popen(command, env=os.environ | {"MODEL": file.name}) as process:
            try:
                transport = httpx.HTTPTransport(retries=9)
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{port}", transport=transport
                ) as client:
                    yield client, process.pid
            finally:
                process.terminate()


def requests_a_second(port, path, body, seconds=2.0, connections=8):
    """A bare client, so that the server is what is measured."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    request, done = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body, 0
    with selectors.DefaultSelector() as selector:
        for _ in range(connections):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, bytearray())
            connection.sendall(request)
        start = time.perf_counter()
        while selector.get_map():
            for key, _ in selector.select():
                reply = key.data
                reply += key.fileobj.recv(1 << 20)
                header = re.match(
                    rb"HTTP/1.1 (\d+).*?content-length: (\d+).*?\r\n\r\n", reply, re.S
                )
                if header and len(reply) == header.end() + int(header[2]):
                    assert header[1] == b"200", reply
                    done += 1
                    reply.clear()
                    if time.perf_counter() < start + seconds:
                        key.fileobj.sendall(request)
                    else:
                        selector.unregister(key.fileobj)
                        key.fileobj.close()
    return done / (time.perf_counter() - start)


def pin(pid, core):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def predictions():
    """JSON requests a second, 100 trees, 20 features, 8 connections, each server on one core"""
    yield "Rows", "ginitree", "FastAPI with ONNX Runtime", "Ratio"
    train, test = generated(10_000)
    forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(train.matrix, train.y)
    columns = dict(zip(NAMES, train.matrix.T.tolist(), strict=True)) | {"y": train.y.tolist()}
    rows = [dict(zip(NAMES, row, strict=True)) for row in test.matrix.tolist()]
    cores = os.sched_getaffinity(0)
    with service() as server, onnx_service(forest, train.matrix[:1]) as (peer, peer_pid):
        server.train(columns, name="forest", kind="forest", params=TEXTBOOK_FOREST)
        routes = [(server, "/v1/models/forest/predict"), (peer, "/predict")]
        answers = [strict(client.post(path, json={"rows": rows})) for client, path in routes]
        pin(server.process.pid, min(cores))
        pin(peer_pid, min(cores))
        os.sched_setaffinity(0, {max(cores)})
        try:
            for count in (1, 1000):
                body = json.dumps({"rows": rows[:count]}).encode()
                rates = [
                    [requests_a_second(client.base_url.port, path, body) for client, path in routes]
                    for _ in range(3)
                ]
                mine, theirs = np.median(rates, axis=0)
                yield count, brief(mine), brief(theirs), ratio(mine, theirs)
        finally:
            os.sched_setaffinity(0, cores)
    yield "Accuracy", *(accuracy(np.array(answer["predictions"]), test) for answer in answers), ""


def waiting():
    """Seconds that a user waits"""
    yield "For", "Median", "Slowest"

    def row(label, action, rounds):
        seconds = [race(action, rounds=1)[0][0] for _ in range(rounds)]
        return label, brief(np.median(seconds)), brief(max(seconds))

    def start():
        with service():
            pass

    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, GINITREE_KERNEL_CACHE=cache),
    ):
        yield row("The first start and stop, with compiling", start, 1)
        yield row("A later start and stop", start, 5)
    with service() as server:
        iris = (EXAMPLES / "iris.csv").read_text()
        for kind in ("tree", "forest"):
            yield row(
                f"iris, from upload to a finished default {kind}",
                lambda kind=kind: server.train(iris, "species", kind=kind, params={}),
                9,
            )


TABLES = (predictions, waiting)
