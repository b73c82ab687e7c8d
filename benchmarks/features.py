"""Each learner and each use of a model, through every interface, on tables never tuned to."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import ginitree
from benchmarks.files import finish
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


def searches():
    """Jobs that fit a default tree many times, in ms and times the library's"""
    yield "Work", "Rows", *ROUTES
    with service() as (server, client, command, folder):
        for rows in SIZES:
            for label, contenders in _searches(server, client, command, folder, rows).items():
                if rows == SIZES[0]:
                    race(*contenders, rounds=1)  # Loads each one's code.
                yield label, f"{rows:,}", *_milliseconds(contenders, 3)


def _searches(server, client, command, folder, rows):
    features, targets, file = _table(folder, rows)
    search = {"space": {"max_depth": [3, 6]}}

    def data():
        return ginitree.TrainingSet(features, targets["y"])

    def job(**fields):
        finish(server, dataset_id=server.upload(file.read_bytes())["id"], target="y", **fields)

    return {
        "Cross-validation": (
            lambda: ginitree.cross_validate(data()),
            lambda: job(type="cross_validate"),
            lambda: client.cross_validate(file, "y"),
            lambda: command("cross-validate", file, "--target=y"),
        ),
        "Tuning, two settings": (
            lambda: ginitree.tune(data(), search),
            lambda: job(type="tune", search=search),
            lambda: client.tune(file, "y", search),
            lambda: command("tune", file, "--target=y", "--vary=max_depth=[3,6]"),
        ),
    }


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
    data = ginitree.TrainingSet(features, targets["y"])
    local, local_tree = ginitree.fit(data, ginitree.ForestParams()), ginitree.fit(data)
    model, out = client.train(file, "y", kind="forest").id, Path(folder, "out")
    tree, booster = client.train(file, "y").id, Path(folder, "booster.txt")
    features[:20].to_csv(few := Path(folder, "few.csv"), index=False)
    numbers = lightgbm.Dataset(features.select_dtypes("number"), targets["y"])
    lightgbm.train({"objective": "binary", "verbose": -1}, numbers).save_model(booster)

    def examples(fitted):
        return fitted.examples(fitted.encode(features), targets["y"])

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
            lambda: local.evaluate(examples(local)),
            lambda: post("evaluate", file),
            lambda: client.evaluate(model, file),
            lambda: command("evaluate", model, file),
        ),
        "Comparison with a tree": (
            lambda: ginitree.compare(local_tree, examples(local_tree), local, examples(local)),
            lambda: strict(
                server.post(
                    f"/v1/comparisons?baseline={tree}&candidate={model}", content=file.read_bytes()
                )
            ),
            lambda: client.compare(tree, model, file),
            lambda: command("compare", tree, model, file),
        ),
        "Decision rule": (
            lambda: local.decided(min_recall=0.9),
            lambda: strict(
                server.post(f"/v1/models/{model}/decision", json={"min_recall": 0.9}), 201
            ),
            lambda: client.decide(model, min_recall=0.9),
            lambda: command("decide", model, "--min-recall=0.9"),
        ),
        "Split report of a root": (
            lambda: local.node_report(data, 0, 0),
            lambda: get("trees/0/nodes/0/splits"),
            lambda: client.node_splits(model),
            lambda: command("splits", model),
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
        "SQL export of a tree": (
            lambda: export.to_sql(local_tree),
            lambda: server.get(f"/v1/models/{tree}/export?format=sql").raise_for_status(),
            lambda: client.export(tree, "sql"),
            lambda: command("export", tree, "-o", f"{out}.sql"),
        ),
        "Importing 100 LightGBM trees": (
            lambda: ginitree.import_model(booster),
            lambda: strict(server.post("/v1/models?name=other", content=booster.read_bytes()), 201),
            lambda: client.publish(booster, "other"),
            lambda: command("publish", booster, "--name=other"),
        ),
    }


TABLES = [learners, searches, uses]
