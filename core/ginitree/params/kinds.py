"""The parameters of each kind of model."""

from typing import Annotated, Literal

from pydantic import (
    Field,
)

from ginitree.params.base import Auto, Conflict, Count, LeafShare, Share, expects
from ginitree.params.boosting import AutoParams, BoostingParams
from ginitree.params.common import Params
from ginitree.params.conflicts import shared_conflicts


class TreeParams(Params):
    """The parameters of a single tree."""

    kind = "tree"

    thresholds: Literal["auto", "midpoint", "short"] = Field(
        "auto",
        description="`midpoint` puts a threshold halfway between two values. If that takes more "
        "than 7 digits, `short` takes the shortest number that divides the training rows alike. "
        '`auto` is `short`, except with `prune: "none"`.',
    )

    @property
    def shortens_thresholds(self) -> bool:
        return self.prune != "none" if self.thresholds == "auto" else self.thresholds == "short"

    @property
    def holds_out_rows(self) -> bool:
        prunes = self.prune != "none" and self.ccp_alpha is None
        return self.self_evaluation or self.calibrates or prunes or self.smoothing == "auto"

    def _conflicts(self) -> list[Conflict]:
        return shared_conflicts(self)

    @classmethod
    def _unknown_field(cls, name: str) -> str:
        return _needs_kind(name) or super()._unknown_field(name)


class ForestParams(Params):
    """The parameters of a random forest."""

    kind = "forest"
    need_classes = (*Params.need_classes, "sampling")

    n_estimators: int = Field(100, ge=1, le=100_000, description="The number of trees.")
    max_features: Annotated[
        Literal["auto", "sqrt", "log2"] | Count | Share | None,
        expects('"auto", "sqrt", "log2", a count, a share up to 1.0, or null for all'),
    ] = Field(
        "auto",
        description="How many features each node draws: `sqrt` or `log2` of their number, a "
        "count, a share, or null for all. With `auto`, trial forests choose it, along with "
        "whichever of `splitter`, `min_samples_leaf`, `bootstrap` and `max_samples` are `auto`.",
    )
    splitter: Literal["auto", "best", "random"] = Field(  # type: ignore[assignment]
        "auto",
        description="Try every cut of a feature, or one at random (extremely randomised trees). "
        "`auto` is `best`, unless trial forests choose otherwise.",
    )
    min_samples_leaf: Annotated[
        Auto | Count | LeafShare,
        expects('"auto", a whole number from 1, or a share of the rows below 1'),
    ] = Field(  # type: ignore[assignment]
        "auto",
        description="The fewest rows in a leaf: a count or a share. `auto` is 1, unless trial "
        "forests choose otherwise.",
    )
    bootstrap: Annotated[Auto | bool, expects('"auto", true or false')] = Field(
        "auto",
        description="Draw each tree's rows with replacement. `auto` is true, unless trial forests "
        "choose otherwise.",
    )
    max_samples: Annotated[
        Auto | Count | Share | None,
        expects('"auto", a count, a share of the rows up to 1.0, or null for all'),
    ] = Field(
        "auto",
        description="How many rows each tree draws: a count, a share, or null for all. Without "
        "`bootstrap` they are drawn without replacement. `auto` is all, unless trial forests "
        "choose otherwise.",
    )
    sampling: Literal["uniform", "stratified", "balanced"] = Field(
        "uniform",
        description="Draw from all rows at once, from each class in proportion, or equally from "
        "each class (by default as many as the rarest has).",
    )

    @property
    def holds_out_rows(self) -> bool:
        return self.scores_own_rows or self.max_features == "auto"

    @property
    def scores_own_rows(self) -> bool:
        """Whether the finished forest needs held-out votes, to be evaluated or calibrated."""
        return self.self_evaluation or self.calibration != "none"

    @classmethod
    def _unknown_field(cls, name: str) -> str:
        return _needs_kind(name) or super()._unknown_field(name)

    def bag_share(self, rows: int) -> float:
        """The number of rows that a tree draws, as a share of the table's."""
        wanted = self.max_samples
        if wanted is None or wanted == "auto":
            return 1.0
        return wanted / rows if isinstance(wanted, int) else wanted

    def _conflicts(self) -> list[Conflict]:
        takes_all = not self.bootstrap and not self.changed("max_samples")
        return [
            *shared_conflicts(self),
            (
                self.prune in ("cv", "holdout"),
                "prune",
                f'prune "{self.prune}" needs kind "tree". A forest takes ccp_alpha.',
            ),
            (
                self.calibrates and takes_all and self.sampling == "uniform",
                "calibration",
                f'calibration "{self.calibration}" needs out-of-bag rows: set bootstrap or '
                "max_samples.",
            ),
            (
                self.sampling == "stratified" and takes_all,
                "sampling",
                'sampling "stratified" needs bootstrap or max_samples.',
            ),
            (
                self.sampling == "balanced" and (self.changed("class_weight") or bool(self.priors)),
                "sampling",
                'sampling "balanced" already evens out the classes: drop class_weight and priors.',
            ),
        ]


# The kinds of model that ginitree trains.
PARAMS_OF: dict[str, type[Params]] = {
    each.kind: each for each in (TreeParams, ForestParams, BoostingParams, AutoParams)
}


def _needs_kind(name: str) -> str | None:
    kinds = [f'"{kind}"' for kind, params in PARAMS_OF.items() if name in params.model_fields]
    return f"{name} needs kind {' or '.join(kinds)}." if kinds else None
