"""The target and the row weights, and the rows that they leave to train on."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Protocol, Self, get_args

import numpy as np

from ginitree.data import columns, hierarchy
from ginitree.data.booleans import truth_codes, truth_of
from ginitree.data.columns import Categorical, Column
from ginitree.data.frames import plain_column
from ginitree.data.relations import Relation
from ginitree.data.survival import Observed, Timeline, read_events
from ginitree.errors import InputError, suggestion
from ginitree.params import Params, Task
from ginitree.params.base import NUMERIC_TASKS, RATE_TASKS, plain
from ginitree.params.labels import Label, label_text

MAX_CLASSES = 1000
# More distinct numbers than this could as well be amounts as classes.
_MAX_IMPLIED_CLASSES = 30
# Squares of sums of products of these stay well inside float64.
_MAX_MAGNITUDE = 1e50


class HasTarget(Protocol):
    """A `Target`, or a model."""

    @property
    def task(self) -> Task: ...
    @property
    def classes(self) -> tuple[Label, ...] | None: ...
    @property
    def positive(self) -> int | None: ...
    @property
    def separator(self) -> str | None: ...
    @property
    def timeline(self) -> Timeline | None: ...


class Target:
    """`kept` indexes the given rows that have a target and some weight. The rest follow it.

    `positive` is the index of the positive class. It is None unless there are two classes.

    For survival, `observed` has the rows as given. `numbers` and `weights` are then the rates and
    exposures that trees are grown on: see `data/survival.py`. They follow from `timeline`, which is
    by default that of these rows.
    """

    def __init__(
        self,
        values: Any,
        weight: Any = None,
        task: Task | None = None,
        class_order: Sequence[Label] | None = None,
        positive_class: Label | None = None,
        *,
        separator: str | None = None,
        event: Any = None,
        timeline: Timeline | None = None,
    ) -> None:
        implied, task = task is None, task or "classification"
        if task not in get_args(Task):
            raise InputError(f"There is no task {task!r}. {suggestion(task, get_args(Task))}")
        if (task == "ordinal") != (class_order is not None):
            raise InputError(
                'task "ordinal" and class_order go together: give both or neither.',
                parameter="class_order",
            )
        if task in NUMERIC_TASKS and positive_class is not None:
            raise InputError(
                f'positive_class needs classes, and task "{task}" has none.',
                parameter="positive_class",
            )
        if (task == "survival") != (event is not None):
            raise InputError(
                'task "survival" and event go together: give both or neither. The target is the '
                "time, and event says whether it was observed or censored.",
                parameter="event",
            )
        self.separator = hierarchy.checked_separator(task, separator)
        read = columns.as_column if task in NUMERIC_TASKS else columns.as_categorical
        column = read(plain_column(values, "the target"), "the target")
        weights = read_weights(weight, len(column))
        absent = columns.is_missing(column)
        self.task, self.given_rows = task, len(column)
        self.kept = np.flatnonzero(~absent & (weights > 0))
        if len(self.kept) == 0:
            raise InputError("No row has both a target and a weight above zero.")
        if len(self.kept) < len(column):
            column, weights = columns.take(column, self.kept), weights[self.kept]
        # Copies, because the caller's arrays may change, be strided or be read-only.
        self.weights = weights if weight is None else weights.copy()
        self.relation: Relation | None = None
        self.warnings = [f"Left out {_rows(absent.sum())} with no target."] if absent.any() else []
        self.classes: tuple[Label, ...] | None = None
        self.positive: int | None = None
        self.labels, self.numbers = np.empty(0, np.uint32), np.empty(0)
        self.observed: Observed | None = None
        self.timeline = timeline
        if task in NUMERIC_TASKS:
            self._read_numbers(column, event)
            return
        assert isinstance(column, Categorical)
        labelled = columns.tidy(column)
        if implied and not any(isinstance(label, str) for label in labelled.levels):
            check_implied_classes("The target", len(labelled.levels))
        labelled = _classes(labelled, class_order)
        if self.separator:
            labelled = hierarchy.as_paths(labelled)
            hierarchy.check_paths(labelled, self.separator, self.kept)
        self.classes, self.labels = labelled.levels, labelled.codes.astype(np.uint32)
        self.positive = _positive(labelled, self.weights, positive_class)
        if self.labels.min() == self.labels.max():
            only = self.classes[self.labels[0]]
            self.warnings.append(f"Every row has the class {only!r}, so the model is one leaf.")
        numbers = [label for label in self.classes if isinstance(label, int | float)]
        if task == "classification" and len(numbers) > 10 and any(n % 1 for n in numbers):
            self.warnings.append(
                f"Each of the target's {len(numbers)} numbers is taken for a class. To predict an "
                'amount, set task to "regression".'
            )

    def _read_numbers(self, column: Column, event: Any) -> None:
        what, kept = "The time" if self.task == "survival" else "The target", self.kept
        self.numbers = _finite_numbers(column, what, kept).copy()
        if self.task in RATE_TASKS and (negative := self.numbers < 0).any():
            at = int(np.argmax(negative))
            raise InputError(
                f"{what} in row {kept[at] + 1} is {self.numbers[at]:g}; with task "
                f'"{self.task}" it cannot be negative.'
            )
        if self.task == "survival":
            events = read_events(event, self.given_rows, kept)
            self.observed = Observed(self.numbers, events, self.weights)
            self.timeline = self.timeline or Timeline.of(self.observed)
            exposures = self.timeline.exposures(self.observed.times)
            self.numbers, self.weights = events / exposures, self.weights * exposures

    def __len__(self) -> int:
        return len(self.kept)

    @classmethod
    def for_model(cls, values: Any, weight: Any, model: HasTarget, event: Any = None) -> Self:
        """The target of new rows, with labels numbered as the model numbers them."""
        task: Task = "classification" if model.task == "ordinal" else model.task
        target = cls(
            values, weight, task, separator=model.separator, event=event, timeline=model.timeline
        )
        if model.classes:
            target._adopt(model.task, model.classes)
        return target

    def _adopt(self, task: Task, classes: tuple[Label, ...]) -> None:
        given = Categorical(self.labels.astype(np.int32), self.classes or ())
        codes = columns.match(given, classes).codes
        if (codes < 0).any():
            at = int(np.argmax(codes < 0))
            label, known = given.levels[given.codes[at]], map(label_text, classes)
            raise InputError(
                f"The target in row {self.kept[at] + 1} is {label!r}, which is not a class of the "
                f"model. {suggestion(label_text(label), known)}"
            )
        self.task, self.classes, self.labels = task, classes, codes.astype(np.uint32)
        self.positive = None  # Only the model knows which of its classes that is.

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows. The timeline and the classes stay, even those that these rows lack."""
        part = copy(self)
        part.kept, part.weights = self.kept[rows], self.weights[rows]
        part.relation = self.relation and self.relation.take(rows)
        part.observed = self.observed and self.observed.take(rows)
        part.labels, part.numbers = self.arrays(rows)
        return part

    def arrays(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels and the numbers of some rows. As in the whole target, one is empty."""
        labels, numbers = (a[rows] if len(a) else a for a in (self.labels, self.numbers))
        return labels, numbers

    def related_by(self, relation: Relation | None) -> Self:
        other = copy(self)
        other.relation = relation
        return other

    @property
    def positive_class(self) -> Label | None:
        return None if self.positive is None or not self.classes else self.classes[self.positive]

    @property
    def groups(self) -> np.ndarray | None:
        """Each row's group, numbered from 0, if rows must be held out in groups."""
        return None if self.relation is None or self.by_time else self.relation.keys

    @property
    def by_time(self) -> bool:
        return self.relation is not None and self.relation.kind == "time"

    @property
    def originals(self) -> np.ndarray:
        """The rows, without those that are copies of an earlier one."""
        if self.relation is None or self.relation.kind != "copies":
            return np.arange(len(self))
        return np.sort(self.relation.first_rows())

    @property
    def truth(self) -> np.ndarray:
        return self.numbers if self.task in NUMERIC_TASKS else self.labels

    @property
    def strata(self) -> np.ndarray:
        """What samples keep in proportion: each row's class or event, or else 0 for every row."""
        if self.observed:
            return self.observed.events.astype(np.uint32)
        return np.zeros(len(self), np.uint32) if self.task in NUMERIC_TASKS else self.labels

    def class_factors(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """What multiplies each class's weight in a leaf, and in the search for splits.

        Costs act on the search as Breiman's altered priors: by the total cost of mistaking
        the class, scaled so that the whole weight stays the same.
        """
        if not self.classes:
            return (none := np.empty(0)), none
        totals = np.bincount(self.labels, self.weights, len(self.classes))
        divisor = np.where(totals > 0, totals, np.inf)
        factor = np.ones(len(totals))
        if params.class_weight == "balanced":
            factor = totals.sum() / (np.count_nonzero(totals) * divisor)
        elif params.class_weight is not None:
            for k, weight in by_class(params.class_weight, self.classes, "class_weight").items():
                factor[k] = weight
        elif params.priors is not None:
            priors = by_class(params.priors, self.classes, "priors")
            if lacking := [label for k, label in enumerate(self.classes) if k not in priors]:
                raise InputError(
                    f"priors lacks the class {lacking[0]!r}: give one for each.", parameter="priors"
                )
            factor = np.array([priors[k] for k in range(len(totals))]) * totals.sum() / divisor
        costs = cost_matrix(params.costs, self.classes)
        if costs is None or len(totals) == 1:
            return factor, factor
        altered = factor * costs.sum(axis=1)
        return factor, altered * (factor @ totals) / (altered @ totals)


def check_implied_classes(target: str, distinct_numbers: int) -> None:
    """For a numeric target whose task was not given."""
    if distinct_numbers > _MAX_IMPLIED_CLASSES:
        raise InputError(
            f'{target} has {distinct_numbers:,} distinct numbers. Set task to "regression" to '
            'predict an amount, or to "classification" if each number is a class.',
            parameter="task",
        )


def cost_matrix(
    costs: Mapping[str, Mapping[str, float]] | None, classes: Sequence[Label] | None
) -> np.ndarray | None:
    """`costs` as an array indexed by actual class, then predicted class."""
    if costs is None or classes is None:
        return None
    matrix = 1.0 - np.eye(len(classes))
    for actual, row in by_class(costs, classes, "costs").items():
        for predicted, cost in by_class(row, classes, "costs").items():
            matrix[actual, predicted] = cost
        if matrix[actual, actual] != 0:
            raise InputError(
                f"costs charges for getting {classes[actual]!r} right. Subtract that from each "
                "cost of the class; the best decisions stay the same.",
                parameter="costs",
            )
        if len(classes) > 1 and not matrix[actual].any():
            raise InputError(
                f"costs makes every mistake on {classes[actual]!r} free: charge for one.",
                parameter="costs",
            )
    return matrix


def by_class[Setting](
    given: Mapping[str, Setting], classes: Sequence[Label], parameter: str
) -> dict[int, Setting]:
    index_of = {label_text(label): index for index, label in enumerate(classes)}
    truths, found = truth_codes(classes), {}
    for name, setting in given.items():
        if (index := index_of.get(name, truths.get(truth_of(name)))) is None:
            raise InputError(
                f"{parameter} names {name!r}, which is not a class. {suggestion(name, index_of)}",
                parameter=parameter,
            )
        if index in found:
            raise InputError(
                f"{parameter} names the class {classes[index]!r} twice.", parameter=parameter
            )
        found[index] = setting
    return found


def read_weights(weight: Any, rows: int, *, may_be_zero: bool = False) -> np.ndarray:
    if weight is None:
        return np.ones(rows)
    weights = _finite_numbers(columns.as_column(weight, "the weight"), "The weight", range(rows))
    if len(weights) != rows:
        raise InputError(f"There are {len(weights)} weights for {_rows(rows)}.")
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise InputError(f"The weight in row {row + 1} is {weights[row]}; it cannot be negative.")
    if rows and not may_be_zero and weights.max() < 1 / _MAX_MAGNITUDE:
        raise InputError("All weights are zero, or too near it. Give some rows a positive weight.")
    return weights


def _finite_numbers(column: Column, what: str, rows: Sequence[int] | np.ndarray) -> np.ndarray:
    if isinstance(column, Categorical):
        raise InputError(f"{what} must be numeric, but holds values like {column.levels[:3]}.")
    if not (fine := np.abs(column) <= _MAX_MAGNITUDE).all():
        at = int(np.argmin(fine))
        found = "missing" if np.isnan(column[at]) else column[at]
        raise InputError(
            f"{what} in row {rows[at] + 1} is {found}; it must be a number within "
            f"±{_MAX_MAGNITUDE:g}."
        )
    return column


def _classes(column: Categorical, class_order: Sequence[Label] | None) -> Categorical:
    found = len(column.levels)
    if max(found, len(class_order or ())) > MAX_CLASSES:
        numeric = not any(isinstance(label, str) for label in column.levels)
        fix = 'To predict a number, set task to "regression".' if numeric else "Is it an id?"
        raise InputError(
            f"The target has {max(found, len(class_order or ()))} distinct values, and a model "
            f"can have at most {MAX_CLASSES} classes. {fix}"
        )
    if class_order is None:
        return column
    # Matched by spelling, so that the order [1, 2] serves for labels read as the text "1", "2".
    seen = {label_text(label): label for label in column.levels}
    order = [label_text(label) for label in class_order]
    if len(set(order)) < len(order):
        raise InputError("class_order names a class twice.", parameter="class_order")
    if lacking := [label for text, label in seen.items() if text not in order]:
        raise InputError(
            f"class_order lacks the class {lacking[0]!r}. List every class once.",
            parameter="class_order",
        )
    ordered = tuple(seen.get(label_text(label), label) for label in class_order)
    return columns.recode(column, ordered)


def _positive(column: Categorical, weights: np.ndarray, given: Label | None) -> int | None:
    """By default the class with less weight. A tie goes to the second."""
    classes = column.levels
    if given is None:
        if len(classes) != 2:
            return None
        first, second = np.bincount(column.codes, weights, 2)
        return int(second <= first)
    if len(classes) != 2:
        raise InputError(
            f"positive_class needs a target with two classes, and this one has {len(classes)}.",
            parameter="positive_class",
        )
    [index] = by_class({label_text(plain(given)): None}, classes, "positive_class")
    return index


def _rows(count: Any) -> str:
    return "1 row" if count == 1 else f"{count} rows"
