"""The service through HTTP: starting, a small job, and predictions beside peers."""

import os
import re
import selectors
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks import wire
from benchmarks.harness import QUICK, accuracy, generated, race, ratio, rounded
from benchmarks.onnx_peer import NAMES
from benchmarks.peer_servers import mlflow_server, mlserver_server, onnx_server
from testbed.data import EXAMPLES
from testbed.server import TEXTBOOK_FOREST, Server, strict

ONNX = "FastAPI with ONNX Runtime"
PEERS = {ONNX: (onnx_server, "/predict")}
if not QUICK:
    PEERS["MLServer"] = (mlserver_server, "/v2/models/forest/infer")
    PEERS["MLflow"] = (mlflow_server, "/invocations")

PREDICT, INFER = "/v1/models/forest/predict", "/v2/models/forest/infer"
INVOCATIONS = "/v1/models/forest/invocations"
USUAL = {ONNX: wire.ROWS, "MLServer": wire.V2_MATRIX, "MLflow": wire.SPLIT}
# Our path and format, the numbers of rows, and what each peer is sent. No peer takes binary data.
REQUESTS = {
    "JSON rows": (PREDICT, wire.ROWS, (1, 1000), USUAL),
    "Arrow": (PREDICT, wire.ARROW_STREAM, (1000,), USUAL),
    "V2 JSON matrix": (INFER, wire.V2_MATRIX, (1, 1000), {"MLServer": wire.V2_MATRIX}),
    "V2 JSON columns": (INFER, wire.V2_COLUMNS, (1, 1000), {"MLServer": wire.V2_COLUMNS}),
    "V2 binary matrix": (INFER, wire.V2_BINARY, (1, 1000), {"MLServer": wire.V2_MATRIX}),
    "MLflow split": (INVOCATIONS, wire.SPLIT, (1, 1000), {"MLflow": wire.SPLIT}),
    "MLflow records": (INVOCATIONS, wire.RECORDS, (1, 1000), {"MLflow": wire.RECORDS}),
}


@contextmanager
def service(**settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), **settings) as server,
    ):
        yield server


def requests_a_second(client, path, body, headers, seconds=0.1 if QUICK else 1.0, connections=8):
    """A bare client, so that the server is what is measured."""
    port, done = client.base_url.port, 0
    headers = {"Host": f"127.0.0.1:{port}", "Content-Length": len(body), **headers}
    if key := client.headers.get("Authorization"):
        headers["Authorization"] = key
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    request = f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body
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
                reply += (received := key.fileobj.recv(1 << 20))
                assert received, "the server closed the connection"
                header = re.match(
                    rb"HTTP/1.1 (\d+).*?\ncontent-length: (\d+).*?\r\n\r\n", reply, re.S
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


def measure(routes, test, count, connections=8):
    """Each route's median rate over interleaved rounds, and its accuracy in that same format."""
    # First, so that it also warms each server up.
    scores = []
    for client, path, form in routes:
        body, headers = form.write(test.matrix)
        reply = client.post(path, content=body, headers=headers).raise_for_status()
        scores.append(accuracy(np.array(form.read(reply)), test))
    requests = [(client, path, *form.write(test.matrix[:count])) for client, path, form in routes]
    rates = [
        [requests_a_second(*r, connections=connections) for r in requests]
        for _ in range(1 if QUICK else 3)
    ]
    return zip(np.median(rates, axis=0), scores, strict=True)


@contextmanager
def servers(names):
    """Ours and these peers on one core, with this process on another, and rows to send."""
    train, test = generated(1000 if QUICK else 10_000)
    forest = RandomForestClassifier(random_state=0).fit(train.matrix, train.y)
    columns = dict(zip(NAMES, train.matrix.T.tolist(), strict=True)) | {"y": train.y.tolist()}
    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        # As in production: a key is checked, and every request is counted in the metrics.
        server = stack.enter_context(service(api_key="benchmark", threads=1))
        server.headers["Authorization"] = "Bearer benchmark"
        server.train(columns, name="forest", kind="forest", params=TEXTBOOK_FOREST)
        peers = {
            name: (stack.enter_context(PEERS[name][0](forest, min(cores))), PEERS[name][1])
            for name in names
        }
        pin(server.process.pid, min(cores))
        os.sched_setaffinity(0, {max(cores)})
        stack.callback(os.sched_setaffinity, 0, cores)
        yield server, peers, test


def json_rows():
    """Requests a second, with drift counted. Each server has 100 trees and one core"""
    yield "Rows", "Connections", "ginitree", "Peer", "Its rate", "Ratio"
    cases = [(1, 8, ONNX), (1, 1, ONNX), (1000, 8, ONNX if QUICK else "MLServer")]
    with servers({name for *_, name in cases}) as (server, peers, test):
        for count, connections, name in cases:
            routes = [(server, PREDICT, wire.ROWS), (*peers[name], USUAL[name])]
            (ours, _), (theirs, _) = measure(routes, test, count, connections)
            yield (
                f"{count:,}",
                connections,
                rounded(ours),
                name,
                rounded(theirs),
                ratio(ours, theirs),
            )
        assert strict(server.get("/v1/models/forest/drift"))["rows"] > len(test.y)


def predictions():
    """Requests a second, 100 trees, 20 features, 8 connections, each server on one core"""
    yield "Request", "Rows", "ginitree", "Accuracy", "Peer", "Its rate", "Its accuracy", "Ratio"
    with servers(PEERS) as (server, peers, test):
        for label, (path, form, counts, sent) in REQUESTS.items():
            rivals = {name: (*peers[name], sent[name]) for name in sent if name in peers}
            for count in counts:
                (rate, score), *others = measure(
                    [(server, path, form), *rivals.values()], test, count
                )
                ours = label, f"{count:,}", rounded(rate), score
                for name, (its_rate, its_score) in zip(rivals, others, strict=True):
                    yield *ours, name, rounded(its_rate), its_score, ratio(rate, its_rate)
                if not rivals:
                    yield *ours, "", "", "", ""


def waiting():
    """Seconds that a user waits"""
    yield "For", "Median", "Slowest"

    def row(label, action, rounds):
        seconds = [race(action, rounds=1)[0][0] for _ in range(rounds)]
        return label, rounded(np.median(seconds)), rounded(max(seconds))

    def start():
        with service():
            pass

    with (
        tempfile.TemporaryDirectory() as cache,
        # As after a usual install, modules are compiled once and not by every start.
        patch.dict(
            os.environ,
            GINITREE_KERNEL_CACHE=cache,
            PYTHONDONTWRITEBYTECODE="",
            PYTHONPYCACHEPREFIX=cache,
        ),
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


TABLES = (json_rows, predictions, waiting)
