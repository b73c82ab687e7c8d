"""A model in other forms. Each predicts what the model does, or is refused with the reason."""

from ginitree.export.joblib import from_joblib, to_joblib
from ginitree.export.json import from_json, to_json

__all__ = ["from_joblib", "from_json", "to_joblib", "to_json"]
