"""Learning from streams, beside river: accuracy, recovery from change, speed and memory."""

import io
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from river import forest, tree

from benchmarks import stream_sources as sources
from benchmarks.harness import Timed, race, ratio
from ginitree import Stream, StreamForestParams, StreamTreeParams, TrainingSet, TreeParams, fit
from ginitree.streaming.stream import warm_up
from testbed import split_errors
from testbed.data import load
from testbed.server import Server, memory_of, strict
from testbed.textbook import TEXTBOOK

# Each batch after the first is predicted, and then learned.
BATCH = 100
# river's forest is slow, so forests get only the start of each stream.
FOREST_ROWS, TIMED_FOREST_ROWS = 10_000, 5000
SEEDS = range(5)
GROUPS = {"tuned": sources.TUNED, "untuned": sources.UNTUNED}
PARAMS = {"tree": StreamTreeParams, "forest": StreamForestParams}
RIVER = {
    "Hoeffding tree": lambda names: tree.HoeffdingTreeClassifier(nominal_attributes=names),
    "adaptive tree": lambda names: tree.HoeffdingAdaptiveTreeClassifier(
        nominal_attributes=names, seed=0
    ),
    "adaptive forest": lambda names: forest.ARFClassifier(nominal_attributes=names, seed=0),
}
RULES = [
    ("significance", "gini"),
    ("hoeffding", "gini"),
    *product(["expected_gain", "limiting_gain"], ["gini", "error"]),
]


def _rows(name, count):
    return sources.stream(name).head(count)


def in_river(model, name, count):
    """Whether each row after the first batch was predicted rightly, and the time taken."""
    rows = _rows(name, count)
    cells = zip(*(column.tolist() for column in rows.columns.values()), strict=True)
    named = (zip(rows.columns, row, strict=True) for row in cells)
    xs = [{key: v for key, v in row if v is not None and v == v} for row in named]
    learner, ys, guesses = RIVER[model](rows.categorical or None), rows.y.tolist(), []
    began = time.perf_counter()
    for start in range(0, len(ys), BATCH):
        if start:
            guesses += map(learner.predict_one, xs[start : start + BATCH])
        for x, y in zip(xs[start : start + BATCH], ys[start : start + BATCH], strict=True):
            learner.learn_one(x, y)
    return Timed(time.perf_counter() - began, np.array(guesses, object) == rows.y[BATCH:])


def _batches(rows, size):
    """Each as a matrix if all its columns are numeric, and otherwise as named columns."""
    parts = [slice(start, start + size) for start in range(0, len(rows.y), size)]
    if rows.categorical:
        return [({n: c[part] for n, c in rows.columns.items()}, rows.y[part]) for part in parts]
    matrix = np.column_stack(list(rows.columns.values()))
    return [(matrix[part], rows.y[part]) for part in parts]


def in_ginitree(params, name, count):
    rows, guesses = _rows(name, count), []
    batches, began = _batches(rows, BATCH), time.perf_counter()
    stream = Stream(params)
    for table, y in batches:
        if stream.rows:
            guesses.append(stream.predict(table))
        stream.learn(table, y)
    return Timed(time.perf_counter() - began, np.concatenate(guesses) == rows.y[BATCH:])


def _learning_alone(params, name, count):
    """`learn` predicts each row too, for the stream's own evaluation."""
    batches, began = _batches(_rows(name, count), 1000), time.perf_counter()
    stream = Stream(params)
    for table, y in batches:
        stream.learn(table, y)
    return Timed(time.perf_counter() - began, None)


def _by_seed(kind, name, count, **params):
    runs = (in_ginitree(PARAMS[kind](random_state=seed, **params), name, count) for seed in SEEDS)
    return np.array([run.result for run in runs])


def _geometric_mean(values):
    return float(np.exp(np.log(values).mean(axis=0)))


