"""Timing, and the tables that are timed."""

import sys
import time
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_classification

from ginitree import Categorical, TrainingSet
from ginitree.columns import as_numbers, recode, take
from tests.core.support import load

THREADS = 2
QUICK = "--quick" in sys.argv


def race(*contenders, rounds=3):
    """Each one's median seconds over interleaved rounds, and its last result."""
    seconds, results = [[] for _ in contenders], [None] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            results[index] = contender()
            seconds[index].append(time.perf_counter() - start)
    return [float(np.median(times)) for times in seconds], results


def brief(number):
    return np.format_float_positional(number, 3, fractional=False, trim="-")


def ratio(theirs, ours):
    return f"{theirs / ours:.1f}×"


class Part(NamedTuple):
    """The same rows for everyone: categories are codes, marked as such only for us."""

    columns: object
    matrix: np.ndarray
    y: np.ndarray

    def training_set(self, **options):
        return TrainingSet(self.columns, self.y, **options)

    @property
    def filled(self):
        """For peers that take no gaps."""
        return np.nan_to_num(self.matrix, nan=-1)


def generated(rows, features=20, classes=2):
    """Continuous features, half of them informative, and 5% of labels at random."""
    matrix, y = make_classification(
        rows + 20_000,
        features,
        n_informative=features // 2,
        n_classes=classes,
        flip_y=0.05,
        random_state=1,
    )
    return [Part(matrix[part], matrix[part], y[part]) for part in (slice(rows), slice(rows, None))]


def real(name):
    """Four fifths of a table to train on, and a fifth to test."""
    data = TrainingSet(*load(name))
    held_out = np.random.RandomState(0).permutation(len(data)) % 5 == 0
    parts = []
    for rows in (~held_out, held_out):
        columns = {f.name: take(c, rows) for f, c in zip(data.features, data.columns, strict=True)}
        matrix = np.column_stack([as_numbers(column) for column in columns.values()])
        parts.append(Part(columns, matrix, data.target.labels[rows].astype(int)))
    return parts


def table(name):
    shapes = {
        "100k × 20": (100_000,),
        "20k × 20": (20_000,),
        "30k × 50, 10 classes": (30_000, 50, 10),
    }
    return generated(*shapes[name]) if name in shapes else real(name)


def predict(model, part):
    """Categories that only the test rows have count as missing, without the warning."""
    columns = part.columns
    if isinstance(columns, dict):
        columns = {
            f.name: recode(c, f.categories) if isinstance(c := columns[f.name], Categorical) else c
            for f in model.features
        }
    return model.predict(columns)


def accuracy(predicted, part):
    return f"{np.mean(predicted == part.y):.3f}"
