"""Cross-validation of whole fits."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ginitree import columns, sampling
from ginitree.columns import Categorical
from ginitree.errors import InputError
from ginitree.fitted import Meter
from ginitree.fitting import fit
from ginitree.grower import Progress
from ginitree.kernels.layout import Floats
from ginitree.metrics import evaluate
from ginitree.model import Model
from ginitree.params import Params, TreeParams
from ginitree.pruning import Risk
from ginitree.schemas import CrossValidation, Evaluation
from ginitree.target import Target
from ginitree.training_set import TrainingSet

Scheme = Literal["stratified", "grouped", "time"]
# The rows to fit, and the rows to score.
Split = tuple[np.ndarray, np.ndarray]


class Plan(NamedTuple):
    """How rows are dealt into folds. `keys` holds each row's group or time."""

    folds: int
    seed: int
    scheme: Scheme = "stratified"
    keys: np.ndarray | None = None

    @classmethod
    def of(
        cls, target: Target, folds: int, seed: int, groups: Any = None, time: Any = None
    ) -> "Plan":
        """`groups` and `time` are columns of the table as it was given."""
        if groups is not None and time is not None:
            raise InputError("Give groups or time, not both.")
        if not 2 <= folds <= 100:
            raise InputError(f"folds must be from 2 to 100, not {folds}.")
        plan = cls(folds, seed)
        if groups is not None or time is not None:
            name = "groups" if time is None else "time"
            column = columns.as_column(groups if time is None else time, name)
            if time is not None and isinstance(column, Categorical):
                raise InputError(
                    "time must hold numbers or dates, so that rows can be put in order."
                )
            if len(column) != target.given_rows:
                raise InputError(f"{name} has {len(column)} rows, not {target.given_rows}.")
            tidied = columns.tidy(column) if isinstance(column, Categorical) else column
            keys = columns.as_numbers(tidied)[target.kept]
            if np.isnan(keys).any():
                row = target.kept[np.argmax(np.isnan(keys))] + 1
                raise InputError(f"{name} is missing in row {row}; every row needs a value.")
            plan = cls(folds, seed, "grouped" if time is None else "time", keys)
        plan.splits(target)
        return plan

    def within(self, rows: np.ndarray) -> "Plan":
        return self if self.keys is None else self._replace(keys=self.keys[rows])

    def splits(self, target: Target) -> list[Split]:
        seed, parts = sampling.stream(self.seed, sampling.OUTER_FOLDS), self.folds
        parts += self.scheme == "time"  # The earliest part is only ever fitted.
        _, unit, sizes = np.unique(
            np.arange(len(target)) if self.keys is None else self.keys,
            return_inverse=True,
            return_counts=True,
        )
        if len(sizes) < parts:
            what = {"stratified": "rows", "grouped": "groups", "time": "distinct times"}[
                self.scheme
            ]
            raise InputError(
                f"{self.folds} folds need at least {parts} {what}; there are {len(sizes)}."
            )
        part = np.empty(len(sizes), np.int64)
        if self.scheme == "stratified":
            part[sampling.stratified_order(target, seed)] = np.arange(len(sizes)) % parts
        elif self.scheme == "grouped":
            # Largest first, and dealt back and forth, so that the folds come out about even.
            order = sampling.shuffled(np.arange(len(sizes)), seed)
            turn = np.arange(len(sizes)) % (2 * parts)
            part[order[np.argsort(-sizes[order], kind="stable")]] = np.minimum(
                turn, 2 * parts - 1 - turn
            )
        else:
            # Equal times stay together, and every part gets at least one of them.
            steps = np.arange(1, parts)
            ends = np.searchsorted(np.cumsum(sizes), steps * len(target) / parts) + 1
            ends = np.minimum(np.maximum.accumulate(ends - steps), len(sizes) - parts) + steps
            part = np.searchsorted(ends, np.arange(len(sizes)), side="right")
        part = part[unit]
        fitted = np.less if self.scheme == "time" else np.not_equal
        scored = range(parts - self.folds, parts)
        return [(np.flatnonzero(fitted(part, k)), np.flatnonzero(part == k)) for k in scored]


def cross_validate(
    data: TrainingSet,
    params: Params | None = None,
    *,
    folds: int = 5,
    groups: Any = None,
    time: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CrossValidation:
    """Stratified folds; or folds that keep each group whole; or, by time, always from the past."""
    params = params or TreeParams()
    plan = Plan.of(data.target, folds, params.random_state, groups, time)
    return run_folds(data, params, plan, threads, progress)


def refit(
    data: TrainingSet,
    rows: np.ndarray,
    params: Params,
    threads: int | None,
    progress: Progress | None,
) -> Model:
    """A model on some of the rows, which others will score."""
    params = params.for_rows(len(rows)).model_copy(update={"self_evaluation": False})
    return fit(data.take(rows), params, threads=threads, progress=progress)


def run_folds(
    data: TrainingSet, params: Params, plan: Plan, threads: int | None, progress: Progress | None
) -> CrossValidation:
    meter = Meter(progress, plan.folds, end=1.0)
    outputs = [
        predict_fold(data, params, split, threads, meter.task())
        for split in plan.splits(data.target)
    ]
    return score_folds(data, params, plan, outputs)


def predict_fold(
    data: TrainingSet, params: Params, split: Split, threads: int | None, progress: Progress | None
) -> Floats:
    """The outputs for one fold's held-out rows. Folds are independent, and can run anywhere."""
    fitted, held_out = split
    return refit(data, fitted, params, threads, progress).outputs(data.matrix[held_out])


def score_folds(
    data: TrainingSet, params: Params, plan: Plan, outputs: Sequence[Floats]
) -> CrossValidation:
    """`outputs` holds what `predict_fold` gave for each of the plan's splits."""
    target = data.target
    risk = Risk.of(params, target.task, target.classes)

    def scored(rows: np.ndarray, outputs: np.ndarray) -> Evaluation:
        return evaluate(
            target.take(rows), outputs, risk.costs, "cross_validation", len(rows) / len(data)
        )

    held_out = [rows for _, rows in plan.splits(target)]
    return CrossValidation(
        scheme=plan.scheme,
        evaluation=scored(np.concatenate(held_out), np.concatenate(outputs)),
        folds=list(map(scored, held_out, outputs)),
    )
