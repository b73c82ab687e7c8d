"""The worker's side of the queue: running jobs as DBOS workflows."""

import logging
import os
import time
from typing import Any, NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer
from pydantic import TypeAdapter
from sqlalchemy.exc import SQLAlchemyError

from ginitree_service.jobs.base import Run
from ginitree_service.jobs.queue import APPLICATION, WORKFLOW, WORKFLOW_VERSION, set_up_queue
from ginitree_service.jobs.types import AnyJob
from ginitree_service.settings import Settings
from ginitree_service.store import Store
from ginitree_service.store.jobs import Job

log = logging.getLogger(__name__)

_HOUSEKEEPING_SECONDS = 2.0
_RECOVERIES = 3

# Why a job failed, if its workflow ended in this state and left it unfinished.
_ABANDONED = {
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": f"The worker stopped {_RECOVERIES + 1} times while running "
    "this job. If nobody stopped it, it probably ran out of memory: try fewer or smaller trees.",
    "ERROR": "The worker could not run this job. Its log has the details.",
    "SUCCESS": "The job ended without a result.",
}


class Worker:
    def __init__(self, settings: Settings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._store = Store(settings)
        self._requests: TypeAdapter[AnyJob] = TypeAdapter(AnyJob)

    def launch(self) -> None:
        set_up_queue(self._store, self._settings.worker_jobs)
        # Threads inherit the priority, so it is lowered before DBOS starts any.
        os.nice(self._settings.worker_nice)
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": WORKFLOW_VERSION,
                "executor_id": self._name,
                "system_database_engine": self._store.database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_RECOVERIES)
        def run_job(job_id: str) -> None:
            if record := DBOS.run_step({"name": "start"}, self._start, job_id):
                job = Job.model_validate(record)
                request = self._requests.validate_python(job.request)
                request.run(Run(self._store, job, self._settings.threads))

        DBOS.launch()

    def keep_house(self) -> NoReturn:
        """Clears away ended workflows, first failing any job that one left unfinished."""
        while True:
            time.sleep(_HOUSEKEEPING_SECONDS)
            try:
                for workflow in DBOS.list_workflows(
                    name=WORKFLOW, status=list(_ABANDONED), load_input=False, load_output=False
                ):
                    self._store.jobs.fail(workflow.workflow_id, _ABANDONED[workflow.status])
                    DBOS.delete_workflow(workflow.workflow_id, delete_children=True)
            except SQLAlchemyError as error:
                log.warning("Could not clear away ended workflows: %s", error)

    def _start(self, job_id: str) -> dict[str, Any] | None:
        job = self._store.jobs.start(job_id)
        return job.model_dump(mode="json") if job else None
