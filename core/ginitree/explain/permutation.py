"""Importance by shuffling: what a model loses without a feature, and what noise would score."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np

from ginitree.data import columns, sampling
from ginitree.data.copies import with_copies_grouped
from ginitree.data.folds import most_folds, outer_splits
from ginitree.data.training_set import TrainingSet
from ginitree.errors import InputError, suggestion
from ginitree.evaluation.metrics import standard_error
from ginitree.evaluation.validation import refit
from ginitree.explain.importance import error_of_sum, mean_and_error, ranked
from ginitree.fitting import fit
from ginitree.kernels.layout import Floats
from ginitree.model import Examples, Model
from ginitree.params import ForestParams
from ginitree.progress import Meter, Progress
from ginitree.schemas import Importance
from ginitree.threads import in_order, thread_count
from ginitree.tree.votes import Ballots, Votes

# These rows stay in the CPU cache while every tree takes its share of them.
_BLOCK_ROWS = 2**15


def permutation_importance(
    model: Model,
    data: Examples | TrainingSet,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    repeats: int = 5,
    loss: Literal["brier", "error"] = "brier",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Importance:
    """The rise in loss when a feature's values are shuffled among the rows.

    `data` is new rows from `model.examples`, or the set that the model was fitted on. Those are
    then scored out of bag or, failing that, by models fitted again on folds. The features of a
    group are shuffled together, so correlated ones cannot stand in for each other.
    """
    members = feature_groups([feature.name for feature in model.features], groups)
    if not 1 <= repeats <= 100:
        raise InputError(f"repeats must be from 1 to 100, not {repeats}.")
    kind, costs = model.target_kind, model.output.costs
    if loss == "error" and not kind.has_probabilities:
        raise InputError('loss "error" needs classes; "brier" is the squared error of a number.')
    outputs_of: Callable[[Floats], Floats] = model.outputs
    if isinstance(data, TrainingSet):
        model.check_fitted_on(data)
        data = with_copies_grouped(data, model.params, threads)
        outputs_of = _held_out_outputs(model, data, threads, Meter(progress, 1, end=0.2).task())
    matrix, baseline = data.matrix, outputs_of(data.matrix)
    scored = np.flatnonzero(~np.isnan(baseline[:, 0]))
    target = data.target.take(scored)

    def losses(outputs: Floats) -> Floats:
        if loss == "brier":
            return kind.squared_errors(outputs[scored], target.truth)
        predicted = kind.decide(outputs[scored], costs)
        lost = predicted != target.truth if costs is None else costs[target.truth, predicted]
        return np.asarray(lost, float)

    meter, before = Meter(progress, len(members) * repeats, 0.2, 1.0), losses(baseline)
    orders = [
        sampling.shuffled(
            np.arange(len(matrix)),
            sampling.stream(model.random_state, sampling.SHUFFLES, turn),
        )
        for turn in range(repeats)
    ]

    own = threading.local()  # Each thread shuffles columns in one copy, and puts them back.

    def rise(features: list[int]) -> tuple[float, float, float]:
        """The mean rise in loss, and its standard errors over rows and over shuffles."""
        if not hasattr(own, "matrix"):
            own.matrix = matrix.copy()
        mixed, values = own.matrix, matrix[:, features]
        by_row, by_shuffle = np.zeros(len(scored)), []
        for order in orders:
            mixed[:, features] = values[order]
            rises = losses(outputs_of(mixed)) - before
            by_row += rises / repeats
            by_shuffle.append(np.average(rises, weights=target.weights))
            meter.task()(1.0)
        mixed[:, features] = values
        mean, drawn = mean_and_error(np.array(by_shuffle)[:, None])[:, 0]
        return mean, standard_error(by_row, target.weights, target.groups), drawn

    threads = thread_count(threads, matrix.size * model.n_trees)
    means, errors, drawn = np.array(list(in_order(rise, members.values(), threads))).T
    if isinstance(data, TrainingSet):
        errors = error_of_sum(means, errors**2, np.nan_to_num(drawn) ** 2)
    mdi = [float(model.mdi[0, features].sum()) for features in members.values()]
    return ranked("permutation", list(members), np.array([means, errors]), mdi)


def feature_groups(
    names: Sequence[str], groups: Mapping[str, Sequence[str]] | None
) -> dict[str, list[int]]:
    """The features in each group, and a group of its own for each of the rest."""
    place, members = {name: index for index, name in enumerate(names)}, {}
    for group, wanted in (groups or {}).items():
        for name in wanted:
            if name not in place:
                raise InputError(
                    f"The group {group!r} names {name!r}, which is not a feature. "
                    + suggestion(name, names)
                )
        if not wanted or (group in place and group not in wanted):
            raise InputError(
                f"The group {group!r} needs features, and a name that no other feature has."
            )
        members[group] = [place[name] for name in wanted]
    grouped = {index for features in members.values() for index in features}
    return members | {name: [index] for name, index in place.items() if index not in grouped}


def _held_out_outputs(
    model: Model, data: TrainingSet, threads: int | None, progress: Progress
) -> Callable[[Floats], Floats]:
    """Predicts each training row with trees that did not fit it. NaN where there are none."""
    shape, params = (len(data), model.target_kind.n_outputs), model.params
    if (
        isinstance(params, ForestParams)
        and model.evaluation
        and model.evaluation.method == "out_of_bag"
    ):
        bags = sampling.Bags(data.target, params)
        left_out = [np.packbits(bags.left_out(bags.draw(tree))) for tree in range(model.n_trees)]

        def out_of_bag(matrix: Floats) -> Floats:
            votes, matrix = Votes(*shape), model.date_parts.added(matrix)
            blocks = range(0, len(matrix), _BLOCK_ROWS)
            for start, (tree, bits) in product(blocks, enumerate(left_out)):
                is_out = np.unpackbits(bits[start // 8 :][: _BLOCK_ROWS // 8]).view(bool)
                rows = (start + np.flatnonzero(is_out)).astype(np.uint32)
                for visits in model.predictor.visits(matrix, rows, tree):
                    votes.add(Ballots.of(model.predictor.packed, visits, tree))
            return model.output.outputs(votes.means())

        return out_of_bag
    count = min(params.cv_folds, max(most_folds(data.target), 2))
    splits = outer_splits(data.target, count, params.random_state)
    meter = Meter(progress, len(splits), end=1.0)
    folds = [(refit(data, fitted, params, threads, meter.task()), rows) for fitted, rows in splits]

    def by_folds(matrix: Floats) -> Floats:
        outputs = np.full(shape, np.nan)
        for fold, rows in folds:
            outputs[rows] = fold.outputs(matrix[rows])
        return outputs

    return by_folds


def noise_check(
    model: Model,
    data: TrainingSet,
    *,
    rounds: int = 5,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Importance:
    """Corrected importance beside shuffled copies of all features, which are pure noise.

    The model is fitted again with the copies, `rounds` times. A feature is above noise if on
    average it beats the best copy of any round. So about one useless feature in
    `rounds` × features passes.
    """
    model.check_fitted_on(data)
    if not 1 <= rounds <= 100:
        raise InputError(f"rounds must be from 1 to 100, not {rounds}.")
    data = with_copies_grouped(data, model.params, threads)
    names, meter = [feature.name for feature in data.features], Meter(progress, rounds, end=1.0)
    copies = [replace(feature, name=f"{feature.name}\0") for feature in data.features]
    changes: dict[str, object] = {"self_evaluation": True}
    for parameter in ("feature_costs", "monotone", "date_parts"):
        if given := getattr(model.params, parameter):
            changes[parameter] = given | {f"{name}\0": value for name, value in given.items()}
    samples = []
    for turn in range(rounds):
        seed = sampling.stream(model.params.random_state, sampling.SHUFFLES, turn)
        order = sampling.shuffled(np.arange(len(data)), seed)
        # Copies go first, so that in a single tree they win ties.
        both = data.with_columns(
            copies + data.features, [columns.take(c, order) for c in data.columns] + data.columns
        )
        params = model.params.model_copy(update=changes | {"random_state": seed >> 11})
        figures = fit(both, params, threads=threads, progress=meter.task()).figures
        if "corrected" not in figures:
            raise InputError("The check needs held-out rows: set bootstrap or max_samples.")
        samples.append(figures["corrected"])
    noise, real = np.split(np.array(samples), 2, axis=2)
    luckiest = max(float(noise[:, 0].max()), 0.0)
    above = real[:, 0].mean(axis=0) > luckiest
    result = ranked("corrected", names, real.mean(axis=0), model.mdi[0].tolist())
    result.noise_level = luckiest
    for entry in result.features:
        entry.above_noise = bool(above[names.index(entry.name)])
    return result