def accuracy():
    """Accuracy: the mean of five seeds, with the worst in brackets"""
    peers = [("tree", "Hoeffding tree"), ("tree", "adaptive tree"), ("forest", "adaptive forest")]
    yield "Stream", "Tree", *(f"river's {m}" for _, m in peers[:2]), "Forest", "river's forest"
    for group, names in GROUPS.items():
        shares = []
        for name in names:
            counts = {"tree": None, "forest": FOREST_ROWS}
            ours = {kind: _by_seed(kind, name, counts[kind]).mean(axis=1) for kind in PARAMS}
            theirs = [in_river(model, name, counts[kind]).result.mean() for kind, model in peers]
            pairs = zip(peers, theirs, strict=True)
            shares.append([(1 - ours[kind].mean()) / (1 - peer) for (kind, _), peer in pairs])
            own = [f"{found.mean():.4f} ({found.min():.4f})" for found in ours.values()]
            yield name, own[0], *(f"{p:.4f}" for p in theirs[:2]), own[1], f"{theirs[2]:.4f}"
        means = [f"**{_geometric_mean(each) - 1:+.0%}**" for each in zip(*shares, strict=True)]
        yield f"**Our errors against river's, {group}**", "", *means[:2], "", means[2]


def constant_leaves():
    """Accuracy on Hyperplane of a batch tree that knows far more than the stream can"""
    yield "Noise-free rows", "Leaves", "Accuracy"
    stream, leaves = sources.stream("Hyperplane"), StreamTreeParams().max_leaf_nodes
    clean = sources.hyperplane(550_000, noise_percentage=0.0)
    later = slice(len(stream.y), None)
    data = TrainingSet({n: c[later] for n, c in clean.columns.items()}, clean.y[later] == 1)
    model = fit(data, TreeParams(**TEXTBOOK | {"max_leaf_nodes": leaves}))
    right = model.predict(stream.columns) == stream.y
    yield f"{len(data):,}", f"{leaves:,}", f"{right.mean():.4f}"


def recovery():
    """Accuracy on the 1,000 and the 3,000 rows after a sudden change: the mean of two changes"""
    yield "Stream", "Tree", "river's adaptive tree", "Forest", "river's adaptive forest"
    starts = [number * sources.CONCEPT_ROWS - BATCH for number in (1, 2)]
    count = 2 * sources.CONCEPT_ROWS + 3000

    def after(right):
        means = (np.mean([right[..., at : at + n] for at in starts]) for n in (1000, 3000))
        return " / ".join(f"{mean:.3f}" for mean in means)

    for name in sources.TUNED_CHANGES | sources.UNTUNED_CHANGES:
        cells = []
        for kind in PARAMS:
            peer = in_river(f"adaptive {kind}", name, count).result
            cells += [after(_by_seed(kind, name, count)), after(peer)]
        yield name + " (untuned)" * (name in sources.UNTUNED_CHANGES), *cells


def _rates(kind, model, count):
    yield "Stream", "river", "ginitree", "`learn` alone, 1,000 rows a batch"
    warm_up()
    for group, names in GROUPS.items():
        ratios = []
        for name in names:
            params, rows = PARAMS[kind](), len(_rows(name, count).y)
            (theirs, *ours), _ = race(
                lambda name=name: in_river(model, name, count),
                lambda name=name, params=params: in_ginitree(params, name, count),
                lambda name=name, params=params: _learning_alone(params, name, count),
                rounds=5,
                enough=0.5,
            )
            ratios.append([theirs / seconds for seconds in ours])
            cells = (f"{rows / seconds:,.0f} ({ratio(theirs, seconds)})" for seconds in ours)
            yield name, f"{rows / theirs:,.0f}", *cells
        means = (f"**{_geometric_mean(each):.1f}×**" for each in zip(*ratios, strict=True))
        yield f"**Geometric mean, {group}**", "", *means


def tree_rate():
    """Rows a second of one tree, beside river's Hoeffding tree"""
    yield from _rates("tree", "Hoeffding tree", None)


def forest_rate():
    """Rows a second of ten trees on the first 5,000 rows, beside river's adaptive forest"""
    yield from _rates("forest", "adaptive forest", TIMED_FOREST_ROWS)


def rules():
    """A tree's accuracy under each split rule, with its default delta"""
    yield "`split_rule`", "`criterion`", *sources.TUNED
    for rule, criterion in RULES:
        found = (
            _by_seed("tree", n, None, split_rule=rule, criterion=criterion) for n in sources.TUNED
        )
        yield f"`{rule}`", f"`{criterion}`", *(f"{right.mean():.3f}" for right in found)


