"""The local executor, with real worker processes."""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from reasonlab.core import InputError, ReasonlabError
from reasonlab.plugins.executors.local import Local

UNGUARDED_SCRIPT = """
import os, sys, threading, traceback
from reasonlab.plugins.executors.local import Local

class Task:
    def __call__(self, emit):
        import numpy
        print("noise")
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        stacks = map(traceback.extract_stack, frames.values())
        reading = any("stdin" in (frame.line or "") for stack in stacks for frame in stack[-1:])
        empty = os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(os.devnull))
        emit((os.getpid() != parent, reading, empty, os.environ["OMP_NUM_THREADS"]))

parent = os.getpid()
with Local(2) as local:
    local.run([Task(), Task()], print)
"""


def test_a_script_needs_no_guard_and_no_worker_waits_on_piped_stdin(tmp_path):
    script = tmp_path / "scripts" / "mine.py"
    script.parent.mkdir()
    script.write_text(UNGUARDED_SCRIPT)
    Path("random.py").write_text("raise SystemExit('imported from the working directory')")
    reader, writer = os.pipe()

    with open(reader) as stdin, open(writer, "w"):
        done = subprocess.run(
            [sys.executable, script],
            stdin=stdin,
            env=os.environ | {"OMP_NUM_THREADS": "4"},
            capture_output=True,
            text=True,
            timeout=120,
        )

    assert done.stdout.splitlines() == ["(True, False, True, '1')"] * 2, done.stderr
    assert "working directory" not in done.stderr


def test_events_and_messages_arrive_while_a_task_runs(tmp_path, caplog):
    def task(emit):
        logging.getLogger("reasonlab").warning("from a worker")
        emit("begun")
        while not (tmp_path / "begun").exists():
            time.sleep(0.01)
        emit("ended")

    with Local(2) as local:
        local.run([task, lambda emit: None], lambda event: (tmp_path / event).touch())

    assert (tmp_path / "ended").exists()
    assert "from a worker" in caplog.text


def test_a_tasks_error_keeps_its_type():
    def task(emit):
        raise InputError("a bad record")

    with pytest.raises(InputError, match="a bad record"), Local(2) as local:
        local.run([task, task], print)


def test_a_killed_worker_is_a_clear_error_and_the_others_end():
    def task(emit):
        emit(os.getpid())
        time.sleep(600)

    workers = []

    def kill_the_second(pid):
        workers.append(psutil.Process(pid))
        if len(workers) == 2:
            workers[1].kill()

    with pytest.raises(ReasonlabError, match=r"worker process ended.*resume"), Local(2) as local:
        local.run([task, task], kill_the_second)

    assert not any(worker.is_running() for worker in workers)
