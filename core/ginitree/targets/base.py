"""What every kind of target must provide.

`outputs` has a row for each prediction and a column for each output. `truth` has each row's class
index or number.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from ginitree.data.target import HasTarget, Target
from ginitree.kernels.layout import GROUP, Floats, Growth, Indexes, Records, Tree
from ginitree.params import Params
from ginitree.params.labels import Label
from ginitree.params.predicting import Options
from ginitree.schemas import Evaluation, EvaluationMethod
from ginitree.tree.leaf_values import LeafValues
from ginitree.tree.pruning import Risk

# From a finished tree and the state that growing left, to the tree with its final leaves.
LeafFiller = Callable[[Tree, Growth], Tree]


class TargetKind(ABC):
    # The fields of an `Evaluation` that a search can optimise. The first is the default.
    metrics: ClassVar[tuple[str, ...]]
    # What a model with no features would answer, in words.
    baseline_name: ClassVar[str]
    # Whether outputs are probabilities, from which a class is decided.
    has_probabilities: ClassVar[bool]
    # The fields of `TaskOptions` that `extra_answers` reads.
    predict_options: ClassVar[tuple[str, ...]] = ()
    # Whether weights include an exposure, so that a row of little weight may have a vast target.
    has_exposures: ClassVar[bool] = False

    def __init__(self, classes: tuple[Label, ...] | None) -> None:
        self.classes = classes or ()
        self.positive = 1  # The index of the positive one of two classes.
        # A model's threshold, as the costs that decide alike. They are no mistake's real cost.
        self.threshold_costs: Floats | None = None

    @classmethod
    def of(cls, owner: HasTarget) -> Self:
        return cls(owner.classes)

    @property
    @abstractmethod
    def leaf_values(self) -> LeafValues:
        """What the grower puts in a leaf."""

    @property
    def n_outputs(self) -> int:
        return self.leaf_values.width

    @property
    def n_explained(self) -> int:
        """How many of the outputs, from the first, users see in nodes and explanations."""
        return self.n_outputs

    def leaf_filler(self, target: Target) -> LeafFiller | None:
        """For leaves that hold more than the grow kernel puts in them."""
        return None

    def forest_defaults(self, rows: int, features: int) -> dict[str, Any]:
        """What a forest's "auto" comes to, by parameter. If empty, trial forests choose."""
        return {}

    @abstractmethod
    def criterion(self, params: Params) -> str:
        """The name of the impurity that splits reduce."""

    def groups(self) -> Records:
        """A new array for `Loaded.groups`."""
        return np.zeros(0, GROUP)

    @abstractmethod
    def risk(self, name: str, costs: Floats | None = None) -> Risk:
        """The loss for a setting of `prune_risk`."""

    @abstractmethod
    def decide(self, outputs: Floats, costs: Floats | None) -> np.ndarray:
        """Each row's prediction, in the same form as `truth`."""

    @abstractmethod
    def labelled(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions in the form in which the user gave the target."""

    def extra_answers(self, outputs: Floats, options: Options) -> dict[str, Any]:
        """Fields of `ExtraAnswers`, as arrays. They may include other `predictions`."""
        return {}

    @abstractmethod
    def squared_errors(self, outputs: Floats, truth: np.ndarray) -> Floats:
        """Each row's Brier score, or its squared error."""

    @abstractmethod
    def baseline(self, truth: np.ndarray, weights: Floats) -> Floats:
        """The best constant outputs."""

    @abstractmethod
    def measures(self, target: Target, outputs: Floats, costs: Floats | None) -> dict[str, Any]:
        """The metrics, by the names of their fields in `Evaluation`."""

    def evaluate(
        self,
        target: Target,
        outputs: Floats,
        costs: Floats | None,
        method: EvaluationMethod,
        coverage: float = 1.0,
        chose_settings: bool = False,
    ) -> Evaluation:
        return Evaluation(
            method=method,
            rows=len(target),
            coverage=coverage,
            chose_settings=chose_settings,
            **self.measures(target, outputs, costs),
        )

    # Impurity is the variance of a vector that stands for each row's target. Corrected importance
    # and the choice of smoothing work on those vectors, through the next three methods.

    def centred(self, means: Floats) -> Floats:
        """The nodes' means, moved so that their squares lose no precision."""
        return means

    def as_vectors(self, centred: Floats) -> Floats:
        """The mean vector of the rows that have these centred outputs."""
        return centred

    @abstractmethod
    def vector_sums(
        self, tree: Tree, leaves: Indexes, truth: np.ndarray, weights: Floats, root: Floats
    ) -> Floats:
        """By node, Σ weight × vector and then Σ weight, over rows that end in `leaves`."""
