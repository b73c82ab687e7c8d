"""`ginitree serve`: the API in this process, and a worker beside it."""

import logging
import signal
import socket
import sys
import threading
from contextlib import closing

import uvicorn

from ginitree_service.errors import StartupError
from ginitree_service.jobs.process import Supervisor
from ginitree_service.settings import Settings
from ginitree_service.startup import (
    choose_processor,
    configure_logging,
    load_kernels,
    loading,
    locked,
)

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 8  # Inside the ten that Docker allows before it kills.


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


def run(settings: Settings) -> None:
    configure_logging(settings)
    # As a container's first process, this one would ignore a signal that it had no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    in_use = (
        f"Another `ginitree serve` is using {settings.data_dir}. "
        "Stop it, or choose another folder with --data-dir."
    )
    with (
        _bind(settings) as listener,
        locked(settings, "serve", refusal=in_use),
        Supervisor(settings) as worker,
    ):
        log.info("Starting, with data in %s", settings.data_dir.resolve())
        with loading():
            choose_processor(settings)
            # Imported only now, so that the worker loads its libraries at the same time.
            from ginitree_service.access import load_access
            from ginitree_service.api.app import create_app
            from ginitree_service.services import Services

            load_kernels(settings)
        with closing(Services(settings)) as services:
            worker.wait_until_ready()
            config = uvicorn.Config(
                create_app(services, load_access(settings, services.store.database)),
                log_config=None,
                access_log=settings.log_level == "debug",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
            listener.listen(config.backlog)
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            log.info("Ready at http://%s:%d (try /docs)", host, listener.getsockname()[1])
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
