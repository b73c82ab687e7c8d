"""Fitting a booster, or a blend of boosters and a forest, in one go or in parts.

    trials → choice → final boosters → model

A trial fits one candidate on some folds. The choice sets each booster's rounds and each candidate's
weight. The boosters that have weight are then fitted again on all rows. Trials are independent of
one another, and so are final boosters, so they can run anywhere.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ginitree.data.folds import Split
from ginitree.growing.problem import Problem
from ginitree.kernels.boosting.state import Binned
from ginitree.kernels.layout import Floats, Tree
from ginitree.learners.bagging import assemble, grow_members
from ginitree.learners.boosting import blending, runs, settings
from ginitree.learners.boosting.bins import binned
from ginitree.learners.boosting.booster import Booster, seed_of
from ginitree.learners.boosting.losses import Loss
from ginitree.learners.boosting.runs import Saved, Stretch
from ginitree.learners.fitted import Fitted, HeldOut
from ginitree.learners.forest import Batches
from ginitree.params import BoostingParams, Params
from ginitree.params.boosting import SHARED
from ginitree.progress import Meter, Progress
from ginitree.schemas import CandidateModel, EvaluationMethod
from ginitree.threads import mapped, thread_count
from ginitree.tree.compact import CompactTrees, EncodedTree
from ginitree.tree.output import Combination
from ginitree.tree.storage import trees_from_arrays, trees_to_arrays

# A booster reads each cell many times, so even a small table is worth several threads.
_PASSES = 10
_TRIALS_END = 0.5


class Choice(NamedTuple):
    """It is plain JSON. The boosters come first, and then the forest if there is one."""

    steps: list[int]  # For each booster, the step at which its trials did best.
    rounds: list[int]
    weights: list[float]


class Ensemble:
    def __init__(self, problem: Problem, params: Params, threads: int | None) -> None:
        """`params` are as they were given, with every "auto" still in them."""
        params = params.model_copy(update={"group_copies": problem.params.group_copies})
        self._problem, self._params = problem, params
        size = len(problem), len(problem.source.features)
        self._threads = thread_count(threads, _PASSES * size[0] * size[1])
        self._boosters = settings.boosters_for(params, len(problem), problem.can_validate)
        self._folds = settings.folds_of(problem, params)
        self._splits = [split for splits in self._folds for split in splits]
        self._loss = Loss(problem, self._boosters[0])
        # Only held-out rows can give a forest weight, and its means are no scores for log rates.
        self._blends = params.kind == "auto" and problem.can_validate and bool(self._splits)
        has_forest = self._blends and self._loss.link != "exp"
        self._forest = settings.forest_for(params, *size) if has_forest else None
        self.n_trials = len(self._boosters) * len(self._folds) + has_forest

    @cached_property
    def _table(self) -> Binned:
        return binned(self._problem)

    def trial(
        self, index: int, stretch: Stretch, progress: Progress, threads: int | None = None
    ) -> dict[str, np.ndarray]:
        candidate, first = divmod(index, len(self._folds))
        if candidate == len(self._boosters):
            return self._forest_trial(progress)
        params, splits = self._boosters[candidate], self._folds[first]
        rate, threads = settings.trial_rate(params, len(self._problem)), threads or self._threads
        boosters = [
            self._booster(params, rate, split, fold, threads // len(splits) or 1)
            for fold, split in enumerate(splits, first + 1)
        ]
        most = settings.most_rounds(params, rate, self._loss.n_scores)
        stops, is_pooled = params.n_estimators == "auto", len(self._splits) > 1
        return runs.run_trial(boosters, most, stops, is_pooled, threads, stretch, progress)

    def _forest_trial(self, progress: Progress) -> dict[str, np.ndarray]:
        """The forest itself, whose out-of-bag rows judge it. By time, smaller forests on folds."""
        assert self._forest
        problem, count = self._problem.under(self._forest), self._forest.n_estimators
        splits = self._splits if problem.target.by_time else []
        meter = Meter(progress, count + count // 2 * len(splits), end=1.0)
        forest = judged = assemble(problem, grow_members(problem, range(count), meter))
        if splits:
            folds = (grow_members(problem, range(count // 2), meter, split) for split in splits)
            judged = assemble(problem, (member for fold in folds for member in fold))
        # A row that was in every bag gets the answer of a model with no features.
        guess = problem.kind.baseline(problem.target.truth, self._loss.weights)
        outputs = np.tile(guess, (len(problem), 1))
        if judged.held_out:
            outputs[judged.held_out.rows] = judged.held_out.outputs
        found = {"outputs": outputs[self._held_out_rows], "is_done": np.array([True])}
        return found | trees_to_arrays(forest.trees)

    def _booster(
        self, params: BoostingParams, rate: float, split: Split, fold: int, threads: int | None
    ) -> Booster:
        params = params.model_copy(update={"learning_rate": rate})
        seed, groups = seed_of(params, fold), self._problem.target.groups
        return Booster(
            self._table, self._loss, params, split, groups, seed, threads or self._threads
        )

    @cached_property
    def _held_out_rows(self) -> np.ndarray:
        return np.concatenate([split.held_out for split in self._splits])

    def _by_booster(self, trials: Sequence[Saved]) -> list[Sequence[Saved]]:
        count = len(self._folds)
        return [trials[at * count : (at + 1) * count] for at in range(len(self._boosters))]

    @cached_property
    def _fold_of_rows(self) -> np.ndarray:
        sizes = [len(split.held_out) for split in self._splits]
        return np.repeat(np.arange(len(sizes)), sizes)

    def choose(self, trials: Sequence[Saved], without: int | None = None) -> Choice:
        """By all the held-out rows, or by all but those of one fold."""
        steps, rounds = list[int](), list[int]()
        for params, own in zip(self._boosters, self._by_booster(trials), strict=True):
            step, count = runs.pooled_best(own, without) if own else (0, int(params.n_estimators))
            steps, rounds = [*steps, step], [*rounds, count]
        weights = settings.first_weights(len(steps), bool(self._forest))
        if self._blends:
            rows = self._held_out_rows
            counts = ~np.isin(rows, self._problem.outliers.rows) & (self._fold_of_rows != without)
            scores = self._scores(trials, steps) - self._base
            weights = blending.blend_weights(self._loss, rows, scores, weights, counts)
        return Choice(steps, rounds, weights.tolist())

    @cached_property
    def _base(self) -> Floats:
        return self._loss.base(np.arange(len(self._problem)))

    @cached_property
    def _forest_shift(self) -> Floats:
        """What makes the forest's mean score the base."""
        mean = self._problem.kind.baseline(self._problem.target.truth, self._loss.weights)
        return np.asarray(self._base - blending.forest_scores(self._loss, mean[None])[0])

    def _scores(
        self, trials: Sequence[Saved], steps: Sequence[int], fold: int | None = None
    ) -> Floats:
        """Of one fold's held-out rows, or of all. Shape (candidates, rows, scores)."""
        rows, scores = slice(None) if fold is None else self._fold_of_rows == fold, []
        for own, step in zip(self._by_booster(trials), steps, strict=True):
            parts = [_at(trial, "scores", step) for trial in own]
            if len(parts) == 1:  # One trial has all the folds. Otherwise each has its own.
                scores.append(parts[0][rows])
            else:
                scores.append(np.vstack(parts) if fold is None else parts[fold])
        if self._forest:
            forest = blending.forest_scores(self._loss, trials[-1]["outputs"][rows])
            scores.append(forest + self._forest_shift)
        return np.array(scores)

    def finalists(self, choice: Choice) -> list[int]:
        return [at for at in range(len(self._boosters)) if choice.weights[at] > 0]

    def _final_params(self, index: int, choice: Choice) -> BoostingParams:
        params, size = self._boosters[index], (len(self._problem), self._loss.n_scores)
        settled = settings.after_trials(params, *size, choice.rounds[index])
        return params.model_copy(update=settled)

    def final(
        self,
        index: int,
        choice: Choice,
        stretch: Stretch,
        progress: Progress,
        threads: int | None = None,
    ) -> dict[str, np.ndarray]:
        params = self._final_params(index, choice)
        everything = Split(np.arange(len(self._problem)), np.arange(0))
        booster = self._booster(params, float(params.learning_rate), everything, 0, threads)
        return runs.run_whole(booster, int(params.n_estimators), stretch, progress)

    def fit(self, progress: Progress | None, batches: Batches | None) -> Fitted:
        """`batches` holds the choice, the trials and the final boosters, if they ran elsewhere."""
        if batches:
            arrays = iter(batches.arrays)
            trials = list(islice(arrays, self.n_trials))
            return self._assembled(Choice(**batches.chosen["choice"]), trials, list(arrays))
        middle = _TRIALS_END * bool(self.n_trials)
        meter = Meter(progress, self.n_trials or 1, end=middle)
        trials = self._side_by_side(
            lambda at, threads: self.trial(at, Stretch(), meter.task(), threads),
            range(self.n_trials - bool(self._forest)),
        )
        if self._forest:
            trials.append(self._forest_trial(meter.task()))
        choice = self.choose(trials)
        meter = Meter(progress, len(self.finalists(choice)) or 1, middle)
        finals = self._side_by_side(
            lambda at, threads: self.final(at, choice, Stretch(), meter.task(), threads),
            self.finalists(choice),
        )
        return self._assembled(choice, trials, finals)

    def _side_by_side(self, run: Callable[[int, int], Saved], items: Sequence[int]) -> list[Saved]:
        """A thread for each run, as long as runs are many. The rest get all threads in turn."""
        assert self._table  # It is made before threads would each make their own.
        alone = len(items) - len(items) % self._threads
        first = mapped(lambda at: run(at, 1), items[:alone], self._threads) if alone else []
        return first + [run(at, self._threads) for at in items[alone:]]

    def _assembled(
        self, choice: Choice, trials: Sequence[Saved], finals: Sequence[Saved]
    ) -> Fitted:
        loss, base = self._loss, self._base
        boosted = dict(zip(self.finalists(choice), map(runs.trees_of, finals), strict=True))
        listed: list[Params] = [self._final_params(at, choice) for at in range(len(choice.steps))]
        parts: list[Sequence[Tree]] = [boosted.get(at, []) for at in range(len(listed))]
        weights = [choice.weights[at] for at, part in enumerate(parts) for _ in part]
        trees: Sequence[Tree] = [tree for part in parts for tree in part]
        if self._forest:
            listed.append(self._forest)
            parts.append([])
        if self._forest and (share := choice.weights[-1]):
            parts[-1] = forest = self._forest_trees(trials[-1])
            weights += [share / len(forest)] * len(forest)
            base = base + share * (self._forest_shift - base)
            # A forest's trees are large, so they stay encoded.
            trees = CompactTrees(CompactTrees.of(trees).encoded + forest.encoded)
        chosen = listed[0].model_dump() if self._params.kind == "boosting" else {}
        fitted = Fitted(trees, chosen)
        fitted.combination = Combination(
            weights=weights, base=loss.raw(base).tolist(), link=loss.link
        )
        losses = self._judge(fitted, choice, trials) if trials else [None] * len(listed)
        fitted.candidates = [
            CandidateModel(
                kind=params.kind, params=_own(params), loss=found, weight=weight, trees=len(part)
            )
            for params, found, weight, part in zip(
                listed, losses, choice.weights, parts, strict=True
            )
        ]
        return fitted

    def _forest_trees(self, trial: Saved) -> CompactTrees:
        assert self._forest
        problem = self._problem.under(self._forest)
        return CompactTrees(
            EncodedTree.of(blending.as_scores(self._loss, tree, problem.predictor(tree)))
            for tree in trees_from_arrays(trial)
        )

    def _judge(self, fitted: Fitted, choice: Choice, trials: Sequence[Saved]) -> list[Any]:
        """Gives the model its held-out outputs and importance. Returns each candidate's loss."""
        loss, rows, is_single = self._loss, self._held_out_rows, len(self._splits) == 1
        scores = np.empty((len(choice.weights), len(rows), loss.n_scores))
        blend = np.empty(scores.shape[1:])
        # Rows flatter a choice that they made, so each fold is scored with the others' choice.
        for fold in range(len(self._splits)):
            own, chosen = self._fold_of_rows == fold, choice
            if not is_single:
                chosen = self.choose(trials, fold)
            scores[:, own] = self._scores(trials, chosen.steps, fold)
            found = scores[:, own] - self._base
            blend[own] = self._base + np.einsum("c,crs->rs", chosen.weights, found)
        chose = is_single and (self._blends or self._boosters[0].n_estimators == "auto")
        method: EvaluationMethod = "holdout" if is_single else "cross_validation"
        fitted.held_out = HeldOut(method, rows, loss.linked(blend), chose)
        if self._params.self_evaluation:
            fitted.figures["corrected"] = self._importance(trials, choice.steps)
        losses = [loss.of_rows(each, rows) for each in scores[: len(self._boosters)]]
        if self._forest:
            errors = self._problem.kind.squared_errors(
                trials[-1]["outputs"], self._problem.target.truth[rows]
            )
            losses.append(np.minimum(errors, self._problem.outliers.cap))
        return [float(np.average(each, weights=loss.weights[rows])) for each in losses]

    def _importance(self, trials: Sequence[Saved], steps: Sequence[int]) -> Floats:
        """(2, features): the boosters' mean, for a unit of held-out weight, and its error."""
        pairs = zip(self._by_booster(trials), steps, strict=True)
        batches = np.mean(
            [np.hstack([_at(fold, "importance", step) for fold in folds]) for folds, step in pairs],
            axis=0,
        )
        batches *= batches.shape[1] / self._loss.weights[self._held_out_rows].sum()
        error = batches.std(axis=1, ddof=1) / np.sqrt(batches.shape[1])
        return np.array([batches.mean(axis=1), error])


def _at(trial: Saved, name: str, step: int) -> Floats:
    """What a trial had at this step, or at its last if it stopped before."""
    return trial[f"{name}.{min(step, len(trial['losses']) - 1)}"]


def _own(params: Params) -> dict[str, Any]:
    """The parameters that set a candidate apart."""
    fields = type(params).model_fields
    return {n: value for n, value in params if n not in SHARED and value != fields[n].default}
