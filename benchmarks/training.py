"""Training and batch prediction in process. Our time includes checking and ranking the columns."""

from functools import partial

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import THREADS, accuracy, brief, predict, race, ratio, table
from ginitree import ForestParams, TreeParams, fit
from tests.core.support import TEXTBOOK, TEXTBOOK_FOREST

try:
    from sklearnex.ensemble import RandomForestClassifier as OneDalForest
except ImportError:  # It is built only for x86.
    OneDalForest = None

NAMES = ("100k × 20", "30k × 50, 10 classes", "letter", "adult", "flights")


def ours(train, params, threads=THREADS):
    return lambda: fit(train.training_set(), params, threads=threads)


def versus(name, params, peer, threads, rounds=3):
    train, test = table(name)
    (mine, theirs), (model, _) = race(
        ours(train, params, threads), partial(peer.fit, train.matrix, train.y), rounds=rounds
    )
    return (
        f"{brief(mine)} ({accuracy(predict(model, test), test)})",
        f"{brief(theirs)} ({accuracy(peer.predict(test.matrix), test)})",
        ratio(theirs, mine),
    )


def full_tree():
    """A full tree on one thread: seconds (held-out accuracy)"""
    yield "Table", "ginitree", "scikit-learn", "Ratio"
    for name in NAMES:
        yield name, *versus(name, TreeParams(**TEXTBOOK), DecisionTreeClassifier(), 1)


def forest():
    """A forest of 40 full trees on two threads: seconds (held-out accuracy)"""
    yield "Table", "Task", "ginitree", "scikit-learn", "Ratio", "oneDAL (binned)", "Ratio"
    params = ForestParams(n_estimators=40, self_evaluation=False, **TEXTBOOK_FOREST)
    for name in NAMES:
        train, test = table(name)
        peers = [(RandomForestClassifier(40, n_jobs=THREADS), train.matrix, test.matrix)]
        if OneDalForest:
            peers.append((OneDalForest(40, n_jobs=THREADS), train.filled, test.filled))
        fits = [partial(peer.fit, matrix, train.y) for peer, matrix, _ in peers]
        (mine, *theirs), (model, *_) = race(ours(train, params), *fits)
        row = [name, "fit", f"{brief(mine)} ({accuracy(predict(model, test), test)})"]
        for seconds, (peer, _, unseen) in zip(theirs, peers, strict=True):
            row += [
                f"{brief(seconds)} ({accuracy(peer.predict(unseen), test)})",
                ratio(seconds, mine),
            ]
        yield row
        predictions = [partial(peer.predict_proba, matrix) for peer, matrix, _ in peers]
        own = partial(model.predict_proba, train.columns, THREADS)
        (mine, *theirs), _ = race(own, *predictions, rounds=5)
        cells = [cell for seconds in theirs for cell in (brief(seconds), ratio(seconds, mine))]
        yield name, "predict", brief(mine), *cells


def defaults():
    """Everyone's defaults on two threads; ours tune, calibrate and evaluate: seconds (accuracy)"""
    yield "Table", "Kind", "ginitree", "scikit-learn", "Ratio"
    for name in ("20k × 20", *NAMES):
        yield name, "tree", *versus(name, TreeParams(), DecisionTreeClassifier(), THREADS)
        peer, rounds = (
            RandomForestClassifier(n_jobs=THREADS),
            1 if name in (NAMES[0], "flights") else 3,
        )
        yield name, "forest", *versus(name, ForestParams(), peer, THREADS, rounds)


TABLES = (full_tree, forest, defaults)
