"""The worker as a process: kept alive by `serve`, or run by itself."""

import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ginitree_service.runtime.logs import configure_logging
from ginitree_service.runtime.settings import Settings
from ginitree_service.runtime.startup import choose_processor, load_kernels, loading
from ginitree_service.runtime.supervisor import follow_parent, report_ready

log = logging.getLogger(__name__)

_LEAVE_SECONDS = 1


def run_worker(settings: Settings, *, supervised: bool) -> NoReturn:
    configure_logging(settings)
    # As a container's first process, this one would ignore a signal that it had no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    # If memory runs out, Linux should end the worker, whose jobs resume, and not the API.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    woken = threading.Event()
    if supervised:
        follow_parent(woken.set)
    with loading():
        choose_processor(settings)
        from ginitree_service.jobs.worker import Worker
        from ginitree_service.store.store import Store

        load_kernels(settings)
    store = Store(settings)
    store.scratch.take_temporary_files()
    worker = Worker(store, settings, woken)
    worker.launch()

    def leave(*_: object) -> NoReturn:
        # If the database is down, the other workers notice the missing heartbeat instead.
        goodbye = threading.Thread(target=worker.leave)
        goodbye.start()
        goodbye.join(_LEAVE_SECONDS)
        os._exit(0)  # An ordinary exit would wait for the running tasks.

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, leave)
    log.info("Worker %s is ready, as process %d", worker.id, os.getpid())
    if supervised:
        report_ready()
    while True:
        threading.Event().wait(0.2)  # Handlers run only when this thread wakes.
