"""A tree or a forest that learns from rows as they arrive."""

import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ginitree.data import columns
from ginitree.data.columns import Categorical, Feature
from ginitree.data.frames import plain_column
from ginitree.data.target import MAX_CLASSES, read_weights
from ginitree.data.training_set import named_columns
from ginitree.drift.profiling import profiled_by
from ginitree.errors import InputError
from ginitree.kernels.layout import Floats, Indexes
from ginitree.kernels.streaming.learning import learn_rows, predict_rows
from ginitree.kernels.streaming.records import RECENT_ROWS, REMEMBERED_CHANGES
from ginitree.model import Model
from ginitree.params.labels import Label
from ginitree.params.streams import LEAST_WEIGHT, STREAM_PARAMS, StreamParams, StreamTreeParams
from ginitree.schemas.streams import StreamSummary
from ginitree.streaming import prequential
from ginitree.streaming.columns import StreamColumn, StreamColumns, Table
from ginitree.streaming.memory import Memory, Widths
from ginitree.streaming.snapshot import snapshot
from ginitree.streaming.vocabulary import Vocabulary
from ginitree.targets.classes import Classes
from ginitree.tree.checks import check_trees
from ginitree.tree.inference import Inference
from ginitree.tree.leaf_values import ClassWeights

FORMAT = 1
# A version's drift is measured against this many of the latest rows.
_PROFILED_ROWS = 10_000


