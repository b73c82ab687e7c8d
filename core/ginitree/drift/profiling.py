"""Making a model's profile from a sample of its training rows."""

from dataclasses import replace

import numpy as np

from ginitree.data import columns
from ginitree.data.columns import Categorical
from ginitree.data.training_set import TrainingSet
from ginitree.drift.bins import PROBABILITY_EDGES, category_bins, number_edges
from ginitree.drift.profile import FIGURES, VIEWS, Bins, category_counts
from ginitree.kernels.binning import EDGES, MISSING, UNSEEN
from ginitree.kernels.layout import Floats
from ginitree.learners.fitted import HeldOut
from ginitree.model import Model

# A larger sample would hardly change a report. See `MOST_ROWS` in comparison.py.
_SAMPLE_ROWS = 2048
# A very wide table gets a smaller one, so that profiling stays a small part of its fit.
_SAMPLE_CELLS, _LEAST_SAMPLE_ROWS = 2**20, 1024
# These are enough to show how a forest answers its own training rows.
_ANSWERED_ROWS, _SAMPLE_TREES = 1024, 32
# The votes of a small forest are coarse, so its out-of-bag rows are a poor guide to its outputs.
# With this many trees, they count for half.
_FEW_TREES = 10
# With more, a gross fault in a feature that is constant within groups could go unnoticed.
_MOST_DESIGN_EFFECT = 20.0


def profiled(model: Model, data: TrainingSet, held_out: HeldOut | None = None) -> Model:
    """The model with a profile of `data`, the set that it fitted."""
    return profiled_by(model, data.columns[: len(model.features)], data.target.groups, held_out)


