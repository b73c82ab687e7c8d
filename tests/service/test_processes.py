"""What the service's processes tell each other."""

import os
import signal
import sys
import threading
from contextlib import ExitStack

import pytest

from ginitree_service.runtime.locks import locked
from ginitree_service.runtime.settings import Settings
from ginitree_service.runtime.supervisor import Supervisor
from testbed.server import eventually

CHILD = """
import pathlib, sys, time
from ginitree_service.runtime.supervisor import follow_parent, report_ready
follow_parent(pathlib.Path(sys.argv[1]).touch)
report_ready()
time.sleep(600)
"""


@pytest.mark.slow
def test_a_child_hears_a_nudge_and_a_stuck_one_holds_nobody_up(tmp_path):
    supervisor = Supervisor("child", [])
    supervisor._command = [sys.executable, "-c", CHILD, heard := tmp_path / "heard"]
    with supervisor:
        supervisor.wait_until_ready()
        assert not heard.exists()
        os.kill(pid := supervisor._child.pid, signal.SIGSTOP)
        for _ in range(70_000):  # More than a pipe holds.
            supervisor.nudge()
        os.kill(pid, signal.SIGCONT)
        eventually(heard.exists)
        assert supervisor._child.poll() is None
    supervisor.nudge()  # The child has gone.


def test_only_a_process_that_must_wait_for_a_lock_does_other_work_first(tmp_path):
    settings, events, has_worked = Settings(data_dir=tmp_path), [], threading.Event()

    def second():
        with locked(settings, "name", meanwhile=has_worked.set):
            events.append("second has it")

    with ExitStack() as first:
        first.enter_context(locked(settings, "name", lambda: events.append("first worked")))
        (waiter := threading.Thread(target=second)).start()
        assert has_worked.wait(60)
        events.append("first leaves")
    waiter.join()
    assert events == ["first leaves", "second has it"]