def error_rates():
    """With delta 0.1 and no ties, of 100 streams: wrong splits / splits"""
    yield "`split_rule`", "`criterion`", "Close rivals", "Weaker rivals"
    for rule, criterion in RULES:
        params = {"split_rule": rule, "criterion": criterion, "delta": 0.1, "window": 1000}
        counts = (
            split_errors.wrong_and_split(chances, 100, 40_960, **params)
            for chances in (split_errors.CLOSE, split_errors.WEAKER)
        )
        yield f"`{rule}`", f"`{criterion}`", *(f"{wrong} / {split}" for wrong, split in counts)


def noise():
    """The share of 500 tests under `significance` that split pure noise, at delta 0.2 / 0.01"""
    yield "Classes' shares", "20 rows", "500 rows"
    for shares in ([0.5, 0.5], [0.95, 0.05], [0.2] * 5):
        cells = (
            [split_errors.splits_on_noise(500, rows, shares, delta) / 500 for delta in (0.2, 0.01)]
            for rows in (20, 500)
        )
        yield ", ".join(map(str, shares)), *(f"{high:.3f} / {low:.3f}" for high, low in cells)


def _started(server, name, **fields):
    strict(server.post("/v1/streams", json={"name": name, "target": "y", **fields}), 201)
    return f"/v1/streams/{name}"


def _parquet(frame):
    frame.to_parquet(file := io.BytesIO(), index=False)
    return file.getvalue()


def over_http():
    """Rows a second over HTTP: one client, 100 batches of 1,000 rows, until all are learned"""
    yield "Table", "Format", "Tree", "Forest", "Tree, waiting for each batch"
    formats = {"CSV": lambda frame: frame.to_csv(index=False).encode(), "Parquet": _parquet}
    with TemporaryDirectory() as folder, Server(Path(folder)) as server:
        for name, (form, write) in product(["adult", "letter", "flights"], formats.items()):
            columns, y = load(name)
            frame = pd.DataFrame(columns | {"y": y}).drop(columns="tailnum", errors="ignore")
            frame = frame.convert_dtypes()
            rows = np.arange(101_000).reshape(-1, 1000) % len(frame)
            first, *bodies = (write(frame.iloc[part]) for part in rows)
            rates = []
            for kind, wait in (("tree", 0), ("forest", 0), ("tree", 60)):
                url = _started(server, f"{name}-{form}-{kind}-{wait}", kind=kind)
                strict(server.post(f"{url}/rows?wait=240", content=first))
                began = time.perf_counter()
                for number, body in enumerate(bodies):
                    key = {"Idempotency-Key": str(number)}
                    server.post(
                        f"{url}/rows?wait={wait}", content=body, headers=key
                    ).raise_for_status()
                assert strict(server.get(f"{url}?wait=60"))["rows"] == rows.size
                rates.append(f"{100_000 / (time.perf_counter() - began):,.0f}")
                server.delete(url)
            yield name, form, *rates


def memory():
    """MiB while a forest learns 10 million noisy rows of 10 features over HTTP"""
    yield "Million rows", "Worker", "API", "The stream's files", "Leaves", "Changes", "Accuracy"
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder, Server(Path(folder)) as server:
        url = _started(server, "large", kind="forest")
        for millions in range(1, 11):
            for _ in range(10):
                x = random.random((100_000, 10))
                y = (x[:, :5].sum(axis=1) > 2.5) ^ (random.random(len(x)) < 0.1)
                frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
                found = strict(server.post(f"{url}/rows?wait=240", content=_parquet(frame)))
            files = sum(file.stat().st_size for file in server.data_dir.glob("files/streams/*"))
            sizes = [memory_of(pid, "VmRSS") for pid in (server.worker_pid, server.process.pid)]
            yield (
                millions,
                *(f"{size / 2**20:.0f}" for size in (*sizes, files)),
                f"{found['leaves']:,}",
                found["changes"],
                f"{found['evaluation']['history'][-1]['accuracy']:.3f}",
            )


TABLES = [
    *(accuracy, constant_leaves, recovery, tree_rate, forest_rate),
    *(rules, error_rates, noise, over_http, memory),
]
