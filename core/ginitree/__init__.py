"""Exact CART trees and random forests over numpy arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ginitree.arithmetic import impurity_report
    from ginitree.columns import Categorical, Feature
    from ginitree.errors import GinitreeError, InputError, NotFoundError
    from ginitree.fitting import fit
    from ginitree.model import Model, Prediction
    from ginitree.params import ForestParams, TreeParams
    from ginitree.reports import split_report
    from ginitree.training_set import TrainingSet, check_job

# Loaded on first use, so that reading the parameters or the schemas does not import numba.
_HOME = {
    "Categorical": "columns",
    "Feature": "columns",
    "ForestParams": "params",
    "GinitreeError": "errors",
    "InputError": "errors",
    "Model": "model",
    "NotFoundError": "errors",
    "Prediction": "model",
    "TrainingSet": "training_set",
    "TreeParams": "params",
    "check_job": "training_set",
    "fit": "fitting",
    "impurity_report": "arithmetic",
    "split_report": "reports",
}
__all__ = [
    "Categorical",
    "Feature",
    "ForestParams",
    "GinitreeError",
    "InputError",
    "Model",
    "NotFoundError",
    "Prediction",
    "TrainingSet",
    "TreeParams",
    "check_job",
    "fit",
    "impurity_report",
    "split_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'ginitree' has no attribute {name!r}")
    return getattr(import_module(f"ginitree.{_HOME[name]}"), name)
