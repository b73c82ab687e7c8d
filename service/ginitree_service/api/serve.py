"""`ginitree serve`: the API, in this process or in several others, and a worker beside it."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import NoReturn

import uvicorn

from ginitree_service.errors import StartupError
from ginitree_service.runtime.logs import configure_logging, repeat
from ginitree_service.runtime.settings import Settings
from ginitree_service.runtime.startup import choose_processor, load_kernels, loading
from ginitree_service.runtime.supervisor import Supervisor, follow_parent, report_ready
from ginitree_service.store.reserve import adjust_reserve
from ginitree_service.store.scratch import Scratch

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 8  # Inside the ten that Docker allows before it kills.
_TIDY_SECONDS = 30
_DISK_SECONDS = 1
_COUNTS_SECONDS = 2
_BACKLOG = 2048
# Longer than a proxy's usual minute, so that we never close a connection that it is about to use.
_KEEP_ALIVE_SECONDS = 75

_TOLD_TO_STOP = threading.Event()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.should_exit |= _TOLD_TO_STOP.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


def run(settings: Settings) -> None:
    _begin(settings)
    with _bind(settings) as listener, ExitStack() as stack:
        log.info("Starting, with data in %s", settings.data_dir.resolve())
        children: list[Supervisor] = []
        if settings.run_jobs:
            command = ["worker", "--supervised", "--data-dir", settings.data_dir.resolve()]
            children.append(stack.enter_context(Supervisor("worker", command)))

        def announce() -> None:
            for child in children:
                child.wait_until_ready()
            listener.listen(_BACKLOG)
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            log.info("Ready at http://%s:%d (try /docs)", host, listener.getsockname()[1])

        if settings.workers == 1:
            _serve(settings, listener, announce, children)
            return
        children += _start_api_processes(settings, listener, stack)
        announce()
        while not _TOLD_TO_STOP.is_set():
            signal.pause()


def run_supervised(settings: Settings, descriptor: int) -> None:
    """One of several API processes, which accept connections from the same socket."""
    _begin(settings)
    follow_parent()
    with socket.socket(fileno=descriptor) as listener:
        _serve(settings, listener, report_ready)


def _begin(settings: Settings) -> None:
    configure_logging(settings)
    # As a container's first process, this one would ignore a signal that it had no handler for.
    signal.signal(signal.SIGTERM, _leave)


def _leave(*_: object) -> NoReturn:
    _TOLD_TO_STOP.set()  # Python drops an exception that lands in a finaliser or a callback.
    sys.exit(0)


def _start_api_processes(
    settings: Settings, listener: socket.socket, stack: ExitStack
) -> Sequence[Supervisor]:
    adjust_reserve(settings.data_dir)
    # Through files in this folder, any of the processes reports the metrics of them all.
    folder = stack.enter_context(closing(Scratch(settings))).path
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    from prometheus_client.multiprocess import mark_process_dead

    command = ["serve", "--host", settings.host, "--data-dir", settings.data_dir.resolve()]
    command += ["--socket", listener.fileno()]
    if settings.default_model:
        command.append(f"--default-model={settings.default_model}")
    processes = [
        stack.enter_context(
            Supervisor("API process", command, [listener.fileno()], mark_process_dead)
        )
        for _ in range(settings.workers)
    ]
    # On the way out they drain side by side, and new connections are refused.
    stack.callback(listener.close)
    for process in processes:
        stack.callback(process.ask_to_stop)
    return processes


def _serve(
    settings: Settings,
    listener: socket.socket,
    when_ready: Callable[[], None],
    workers: Sequence[Supervisor] = (),
) -> None:
    with loading():
        choose_processor(settings)
        # Imported only now, so that the worker loads its libraries at the same time.
        from ginitree_service.api.app import create_app
        from ginitree_service.api.http.access import load_access
        from ginitree_service.api.http.connections import Connection
        from ginitree_service.api.services import Services

        load_kernels(settings)
    with closing(Services(settings)) as services:
        services.queue.on_submit += [worker.nudge for worker in workers]
        store = services.store
        store.scratch.take_temporary_files()
        for task in (
            (_TIDY_SECONDS, store.tidy),
            (_TIDY_SECONDS, store.drift_counts.tidy),
            (_DISK_SECONDS, store.scratch.avoid_full_disk),
            (_COUNTS_SECONDS, services.watcher.save),
        ):
            threading.Thread(target=repeat, args=task, daemon=True).start()
        config = uvicorn.Config(
            create_app(services, load_access(settings, store.database)),
            http=Connection,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        when_ready()
        _Server(config, services.stopping).run([listener])


def _bind(settings: Settings) -> socket.socket:
    """Claims the port first, so that a taken one is reported before a minute of compiling."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise StartupError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from None
    return listener
