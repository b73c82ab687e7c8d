"""The parameters of a tree or a forest that learns from a stream."""

from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from ginitree.errors import InputError
from ginitree.params.base import Auto, CheckedParams, Conflict, Count, Share, Unseen, expects

SplitRule = Literal["significance", "hoeffding", "expected_gain", "limiting_gain"]

_WINDOW_ROWS, _WINDOW_CELLS, _MIN_WINDOW = 50_000, 4_000_000, 100
_STRICT_DELTA = 0.01
# A smaller weight counts as zero, because products of several would underflow.
LEAST_WEIGHT = 1e-50


class StreamParams(CheckedParams):
    """What a stream's tree and forest have in common."""

    model_config = ConfigDict(strict=True)
    kind: ClassVar[Literal["tree", "forest"]]
    significance_delta: ClassVar[float]

    split_rule: SplitRule = Field(
        "significance",
        description="What a leaf must show before it splits. `significance`: that the split is "
        "related to the class. `expected_gain`: that it has the best expected gain. "
        "`limiting_gain`: that an endless stream would choose it. `hoeffding` is the customary "
        "rule, and guarantees nothing.",
    )
    criterion: Literal["gini", "error"] = Field(
        "gini",
        description="The impurity whose gains the rule compares: Gini, or misclassification error.",
    )
    delta: Annotated[
        Auto | Annotated[float, Field(ge=1e-100, le=1)],
        expects('"auto", or a probability above 0'),
    ] = Field(
        "auto",
        description="The chance that one test of a leaf may be wrong. With `significance`, `auto` "
        "is the value that learns best. With the other rules it is 0.01.",
    )
    tie_threshold: float = Field(
        0.05,
        ge=0,
        le=1,
        description="Once the rule's bound is below this, a leaf splits even if two candidates "
        "are too close to tell apart. `significance` does not use it.",
    )
    min_samples_split: int = Field(
        20, ge=2, le=10**9, description="The fewest rows that a leaf needs to be tested."
    )
    max_depth: Annotated[int, Field(ge=0, le=10**9)] | None = Field(
        None, description="The most splits on the way to a leaf. Null is no limit."
    )
    max_leaf_nodes: int = Field(4096, ge=2, le=2**20, description="The most leaves in a tree.")
    window: Annotated[
        Auto | Annotated[int, Field(ge=_MIN_WINDOW, le=10**7)],
        expects('"auto", or a number of rows from 100 to 10,000,000'),
    ] = Field(
        "auto",
        description="How many of the latest rows are used to find cuts and to regrow trees. `auto` "
        "is 50,000, or fewer if those would have over 4 million cells.",
    )
    max_categories: int = Field(
        1024,
        ge=2,
        le=65_536,
        description="The most categories that a feature learns. Later ones count as missing.",
    )
    adapt: bool = Field(True, description="Detect a rise in error, and then regrow.")
    unseen: Unseen = Field(
        "missing",
        description="Whether a published model takes a category that it has not learned as "
        "missing or as an error.",
    )
    random_state: int = Field(0, ge=0, lt=2**53, description="The seed of every random draw.")

    def _conflicts(self) -> list[Conflict]:
        return [
            (
                self.split_rule == "significance" and self.criterion == "error",
                "criterion",
                'criterion "error" needs a split_rule that compares gains, such as '
                '"expected_gain".',
            )
        ]

    @property
    def n_trees(self) -> int:
        return 1

    @property
    def error_rate(self) -> float:
        """`delta`, with "auto" settled."""
        if self.delta != "auto":
            return self.delta
        return self.significance_delta if self.split_rule == "significance" else _STRICT_DELTA

    def window_rows(self, features: int) -> int:
        if self.window != "auto":
            return self.window
        return max(min(_WINDOW_ROWS, _WINDOW_CELLS // features), _MIN_WINDOW)

    def drawn_features(self, features: int) -> int:
        return features


class StreamTreeParams(StreamParams):
    """The parameters of a single tree that learns from a stream."""

    kind = "tree"
    significance_delta = 0.2

    @classmethod
    def _unknown_field(cls, name: str) -> str:
        if name in StreamForestParams.model_fields:
            return f'{name} needs kind "forest".'
        return super()._unknown_field(name)


class StreamForestParams(StreamParams):
    """The parameters of a forest that learns from a stream."""

    kind = "forest"
    significance_delta = 1.0

    n_estimators: int = Field(10, ge=2, le=1000, description="The number of trees.")
    max_features: Annotated[
        Literal["sqrt"] | Count | Share | None,
        expects('"sqrt", a count, a share up to 1.0, or null for all'),
    ] = Field(
        "sqrt",
        description="How many features each test of a leaf draws: `sqrt` of their number, a "
        "count, a share, or null for all.",
    )

    @property
    def n_trees(self) -> int:
        return self.n_estimators

    def drawn_features(self, features: int) -> int:
        wanted = self.max_features
        if isinstance(wanted, int):
            if wanted > features:
                raise InputError(
                    f"max_features is {wanted}, but there are only {features} features.",
                    parameter="max_features",
                )
            return wanted
        count = features**0.5 if wanted == "sqrt" else features * (wanted or 1)
        return max(round(count), 1)


STREAM_PARAMS: dict[str, type[StreamParams]] = {
    "tree": StreamTreeParams,
    "forest": StreamForestParams,
}
