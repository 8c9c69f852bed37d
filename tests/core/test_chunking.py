"""A cell that is divided among workers gives the same results as an undivided cell."""

import json
import pickle
from pathlib import Path

import attrs
import cloudpickle
import pytest

import reasonlab
from reasonlab.cli.workflows import run as workflow
from reasonlab.core.engine import chunking
from reasonlab.core.store import results
from reasonlab.plugins.datasets import file

from support import read_lines, sums, write_lines


@attrs.define
class Backwards:
    """Pickles its tasks, as a cluster would, and runs the last one first."""

    distributed: bool = False
    tasks: int = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def run(self, tasks, emit):
        self.tasks += len(tasks)
        for task in reversed(tasks):
            pickle.loads(cloudpickle.dumps(task))(emit)


@pytest.fixture
def log(tmp_path):
    """Three replies to each of 50 questions, far apart."""
    rows = [
        {
            "question": f"Al has {i % 50} pens and gets 17. How many has he?",
            "response": f"{i % 50} + 17 = {i % 50 + 17 + (i % 7 == 0)}.\nThe answer is 20.",
            "gold": i % 50 + 17,
            "first_error": 0 if i % 7 == 0 else -1,
        }
        for i in range(150)
    ]
    return write_lines(tmp_path / "log.jsonl", rows)


@pytest.fixture
def shrink(monkeypatch):
    """Return a function that lowers the size limits, so that a few problems make a large cell."""

    def apply(executor=None):
        monkeypatch.setattr(file, "_BUILT_AHEAD", 20)
        for name in (
            "MIN_PARALLEL_AUDIT_SIZE",
            "AUDIT_CHUNK_SIZE",
            "LARGE_MODEL_CHUNK_SIZE",
            "CHUNK_SIZE",
        ):
            monkeypatch.setattr(chunking, name, 10)
        if executor:
            monkeypatch.setattr(workflow, "build_executor", lambda *_: executor)
        return executor

    return apply


def stored(path):
    return [Path(path, name).read_bytes() for name in ("traces.jsonl", "summary.json")]


@pytest.mark.parametrize("verifier", ["graph", "consensus", "gnn"])
def test_an_audit_in_parts_writes_the_same_files(log, shrink, verifier):
    reasonlab.audit(log, verifier=verifier, out="whole")
    executor = shrink(Backwards())

    reasonlab.audit(log, verifier=verifier, out="parts")

    assert executor.tasks == 3
    assert stored("parts") == stored("whole")


def test_real_workers_resume_a_cut_audit_and_rescore_a_run(log, shrink, cli):
    reasonlab.audit(log, out="whole")
    reasonlab.audit("whole", verifier="consensus", out="rescored")
    expected = stored("whole")
    Path("whole/traces.jsonl").write_bytes(expected[0][: len(expected[0]) // 2])
    shrink()

    cli("audit", log, "--out", "whole", "--executor", "local:2")
    cli("audit", "whole", "--verifier", "consensus", "--out", "again", "--executor", "local:2")

    assert stored("whole") == expected
    assert stored("again") == stored("rescored")


def test_a_small_audit_starts_no_worker(log, monkeypatch):
    executor = Backwards()
    monkeypatch.setattr(workflow, "build_executor", lambda *_: executor)

    run = reasonlab.audit(log, out="out")

    assert (executor.tasks, len(list(run.traces()))) == (0, 150)


def test_a_late_bad_label_stops_a_large_audit_and_names_its_line(log, shrink, cli):
    rows = read_lines(log)
    rows[140]["first_error"] = 9
    write_lines(log, rows)
    shrink(Backwards())

    result = cli("audit", log, "--out", "out")

    assert result.status == 2
    assert "line 141" in result.err


def test_a_cluster_shares_one_shifted_cell_and_counts_its_skips(tmp_path, shrink):
    bare = {"question": "How many legs has a cat?", "answer": "#### 4"}
    rows = [bare if i % 10 == 0 else row for i, row in enumerate(sums(150))]
    data = write_lines(tmp_path / "sums.jsonl", rows)
    flags = {"generator": f"gsm8k:{data},train_path={data}", "model": "bow", "shift": "numbers"}
    whole = reasonlab.run(**flags, out="whole")
    executor = shrink(Backwards(distributed=True))

    parts = reasonlab.run(**flags, out="parts")

    assert executor.tasks >= 3 * len(whole.cells)
    assert parts.cells[-1].skipped == whole.cells[-1].skipped >= 15
    assert sorted(stored("parts")[0].splitlines()) == sorted(stored("whole")[0].splitlines())


@pytest.mark.parametrize("large", [False, True])
def test_an_audit_builds_each_problem_once(log, shrink, monkeypatch, large):
    built, build = [], file.File._problem
    monkeypatch.setattr(file.File, "_problem", lambda *args: built.append(1) or build(*args))
    if large:
        shrink(Backwards())

    reasonlab.audit(log, out="out")

    assert len(built) == 150


def test_a_shifted_run_of_a_file_builds_and_indexes_each_problem_once(
    server, tmp_path, monkeypatch
):
    built, build = [], file.File._problem
    monkeypatch.setattr(file.File, "_problem", lambda *args: built.append(1) or build(*args))
    indexed, add = [], results.Scores.add
    monkeypatch.setattr(results.Scores, "add", lambda *args: indexed.append(1) or add(*args))
    data = write_lines(tmp_path / "sums.jsonl", sums(12))

    reasonlab.run(generator=f"file:{data}", model=server.model, shift="noise", out="out")

    lines = list(map(json.loads, stored("out")[0].splitlines()))
    assert len(built) == 12
    assert len(indexed) == len(lines) >= 12
