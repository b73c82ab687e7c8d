"""The search job."""

from typing import Any, Literal

from ginitree import Model, Search, TrainingSet, tune
from ginitree.errors import InputError
from ginitree.grower import Progress
from ginitree_service.jobs.base import Run, example
from ginitree_service.jobs.cross_validate import FoldedRequest
from ginitree_service.jobs.train import PublishingJob
from ginitree_service.requests import Source
from ginitree_service.serving import Serving


class TuneJob(PublishingJob, FoldedRequest):
    """Cross-validates many settings, and stores the best as the next version of its name."""

    model_config = example(
        type="tune", target="approved", name="loans", search={"space": {"max_depth": [2, 4, None]}}
    )

    type: Literal["tune"]
    """The type of job."""
    search: Search
    """What to vary. `params` holds the parameters that stay fixed."""

    def check(self, source: Source, serving: Serving) -> None:
        plan, target = self.checked_plan(source)
        self.search.settings(self.params, target, self.recipe(source.dataset).features)
        if not self.search.nested:
            return
        # Within a fold, the search makes do with as few as two folds of groups or times.
        inner = plan if plan.keys is None else plan._replace(folds=2)
        try:
            for rows, _ in plan.splits(target):
                inner.within(rows).splits(target.take(rows))
        except InputError as error:
            raise InputError(
                f"A nested search deals each fold's rows into folds again, and {error} "
                "Lower folds, or set search.nested to false."
            ) from None

    def run(self, run: Run) -> None:
        def fitter(data: TrainingSet, progress: Progress) -> tuple[Model, dict[str, Any]]:
            groups, time = self.fold_columns(run.source())
            model, tuning = tune(
                data,
                self.search,
                self.params,
                folds=self.folds,
                groups=groups,
                time=time,
                threads=run.threads,
                progress=progress,
            )
            return model, tuning.model_dump(mode="json")

        self.fit_and_publish(run, fitter)
