"""Each learner and each use of a model, through every interface, on tables never tuned to."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ginitree
from benchmarks.harness import QUICK, race, ratio, rounded
from benchmarks.interfaces import service
from ginitree import export
from testbed.server import strict

SIZES = (500,) if QUICK else (500, 50_000)
ROUTES = ("Library", "HTTP", "Client", "Command")
PARAMS = {
    "tree": ginitree.TreeParams,
    "forest": ginitree.ForestParams,
    "boosting": ginitree.BoostingParams,
    "auto": ginitree.AutoParams,
}
# A label, the kind of model, its params, and the job's fields for the target.
LEARNERS = [
    ("Optimal tree of depth 2", "tree", {"growth": "optimal", "max_depth": 2}, {}),
    ("Multiway tree", "tree", {"categorical_splits": "multiway"}, {}),
    ("`ctree`", "tree", {"selection": "ctree"}, {}),
    ("Monotone tree", "tree", {"monotone": {"x0": "increasing"}}, {}),
    ("Hierarchical tree", "tree", {}, {"target": "path", "task": "hierarchical"}),
    ("Survival forest", "forest", {}, {"target": "time", "task": "survival", "event": "y"}),
    ("Boosting", "boosting", {}, {}),
    ("`auto`", "auto", {}, {}),
]


def _table(folder, rows, target="y", event=None):
    """Eight numbers and two text columns, as a frame of features, the targets and a CSV file."""
    random = np.random.default_rng(rows)
    features = pd.DataFrame(random.normal(size=(rows, 8)).round(3)).add_prefix("x")
    features["shop"] = random.choice(list("abcdefghijkl"), rows)
    features["plan"] = random.choice(["basic", "plus", "pro"], rows)
    score = features.x0 + features.x1 * features.x2 + (features.shop < "e")
    y = (score + random.normal(size=rows) > 0.3).astype(int)
    path = y.map({0: "stays/", 1: "leaves/"}) + np.where(features.x3 > score / 2, "a", "b")
    time = random.exponential(np.exp(-score / 3) * 300).round() + 1
    targets = pd.DataFrame({"y": y, "path": path, "time": time})
    file = Path(folder, f"{target}-{rows}.csv")
    features.join(targets[[target, event] if event else [target]]).to_csv(file, index=False)
    return features, targets, file


def _milliseconds(contenders, rounds):
    first, *others = race(*contenders, rounds=rounds, enough=1)[0]
    return rounded(1000 * first), *(f"{rounded(1000 * t)} ({ratio(t, first)})" for t in others)


def learners():
    """Training, in ms and times the library's. That starts from a frame, and the others from CSV"""
    yield "Learner", "Rows", *ROUTES
    with service() as (server, client, command, folder):

        def contenders(rows, kind, params, fields):
            job = {"target": "y", "task": "classification", "kind": kind} | fields
            features, targets, file = _table(folder, rows, job["target"], job.get("event"))
            own = {"task": job["task"], "event": targets["y"] if "event" in job else None}
            options = [f"--{name}={value}" for name, value in job.items()]
            options += [f"--param={name}={json.dumps(value)}" for name, value in params.items()]
            return (
                lambda: ginitree.fit(
                    ginitree.TrainingSet(features, targets[job["target"]], **own),
                    PARAMS[kind](**params),
                ),
                lambda: server.train(file.read_bytes(), params=params, **job),
                lambda: client.train(file, params=params, **job),
                lambda: command("train", file, *options),
            )

        for label, *job in LEARNERS:
            race(*contenders(100, *job), rounds=1)  # Loads each one's code.
            for rows in SIZES:
                yield label, f"{rows:,}", *_milliseconds(contenders(rows, *job), 3)


def uses():
    """Using a default forest that was trained on the same number of rows, in ms"""
    yield "Work", "Rows", *ROUTES
    with service() as (server, client, command, folder):
        for rows in SIZES:
            for label, contenders in _uses(server, client, command, folder, rows).items():
                race(*contenders, rounds=1)  # Loads each one's code and model.
                yield label, f"{rows:,}", *_milliseconds(contenders, 3)


def _uses(server, client, command, folder, rows):
    features, targets, file = _table(folder, rows)
    local = ginitree.fit(ginitree.TrainingSet(features, targets["y"]), ginitree.ForestParams())
    model, out = client.train(file, "y", kind="forest").id, Path(folder, "out")
    features[:20].to_csv(few := Path(folder, "few.csv"), index=False)

    def post(route, table):
        reply = server.post(f"/v1/models/{model}/{route}", content=table.read_bytes())
        return strict(reply)

    def get(route):
        return server.get(f"/v1/models/{model}/{route}").raise_for_status()

    return {
        "Prediction sets": (
            lambda: local.answers(features, coverage=0.9),
            lambda: post("predict?coverage=0.9", file),
            lambda: client.predict(model, file, coverage=0.9),
            lambda: command("predict", model, file, "--coverage=0.9", "-o", f"{out}.csv"),
        ),
        "Reasons for 20 rows": (
            lambda: local.answers(features[:20], reasons=3),
            lambda: post("predict?reasons=3", few),
            lambda: client.predict(model, few, reasons=3),
            lambda: command("predict", model, few, "--reasons=3", "-o", f"{out}.csv"),
        ),
        "Evaluation": (
            lambda: local.evaluate(local.examples(local.encode(features), targets["y"])),
            lambda: post("evaluate", file),
            lambda: client.evaluate(model, file),
            lambda: command("evaluate", model, file),
        ),
        "Drift": (
            lambda: ginitree.measure_drift(local, features),
            lambda: post("drift", file),
            lambda: client.drift(model, file),
            lambda: command("drift", model, file),
        ),
        "Printable report": (
            lambda: export.to_report(local),
            lambda: get("report"),
            lambda: client.report(model),
            lambda: command("report", model, "-o", f"{out}.html"),
        ),
        "ONNX export": (
            lambda: export.to_onnx(local),
            lambda: get("export?format=onnx"),
            lambda: client.export(model, "onnx"),
            lambda: command("export", model, "-o", f"{out}.onnx"),
        ),
    }


TABLES = [learners, uses]
