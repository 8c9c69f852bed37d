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
    path = Path(os.environ.get("REASONLAB_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the real data file {name} is absent")
    return path


def unavailable(what):
    """Skip for want of a program or a model. CI provides them all, so there it fails."""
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
