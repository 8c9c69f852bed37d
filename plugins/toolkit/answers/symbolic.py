"""Comparing two LaTeX expressions with math-verify, in a helper process.

sympy can take any time over a model's text, and only a process can be stopped from every thread.
The helper exits when a comparison times out, and the next comparison starts a new helper.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from reasonlab.core import RunStopped

_PROGRAM = Path(__file__).with_name("symbolic_helper.py")


class _Helper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, *question: object) -> bool | None:
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            reply = ""
            try:
                with suppress(OSError):
                    print(json.dumps(question), file=process.stdin, flush=True)
                    reply = process.stdout.readline()
            finally:
                # Also stop on an interrupt, or the late reply would answer the next request.
                if not reply:
                    self.stop()
            if not reply:
                raise TimeoutError
            same: bool | None = json.loads(reply)
            return same

    def _start(self) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [sys.executable, "-P", str(_PROGRAM)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        assert process.stdout
        if (greeting := process.stdout.readline().strip()) != "ready":
            process.communicate()
            raise RunStopped(
                f"Cannot start math-verify ({greeting}). Run `pip install math-verify`."
            )
        return process

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError, ValueError):
                process.communicate()


@lru_cache
def _helper_of(_process_id: int) -> _Helper:
    """Return a helper for each process id, since a fork must not share its parent's pipes."""
    helper = _Helper()
    atexit.register(helper.stop)
    return helper


@lru_cache(maxsize=4096)
def equivalent(gold: str, answer: str, seconds: float) -> bool | None:
    """Return whether they are equal, or None if either is unreadable. May raise `TimeoutError`."""
    return _helper_of(os.getpid()).ask(gold, answer, seconds)
