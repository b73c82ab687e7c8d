"""What a type of job is made of."""

import logging
import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

from dbos import DBOS
from pydantic import ConfigDict

from ginitree.errors import GinitreeError
from ginitree_service.requests import Source, TableRequest
from ginitree_service.results import Result
from ginitree_service.serving import LoadedModel, Serving
from ginitree_service.store import Store
from ginitree_service.store.jobs import Job

log = logging.getLogger(__name__)

Json = TypeVar("Json")
# A job's result, and its warnings.
Outcome = tuple[Result, list[str]]

# How often a job writes its progress, and so how soon it sees that it was cancelled.
_REPORT_SECONDS = 0.2


class JobEndedError(Exception):
    """The job was cancelled, so its work should stop."""


class Run:
    """One job in a worker."""

    def __init__(self, store: Store, job: Job, threads: int | None) -> None:
        self.store = store
        self.job_id = job.id
        self._dataset_id = job.dataset_id
        self.threads = threads
        self._next_report = time.monotonic() + _REPORT_SECONDS
        self._ended = False
        self._reporting = threading.Lock()

    def source(self) -> Source:
        return Source(self.store.datasets, self.store.datasets.get(self._dataset_id))

    def load(self, model_id: str) -> LoadedModel:
        return LoadedModel.read(self.store, model_id)

    def step(self, name: str, work: Callable[[], Json]) -> Json | None:
        """Runs `work` durably: after a crash, a finished step gives its recorded result again.

        An unfinished step runs again from its start, so running twice must do no harm. The result
        must be JSON. It is None if the job has been cancelled, or has failed in this step.
        """

        def guarded() -> Json | None:
            try:
                return work()
            except JobEndedError:
                return None
            except Exception as error:
                self.store.jobs.fail(self.job_id, self._explain(error))
                return None

        return DBOS.run_step({"name": name}, guarded)

    def progress(self, fraction: float) -> None:
        """Cheap enough to call often, from any thread. Raises once the job is cancelled."""
        with self._reporting:
            if not self._ended and time.monotonic() >= self._next_report:
                self._ended = not self.store.jobs.report_progress(self.job_id, fraction)
                self._next_report = time.monotonic() + _REPORT_SECONDS
        if self._ended:
            raise JobEndedError

    def _explain(self, error: Exception) -> str:
        if isinstance(error, GinitreeError):
            return str(error)
        if isinstance(error, MemoryError):
            return "The job ran out of memory. Try fewer or smaller trees, or fewer rows."
        log.error("Job %s failed", self.job_id, exc_info=error)
        return (
            f"The job met an unexpected {type(error).__name__}. The worker's log has the details."
        )


class JobRequest(TableRequest):
    """A subclass is a type of job: its fields are the request, and its methods the work."""

    def pinned(self, store: Store) -> Self:
        """This job with ids in place of whatever could come to mean something else."""
        return self

    @abstractmethod
    def check(self, source: Source, serving: Serving) -> None:
        """Runs in the API before the job is accepted. Raises InputError if it cannot work."""

    @abstractmethod
    def run(self, run: Run) -> None:
        """The workflow. It is replayed after a crash, so all its effects go in `run.step`."""

    def stored_form(self, dataset_id: str) -> dict[str, Any]:
        """Only what was given, since giving a parameter can turn off its tuning."""
        given = self.model_dump(mode="json", exclude_unset=True, exclude={"rows", "columns"})
        return {**self.model_dump(include={"type"}), **given, "dataset_id": dataset_id}


class ReportingJob(JobRequest):
    """A job that makes no model."""

    @abstractmethod
    def work(self, run: Run) -> Outcome:
        """Starts again from the beginning after a crash."""

    def run(self, run: Run) -> None:
        def report() -> None:
            result, warnings = self.work(run)
            run.store.jobs.finish(run.job_id, result, warnings)

        run.step("report", report)


class ModelJob(ReportingJob):
    """A job on a stored model."""

    model: str
    """A model's id, `name`, `name@3` or `name@alias`. The job keeps the version that this means
    when it is accepted."""

    def pinned(self, store: Store) -> Self:
        return self.model_copy(update={"model": store.models.resolve(self.model)})


def example(**fields: Any) -> ConfigDict:
    """The `model_config` that shows this job on a stored dataset in the API's description."""
    job = {"dataset_id": "ds_9e107d9d372bb6826bd8", **fields}
    return ConfigDict(json_schema_extra={"examples": [job]})
