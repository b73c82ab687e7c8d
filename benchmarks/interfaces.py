"""The same work through the library, plain HTTP, the client and the command line."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import ginitree
from benchmarks.harness import QUICK, generated, race, ratio, rounded
from ginitree_service.client import Client
from testbed.data import EXAMPLES, table_path
from testbed.server import COMMAND, TEXTBOOK_FOREST, Server, environment, strict

ROUTES = ["library", "HTTP, CSV", "client, CSV", "client, Parquet", "client, frame"]
ROUTES += ["command, CSV", "command, Parquet"]
ROUNDS = 1 if QUICK else 3
LARGE = 5_000 if QUICK else 100_000
FOREST = {**TEXTBOOK_FOREST, "n_estimators": 40}
UNTUNED = [("german_credit.csv", "risk", "tree", {}), ("adult.csv.gz", "income", "forest", FOREST)]


@contextmanager
def service():
    """A server, a client, a way to run commands, and a folder."""
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        url = str(server.base_url)

        def command(*words):
            # As after a usual install, modules are compiled once and not by every command.
            variables = environment(url=url, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=name)
            subprocess.run([*COMMAND, *words], env=variables, check=True, capture_output=True)

        with Client(url, progress=False) as client:
            yield server, client, command, name


@contextmanager
def bench():
    """As `service`, but with each table's label, file, kind and params in place of the folder."""
    with service() as (server, client, command, name):
        small, large = Path(name, "small.csv"), Path(name, "large.csv")
        iris = pd.read_csv(EXAMPLES / "iris.csv")
        iris.rename(columns={iris.columns[-1]: "y"}).to_csv(small, index=False)
        part = generated(LARGE)[0]
        pd.DataFrame(part.matrix).add_prefix("x").assign(y=part.y).to_csv(large, index=False)
        tables = [
            ("iris, one tree", small, "tree", {}),
            (f"{LARGE:,} × 20, 40 trees", large, "forest", FOREST),
        ]
        if not QUICK:
            for file, target, kind, params in UNTUNED:
                frame, path = read(table_path(file)), Path(name, file.removesuffix(".gz"))
                frame.rename(columns={target: "y"}).to_csv(path, index=False)
                label = "40 trees" if params else "one tree"
                tables.append((f"Untuned: {path.stem}, {label}", path, kind, params))
        yield server, client, command, tables


def fit(frame, kind, params):
    declared = ginitree.TreeParams if kind == "tree" else ginitree.ForestParams
    data = ginitree.TrainingSet(frame.drop(columns="y"), frame["y"].to_numpy())
    return ginitree.fit(data, declared(**params))


def read(path):
    return pd.read_csv(path, float_precision="round_trip")


def milliseconds(*contenders):
    race(*contenders, rounds=1)  # Loads each one's code and model.
    seconds, results = race(*contenders, rounds=ROUNDS)
    first, *others = seconds
    times = (f"{rounded(1000 * each)} ({ratio(each, first)})" for each in others)
    return [rounded(1000 * first), *times], results


def as_parquet(path):
    read(path).to_parquet(copy := path.with_suffix(".parquet"))
    return copy


def training():
    """Training, in ms and times the library's. That starts from a frame, and the others upload"""
    yield "Work", *ROUTES
    with bench() as (server, client, command, tables):

        def row(label, path, kind, params):
            frame, job = read(path), {"kind": kind, "params": params}
            options = [f"--param={name}={value}" for name, value in params.items()]
            options, parquet = ["--target=y", f"--kind={kind}", *options], as_parquet(path)
            times, (local, raw, *by_client, _, _) = milliseconds(
                lambda: fit(frame, kind, params),
                lambda: server.train(path.read_bytes(), **job),
                lambda: client.train(path, "y", **job),
                lambda: client.train(parquet, "y", **job),
                lambda: client.train(frame, "y", **job),
                lambda: command("train", path, *options),
                lambda: command("train", parquet, *options),
            )
            leaves = {raw["leaves"], *(model.leaves for model in (*by_client, client.models()[0]))}
            assert leaves == {local.summary().leaves}
            return label, *times

        yield from (row(*table) for table in tables)


def predicting():
    """Predicting, in ms and times the library's. The command starts a process, and writes CSV"""
    yield "Work", "Rows", *ROUTES
    with bench() as (server, client, command, tables):

        def rows(label, path, kind, params):
            local = fit(read(path), kind, params)
            model = client.train(path, "y", kind=kind, params=params)
            read(path)[:1].to_csv(one := path.with_name("one.csv"), index=False)
            return [row(label, file, local, model) for file in (one, path)]

        def row(label, path, local, model):
            frame, route = read(path), f"/v1/models/{model.id}/predict"
            written, parquet = path.with_name("answers.csv"), as_parquet(path)
            times, (_, raw, *by_client, _, _) = milliseconds(
                lambda: local.predict(frame),
                lambda: strict(server.post(route, content=path.read_bytes())),
                lambda: client.predict(model, path),
                lambda: client.predict(model, parquet),
                lambda: client.predict(model, frame),
                lambda: command("predict", model.id, path, "-o", written),
                lambda: command("predict", model.id, parquet, "-o", written),
            )
            answers = read(written)["prediction"].tolist()
            assert all(reply.predictions == raw["predictions"] == answers for reply in by_client)
            return label, f"{len(frame):,}", *times

        for table in tables:
            yield from rows(*table)


def starting():
    """Starting a process, in ms"""
    commands = {
        "Python alone": [sys.executable, "-c", "pass"],
        "`ginitree --help`": [*COMMAND, "--help"],
        "`ginitree train --help`": [*COMMAND, "train", "--help"],
        "`import ginitree_service.client`": [
            sys.executable,
            "-c",
            "import ginitree_service.client",
        ],
    }
    yield "Process", "Time"
    for label, words in commands.items():
        times, _ = milliseconds(lambda w=words: subprocess.run(w, check=True, capture_output=True))
        yield label, *times


TABLES = [training, predicting, starting]
