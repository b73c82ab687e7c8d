"""The training job."""

from typing import Any, Literal

from pydantic import ConfigDict

from ginitree import fit
from ginitree_service.jobs.base import JobRequest, Run
from ginitree_service.requests import LearningRequest, Name, Source
from ginitree_service.store.models import ModelDraft
from ginitree_service.store.schema import JOB_ID_PREFIX, MODEL_ID_PREFIX

# The rest of the progress bar is for storing the model.
_FITTING_SHARE = 0.98


class TrainJob(JobRequest, LearningRequest):
    """Trains a tree or a forest, and stores it as the next version of its name."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "dataset_id": "ds_9e107d9d372bb6826bd8",
                    "target": "approved",
                    "name": "loans",
                    "kind": "tree",
                    "params": {"max_depth": 4},
                }
            ]
        }
    )

    type: Literal["train"] = "train"
    """The type of job."""
    name: Name | None = None
    """What to call the model. By default it gets a name of its own, such as `tree-5d41402a`."""

    def check(self, source: Source) -> None:
        self.recipe(source.dataset).check(source.load, self.params)

    def run(self, run: Run) -> None:
        if draft := run.step("fit", lambda: self._fit(run)):
            run.step("publish", lambda: publish(run, ModelDraft.model_validate(draft)))

    def _fit(self, run: Run) -> dict[str, Any]:
        source = run.source()
        data, recipe, warnings = self.recipe(source.dataset).prepare(source.load)
        model = fit(
            data,
            self.params,
            threads=run.threads,
            progress=lambda fraction: run.progress(fraction * _FITTING_SHARE),
        )
        summary = model.summary()
        summary.warnings = list(dict.fromkeys([*warnings, *data.warnings, *summary.warnings]))
        # Drawn from the job's id, so that every attempt makes the same model.
        token = run.job_id.removeprefix(JOB_ID_PREFIX)
        model_id = MODEL_ID_PREFIX + token
        return ModelDraft(
            id=model_id,
            name=self.name or f"{self.kind}-{token[:8]}",
            dataset_id=source.dataset.id,
            job_id=run.job_id,
            parent_id=None,
            file=run.store.model_files.save(model_id, model),
            summary=summary,
            recipe=recipe,
        ).model_dump(mode="json")


def publish(run: Run, draft: ModelDraft) -> None:
    """The model and the job's success are one transaction, which only an unfinished job gets."""
    store = run.store
    with store.database.write() as connection:
        if store.jobs.is_unfinished(connection, run.job_id):
            version = store.models.add(connection, draft)
            store.jobs.succeed(
                connection,
                run.job_id,
                model_id=draft.id,
                result={"name": draft.name, "version": version},
                warnings=draft.summary.warnings,
            )
        published = store.models.exists(connection, draft.id)
    if not published:
        store.files.delete(draft.file.key)
