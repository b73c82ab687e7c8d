"""A model away from the service, with the service's own rules for reading cells."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np

from ginitree import Categorical, Feature, Model, export
from ginitree.columns import Label, label_text
from ginitree.errors import InputError
from ginitree.export.checks import require
from ginitree.export.joblib import read_joblib
from ginitree.export.json import Imported, naming_faults, read_json
from ginitree.frames import frame_columns, is_frame
from ginitree.kernels.layout import Floats
from ginitree.training_set import named_columns
from ginitree_service.recipe import Recipe
from ginitree_service.tables import (
    ColumnRule,
    Encoder,
    format_datetime,
    read_table,
    table_from_columns,
)
from ginitree_service.tables.categories import Levels


class OfflineModel:
    """Predicts what the service predicts, from a frame, a dict of columns or a file's path."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self.model, self.recipe, self.classes = model, recipe, model.classes
        self.reading = reading_of(model, recipe)
        self._encoder = Encoder(recipe.rules, model.features)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        imported = read_json(text)
        return cls(imported.model, recipe_of(imported))

    @classmethod
    def from_joblib(cls, content: bytes) -> Self:
        """joblib is pickle, which can run any code: load only what you would run as a program."""
        imported = read_joblib(content)
        return cls(imported.model, recipe_of(imported))

    def to_json(self) -> bytes:
        return export.to_json(self.model, self.recipe.model_dump(mode="json"))

    def predict(self, table: Any, threads: int | None = None) -> np.ndarray:
        """Each row's class, or its number."""
        values = self.model.predict_encoded(self.encode(table), threads).values
        return values if self.classes is None else np.array(self.classes, object)[values]

    def predict_proba(self, table: Any, threads: int | None = None) -> Floats:
        """(rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise InputError("A regression model has no probabilities; call predict.")
        return self.model.outputs(self.encode(table), threads)

    def encode(self, table: Any) -> Floats:
        """The matrix that `ginitree.shap_values` and the like take, along with `model`."""
        if isinstance(table, str | Path):
            read = read_table(Path(table), filename=Path(table).name)
        else:
            columns = frame_columns(table) if is_frame(table) else named_columns(table)
            read = table_from_columns({name: _cells(cells) for name, cells in columns.items()})
        matrix, notices = self._encoder.encode(read, self.model.params.unseen)
        for notice in (*read.notices, *notices):
            warnings.warn(notice, stacklevel=3)
        return matrix


def _cells(column: Any) -> Any:
    """A column as a request would hold it."""
    if isinstance(column, Categorical):
        return np.array([*column.levels, None], object)[column.codes]
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return np.where(np.isnat(column), "", np.datetime_as_string(column))
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        return column
    return [_cell(cell) for cell in column]


def _cell(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    return cell if cell is None or isinstance(cell, Label) else str(cell)


def reading_of(model: Model, recipe: Recipe) -> export.Reading:
    """What the other formats need to know of dates and spellings."""
    sensitive = {rule.name for rule in recipe.rules if rule.case_sensitive}
    finders = {
        feature.name: Levels(feature.categories, feature.name in sensitive).code
        for feature in model.features
        if feature.categories is not None
    }
    return export.Reading(dict.fromkeys(recipe.dates, format_datetime), finders)


def recipe_of(imported: Imported) -> Recipe:
    """The export's recipe, checked against its model, or one that reads cells as they are."""
    model, names = imported.model, [feature.name for feature in imported.model.features]
    with naming_faults("recipe"):
        given = imported.recipe
        recipe = _plain_recipe(model) if given is None else Recipe.model_validate(given)
    rules = {rule.name: rule for rule in recipe.rules}
    require(recipe.task == model.task, "the recipe is for another task")
    for listed in (recipe.features, [rule.name for rule in recipe.rules]):
        require(sorted(listed) == names, "the recipe is for other features")
    for feature in model.features:
        rule = rules[feature.name]
        agree = (rule.type == "categorical") == (feature.categories is not None)
        require(agree, f"the recipe reads {feature.name!r:.80} as another type")
        _check_levels(feature, rule)
    if len(set(map(label_text, model.classes or ()))) < len(model.classes or ()):
        raise InputError("Two classes are spelled alike, as 1 and '1' are. Give them one type.")
    return recipe


def _plain_recipe(model: Model) -> Recipe:
    categorical = [feature.name for feature in model.features if feature.categories is not None]
    rules = [
        ColumnRule(name=feature.name, type="numeric")
        if feature.categories is None
        else ColumnRule(name=feature.name, type="categorical", case_sensitive=True)
        for feature in model.features
    ]
    return Recipe(
        target="target",
        task=model.task,
        class_order=list(model.classes or ()) if model.task == "ordinal" else None,
        features=[feature.name for feature in model.features],
        weight=None,
        column_types=dict.fromkeys(categorical, "categorical"),
        case_sensitive=categorical,
        rules=rules,
    )


def _check_levels(feature: Feature, rule: ColumnRule) -> None:
    """The library tells 'a' from 'a ', and 'nan' from a gap. The table reader does not."""
    categories = feature.categories or ()
    levels = Levels(categories, rule.case_sensitive)
    for code, level in enumerate(categories):
        if (found := levels.code(level)) != code:
            other = "a gap" if found is None or found < 0 else repr(categories[found])
            raise InputError(
                f"In a table, the category {level!r:.80} of {feature.name!r:.80} reads as "
                f"{other:.80}. Merge or rename it, and fit the model again."
            )
