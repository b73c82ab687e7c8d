"""The limits and the criterion under which nodes are split."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from ginitree.kernels import layout
from ginitree.kernels.layout import Records
from ginitree.params import ForestParams, Params
from ginitree.threads import in_background
from ginitree.tree.inference import missing_rule

_CRITERIA = {
    "gini": layout.GINI,
    "entropy": layout.ENTROPY,
    "gain_ratio": layout.ENTROPY,
    "tsallis": layout.TSALLIS,
    "error": layout.ERROR,
    "ordinal": layout.ORDINAL,
    "hierarchy": layout.HIERARCHY,
    "variance": layout.VARIANCE,
    "poisson": layout.POISSON,
}
_HANDICAP = 1.5
_fields = attrgetter(*layout.RULES.names or ())


@dataclass(frozen=True)
class Rules:
    """The fields of `layout.RULES`, which describes them. To vary them, make a changed copy."""

    criterion: int
    q: float = 0.0
    missing: int = layout.LEARN
    max_surrogates: int = 0
    random_cuts: bool = False
    chi_square: bool = False
    gain_ratio: bool = False
    count_rows: bool = False
    in_order: bool = False
    must_gain: bool = False
    table_only: bool = False
    yields_cpu: bool = False
    n_features: int = 0
    max_features: int = 0
    max_depth: int = 0
    max_leaves: int = 0
    min_rows_split: float = 0.0
    min_rows_leaf: float = 0.0
    min_weight_leaf: float = 0.0
    min_gain: float = 0.0
    balance: float = 0.0
    handicap: float = 0.0

    @classmethod
    def unlimited(cls, criterion: str, q: float | None) -> Self:
        """For scoring given cuts by the criterion alone."""
        return cls(_CRITERIA[criterion], q or 0.0)

    @classmethod
    def of(cls, params: Params, criterion: str, rows: int, features: int) -> Self:
        """For a table of this size. `criterion` is the target's form of `params.criterion`."""

        def count(limit: float) -> int:
            return limit if isinstance(limit, int) else math.ceil(limit * rows)

        least, surrogates = count(params.min_samples_leaf), min(params.max_surrogates, features - 1)
        by_ratio = criterion == "gain_ratio"  # It is its own remedy for many levels.
        handicapped = params.categorical_splits == "auto" and params.selection == "gain"
        return cls(
            criterion=_CRITERIA[criterion],
            q=params.q or 0.0,
            missing=missing_rule(params.missing),
            max_surrogates=surrogates if params.missing == "surrogate" else 0,
            random_cuts=params.splitter == "random",
            chi_square=params.selection == "ctree" and criterion == "gini",
            gain_ratio=by_ratio,
            count_rows=least > 1 or params.missing == "fractional",
            must_gain=criterion == "error" and params.splitter != "random",
            yields_cpu=in_background(),
            n_features=features,
            max_features=features_drawn(params, features),
            max_depth=rows if params.max_depth is None else params.max_depth,
            max_leaves=params.max_leaf_nodes or 0,
            min_rows_split=max(count(params.min_samples_split), 2 * least),
            min_rows_leaf=least,
            min_weight_leaf=params.min_weight_leaf,
            balance=params.balance,
            handicap=_HANDICAP if handicapped and not by_ratio else 0.0,
        )

    @cached_property
    def for_one_feature(self) -> Self:
        """For finding one feature's best cut of the root, whatever would stop a real split."""
        return replace(
            self,
            n_features=1,
            max_features=1,
            max_depth=1,
            min_rows_split=0.0,
            min_gain=-np.inf,
            random_cuts=False,
            must_gain=False,
            count_rows=True,
            max_surrogates=0,
        )

    @cached_property
    def records(self) -> Records:
        """What the kernels read: these rules, those for surrogates, and those for breaking ties."""
        surrogates = Rules(
            layout.ERROR,
            missing=self.missing,
            max_surrogates=self.max_surrogates,
            count_rows=True,
            must_gain=True,
            yields_cpu=self.yields_cpu,
            max_features=1,
        )
        ties = [replace(self, criterion=layout.GINI, must_gain=False)] if self.must_gain else []
        return np.array(list(map(_fields, (self, surrogates, *ties))), layout.RULES)


def features_drawn(params: Params, total: int) -> int:
    wanted = params.max_features if isinstance(params, ForestParams) else None
    if wanted is None:
        return total
    if isinstance(wanted, str):
        return max(1, int(math.log2(total) if wanted == "log2" else math.sqrt(total)))
    return wanted if isinstance(wanted, int) else max(1, int(wanted * total))
