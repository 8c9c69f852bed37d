"""Helpers that the tests and benchmarks share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMAND = [sys.executable, "-m", "reasonlab"]


def shared(name):
    """A file of real data, which is not part of the repository."""
    folder = Path(os.environ.get("REASONLAB_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        # CI cannot install the data, so a clone without any skips there too.
        pytest.skip("there is no folder of real data: set REASONLAB_DATA")
    path = folder / name
    if not path.exists():
        unavailable(f"the real data file {name} is absent")
    return path


def unavailable(what):
    """Skip for want of a program, a model or a data file. In CI it fails instead."""
    (pytest.fail if os.environ.get("REASONLAB_TEST_ALL") else pytest.skip)(what)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sums(count):
    """Rows in GSM8K's layout."""
    return [
        {
            "question": f"A box holds {i} pens and gets 7 more. How many pens are in it?",
            "answer": f"It holds {i}+7=<<{i}+7={i + 7}>>{i + 7} pens.\n#### {i + 7}",
        }
        for i in range(10, 10 + count)
    ]


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def fixture(name):
    return ROOT / "tests" / "fixtures" / name


def work_done(function, *arguments):
    """The lines of Python and the calls that a function runs: a cost that no clock disturbs."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return count


def install(target, *packages):
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    command = [sys.executable, "-m", "pip", "install", "--target", target, *flags, *packages]
    return subprocess.run(command, capture_output=True, text=True)


def with_site(site):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [site, ROOT / "tests"]))}
