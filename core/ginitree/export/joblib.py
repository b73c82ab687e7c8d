"""A model as a joblib file: a flat dict of numeric arrays, with none of this library's classes."""

import io
from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
import orjson

from ginitree.export.json import Imported
from ginitree.model import Model


def to_joblib(model: Model, recipe: Mapping[str, Any] | None = None) -> bytes:
    """A `recipe` travels with the model, unread."""
    content = io.BytesIO()
    joblib.dump({**model.to_arrays(), "recipe": np.frombuffer(orjson.dumps(recipe), "u1")}, content)
    return content.getvalue()


def from_joblib(content: bytes) -> Model:
    """joblib is pickle, which can run any code: load only what you would run as a program."""
    return read_joblib(content).model


def read_joblib(content: bytes) -> Imported:
    arrays = joblib.load(io.BytesIO(content))
    return Imported(Model.from_arrays(arrays), orjson.loads(arrays["recipe"].tobytes()))
