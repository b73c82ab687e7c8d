"""Times to an event, which may be censored.

Trees grow as in a Poisson regression, on the terms of `data/survival.py`: the target is a row's
event over its exposure, and its weight includes the exposure. Then each leaf gets a life table.
"""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from ginitree.data.survival import Observed, Timeline
from ginitree.data.target import HasTarget, Target
from ginitree.evaluation import survival_metrics
from ginitree.kernels.layout import VALUE, Floats, Growth, Records, Tree
from ginitree.kernels.survival import ENTRY, LIFE_TABLE, RISK, fill_leaves
from ginitree.params.predicting import Options
from ginitree.targets.base import LeafFiller
from ginitree.targets.counts import Counts, PoissonDeviance
from ginitree.tree.life_tables import Curves, LifeTables
from ginitree.tree.pruning import Risk


class SurvivalDeviance(PoissonDeviance):
    def measures(self, mean: float) -> dict[str, float]:
        return {}


class Survival(Counts):
    metrics = ("concordance", "integrated_brier")
    baseline_name = "the Kaplan–Meier curve"
    predict_options = ("times",)
    has_exposures = True

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(None)
        self.timeline = timeline

    @classmethod
    def of(cls, owner: HasTarget) -> Self:
        assert owner.timeline
        return cls(owner.timeline)

    @cached_property
    def leaf_values(self) -> LifeTables:
        return LifeTables(LIFE_TABLE + 2 * len(self.timeline.knots))

    @property
    def n_explained(self) -> int:
        return 1

    def risk(self, name: str, costs: Floats | None = None) -> Risk:
        return SurvivalDeviance(self.leaf_values)

    def forest_defaults(self, rows: int, features: int) -> dict[str, Any]:
        """Times are noisy, so small samples predict better than full ones, and grow faster."""
        leaf = max(5, round(math.cbrt(rows) / 3))
        return {
            "max_features": min(round(1.5 * math.sqrt(features)), features),
            "min_samples_leaf": min(math.ceil(rows / 20), leaf),
            "bootstrap": False,
            "max_samples": min(max(60 / rows, 0.2), 0.5),
        }

    def leaf_filler(self, target: Target) -> LeafFiller:
        assert target.observed
        entries, width = self._entries(target.observed), self.n_outputs

        def fill(tree: Tree, growth: Growth) -> Tree:
            nodes = tree.nodes
            # Each row adds to at most two outputs, and the kernel writes one past the last.
            most = min(len(nodes) * width, len(nodes) + 2 * len(growth.rows)) + 2
            values, sums = np.zeros(most, VALUE), np.empty(width)
            used = fill_leaves(
                nodes, growth.spans, growth.rows, growth.weights, entries, sums, values
            )
            return tree._replace(values=values[:used])

        return fill

    def _entries(self, observed: Observed) -> Records:
        intervals, followed = self.timeline.followed(observed.times)
        entries = np.zeros(len(intervals), ENTRY)
        entries["slot"] = LIFE_TABLE + 2 * intervals + ~observed.events
        entries["share"] = np.where(observed.events, 1.0, followed)
        entries["exposure"] = self.timeline.exposures(observed.times)
        return entries

    def decide(self, outputs: Floats, costs: Floats | None) -> np.ndarray:
        return np.ascontiguousarray(outputs[:, RISK])

    def extra_answers(self, outputs: Floats, options: Options) -> dict[str, Any]:
        curves = Curves(self.timeline, outputs)
        extras: dict[str, Any] = {"median_time": curves.medians()}
        if times := options.get("times"):
            extras |= {"times": times, "survival": curves.at(np.array(times))}
        return extras

    def squared_errors(self, outputs: Floats, truth: np.ndarray) -> Floats:
        """The deviance stands in, because a very early event would swamp the squares."""
        return self.risk("brier").row_losses(outputs, truth)

    def measures(self, target: Target, outputs: Floats, costs: Floats | None) -> dict[str, Any]:
        assert target.observed
        return {
            "events": int(target.observed.events.sum()),
            "concordance": survival_metrics.concordance(target.observed, outputs[:, RISK]),
            **survival_metrics.brier_scores(target.observed, self.timeline, outputs),
        }

    def centred(self, means: Floats) -> Floats:
        return np.asarray(means[:, :1] - means[0, RISK])
