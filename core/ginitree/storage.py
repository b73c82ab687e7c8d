"""A model as a flat dict of numeric arrays, with a JSON header among them."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ginitree.calibration import Calibration
from ginitree.columns import Feature
from ginitree.errors import InputError
from ginitree.kernels import layout
from ginitree.kernels.layout import Tree
from ginitree.params import ForestParams, TreeParams
from ginitree.schemas import Evaluation
from ginitree.trees import starts

if TYPE_CHECKING:
    from ginitree.model import Model

FORMAT = 1

_RECORDS = {"nodes": layout.NODE, "splits": layout.SPLIT, "values": layout.VALUE}
# About what stays in the cache while one field after another is read.
_NODES_AT_ONCE = 30_000
_PLAIN = ("task", "rows", "class_weight", "warnings")


def to_arrays(model: "Model") -> dict[str, np.ndarray]:
    header = {name: getattr(model, name) for name in _PLAIN} | {
        "format": FORMAT,
        "kind": model.kind,
        "classes": model.classes,
        "features": [(f.name, f.categories, f.has_missing) for f in model.features],
        "params": model.params.model_dump(),
        "evaluation": model.evaluation and model.evaluation.model_dump(),
        "trees": model.n_trees,
    }
    arrays: dict[str, np.ndarray] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    arrays |= trees_to_arrays(model.trees + ([model.grown] if model.grown else []))
    if model.calibration:
        arrays["calibration"] = model.calibration.values
    return arrays | {f"figures.{name}": model.figures[name] for name in sorted(model.figures)}


def trees_to_arrays(members: list[Tree]) -> dict[str, np.ndarray]:
    arrays = {"sizes": np.array([[len(part) for part in tree] for tree in members], np.int64)}
    step = max(_NODES_AT_ONCE // len(members[0].nodes), 1)
    groups = [_columns(members[start : start + step]) for start in range(0, len(members), step)]
    for name in list(groups[0]):
        arrays[name] = np.concatenate([group.pop(name) for group in groups])  # To the widest type.
    return arrays


def trees_from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Tree]:
    sizes = arrays["sizes"]
    firsts = np.cumsum(sizes, axis=0) - sizes
    return [_tree(arrays, first, size) for first, size in zip(firsts, sizes, strict=True)]


def _columns(members: list[Tree]) -> dict[str, np.ndarray]:
    columns = {"levels": narrowed(np.concatenate([tree.levels for tree in members]))}
    for part, dtype in _RECORDS.items():
        for field in dtype.names or ():
            if not field.startswith("first_"):  # Those follow from the counts.
                column = np.concatenate([getattr(tree, part)[field] for tree in members])
                columns[f"{part}.{field}"] = narrowed(column)
    return columns


def narrowed(column: np.ndarray) -> np.ndarray:
    """The smallest type that holds exactly the same numbers."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.uint16, np.float32):
            if np.dtype(dtype).itemsize >= column.itemsize:
                break
            # The head usually settles it, and saves a pass over the rest.
            if all(np.array_equal(part.astype(dtype), part) for part in (column[:256], column)):
                return column.astype(dtype)
    return column


def from_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The fields of the model."""
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise InputError(
            f"The model is in format {header['format']}, and this ginitree reads format {FORMAT}. "
            "Upgrade ginitree."
        )
    members = trees_from_arrays(arrays)
    kind = ForestParams if header["kind"] == "forest" else TreeParams
    params = kind.model_construct(**header["params"])
    calibration = None
    if "calibration" in arrays:
        calibration = Calibration(params.calibration, np.array(arrays["calibration"]))
    return {name: header[name] for name in _PLAIN} | {
        "classes": None if header["classes"] is None else tuple(header["classes"]),
        "features": [
            Feature(name, None if categories is None else tuple(categories), has_missing)
            for name, categories, has_missing in header["features"]
        ],
        "params": params,
        "evaluation": header["evaluation"] and Evaluation(**header["evaluation"]),
        "trees": members[: header["trees"]],
        "grown": members[-1] if len(members) > header["trees"] else None,
        "calibration": calibration,
        "figures": {
            name.removeprefix("figures."): np.array(array)
            for name, array in arrays.items()
            if name.startswith("figures.")
        },
    }


def _tree(arrays: Mapping[str, np.ndarray], firsts: np.ndarray, sizes: np.ndarray) -> Tree:
    parts = []
    for part, first, size in zip(Tree._fields, firsts, sizes, strict=True):
        if part not in _RECORDS:
            parts.append(arrays[part][first : first + size].astype(np.uint32))
            continue
        records = np.zeros(size, _RECORDS[part])
        for field in records.dtype.names or ():
            if owned := field.startswith("first_") and field.removeprefix("first_"):
                records[field] = starts(arrays[f"{part}.n_{owned}s"][first : first + size])
            else:
                records[field] = arrays[f"{part}.{field}"][first : first + size]
        parts.append(records)
    return Tree(*parts)
