"""Whichever stored file is damaged, and however, a command is right or says what is wrong."""

import errno
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import reasonlab
from reasonlab.core import cache_folder

from support import write_lines
from support.mutation import damaged

EXAMPLES = int(os.environ.get("REASONLAB_FUZZ", 12))
ROWS = [
    {"question": f"Add {n} and 7.", "response": f"{n} + 7 = {n + 7 - n % 2}.", "gold": n + 7}
    for n in range(10, 16)
]
FILES = ["spec.json", "cells.json", "traces.jsonl", "summary.json", "tags.json", "labels.jsonl"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    labels = write_lines(folder / "labels.jsonl", [{"id": "0", "first_error": -1}])
    data = write_lines(folder / "rows.jsonl", [row | {"id": at} for at, row in enumerate(ROWS)])
    return reasonlab.audit(data, labels=labels, out=folder / "run", progress=False)


def accuracy(summary):
    return [cell["metrics"]["accuracy"] for cell in summary["cells"]]


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=EXAMPLES, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32))
def test_a_damaged_run_gives_the_right_result_or_a_message(cli, whole, name, seed):
    run = Path(shutil.copytree(whole.path, tempfile.mkdtemp(dir="."), dirs_exist_ok=True))
    data = damaged((run / name).read_bytes(), seed)
    (run / name).unlink() if data is None else (run / name).write_bytes(data)

    for command in (
        f"show {run} --only rwr",
        f"compare {whole.path} {run}",
        f"export {run} --out {run}/models",
        f"run {run}/spec.json --dry-run",
        f"audit {run} --out {run}/again --json",
        f"report {run} --json",
    ):
        result = cli(*command.split())

        assert "Error(" not in result.err, command
        if result.status:
            assert "Error: " in result.err, command
        elif "--json" in command and "incomplete" not in result.err:
            assert accuracy(json.loads(result.out)) == accuracy(whole.summary), command


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("spec.json", "Restore it"), ("cells.json", "own command"), ("tags.json", "reasonlab report")],
)
def test_a_file_that_lacks_its_keys_is_named_with_the_remedy(cli, whole, name, remedy):
    shutil.copytree(whole.path, "run")
    Path("run", name).write_text('{"format": 2}')

    result = cli("show", "run")

    assert (result.status, f"{name} is damaged" in result.err, remedy in result.err) == (
        2,
        True,
        True,
    )


def test_the_runs_own_command_mends_its_cells(cli, server, questions):
    command = ("run", "--generator", questions, "--model", server.model, "--out", "run", "--json")
    before = cli(*command).out
    Path("run/cells.json").write_text("{")

    assert cli(*command).out == before


@pytest.mark.parametrize("row", ["", "{", "{}", "null", '{"text": null}', b"\xff\xfe\xfa", 7])
def test_a_damaged_cache_row_is_a_miss(cli, server, questions, fresh_cache, row):
    command = ("run", "--generator", questions, "--model", server.model, "--json")
    before = cli(*command).out
    with closing(sqlite3.connect(fresh_cache / "calls-v1.sqlite")) as store, store:
        store.execute("UPDATE calls SET reply = ? WHERE rowid = 1", [row])

    assert cli(*command).out == cli(*command).out == before
    assert len(server.bodies) == 13


def test_a_corrupt_cache_is_named_and_can_be_cleared(cli, server, questions):
    command = ("run", "--generator", questions, "--model", server.model)
    (cache_folder() / "calls-v1.sqlite").write_bytes(b"not a database" * 999)

    assert "reasonlab cache --clear calls" in cli(*command).err
    assert (cli("cache", "--clear", "all").status, cli(*command).status) == (0, 0)


@pytest.mark.parametrize("name", ["training.json", "seen.bin", "bow.json"])
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_checkpoint_is_trained_again_or_named(cli, fresh_cache, name, seed):
    command = "run --generator binary --model bow:50 -n 20 --json".split()
    before = accuracy(json.loads(cli(*command).out))
    (file,) = fresh_cache.rglob(name)
    data = damaged(file.read_bytes(), seed)
    file.unlink() if data is None else file.write_bytes(data)

    result = cli(*command)

    assert name in result.err if result.status else accuracy(json.loads(result.out)) == before


def test_a_folder_that_cannot_be_written_is_named_with_the_remedy(cli, whole, monkeypatch):
    def refuse(self, target):
        # The tests may run as root, whom no permission stops.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(self), None, str(target))

    monkeypatch.setattr(Path, "replace", refuse)

    result = cli("report", whole.path)

    assert f"Cannot use {whole.path}" in result.err
    assert "a folder that you can write to" in result.err
