"""The cross-validation job, and how a job says what its folds are."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ginitree import cross_validate
from ginitree.columns import Column
from ginitree.errors import InputError
from ginitree.target import Target
from ginitree.validation import Plan
from ginitree_service.jobs.base import Outcome, ReportingJob, Run, example
from ginitree_service.requests import LearningRequest, Source
from ginitree_service.serving import Serving


class FoldedRequest(LearningRequest):
    folds: int = Field(5, ge=2, le=100, strict=True)
    """How many folds. They are stratified, unless `group` or `time` is given."""
    group: str | None = None
    """A column, such as a customer's id. Rows with the same value stay in one fold. It is not a
    feature unless `features` lists it."""
    time: str | None = None
    """A column of dates or numbers. Each fold is predicted from the rows before it. It is not a
    feature unless `features` lists it."""

    @model_validator(mode="after")
    def _take_one_scheme(self) -> Self:
        if self.group is not None and self.time is not None:
            raise ValueError("group and time each decide the folds: give one of them.")
        return self

    def set_aside(self) -> list[str]:
        return [name for name in (self.group, self.time) if name is not None]

    def fold_columns(self, source: Source) -> tuple[Column | None, Column | None]:
        """Each row's group, and its time."""
        recipe = self.recipe(source.dataset)
        group, time = (
            None if name is None else recipe.column(source.load([name]), name)
            for name in (self.group, self.time)
        )
        return group, time

    def checked_plan(self, source: Source) -> tuple[Plan, Target]:
        target = self.recipe(source.dataset).check(source.load, self.params)
        keys = self.fold_columns(source)
        try:
            return Plan.of(target, self.folds, self.params.random_state, *keys), target
        except InputError as error:
            by = "".join(f" by column {name!r}" for name in self.set_aside())
            raise InputError(f"The rows cannot be dealt into folds{by}: {error}") from None


class CrossValidateJob(ReportingJob, FoldedRequest):
    """Scores whole fits on rows that they never saw. It stores no model."""

    model_config = example(type="cross_validate", target="approved", kind="forest", folds=3)

    type: Literal["cross_validate"]
    """The type of job."""

    def check(self, source: Source, serving: Serving) -> None:
        self.checked_plan(source)

    def work(self, run: Run) -> Outcome:
        source = run.source()
        data, _, warnings = self.recipe(source.dataset).prepare(source.load)
        groups, time = self.fold_columns(source)
        result = cross_validate(
            data,
            self.params,
            folds=self.folds,
            groups=groups,
            time=time,
            threads=run.threads,
            progress=run.progress,
        )
        return result, [*warnings, *data.warnings]
