"""The worker as a process: kept alive by `serve`, or run by itself.

A supervised worker prints a line when it is ready. It exits when its standard input closes, which
the system does however its parent comes to end.
"""

import logging
import os
import subprocess
import sys
import threading
from typing import NoReturn, Self

from ginitree_service.errors import StartupError
from ginitree_service.settings import Settings
from ginitree_service.startup import (
    choose_processor,
    configure_logging,
    load_kernels,
    loading,
    locked,
)

log = logging.getLogger(__name__)

_RESTART_PAUSE_SECONDS = 0.5


class Supervisor:
    """Keeps one worker running for as long as it is entered."""

    def __init__(self, settings: Settings) -> None:
        self._command = [sys.executable, "-P", "-m", "ginitree_service", "worker", "--supervised"]
        self._command += ["--name", "serve", "--data-dir", str(settings.data_dir.resolve())]
        self._stopping = threading.Event()
        self._first_start_over = threading.Event()
        self._has_been_ready = False

    def __enter__(self) -> Self:
        self._worker = self._spawn()
        threading.Thread(target=self._keep_alive, name="supervisor", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        # Its jobs are durable, and the next worker takes them up.
        self._worker.kill()
        self._worker.wait()

    def wait_until_ready(self) -> None:
        self._first_start_over.wait()
        if not self._has_been_ready:
            raise StartupError("The worker could not start. Its own message is above.")

    def _spawn(self) -> subprocess.Popen[bytes]:
        # In a session of its own, Ctrl-C reaches only the parent, which then drains requests.
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def _keep_alive(self) -> None:
        while True:
            with self._worker as worker:
                for _ in worker.stdout or ():
                    self._has_been_ready = True
                    self._first_start_over.set()
            self._first_start_over.set()
            if not self._has_been_ready or self._stopping.wait(_RESTART_PAUSE_SECONDS):
                return
            log.warning("The worker ended with status %d. Starting another.", worker.returncode)
            self._worker = self._spawn()


def run_worker(settings: Settings, name: str, *, supervised: bool) -> NoReturn:
    configure_logging(settings)
    if supervised:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Two workers of one name would each take the other's running jobs for abandoned ones. A
    # supervised worker just waits: its namesake has lost its parent, and is on its way out.
    refusal = f"A worker named {name!r} is already running. Choose another with --name."
    with locked(settings, f"worker-{name}", refusal=None if supervised else refusal):
        with loading():
            choose_processor(settings)
            from ginitree_service.jobs.worker import Worker

            load_kernels(settings)
        worker = Worker(settings, name)
        worker.launch()
        log.info("Worker %r is ready, as process %d", name, os.getpid())
        if supervised:
            print("ready", flush=True)
        try:
            worker.keep_house()
        except KeyboardInterrupt:
            os._exit(130)  # An ordinary exit would wait for the running jobs.


def _exit_with_parent() -> NoReturn:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
