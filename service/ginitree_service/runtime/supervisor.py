"""Child processes that are kept alive.

A child prints a line when it is ready. It stops when its standard input closes, which the system
does however its parent comes to end. Until then, the parent can nudge it with a byte.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from ginitree_service.errors import StartupError

log = logging.getLogger(__name__)

_RESTART_PAUSE_SECONDS = 0.5
_STOP_SECONDS = 9  # Inside the ten that Docker allows before it kills.


class Supervisor:
    """Keeps a `ginitree` command running for as long as it is entered."""

    def __init__(
        self,
        title: str,
        arguments: Sequence[object],
        descriptors: Sequence[int] = (),
        on_death: Callable[[int], object] = lambda _pid: None,
    ) -> None:
        self._title = title
        self._command = [sys.executable, "-P", "-m", "ginitree_service", *map(str, arguments)]
        self._descriptors = descriptors
        self._on_death = on_death
        self._stopping = threading.Event()
        self._first_start_over = threading.Event()
        self._has_been_ready = False
        # A write must not race the closing of the pipe, whose descriptor may then be reused.
        self._nudging = threading.Lock()

    def __enter__(self) -> Self:
        self._child = self._spawn()
        threading.Thread(target=self._keep_alive, name="supervisor", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ask_to_stop()
        try:
            self._child.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def ask_to_stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._child.terminate()

    def nudge(self) -> None:
        """Never waits. A child that is stuck or is being replaced misses it."""
        with self._nudging, suppress(OSError, ValueError):
            if pipe := self._child.stdin:
                pipe.write(b"\n")

    def wait_until_ready(self) -> None:
        self._first_start_over.wait()
        if not self._has_been_ready:
            raise StartupError(f"The {self._title} could not start. Its own message is above.")

    def _spawn(self) -> subprocess.Popen[bytes]:
        # In a group of its own, Ctrl-C reaches only the parent. Not in a session of its own: Linux
        # shares the processor between sessions first, which would undo a worker's low priority.
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            pass_fds=self._descriptors,
            process_group=0,
        )
        assert child.stdin
        os.set_blocking(child.stdin.fileno(), False)
        return child

    def _keep_alive(self) -> None:
        while True:
            with self._child as child:
                for _ in child.stdout or ():
                    self._has_been_ready = True
                    self._first_start_over.set()
                with self._nudging:
                    if child.stdin:
                        child.stdin.close()
            self._first_start_over.set()
            if not self._has_been_ready or self._stopping.wait(_RESTART_PAUSE_SECONDS):
                return
            log.warning(
                "The %s ended with status %d. Starting another.", self._title, child.returncode
            )
            self._on_death(child.pid)
            self._child = self._spawn()


def follow_parent(on_nudge: Callable[[], object] = lambda: None) -> None:
    def wait() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            on_nudge()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


def report_ready() -> None:
    print("ready", flush=True)