def profiled_by(
    model: Model,
    given: list[columns.Column],
    groups: np.ndarray | None = None,
    held_out: HeldOut | None = None,
) -> Model:
    """The same from a column for each feature, under the model's own category codes."""
    most = min(max(_SAMPLE_CELLS // len(given), _LEAST_SAMPLE_ROWS), _SAMPLE_ROWS)
    rows = _sample(len(given[0]), most)
    by_column = np.array([columns.as_numbers(columns.take(column, rows)) for column in given])
    matrix = np.ascontiguousarray(by_column.T)
    outputs = _output_views(model, matrix, held_out)
    bins = _choose_bins(model, given, by_column, outputs)

    counts = np.repeat(bins.counts(matrix, np.empty((0, 1)))[:, None].astype(float), VIEWS, axis=1)
    for index, column in enumerate(given):
        if isinstance(column, Categorical):
            # A new row is unseen as often as a training row would be, had it been left out.
            codes = column.codes[rows]
            lone = codes[_is_lone(column, groups)[codes]]
            moved = np.bincount(bins.category_bins[bins.starts[index] + lone], minlength=MISSING)
            counts[index, 1, :MISSING] -= moved
            counts[index, 1, UNSEEN] = len(lone)
    if outputs:
        counts[-1] = _output_counts(bins, outputs, held_out)
    effects = _design_effects(bins, by_column, groups, rows)
    if model.kind == "forest":
        effects[-1] *= 1 + _FEW_TREES / model.n_trees
    table = np.column_stack([counts.reshape(len(counts), -1), effects])
    figures = bins.edges.copy(), bins.category_bins.astype(np.float64), table
    return replace(model, figures=model.figures | dict(zip(FIGURES, figures, strict=True)))


def watched_outputs(model: Model, outputs: Floats) -> Floats:
    """What `Bins.counts` takes, from the model's outputs."""
    kind = model.target_kind
    return outputs if kind.has_probabilities else kind.decide(outputs, None)[:, None]


def _sample(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _output_views(model: Model, matrix: Floats, held_out: HeldOut | None) -> list[Floats]:
    """The outputs of held-out rows, of fitted rows, and of held-out rows with half their votes.

    Held-out rows alone would not do. They were answered by other trees, whose leaves have other
    values. And fitted rows often come back, to be answered more surely than new ones.
    """
    if held_out is None and model.n_trees > 1:
        return []
    if model.combination.weights is None and model.n_trees > _SAMPLE_TREES:
        model = replace(model, trees=model.trees[:_SAMPLE_TREES])
        model.predictor.sweeper = None  # So few rows would not repay laying the trees out for it.
    own = model.outputs(matrix[_sample(len(matrix), _ANSWERED_ROWS)])
    views = [own]
    if held_out is not None:
        rows = _sample(len(held_out.rows), _SAMPLE_ROWS)
        raw = [each[rows] for each in (held_out.outputs, held_out.halved) if each is not None]
        views = [model.calibration(each) if model.calibration else each for each in raw]
        views.insert(1, own)
    return [watched_outputs(model, view) for view in views]


def _output_counts(bins: Bins, outputs: list[Floats], held_out: HeldOut | None) -> Floats:
    views = [bins.counts(np.empty((0, 0)), view)[-1].astype(np.float64) for view in outputs]
    if held_out is not None and held_out.halved is not None:
        # A whole forest has more votes than an out-of-bag row gets, and so less scatter. Each
        # doubling of the votes is taken to move the counts as the last one did.
        doublings = -np.log2(held_out.voting)
        views[2] = np.rint(views[0] + doublings * (views[0] - views[2])).clip(0)
    return np.array((views * VIEWS)[:VIEWS])


def _choose_bins(
    model: Model, given: list[columns.Column], by_column: Floats, outputs: list[Floats]
) -> Bins:
    sizes = category_counts(model)
    edges, listed = np.zeros((len(sizes), EDGES)), []
    numbers = [column for column in given if not isinstance(column, Categorical)]
    if numbers:
        ends = (np.array(list(map(end.reduce, numbers))) for end in (np.fmin, np.fmax))
        edges[:-1][sizes[:-1] < 0] = number_edges(by_column[sizes[:-1] < 0], *ends)
    for codes, size in zip(by_column, sizes, strict=False):
        if size >= 0:
            known = codes[~np.isnan(codes)].astype(np.intp)
            listed.append(category_bins(np.bincount(known, minlength=size)))
    if sizes[-1] >= 0:
        classes = outputs[0].argmax(axis=1) if outputs else np.empty(0, np.intp)
        listed.append(category_bins(np.bincount(classes, minlength=sizes[-1])))
    elif model.target_kind.has_probabilities:
        edges[-1] = PROBABILITY_EDGES
    elif outputs:
        every = np.concatenate(outputs)
        edges[-1] = number_edges(outputs[0].T, every.min(axis=0), every.max(axis=0))
    # The last entry keeps the array from being empty, which a JSON export cannot hold.
    return Bins.given(model, edges, np.concatenate([*listed, [0]]))


def _is_lone(column: Categorical, groups: np.ndarray | None) -> np.ndarray:
    """By code, whether only one row or one group has the category. The last entry is for -1."""
    places = column.codes + 1
    size = len(column.levels) + 1
    if groups is None:
        is_lone = np.bincount(places, minlength=size) == 1
    else:
        some_group = np.zeros(size, groups.dtype)
        some_group[places] = groups
        is_lone = np.bincount(places[some_group[places] != groups], minlength=size) == 0
    return np.append(is_lone[1:], False)


def _design_effects(
    bins: Bins, by_column: Floats, groups: np.ndarray | None, rows: np.ndarray
) -> Floats:
    """1 + (size of a row's group − 1) × correlation within groups, for each column.

    The correlation is measured on the bins of pairs of sampled rows from one group. The output
    gets the largest effect of any feature.
    """
    effects = np.ones(len(by_column) + 1)
    if groups is None:
        return effects
    order = np.argsort(groups[rows], kind="stable")
    is_pair = np.diff(groups[rows][order]) == 0
    first, second = order[:-1][is_pair], order[1:][is_pair]
    size = np.square(np.bincount(groups), dtype=float).sum() / len(groups)
    for index, values in enumerate(by_column if len(first) else ()):
        if bins.starts[index] < 0:
            found = np.searchsorted(bins.edges[index], values)
            apart, by_chance = np.square(found[first] - found[second]).mean(), 2 * found.var()
        else:
            found = np.nan_to_num(values + 1).astype(np.intp)
            apart = (found[first] != found[second]).mean()
            by_chance = 1 - np.square(np.bincount(found) / len(found)).sum()
        if by_chance > 0:
            effects[index] += (size - 1) * (1 - apart / by_chance)
    effects[-1] = effects.max()
    return effects.clip(1, _MOST_DESIGN_EFFECT)
