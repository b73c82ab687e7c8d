"""The parameters that every kind of model has."""

from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import (
    ConfigDict,
    Field,
)

from ginitree.params.base import (
    LARGEST,
    Auto,
    CheckedParams,
    Cost,
    Count,
    Criterion,
    DateUnit,
    Direction,
    Factor,
    Kind,
    LeafShare,
    Missing,
    Order,
    Several,
    Share,
    Task,
    Unseen,
    expects,
)

# What a forest's "auto" comes to wherever trial forests choose nothing else.
_UNTUNED = {"splitter": "best", "min_samples_leaf": 1, "bootstrap": True, "max_samples": None}
# How a model was fitted if its stored parameters lack these.
BEFORE_SAFEGUARDS = {
    "group_copies": False,
    "trusted_rows": None,
    "date_parts": None,
    "thresholds": "midpoint",
}
_OPTIMAL_DEPTH = 3


class Params(CheckedParams):
    """What all kinds of model have in common."""

    model_config = ConfigDict(strict=True)
    kind: ClassVar[Kind]
    tasks: ClassVar[tuple[Task, ...]] = get_args(Task)
    need_classes: ClassVar[tuple[str, ...]] = ("class_weight", "priors", "costs", "prune_risk")

    criterion: Literal[Criterion, "gain_ratio"] = Field(
        "gini",
        description="The impurity that splits reduce: Gini, entropy in bits, Tsallis entropy of "
        "order `q`, or misclassification error. Other tasks use their own "
        "form of `gini`. `gain_ratio` is entropy, with features compared as in C4.5: by gain "
        "divided by the entropy of the children's weights, among those with at least average gain.",
    )
    q: Order | None = Field(
        None, description="The order of `tsallis`: 2 gives Gini, and 1 gives entropy in nats."
    )
    max_depth: Annotated[int, Field(ge=0, le=LARGEST)] | None = Field(
        None, description="The most splits on the way to a leaf. Null is no limit."
    )
    min_samples_split: Annotated[
        Several | Share, expects("a whole number from 2, or a share of the rows up to 1.0")
    ] = Field(2, description="The fewest rows that a node needs to be split: a count or a share.")
    min_samples_leaf: Annotated[
        Count | LeafShare, expects("a whole number from 1, or a share of the rows below 1")
    ] = Field(1, description="The fewest rows in a leaf: a count or a share.")
    min_weight_leaf: float = Field(0.0, ge=0, description="The least total weight in a leaf.")
    min_impurity_decrease: float = Field(
        0.0, ge=0, description="The least gain of a split, times its node's share of all weight."
    )
    max_leaf_nodes: Several | None = Field(
        None,
        description="The most leaves. Null is no limit. A tree of up to 64 is the best part of a "
        'larger one. With `prune: "none"`, and in a forest, it is grown best split first.',
    )
    growth: Literal["greedy", "lookahead", "optimal"] = Field(
        "greedy",
        description="`greedy` takes each node's best split. `lookahead` scores a split by the best "
        "few levels that it can head. `optimal` searches for the single tree with the least "
        "training `prune_risk` within `max_depth` (then 3 by default) and `max_leaf_nodes`.",
    )
    lookahead: Literal[2, 3] = Field(
        2, description='The levels that growth "lookahead" scores a split by, its own included.'
    )
    max_work: float = Field(
        120.0,
        gt=0,
        le=1e6,
        description='Where growth "optimal" stops searching, in billions of steps. The default is '
        "about a minute on two cores.",
    )
    max_bins: Several | None = Field(
        None,
        description="Cut numeric features only between this many quantile bins. Null tries "
        "every cut.",
    )
    splitter: Literal["best", "random"] = Field(
        "best",
        description="Try every cut of a feature, or one at random (extremely randomised trees).",
    )
    random_state: int = Field(0, ge=0, lt=2**53, description="The seed of every random draw.")

    categorical_splits: Literal["auto", "subset", "one_vs_rest", "multiway"] = Field(
        "auto",
        description="`subset` sends any set of levels left, and `one_vs_rest` a single level. "
        "`auto` is `subset` with a handicap for features that have many levels. `multiway` gives "
        "each level in the node a child of its own.",
    )
    missing: Missing = Field(
        "learn",
        description="A row with a missing value goes the way that each split learned, follows "
        "surrogate splits, goes down both sides in part, or takes the median or commonest value.",
    )
    max_surrogates: int = Field(
        5, ge=0, le=100, description="The most surrogates that a split keeps."
    )
    unseen: Unseen = Field(
        "missing", description="Whether a category not seen in training is missing or an error."
    )
    date_parts: Annotated[
        Auto | dict[str, Annotated[list[DateUnit], Field(min_length=1)]] | None,
        expects(
            '"auto", null, or for each date a list from "timestamp", "hour", "weekday", "day" '
            'and "month"'
        ),
    ] = Field(
        "auto",
        description="What trees may split on in each datetime feature, such as "
        '`{"ts": ["timestamp", "hour", "weekday", "day", "month"]}`. Parts are in UTC. A feature '
        "that is not named offers only its timestamp, as all do with null. With `auto`, trial "
        "forests choose among the parts that vary.",
    )

    class_weight: Annotated[
        Literal["balanced"] | dict[str, Factor] | None,
        expects('"balanced", or a positive weight for each class by name'),
    ] = Field(
        None,
        description="A factor on the weight of each class's rows (1 where left out). `balanced` "
        "gives every class the same total.",
    )
    priors: dict[str, Share] | None = Field(
        None, description="Each class's share in the population; they add up to 1."
    )
    costs: dict[str, dict[str, Cost]] | None = Field(
        None,
        description="The cost of each mistake, as `{actual: {predicted: cost}}` (1 where left "
        "out). It acts on splitting, pruning, the predicted class and the metrics.",
    )
    feature_costs: dict[str, Factor] | None = Field(
        None,
        description="The cost of testing each feature (1 where left out). A split is scored by "
        "its gain for each unit of cost.",
    )
    balance: float = Field(
        0.0,
        ge=0,
        le=1000,
        description="Favours even splits, and so short paths: a split's score gains this, times "
        "the node's impurity, times the lighter side's share of the weight.",
    )
    monotone: dict[str, Direction] | None = Field(
        None,
        description="Numeric features that may move the answer only one way, such as "
        '`{"int_rate": "increasing"}`. The answer is the value of a regression, or the '
        "probability of `positive_class`.",
    )

    prune: Literal["auto", "none", "cv", "holdout"] = Field(
        "auto",
        description="How a single tree's size is chosen: by cross-validation, on held-out rows, "
        "or not at all.",
    )
    prune_risk: Literal["brier", "error"] = Field(
        "brier",
        description="What pruning weighs against size: squared error (total Gini impurity, or "
        "variance) or the cost of misclassification.",
    )
    prune_rule: Literal["min", "1se"] = Field(
        "min",
        description="Take the size with the least validated risk, or the smallest within one "
        "standard error of it.",
    )
    ccp_alpha: float | None = Field(
        None, ge=0, description="The complexity penalty for each leaf, in risk per unit of weight."
    )
    cv_folds: int = Field(5, ge=2, le=100, description="The folds of cross-validation.")
    holdout_share: float = Field(
        0.25, gt=0, lt=1, description='The share of rows that `prune: "holdout"` sets aside.'
    )
    smoothing: Annotated[
        Literal["auto"] | Annotated[float, Field(ge=0, le=1e12)],
        expects('"auto" or a number from 0'),
    ] = Field(
        "auto",
        description="Shrinks each leaf toward its ancestors: the step from a node of n rows to "
        "its child counts n / (n + smoothing). 0 gives raw shares. `auto` is chosen by "
        "validation for a tree, and is 0 for a forest.",
    )
    trusted_rows: Annotated[
        Auto | Several | None, expects('"auto", a whole number from 2, or null')
    ] = Field(
        "auto",
        description="The fewest rows at which a node's own mean is trusted: smoothing moves it by "
        "at most three standard errors, and validated pruning keeps a clear difference between "
        "two such nodes. It also keeps probabilities from 0 and 1. Null does none of this. "
        "`auto` is 5, times the size of any groups, when a tree's `smoothing` is `auto`.",
    )
    calibration: Literal["auto", "none", "power", "sigmoid", "isotonic"] = Field(
        "auto",
        description="Maps the probabilities to the shares observed on held-out rows: by one "
        "power curve, or by a sigmoid or a monotone curve for each class. `auto` is `power` for a "
        "forest and `none` for a tree.",
    )
    selection: Literal["gain", "ctree", "max_gini", "permutation", "honest"] = Field(
        "gain",
        description="How a node chooses its feature: by gain, which favours features with many "
        "cuts, or by the p-value of a test that does not.",
    )
    significance: Share = Field(
        0.05,
        description="With a `selection` other than `gain`, a node is split only if its least "
        "p-value, adjusted for the number of features, is at most this.",
    )
    permutations: int = Field(
        99, ge=19, le=100_000, description='The shuffles at each node, for selection "permutation".'
    )
    self_evaluation: bool = Field(
        True, description="Estimate the model's quality from rows that it did not fit."
    )
    group_copies: bool = Field(
        True,
        description="Look for rows that are copies of others, and hold each out together with its "
        "copies. Give false if new rows will repeat the old ones.",
    )

    def changed(self, name: str) -> bool:
        """Whether a parameter is away from its default."""
        if name not in type(self).model_fields:
            return False
        default = type(self).model_fields[name].default
        return getattr(self, name) not in (default, _UNTUNED.get(name, default))

    @property
    def given_date_parts(self) -> dict[str, list[DateUnit]]:
        """`date_parts`, which names no feature while it is "auto"."""
        return self.date_parts if isinstance(self.date_parts, dict) else {}

    def untuned(self) -> Self:
        """These parameters, with plain values for those that are still left open."""
        left = {name: v for name, v in _UNTUNED.items() if getattr(self, name, None) == "auto"}
        if self.growth == "optimal" and self.max_depth is None:
            left["max_depth"] = _OPTIMAL_DEPTH
        return self.model_copy(update=left) if left else self

    def for_rows(self, count: int) -> Self:
        """These parameters for a part of the table, which may have fewer rows than they name."""
        wanted = getattr(self, "max_samples", None)
        too_many = isinstance(wanted, int) and wanted > count
        return self.model_copy(update={"max_samples": count}) if too_many else self

    @property
    def calibrates(self) -> bool:
        """Whether a calibration was asked for by name."""
        return self.calibration not in ("auto", "none")

    @property
    def predicts_mean(self) -> bool:
        """Whether squared error can judge the model. It cannot judge a quantile."""
        return True

    @property
    def holds_out_rows(self) -> bool:
        """Whether a fit may score rows that it did not fit, for any purpose."""
        raise NotImplementedError
