"""The parameters of gradient boosting, and of the choice among kinds of model."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from ginitree.params.base import Auto, Conflict, Count, LeafShare, Share, expects
from ginitree.params.common import Params
from ginitree.params.conflicts import shared_conflicts

MAX_LEAVES, MAX_ROUNDS = 4096, 100_000

# The parameters that "auto" keeps, and those that boosting keeps besides.
SHARED = (
    *("random_state", "unseen", "class_weight", "priors", "costs", "monotone", "date_parts"),
    *("cv_folds", "calibration", "self_evaluation", "group_copies"),
)
_OF_BOOSTED_TREES = (
    *("max_depth", "min_samples_leaf", "max_leaf_nodes", "max_bins", "splitter"),
    "categorical_splits",
)
_UNUSED = {"prune": "none", "smoothing": 0.0, "trusted_rows": None}


def _keeping(*kept: str) -> Any:
    """`Params` with only these fields. The others become constants, which shared code can read."""
    fields = Params.model_fields.items()
    fixed = {name: _UNUSED.get(name, field.default) for name, field in fields if name not in kept}

    def unknown_field(cls: type[Params], name: str) -> str:
        if name in fixed:
            return f'{name} does not go with kind "{cls.kind}".'
        return Params._unknown_field.__func__(cls, name)  # type: ignore[attr-defined,no-any-return]

    namespace = {
        "__module__": __name__,
        "__annotations__": dict.fromkeys(fixed, ClassVar[Any]),
        "_unknown_field": classmethod(unknown_field),
    }
    return type("FewerParams", (Params,), namespace | fixed)


def _common_conflicts(params: Params) -> list[Conflict]:
    """Those of a tree's conflicts that still apply. Folds have other uses here."""
    return [each for each in shared_conflicts(params) if each[1] in set(SHARED) - {"cv_folds"}]


if TYPE_CHECKING:
    _OfBoosting = Params
    _OfAuto = Params
else:
    _OfBoosting, _OfAuto = _keeping(*SHARED, *_OF_BOOSTED_TREES), _keeping(*SHARED)


class BoostingParams(_OfBoosting):
    """The parameters of gradient-boosted trees."""

    kind = "boosting"
    tasks = ("classification", "ordinal", "regression", "poisson")

    loss: Literal["auto", "squared", "absolute", "quantile"] = Field(
        "auto",
        description="What a regression minimises, and so whether it predicts the mean, the median "
        "or a `quantile`. `auto` follows the task: squared error, the Poisson deviance, or the log "
        "loss of classes.",
    )
    quantile: LeafShare | None = Field(
        None, description='The share of targets that loss "quantile" leaves below its prediction.'
    )
    n_estimators: Annotated[
        Auto | Annotated[int, Field(ge=1, le=MAX_ROUNDS)],
        expects(f'"auto" or a whole number from 1 to {MAX_ROUNDS:,}'),
    ] = Field(
        "auto",
        description="The rounds of boosting. Each adds a tree, or one for each of three or more "
        "classes. With `auto`, held-out rows say when to stop.",
    )
    learning_rate: Annotated[
        Auto | Annotated[float, Field(ge=1e-4, le=1)],
        expects('"auto" or a number from 0.0001 to 1'),
    ] = Field(
        "auto",
        description="The share of its own step that each tree takes. `auto` is from 0.02 to 0.3, "
        "by the size of the table, or 0.1 if `n_estimators` is given.",
    )
    l2_regularization: float = Field(
        1.0,
        ge=0,
        le=1e12,
        description="Shrinks leaves toward 0: it is added to a leaf's total hessian, in units of "
        "the mean weight of a row.",
    )
    max_leaf_nodes: Annotated[
        Auto | Annotated[int, Field(ge=2, le=MAX_LEAVES)],
        expects(f'"auto" or a whole number from 2 to {MAX_LEAVES:,}'),
    ] = Field(  # type: ignore[assignment]
        "auto",
        description="The most leaves of a tree, which is grown best split first. `auto` is from "
        "16 to 128, by the size of the table.",
    )
    min_samples_leaf: Annotated[
        Auto | Count | LeafShare,
        expects('"auto", a whole number from 1, or a share of the rows below 1'),
    ] = Field(  # type: ignore[assignment]
        "auto",
        description="The fewest rows in a leaf: a count or a share. `auto` is 2, or 1 in a "
        "table of under 20 rows.",
    )
    max_features: Annotated[
        Count | Share | None, expects("a count, a share up to 1.0, or null for all")
    ] = Field(
        None, description="How many features each tree draws: a count, a share, or null for all."
    )
    max_samples: Share = Field(1.0, description="Each row's chance to be in a tree's sample.")
    max_bins: Annotated[int, Field(ge=2, le=255)] | None = Field(
        None,
        description="Cut numeric features only between this many quantile bins. Null is 255 bins "
        "that are narrower in long tails.",
    )
    splitter: Literal["auto", "best", "random", "mixed"] = Field(  # type: ignore[assignment]
        "auto",
        description="Try every cut of a feature, or one at random. Many trees with random cuts "
        "add up to a smoother function. `mixed` is `random`, except that three trees in four are "
        "symmetric: each level offers all its nodes one split. `auto` is `mixed` up to "
        "50,000 rows, and then `random`.",
    )
    categorical_splits: Literal["auto", "subset"] = Field(
        "auto",
        description="`subset` sends any set of levels left. `auto` is `subset` with a handicap "
        "for features that have many levels.",
    )

    @property
    def holds_out_rows(self) -> bool:
        return self.self_evaluation or self.calibrates or self.n_estimators == "auto"

    @property
    def predicts_mean(self) -> bool:
        return self.loss not in ("absolute", "quantile")

    def untuned(self) -> Self:
        left = {"max_leaf_nodes": 16} if self.model_dump()["max_leaf_nodes"] == "auto" else {}
        return super().untuned().model_copy(update=left)

    def _conflicts(self) -> list[Conflict]:
        return [
            *_common_conflicts(self),
            (
                (self.loss == "quantile") != (self.quantile is not None),
                "quantile",
                'quantile and loss "quantile" go together: give both or neither.',
            ),
            (
                self.changed("cv_folds") and not self.holds_out_rows,
                "cv_folds",
                'cv_folds needs a use for folds: n_estimators "auto", calibration or '
                "self_evaluation.",
            ),
        ]


class AutoParams(_OfAuto):
    """The parameters of a blend of the boosters and forests that do best on held-out rows."""

    kind = "auto"
    tasks = BoostingParams.tasks

    @property
    def holds_out_rows(self) -> bool:
        return True

    def _conflicts(self) -> list[Conflict]:
        return _common_conflicts(self)
