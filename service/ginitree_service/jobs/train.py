"""The training job."""

from collections.abc import Callable
from typing import Any, Literal

from ginitree import Model, TrainingSet, fit
from ginitree.grower import Progress
from ginitree_service.jobs.base import JobRequest, Run, example
from ginitree_service.requests import LearningRequest, Name, Source
from ginitree_service.serving import Serving
from ginitree_service.store.models import ModelDraft
from ginitree_service.store.schema import JOB_ID_PREFIX, MODEL_ID_PREFIX

# The rest of the progress bar is for storing the model.
_FITTING_SHARE = 0.98

# Gives a model, and what the job's result should say beside its name and version.
Fitter = Callable[[TrainingSet, Progress], tuple[Model, dict[str, Any]]]


class PublishingJob(JobRequest, LearningRequest):
    """A job that ends with a new version of a model."""

    name: Name | None = None
    """What to call the model. By default it gets a name of its own, such as `tree-5d41402a`."""

    def fit_and_publish(self, run: Run, fitter: Fitter) -> None:
        if draft := run.step("fit", lambda: self._draft(run, fitter)):
            run.step("publish", lambda: _publish(run, draft))

    def _draft(self, run: Run, fitter: Fitter) -> dict[str, Any]:
        source = run.source()
        data, recipe, warnings = self.recipe(source.dataset).prepare(source.load)
        model, findings = fitter(data, lambda fraction: run.progress(fraction * _FITTING_SHARE))
        summary = model.summary()
        summary.warnings = list(dict.fromkeys([*warnings, *data.warnings, *summary.warnings]))
        # Drawn from the job's id, so that every attempt makes the same model.
        token = run.job_id.removeprefix(JOB_ID_PREFIX)
        model_id = MODEL_ID_PREFIX + token
        draft = ModelDraft(
            id=model_id,
            name=self.name or f"{self.kind}-{token[:8]}",
            dataset_id=source.dataset.id,
            job_id=run.job_id,
            parent_id=None,
            file=run.store.model_files.save(model_id, model),
            summary=summary,
            recipe=recipe,
        )
        return {**draft.model_dump(mode="json"), "findings": findings}


class TrainJob(PublishingJob):
    """Trains a tree or a forest, and stores it as the next version of its name."""

    model_config = example(target="approved", name="loans", kind="tree", params={"max_depth": 4})

    type: Literal["train"] = "train"
    """The type of job."""

    def check(self, source: Source, serving: Serving) -> None:
        self.recipe(source.dataset).check(source.load, self.params)

    def run(self, run: Run) -> None:
        def fitter(data: TrainingSet, progress: Progress) -> tuple[Model, dict[str, Any]]:
            return fit(data, self.params, threads=run.threads, progress=progress), {}

        self.fit_and_publish(run, fitter)


def _publish(run: Run, fitted: dict[str, Any]) -> None:
    """The model and the job's success are one transaction, which only an unfinished job gets."""
    store, draft = run.store, ModelDraft.model_validate(fitted)
    with store.database.write() as connection:
        if store.jobs.is_unfinished(connection, run.job_id):
            version = store.models.add(connection, draft)
            store.jobs.succeed(
                connection,
                run.job_id,
                model_id=draft.id,
                result={"name": draft.name, "version": version, **fitted["findings"]},
                warnings=draft.summary.warnings,
            )
        published = store.models.exists(connection, draft.id)
    if not published:
        store.files.delete(draft.file.key)
