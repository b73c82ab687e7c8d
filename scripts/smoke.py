"""Starts a command that serves ginitree, then trains and predicts through it.

It uses only the standard library, so it shows what an installation can do by itself.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

IRIS = Path(__file__).parent.parent / "examples" / "iris.csv"


def read_until_ready(server: subprocess.Popen[str]) -> str:
    log = ""
    for line in server.stdout or ():
        print(line, end="")
        log += line
        if "Ready at" in line:
            return log
    sys.exit("The server ended before it was ready.")


def train_and_predict(port: int, key: str | None) -> None:
    def post(path: str, body: str, key: str | None = key, expected: int = 200) -> Any:
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", path, body, {"Authorization": f"Bearer {key}"} if key else {})
        reply = connection.getresponse()
        content = json.load(reply)
        if reply.status != expected:
            sys.exit(f"{path} answered {reply.status}: {content}")
        return content

    if key:
        post("/v1/datasets", IRIS.read_text(), key=None, expected=401)
    dataset = post("/v1/datasets", IRIS.read_text(), expected=201)
    for kind in ("tree", "forest"):
        job = {"dataset_id": dataset["id"], "target": "species", "kind": kind, "name": kind}
        post("/v1/jobs?wait=100", json.dumps(job))
        answers = post(f"/v1/models/{kind}/predict", IRIS.read_text())["predictions"]
        if answers[::50] != ["setosa", "versicolor", "virginica"]:
            sys.exit(f"The {kind} predicted {answers[::50]}.")
        print(f"A {kind} trained and predicted.")


def open_console(port: int) -> None:
    for path in ("/", "/console/vendor/libraries.js", "/console/examples/loans.csv"):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("GET", path)
        if (status := connection.getresponse().status) != 200:
            sys.exit(f"{path} answered {status}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiled", action="store_true", help="fail if the server compiles")
    parser.add_argument("--probe", help="a JSON list: a command that must succeed once it is ready")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    with subprocess.Popen(
        arguments.command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as server:
        try:
            log = read_until_ready(server)
            if arguments.compiled and "Compiling" in log:
                sys.exit("The kernels were compiled again at start.")
            (port,) = re.findall(r"Ready at \S+:(\d+)", log)
            train_and_predict(int(port), next(iter(re.findall(r"Bearer (\S+)", log)), None))
            open_console(int(port))
            if arguments.probe:
                subprocess.run(json.loads(arguments.probe), check=True)
                print("The health check passed.")
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


if __name__ == "__main__":
    main()
