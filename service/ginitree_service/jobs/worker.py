"""The worker's side of the queue: tasks as DBOS workflows, heartbeats and housekeeping."""

import logging
import threading
import time
from functools import partial
from typing import NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer

from ginitree.errors import GinitreeError
from ginitree_service.jobs.priority import run_in_background
from ginitree_service.jobs.run import WorkerContext
from ginitree_service.jobs.runner import Runner
from ginitree_service.jobs.streams.runner import StreamRunner
from ginitree_service.jobs.task_queues import (
    APPLICATION,
    STREAM_WORKFLOW,
    WORKFLOW,
    WORKFLOW_VERSION,
    TaskQueues,
    job_of_workflow,
)
from ginitree_service.runtime import memory
from ginitree_service.runtime.logs import log_failure, repeat
from ginitree_service.runtime.settings import Settings
from ginitree_service.store.database import translated_errors
from ginitree_service.store.store import Store

log = logging.getLogger(__name__)

_BEATS_PER_TIMEOUT = 6
_HOUSEKEEPING_SECONDS = 2.0
_SWEEP_SECONDS = 600
# How long after a workflow returns DBOS has room for the next: usually, and on a busy machine.
_SLOT_FREE_SECONDS = (0.015, 0.15)


class Worker:
    def __init__(self, store: Store, settings: Settings, woken: threading.Event) -> None:
        """Whoever knows of a new job may set `woken`."""
        self._settings = settings
        self._store = store
        self._queues = TaskQueues(store, settings, woken)
        self._runner = Runner(WorkerContext(store, self._queues, settings.threads, {}), settings)
        self._streams = StreamRunner(store, self._queues, settings)
        self.id = store.scratch.path.name
        # Each worker's last heartbeat count, and the checks since it changed. Counting checks needs
        # no shared clock, and a database outage makes no worker look dead.
        self._heartbeats: dict[str, tuple[int, int]] = {}

    def launch(self) -> None:
        store, settings = self._store, self._settings
        self._queues.register(settings.worker_jobs)
        store.tidy()
        store.workers.beat(self.id)
        # Threads inherit the priority, so it is set before DBOS starts any.
        run_in_background(settings.worker_nice)
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": WORKFLOW_VERSION,
                "executor_id": self.id,
                "system_database_engine": store.database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )

        # The runner counts a task's crashes itself, as not every recovery is the task's fault.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def run_task(job_id: str, name: str) -> None:
            DBOS.run_step({"name": "run"}, self._runner.run, job_id, name)
            self._free_slot()

        @DBOS.workflow(name=STREAM_WORKFLOW, max_recovery_attempts=None)
        def run_turn(stream_id: str, turn: int) -> None:
            DBOS.run_step({"name": "learn"}, self._streams.run, stream_id, turn)
            self._free_slot()

        DBOS.launch()
        self._recover_abandoned()
        beat_seconds = settings.worker_timeout_seconds / _BEATS_PER_TIMEOUT
        sweep_seconds = min(settings.orphan_seconds, _SWEEP_SECONDS)
        for loop in (
            self._runner.watch,
            partial(repeat, 0, self._queues.watch),
            partial(repeat, beat_seconds, self._beat),
            partial(
                repeat,
                _HOUSEKEEPING_SECONDS,
                store.tidy,
                self._recover_abandoned,
                self._clear_ended,
                self._requeue_lost,
                self._streams.tidy,
            ),
            partial(repeat, sweep_seconds, store.deletions.find_orphans),
            partial(self._keep_deleting, sweep_seconds),
        ):
            threading.Thread(target=loop, daemon=True).start()

    def leave(self) -> None:
        """Lets the others take over at once. The process must exit straight afterwards."""
        self._runner.uncount_starts()
        self._store.workers.remove(self.id)

    def _free_slot(self) -> None:
        memory.give_back()
        for seconds in _SLOT_FREE_SECONDS:
            threading.Timer(seconds, self._queues.wake).start()

    def _beat(self) -> None:
        workers = self._store.workers
        workers.beat(self.id)
        heard = {}
        for worker_id, beats in workers.beats().items():
            last, looks = self._heartbeats.get(worker_id, (None, 0))
            heard[worker_id] = beats, looks + 1 if beats == last else 0
            if heard[worker_id][1] >= _BEATS_PER_TIMEOUT:
                log.warning("Worker %s has gone silent, and is taken for dead", worker_id)
                workers.remove(worker_id)
        self._heartbeats = heard

    def _recover_abandoned(self) -> None:
        """Queues again the tasks that a dead worker had started."""
        with translated_errors():
            pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
            # Read the workers last. Each is listed before it takes work, so none is missed.
            alive = {self.id, *self._store.workers.beats()}
            if gone := {w.executor_id for w in pending if w.executor_id} - alive:
                log.info("Taking over the tasks of worker %s", ", ".join(gone))
                DBOS.recover_workflows(list(gone))
                self._queues.wake()

    def _requeue_lost(self) -> None:
        """A task that is told to stop ends its workflow, even if nobody else then finishes it."""
        # Read the tasks first. Each is stored together with its workflow, so none seems lost.
        if not (open_tasks := self._store.tasks.of_running_jobs()):
            return
        with translated_errors():
            alive = DBOS.list_workflows(
                status=["ENQUEUED", "PENDING"],
                workflow_id_prefix=sorted({job_id for job_id, _ in open_tasks}),
                load_output=False,
            )
        for job_id, name in open_tasks - {tuple(w.input["args"]) for w in alive if w.input}:
            if task := self._store.tasks.get(job_id, name):
                log.warning("A task had no workflow, and is queued again", extra={"job_id": job_id})
                with self._store.database.write() as connection:
                    self._queues.add_again(connection, task)

    def _clear_ended(self) -> None:
        with translated_errors():
            ended = DBOS.list_workflows(
                status=["SUCCESS", "ERROR"], limit=1000, load_input=False, load_output=False
            )
            for workflow in ended:
                if workflow.status == "ERROR":
                    reason = "The worker could not run this job. Its log has the details."
                    error = GinitreeError(reason, code="internal_error")
                    self._store.jobs.fail(job_of_workflow(workflow.workflow_id), error)
            if ended:
                DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
        self._store.tasks.clear_ended()

    def _keep_deleting(self, longest_pause: float) -> NoReturn:
        """Reports each round that fails, and waits twice as long before the next."""
        pause = _HOUSEKEEPING_SECONDS
        while True:
            try:
                self._store.deletions.delete_due()
                pause = _HOUSEKEEPING_SECONDS
            except Exception as error:
                log_failure(error)
                pause = min(2 * pause, _SWEEP_SECONDS)
            time.sleep(min(pause, longest_pause))
