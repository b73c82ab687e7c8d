"""The training job."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from joblib import cpu_count

from ginitree import ForestParams, Model, TrainingSet, fit
from ginitree.drift.profile import has_profile
from ginitree.drift.profiling import profiled
from ginitree.growing.preparation import problem_of
from ginitree.learners.boosting.ensemble import Choice, Ensemble
from ginitree.learners.boosting.runs import Stretch
from ginitree.learners.forest import Batches, grow_batch, settle
from ginitree_service.jobs.kinds.base import JobRequest, Run, example
from ginitree_service.jobs.kinds.repeat import with_rule_of
from ginitree_service.jobs.run import Json
from ginitree_service.jobs.stretches import in_stretches
from ginitree_service.models.cache import ModelCache
from ginitree_service.models.notes import Notes
from ginitree_service.models.requests import FittingRequest, LearningRequest, Name, Source
from ginitree_service.recipes.recipe import Recipe
from ginitree_service.recipes.versions import Purpose
from ginitree_service.store.models import JobOutput
from ginitree_service.store.schema import id_digits
from ginitree_service.store.store import Store

# With fewer, a batch would spend its time starting, and waiting for its slowest tree.
_MIN_TREES_PER_THREAD = 4
# A booster's checkpoint holds every row's score and all its trees, so they are few.
_MOST_STRETCHES = 40


class Prepared(NamedTuple):
    data: TrainingSet
    recipe: Recipe
    warnings: list[str]


def prepare(job: LearningRequest, run: Run) -> Prepared:
    def read() -> Prepared:
        source = run.source()
        data, recipe, warnings = job.recipe(source.dataset).prepare(source.load)
        recipe.data_sha256 = source.dataset.sha256
        return Prepared(data, recipe, [*warnings, *data.warnings])

    return run.cached(read)


def _checkpoint(run: Run, arrays: dict[str, np.ndarray]) -> Json:
    return {"saved": run.save(arrays), "is_done": bool(arrays["is_done"][0])}


class PublishingJob(JobRequest, Notes, FittingRequest):
    """A job that ends with a new version of a model."""

    name: Name | None = None
    """What to call the model. By default it gets a name of its own, such as `tree-5d41402a`."""
    replace: bool = False
    """Take the name even if its latest version has another target or task."""

    def pinned(self, store: Store) -> Self:
        if self.name is not None and not self.replace:
            store.models.check_name(self.name, Purpose(self.target, self.task or "classification"))
        return self

    def publish(self, run: Run, prepared: Prepared, model: Model, findings: Json) -> None:
        """Stores the model and ends the job. `findings` goes into the job's result."""
        if self.like:
            model = with_rule_of(run.store.models.get(self.like), model, prepared.recipe.target)
        run.store.models.add(
            # Without self_evaluation a fit makes no profile, but a served model needs one.
            model if has_profile(model) else profiled(model, prepared.data),
            self.name or f"{self.kind}-{id_digits(run.job_id)[:8]}",
            prepared.recipe,
            dataset_id=run.task.job.dataset_id,
            job=JobOutput(run.job_id, findings),
            warnings=prepared.warnings,
            notes=self.given_notes(),
            replace=self.replace,
        )


