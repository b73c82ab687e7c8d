"""The cross-validation job, and how a job says what its folds are."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ginitree.errors import InputError
from ginitree.target import Target
from ginitree.validation import Plan, predict_fold, run_folds, score_folds
from ginitree_service.jobs.base import Outcome, ReportingJob, Run, example
from ginitree_service.jobs.run import Json
from ginitree_service.jobs.train import prepare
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

    def plan(self, source: Source, target: Target) -> Plan:
        recipe = self.recipe(source.dataset)
        group, time = (
            None if name is None else recipe.column(source.load([name]), name)
            for name in (self.group, self.time)
        )
        try:
            return Plan.of(target, self.folds, self.params.random_state, group, time)
        except InputError as error:
            by = "".join(f" by column {name!r}" for name in self.set_aside())
            raise InputError(f"The rows cannot be dealt into folds{by}: {error}") from None

    def checked_plan(self, source: Source) -> tuple[Plan, Target]:
        target = self.recipe(source.dataset).check(source.load, self.params)
        return self.plan(source, target), target


class CrossValidateJob(ReportingJob, FoldedRequest):
    """Scores whole fits on rows that they never saw. It stores no model."""

    model_config = example(type="cross_validate", target="approved", kind="forest", folds=3)

    type: Literal["cross_validate"]
    """The type of job."""

    @property
    def can_spread(self) -> bool:
        return True

    def check(self, source: Source, serving: Serving) -> None:
        self.checked_plan(source)

    def work(self, run: Run) -> Outcome:
        data, _, warnings = prepare(self, run)
        plan = self.plan(run.source(), data.target)
        return run_folds(data, self.params, plan, run.threads, run.progress), warnings

    def spread(self, run: Run, parts: int, seconds: float) -> None:
        calls = [{"fold": fold} for fold in range(self.folds)]
        saved = run.parts(self.predict, calls, seconds, end=0.98)
        run.parts(self.score, [{"saved": saved}], 0, end=1.0)

    def predict(self, run: Run, fold: int) -> Json:
        data = prepare(self, run).data
        split = self.plan(run.source(), data.target).splits(data.target)[fold]
        outputs = predict_fold(data, self.params, split, run.threads, run.progress)
        return run.save({"outputs": outputs})

    def score(self, run: Run, saved: list[Json]) -> None:
        data, _, warnings = prepare(self, run)
        outputs = [run.restore(file)["outputs"] for file in saved]
        result = score_folds(data, self.params, self.plan(run.source(), data.target), outputs)
        run.store.jobs.finish(run.job_id, result, warnings)
