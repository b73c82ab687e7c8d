"""The streams that `streams.py` learns. The synthetic ones come from river's generators."""

from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from river.datasets import synth

from testbed.data import load

# The rows of each concept, in a stream that changes suddenly.
CONCEPT_ROWS = 10_000


class Rows(NamedTuple):
    columns: dict[str, np.ndarray]  # Numbers as float64 with NaN, and categories as objects.
    y: np.ndarray

    @property
    def categorical(self):
        return [name for name, column in self.columns.items() if column.dtype == object]

    def head(self, rows):
        return Rows({name: column[:rows] for name, column in self.columns.items()}, self.y[:rows])


def _real(name, shuffled=False):
    columns, y = load(name)
    columns.pop("tailnum", None)
    order = np.random.default_rng(0).permutation(len(y)) if shuffled else slice(None)
    return Rows({name: column[order] for name, column in columns.items()}, y[order]).head(50_000)


def _drawn(*generators, rows=50_000, categorical=()):
    """So many rows from each generator in turn."""
    xs, ys = zip(*chain(*(islice(each, rows) for each in generators)), strict=True)
    columns = {
        str(name): np.array([str(x[name]) for x in xs], object)
        if name in categorical
        else np.array([x[name] for x in xs], float)
        for name in xs[0]
    }
    return Rows(columns, np.array(ys, int))


def _agrawal(*functions, seed, **options):
    concepts = (synth.Agrawal(f, seed + f, perturbation=0.05) for f in functions)
    return _drawn(*concepts, categorical=("elevel", "car", "zipcode"), **options)


def _sea(*variants, seed, **options):
    return _drawn(*(synth.SEA(v, noise=0.1, seed=seed + v) for v in variants), **options)


def _random_trees(*seeds, **options):
    shape = {"n_num_features": 5, "n_cat_features": 0, "max_tree_depth": 6, "first_leaf_level": 3}
    return _drawn(*(synth.RandomTree(seed, seed, **shape) for seed in seeds), **options)


def _sines(*functions, seed, **options):
    concepts = (synth.Sine(f, seed + f, has_noise=True) for f in functions)
    return _drawn(*concepts, **options)


def hyperplane(rows=50_000, **options):
    return _drawn(synth.Hyperplane(103, n_features=10, **options), rows=rows)


# The defaults were chosen on these.
TUNED = {
    "adult": lambda: _real("adult"),
    "letter": lambda: _real("letter"),
    "flights": lambda: _real("flights"),
    "Agrawal 3": lambda: _agrawal(2, seed=1),
    "SEA 1": lambda: _sea(0, seed=1),
}
TUNED_CHANGES = {
    "Agrawal 1, 3, 5": lambda: _agrawal(0, 2, 4, seed=10, rows=CONCEPT_ROWS),
    "SEA 3, 4, 1": lambda: _sea(2, 3, 0, seed=10, rows=CONCEPT_ROWS),
}
# These were not looked at until the defaults were fixed.
UNTUNED = {
    "churn": lambda: _real("churn"),
    "wine_quality": lambda: _real("wine_quality", shuffled=True),
    "Agrawal 7": lambda: _agrawal(6, seed=101),
    "Random RBF": lambda: _drawn(synth.RandomRBF(101, 102, n_classes=4, n_features=10)),
    "Hyperplane": hyperplane,
}
UNTUNED_CHANGES = {
    "Agrawal 2, 6, 4": lambda: _agrawal(1, 5, 3, seed=110, rows=CONCEPT_ROWS),
    "Sine 1, 2, 3": lambda: _sines(0, 1, 2, seed=110, rows=CONCEPT_ROWS),
    "Random trees": lambda: _random_trees(111, 112, 113, rows=CONCEPT_ROWS),
}


@cache
def stream(name):
    return (TUNED | TUNED_CHANGES | UNTUNED | UNTUNED_CHANGES)[name]()