class TrainJob(PublishingJob):
    """Trains a model, and stores it as the next version of its name."""

    model_config = example(target="approved", name="loans", kind="tree", params={"max_depth": 4})

    type: Literal["train"] = "train"
    """The type of job."""

    @property
    def can_spread(self) -> bool:
        return self.kind != "tree"

    def check(self, source: Source, model_cache: ModelCache) -> None:
        self.recipe(source.dataset).check(source.load, self.params)

    def run(self, run: Run, batches: Batches | None = None) -> None:
        prepared = prepare(self, run)
        model = fit(
            prepared.data, self.params, threads=run.threads, progress=run.progress, batches=batches
        )
        self.publish(run, prepared, model, {})

    def spread(self, run: Run, parts: int, seconds: float) -> None:
        if self.kind == "forest":
            self._spread_forest(run, parts, seconds)
        else:
            self._spread_boosting(run, parts, seconds)

    def _spread_boosting(self, run: Run, parts: int, seconds: float) -> None:
        [plan] = run.parts(self.count_trials, [{}], seconds / 20, end=0.02)
        stretch = seconds / min(parts, _MOST_STRETCHES)
        calls: list[Json] = [{"index": index} for index in range(plan["trials"])]
        trials = in_stretches(run, self.boost_trial, calls, stretch, end=0.5)
        [chosen] = run.parts(self.choose, [{"trials": trials}], 0, end=0.5)
        calls = [{"index": index, "choice": chosen["choice"]} for index in chosen["finalists"]]
        saved = trials + in_stretches(run, self.boost_finalist, calls, stretch, end=0.95)
        run.parts(self.assemble, [{"chosen": chosen, "saved": saved}], seconds / 20, end=1.0)

    def _ensemble(self, run: Run) -> Ensemble:
        problem = problem_of(prepare(self, run).data, self.params, run.threads)
        return Ensemble(problem, self.params, run.threads)

    def count_trials(self, run: Run) -> Json:
        return {"trials": self._ensemble(run).n_trials}

    def boost_trial(self, run: Run, index: int, saved: Json | None, seconds: float) -> Json:
        stretch = Stretch(saved and run.restore(saved), seconds)
        return _checkpoint(run, self._ensemble(run).trial(index, stretch, run.progress))

    def choose(self, run: Run, trials: Sequence[Json]) -> Json:
        ensemble = self._ensemble(run)
        choice = ensemble.choose([run.restore(file) for file in trials])
        return {"choice": choice._asdict(), "finalists": ensemble.finalists(choice)}

    def boost_finalist(
        self, run: Run, index: int, choice: Json, saved: Json | None, seconds: float
    ) -> Json:
        stretch = Stretch(saved and run.restore(saved), seconds)
        arrays = self._ensemble(run).final(index, Choice(**choice), stretch, run.progress)
        return _checkpoint(run, arrays)

    def _spread_forest(self, run: Run, parts: int, seconds: float) -> None:
        # With as many batches for each worker, none is left to grow the last one alone.
        workers = min(run.workers(), parts)
        parts = math.ceil(parts / workers) * workers
        # While one worker plans, the others read the table.
        first: list[Json] = [{"parts": parts}] + [{}] * (workers - 1)
        plan = run.parts(self.plan, first, len(first) * seconds / 20, end=0.02)[0]
        chosen, size = plan["chosen"], plan["size"]
        starts = range(0, self._forest.n_estimators, size)
        calls = [{"chosen": chosen, "start": start, "size": size} for start in starts]
        saved = run.parts(self.grow, calls, seconds, end=0.95)
        run.parts(self.assemble, [{"chosen": chosen, "saved": saved}], seconds / 20, end=1.0)

    def plan(self, run: Run, parts: int | None = None) -> Json:
        data, threads = prepare(self, run).data, run.threads or cpu_count()
        if parts is None:
            return {}
        each = max(math.ceil(self._forest.n_estimators / parts / threads), _MIN_TREES_PER_THREAD)
        chosen = settle(data, self._forest, threads=run.threads, progress=run.progress)
        return {"chosen": chosen, "size": each * threads}

    def grow(self, run: Run, chosen: Json, start: int, size: int) -> Json:
        data, trees = prepare(self, run).data, range(self._forest.n_estimators)[start:][:size]
        return run.save(
            grow_batch(
                data, self._forest, chosen, trees, threads=run.threads, progress=run.progress
            )
        )

    def assemble(self, run: Run, chosen: Json, saved: Sequence[Json]) -> None:
        def batches() -> Iterator[dict[str, np.ndarray]]:
            for index, file in enumerate(saved):
                run.progress(index / len(saved))
                yield run.restore(file)

        self.run(run, Batches(chosen, batches()))

    @property
    def _forest(self) -> ForestParams:
        assert isinstance(self.params, ForestParams)
        return self.params
