"""A model's conditions and answers as people read them, for rules and for DOT."""

import json
import re
from collections.abc import Sequence

import numpy as np

from ginitree.columns import Label, label_text
from ginitree.explain import plain_number
from ginitree.export.conditions import Test
from ginitree.export.joined import Joined
from ginitree.export.leaves import Leaves, averages
from ginitree.export.outline import spelled
from ginitree.export.reading import Reading
from ginitree.model import Model

_BARE = re.compile(r"[\w.+-]+")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_KEYWORDS = frozenset({"if", "elif", "else", "or", "is", "in", "not", "missing", "true", "false"})


def quoted(label: Label) -> str:
    """Bare if it is one plain word, and otherwise as a JSON string, on one line."""
    if not isinstance(label, str) or (_BARE.fullmatch(label) and label not in _KEYWORDS):
        return label_text(label)
    text = json.dumps(label, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Words:
    """For one of a model's trees, or for all of them."""

    def __init__(self, model: Model, tree: int | None, reading: Reading) -> None:
        self._model, self._reading = model, reading
        self._names = [quoted(feature.name) for feature in model.features]
        self._levels = [list(map(quoted, f.categories or ())) for f in model.features]
        self._classes = list(map(quoted, model.classes or ()))
        self._chained = model.params.missing in ("surrogate", "fractional")
        self._fractional = model.params.missing == "fractional"
        self.numbers = range(model.n_trees) if tree is None else range(tree, tree + 1)
        self.joined = Joined.of([model.tree(number) for number in self.numbers])

    def condition(self, tests: list[Test]) -> str:
        own, name = tests[0], self._names[tests[0].feature]
        if len(tests) > 1:
            return f"first known of ({'; '.join(map(self._verdict, tests))}; {_yes(own.gaps)})"
        if self._fractional:
            return f"first known of ({self._verdict(own)}; {own.share!r} of the row)"
        if own.here or own.away:
            passes = self._among(own.feature, *own.members())
        else:
            passes = self._verdict(own)
        if not own.gaps:
            return passes or "no"
        return f"{passes} or missing" if passes else f"{name} is missing"

    def _verdict(self, test: Test) -> str:
        name = self._names[test.feature]
        if test.here or test.away:
            if test.others is not None:
                return self._among(test.feature, *test.members()) or f"{name} in {{}}"
            here, away = (
                self._listed(test.feature, test.here),
                self._listed(test.feature, test.away),
            )
            return f"{name} in {here} against {away}"
        if test.threshold == np.inf and not self._chained:
            return f"{name} is not missing" if test.low else ""
        feature = self._model.features[test.feature].name
        spell = self._reading.dates.get(feature)
        number = spell(test.threshold) if spell else plain_number(feature, test.threshold)
        return f"{name} {'<=' if test.low else '>'} {number}"

    def _among(self, feature: int, inside: bool, codes: Sequence[int]) -> str:
        """Empty if no category passes."""
        name = self._names[feature]
        if not codes:
            return "" if inside else f"{name} is not missing"
        return f"{name} {'in' if inside else 'not in'} {self._listed(feature, codes)}"

    def _listed(self, feature: int, codes: Sequence[int]) -> str:
        levels = self._levels[feature]
        return f"{{{', '.join([levels[code] for code in codes])}}}"

    def answers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each node, if it is a leaf: its class's index, its answer and its probabilities."""
        model, leaves = self._model, Leaves.of(self._model)
        outputs, decisions = leaves.answers(model)
        start = int(model.predictor.packed.roots[self.numbers[0]])
        rows = leaves.rows[start : start + len(self.joined.tree.nodes)]
        if model.classes is None:
            means = spelled(rows, lambda row: plain_number("", outputs[row, 0]))
            return decisions[rows], means, np.full(len(rows), "", object)

        def shares(row: int) -> str:
            pairs = zip(self._classes, outputs[row].tolist(), strict=True)
            return ", ".join([f"{label} {share:.4g}" for label, share in pairs if share])

        labels = np.array(self._classes, object)[decisions[rows]]
        return decisions[rows], labels, spelled(rows, shares)

    def row_counts(self) -> np.ndarray:
        rows = self.joined.tree.nodes["rows"]
        return spelled(rows, lambda count: "1 row" if count == 1 else f"{count:.10g} rows")

    def notes(self) -> list[str]:
        """What a reader must know besides the trees."""
        model, calibration = self._model, self._model.calibration
        notes = [f"A ginitree {model.task} {model.kind}, fitted on {model.rows:,} rows."]
        if any(feature.categories is not None for feature in model.features):
            fate = "is an error" if model.params.unseen == "error" else "counts as missing"
            notes.append(f"A category that training did not see {fate}.")
        if self._chained:
            notes.append(
                "In `first known of`, a test is passed over if its feature is missing, or has a "
                "category on neither list."
            )
        if self._fractional:
            notes.append(
                "A row that is divided gets the mean of its leaves, weighted by its parts."
            )
        if model.n_trees > 1:
            what = "probabilities" if model.classes else "numbers"
            notes.append(f"The model takes the mean of the {what} of its {model.n_trees} trees.")
        if calibration and averages(model):
            notes.append(
                f"It then maps the mean by its {calibration.method} calibration, whose numbers "
                "are in the JSON export."
            )
        if model.risk.costs is not None:
            notes.append("It predicts the class of least expected cost, under params.costs.")
        return notes


def _yes(answer: bool) -> str:
    return "yes" if answer else "no"
