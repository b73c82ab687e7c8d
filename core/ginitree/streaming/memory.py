"""The arrays of a stream: making them, widening them, and storing the part that is in use.

They are made at their full size, as zeros. The operating system gives memory only to the pages
that are written, so a young stream is small and an old one never grows.
"""

import mmap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from ginitree.kernels.compiler.arguments import typed_once
from ginitree.kernels.streaming import records
from ginitree.kernels.streaming.records import BLOCK, Learner, Scores, Trees, Window, Work
from ginitree.params.streams import StreamParams

_RULES = {
    "significance": records.SIGNIFICANCE,
    "hoeffding": records.HOEFFDING,
    "expected_gain": records.EXPECTED_GAIN,
    "limiting_gain": records.LIMITING_GAIN,
}
_FIRST_SPAN = 100
_CACHE_LINE = 64


class Widths(NamedTuple):
    features: int
    classes: int
    words: int  # Of 64 bits, in a set of categories.

    @classmethod
    def of(cls, features: int, classes: int, categories: int) -> Self:
        return cls(features, classes, -(-categories // 64))


def _shapes(params: StreamParams, widths: Widths) -> dict[str, tuple[tuple[int, ...], Any]]:
    """The shape and dtype of each array, by its bundle and its name there."""
    features, classes, words = widths
    trees, leaves, drawn = (
        2 * params.n_trees,
        params.max_leaf_nodes,
        params.drawn_features(features),
    )
    # A power of two, with room for the block that is being learned.
    ring = 1 << (params.window_rows(features) + BLOCK - 1).bit_length()
    bins, levels = records.MAX_EDGES + 2, 64 * words + 1
    return {
        "learner.settings": ((1,), records.SETTINGS),
        "learner.status": ((1,), records.STATUS),
        "learner.banks": ((2,), records.BANK),
        "learner.categorical": ((features,), np.uint8),
        "learner.has_missing": ((features,), np.uint8),
        "window.values": ((ring, features), np.float64),
        "window.labels": ((ring,), np.uint32),
        "window.weights": ((ring,), np.float64),
        "window.links": ((trees, ring), np.uint32),
        "trees.sizes": ((trees,), np.int64),
        "trees.steps": ((trees, 2 * leaves), records.STEP),
        "trees.sets": ((trees, leaves, words), np.uint64),
        "trees.evidence": ((trees, leaves), records.EVIDENCE),
        "trees.leaves": ((trees, leaves), records.LEAF),
        "trees.class_weights": ((trees, leaves, classes), np.float64),
        "trees.trial_steps": ((trees, leaves, drawn), records.STEP),
        "trees.trial_sets": ((trees, leaves, drawn, words), np.uint64),
        "trees.trial_weights": ((trees, leaves, 1 + drawn, classes), np.float64),
        "scores.tallies": ((classes,), records.TALLY),
        "scores.recent": ((records.RECENT_ROWS,), records.OUTCOME),
        "scores.history": ((records.HISTORY_POINTS,), records.POINT),
        "scores.mistakes": ((records.WATCHED_BLOCKS,), np.int64),
        "scores.changes": ((records.REMEMBERED_CHANGES,), np.int64),
        "work.nodes": ((BLOCK,), np.uint32),
        "work.moving": ((BLOCK,), np.uint32),
        "work.votes": ((2, BLOCK, classes), np.float64),
        "work.features": ((features,), np.uint32),
        "work.steps": ((drawn,), records.STEP),
        "work.sets": ((drawn, words), np.uint64),
        "work.offers": ((drawn,), records.OFFER),
        **{f"loaded.{name}": ((ring,), np.uint32) for name in ("places", "slots", "side_places")},
        **{f"loaded.{name}": ((classes,), np.uint32) for name in ("slot_of", "classes")},
        "loaded.weights": ((ring,), np.float64),
        "loaded.side_of": ((ring,), np.uint8),
        "loaded.total": ((classes,), np.float64),
        "loaded.sides": ((2, classes), np.float64),
        "lanes.features": ((4,), np.uint32),
        "lanes.values": ((4 * ring,), np.float64),
        "lanes.offsets": ((4 * ring,), np.uint32),
        **{f"lanes.{name}": ((4 * bins,), np.float64) for name in ("edges", "offers")},
        "lanes.histogram": ((4 * bins * classes,), np.float64),
        "lanes.left": ((4 * classes,), np.float64),
        "lanes.found": ((16,), np.float64),
        **{f"levels.{n}": ((levels,), np.uint32) for n in ("bin_of", "levels", "order", "spare")},
        "levels.histogram": ((levels * classes,), np.float64),
        "levels.keys": ((levels,), np.float64),
        "levels.spare_classes": ((classes,), np.float64),
    }


def most_bytes(params: StreamParams, widths: Widths) -> int:
    """The memory that a stream takes once its window and all its trees are full."""
    shapes = _shapes(params, widths).values()
    return sum(prod(shape) * np.dtype(dtype).itemsize for shape, dtype in shapes)


def _zeros(shapes: Mapping[str, tuple[tuple[int, ...], Any]]) -> dict[str, np.ndarray]:
    """In new pages. `np.zeros` may reuse freed memory, and must then write to all of it."""
    sizes = [prod(shape) * np.dtype(dtype).itemsize for shape, dtype in shapes.values()]
    *starts, end = accumulate((size + -size % _CACHE_LINE for size in sizes), initial=0)
    pages = mmap.mmap(-1, end, mmap.MAP_PRIVATE)
    places = zip(shapes.items(), starts, strict=True)
    return {name: np.ndarray(*spec, pages, start) for (name, spec), start in places}


class Memory:
    def __init__(self, params: StreamParams, widths: Widths) -> None:
        self.params, self.widths = params, widths
        self._arrays, bundles = (
            _zeros(_shapes(params, widths)),
            defaultdict[str, dict[str, Any]](dict),
        )
        for key, array in self._arrays.items():
            bundle, name = key.split(".")
            bundles[bundle][name] = array
        window, trees = Window(**bundles["window"]), Trees(**bundles["trees"])
        self.learner = typed_once(Learner(**bundles["learner"], window=window, trees=trees))
        self.scores = typed_once(Scores(**bundles["scores"]))
        work = Work(
            **bundles["work"],
            loaded=records.Loaded(**bundles["loaded"]),
            lanes=records.Lanes(**bundles["lanes"]),
            levels=records.Levels(**bundles["levels"]),
        )
        self.work, self.trees = typed_once(work), typed_once(trees)
        # As a plain structure, because a record's fields are slow to read.
        status = self.learner.status
        settings, self.status = self.learner.settings[0], status.view((np.void, status.dtype))[0]
        self.status["challenger"], self.status["history_span"] = -1, _FIRST_SPAN
        settings["rule"], settings["by_error"] = (
            _RULES[params.split_rule],
            params.criterion == "error",
        )
        settings["delta"], settings["tie_threshold"] = params.error_rate, params.tie_threshold
        settings["n_trees"], settings["adapts"] = params.n_trees, params.adapt
        settings["max_features"] = params.drawn_features(widths.features)
        settings["max_depth"] = records.NEVER if params.max_depth is None else params.max_depth
        settings["min_rows"], settings["seed"] = params.min_samples_split, params.random_state
        settings["window"] = params.window_rows(widths.features)

    @property
    def live_trees(self) -> range:
        first = int(self.status["live"]) * self.params.n_trees
        return range(first, first + self.params.n_trees)

    def latest_rows(self, most: int) -> np.ndarray:
        """Of those in the window. Shape (rows, features)."""
        values, rows = self.learner.window.values, int(self.status["rows"])
        count = min(most, rows, self.params.window_rows(self.widths.features))
        return np.asarray(values[np.arange(rows - count, rows) % len(values)])

    def _in_use(self) -> Iterator[tuple[str, np.ndarray]]:
        """Views of all that has been learned. A tree's part of an array is a view of its own."""
        rows, sizes = int(self.status["rows"]), self.learner.trees.sizes.tolist()
        racing = self.status["challenger"] >= 0
        for name, array in self._arrays.items():
            bundle = name.partition(".")[0]
            if bundle in ("learner", "scores") or name == "trees.sizes":
                yield name, array
            elif bundle == "window" and name != "window.links":
                yield name, array[:rows]
            elif bundle in ("window", "trees"):
                for tree in range(len(sizes)) if racing else self.live_trees:
                    used = {"window.links": rows, "trees.steps": 2 * sizes[tree]}
                    yield f"{name}.{tree}", array[tree, : used.get(name, sizes[tree])]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: part.copy() for name, part in self._in_use()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The arrays may be narrower than these, with fewer classes or categories."""
        for key, part in arrays.items():
            bundle, name, *tree = key.split(".")
            whole = self._arrays[f"{bundle}.{name}"]
            (whole[int(tree[0])] if tree else whole)[tuple(map(slice, part.shape))] = part

    def widened(self, widths: Widths) -> Memory:
        wider = Memory(self.params, widths)
        wider.restore(dict(self._in_use()))
        return wider