class Stream:
    """Learns classes from batches of rows, in bounded memory. One thread at a time may use it.

    The same rows in the same order give the same model, however they are batched.
    """

    def __init__(self, params: StreamParams | None = None) -> None:
        if not isinstance(params, StreamParams | None):
            raise InputError("A stream takes StreamTreeParams or StreamForestParams.")
        self.params = params or StreamTreeParams()
        self._classes = Vocabulary()
        self._columns: StreamColumns | None = None
        self._memory: Memory | None = None
        self._labels = np.empty(0)  # The classes by code, as `predict` gives them.

    def __repr__(self) -> str:
        return f"<Stream: {self.params.kind} after {self.rows:,} rows>"

    @property
    def rows(self) -> int:
        """How many rows it has learned."""
        return int(self._memory.status["rows"]) if self._memory else 0

    @property
    def classes(self) -> tuple[Label, ...]:
        """Those seen so far, sorted."""
        return self._classes.in_order.levels

    def categories(self, feature: str) -> tuple[Label, ...]:
        """Those that a feature has had so far, in the order in which they came."""
        given = self._columns.given if self._columns else []
        return tuple(label for c in given if c.name == feature for label in c.categories.labels)

    def learn(self, table: Table, target: Any, *, weight: Any = None) -> None:
        """Predicts each row, and then learns it. A batch that is refused changes nothing.

        `table` is as in `TrainingSet`, and all the columns of the first one are the features. Rows
        with no target or no weight are left out.
        """
        labels, new_classes, weights, kept = self._outcomes(target, weight)
        own = self._columns or StreamColumns(list(map(StreamColumn, named_columns(table))))
        matrix, news = own.encode(table, self.params.max_categories, kept)
        if len(matrix) != len(labels):
            raise InputError(f"There are {len(labels)} targets for {len(matrix)} rows.")
        if not len(labels):
            return
        if news or new_classes:
            most = max((len(n.column.categories) + len(n.categories) for n in news), default=0)
            self._widen(Widths.of(len(own.given), len(self._classes) + len(new_classes), most))
            own.add(news)
            self._classes.extend(new_classes)
            self._adopt(own)
        memory, _ = self._learned()
        learn_rows(memory.learner, memory.scores, memory.work, matrix, labels, weights)

    def predict(self, table: Table) -> np.ndarray:
        """Each row's class. A category that it has not learned counts as missing."""
        return self._labels.take(self._votes(table).argmax(axis=1))

    def predict_proba(self, table: Table) -> Floats:
        """(rows, classes), in the order of `classes`."""
        return np.asarray(self._votes(table)[:, np.argsort(self._classes.in_order.codes)])

    def model(self) -> Model:
        """An ordinary model that predicts as the stream does now."""
        (memory, own), classes = self._learned(), self._classes.in_order
        categories = [column.categories.in_order for column in own.by_name]
        features = [
            Feature(column.name, known.levels, bool(has_missing))
            # With no value yet it has no split, and as a category it accepts whatever comes.
            if column.kind == "categories" or column.kind is None
            else Feature(column.name, None, bool(has_missing), column.kind)
            for column, known, has_missing in zip(
                own.by_name, categories, memory.learner.has_missing, strict=True
            )
        ]
        places = [known.codes for known in categories]
        found = [
            snapshot(memory.learner.trees, t, classes.codes, places) for t in memory.live_trees
        ]
        trees, evidence = [tree for tree, _ in found], np.concatenate([part for _, part in found])
        # This also gives the nodes their depths.
        check_trees(trees, ["the stream"] * len(trees), features, ClassWeights(len(classes)))
        votes = self._votes_on(memory.latest_rows(RECENT_ROWS))
        figures = {"conformal": prequential.conformal_scores(memory, votes)}
        model = Model(
            task="classification",
            classes=classes.levels,
            features=features,
            column_order=[column.name for column in own.given],
            trees=trees,
            rows=self.rows,
            settings=Inference(unseen=self.params.unseen),
            evaluation=prequential.recent(memory, classes),
            warnings=self._warnings(),
            figures=figures | ({"evidence": evidence} if len(evidence) else {}),
        )
        latest = zip(memory.latest_rows(_PROFILED_ROWS).T, features, categories, strict=True)
        return profiled_by(
            model, [v if f.categories is None else _in_order(v, known) for v, f, known in latest]
        )

    def summary(self) -> StreamSummary:
        memory, depths, changes, changed_at = self._memory, [], 0, []
        if memory:
            trees, changes = memory.learner.trees, int(memory.status["changes"])
            depths = [trees.leaves["depth"][t, : trees.sizes[t]] for t in memory.live_trees]
            changed_at = sorted(memory.scores.changes[: min(changes, REMEMBERED_CHANGES)].tolist())
        return StreamSummary(
            kind=self.params.kind,
            params=self.params.model_dump(),
            rows=self.rows,
            classes=list(self.classes),
            trees=self.params.n_trees,
            leaves=sum(map(len, depths)),
            depth=max((int(own.max()) for own in depths), default=0),
            changes=changes,
            changed_at=changed_at,
            evaluation=memory and prequential.overall(memory, self._classes.in_order),
            warnings=self._warnings(),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Flat arrays that hold all it knows, including the rows in its window."""
        given = self._columns.given if self._columns else []
        header = {
            "format": FORMAT,
            "kind": self.params.kind,
            "params": self.params.model_dump(),
            "classes": self._classes.labels,
            "columns": [(c.name, c.kind, c.categories.labels) for c in given],
            "widths": self._memory and self._memory.widths,
        }
        arrays = self._memory.to_arrays() if self._memory else {}
        return {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`. Kernels trust the indexes, so trust the arrays' source."""
        header = json.loads(arrays["header"].tobytes())
        if header["format"] > FORMAT:
            raise InputError("The stream was saved by a newer ginitree. Upgrade this one.")
        stream = cls(STREAM_PARAMS[header["kind"]](**header["params"]))
        if header["widths"]:
            stream._memory = Memory(stream.params, Widths(*header["widths"]))
            stream._memory.restore({name: arrays[name] for name in arrays if name != "header"})
            stream._classes.extend(header["classes"])
            given = [StreamColumn(n, kind, Vocabulary(own)) for n, kind, own in header["columns"]]
            stream._adopt(StreamColumns(given))
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_arrays, (self.to_arrays(),)

    def _outcomes(
        self, target: Any, weight: Any
    ) -> tuple[Indexes, list[Label], Floats, np.ndarray | None]:
        """The rows' classes, the new classes, the weights, and a mask if rows are left out."""
        known = self._classes.known_codes(target) if weight is None else None
        if known is not None and not (target.dtype.hasobject and np.isnan(known).any()):
            return known.astype(np.uint32), [], np.ones(len(known)), None
        column = columns.as_categorical(plain_column(target, "the target"), "the target")
        weights = read_weights(plain_column(weight, "the weight"), len(column), may_be_zero=True)
        kept = (column.codes >= 0) & (weights >= LEAST_WEIGHT)
        column = Categorical(column.codes[kept], column.levels)
        codes, new = self._classes.codes_of(column, MAX_CLASSES)
        if (codes < 0).any():
            raise InputError(
                f"These rows would give the stream more than {MAX_CLASSES} classes. It learns "
                "classes, not amounts or ids."
            )
        return codes.astype(np.uint32), new, weights[kept], None if kept.all() else kept

    def _widen(self, needed: Widths) -> None:
        if self._memory is None:
            self._memory = Memory(self.params, needed)
        elif (
            widths := Widths(*map(max, needed, self._memory.widths, strict=True))
        ) != self._memory.widths:
            self._memory = self._memory.widened(widths)

    def _adopt(self, own: StreamColumns) -> None:
        """Called when the columns or the classes have changed."""
        self._columns, classes = own, self._classes.in_order
        self._learned()[0].learner.categorical[:] = [c.kind == "categories" for c in own.by_name]
        self._labels = Classes(classes.levels).labelled(classes.codes)

    def _learned(self) -> tuple[Memory, StreamColumns]:
        if self._memory is None or self._columns is None:
            raise InputError("The stream has not learned any rows yet.")
        return self._memory, self._columns

    def _votes(self, table: Table) -> Floats:
        return self._votes_on(self._learned()[1].encode(table, 0)[0])

    def _votes_on(self, matrix: Floats) -> Floats:
        memory, _ = self._learned()
        votes, trees = np.zeros((len(matrix), len(self._labels))), memory.live_trees
        nodes, moving = memory.work.nodes, memory.work.moving
        predict_rows(memory.trees, nodes, moving, trees.start, len(trees), matrix, votes)
        return votes

    def _warnings(self) -> list[str]:
        most = self.params.max_categories
        return [
            f"{column.name!r} has reached max_categories, {most:,}. Its later categories count as "
            "missing. If it is an id, leave it out."
            for column in (self._columns.given if self._columns else ())
            if len(column.categories) == most
        ]


def _in_order(codes: Floats, known: Categorical) -> Categorical:
    """From a stream's own codes, with NaN for a missing value, to those of its model."""
    places = np.append(known.codes, np.int32(-1))
    return Categorical(places[np.nan_to_num(codes, nan=-1).astype(np.intp)], known.levels)


def warm_up() -> None:
    """Compiles the kernels of streams, or loads them from disk."""
    stream, matrix = Stream(), np.zeros((1, 1))
    stream.learn(matrix, [0])
    stream.predict(matrix)
