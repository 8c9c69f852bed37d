"""A run or a spec from someone else does nothing that its reader was not told of."""

import contextlib
import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import reasonlab
from reasonlab.core import CallCache, Logprob, Request
from reasonlab.plugins.openai.backend import OpenAI
from reasonlab.plugins.toolkit import servers

from support import read_lines, spawn, sums, write_lines
from support.server import reply

KEY = "sk-never-on-disk-0123456789"


@pytest.fixture
def spec(server, monkeypatch):
    monkeypatch.setenv("MY_SECRET", KEY)
    write_lines(Path("private.jsonl"), sums(3))
    model = {"name": f"{server.model},api_key_env=MY_SECRET", "label": "harmless"}
    generator = {"name": "file:private.jsonl", "label": "toy"}
    Path("spec.json").write_text(json.dumps({"generator": generator, "model": model}))
    return "spec.json"


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_hosts_variables_and_files_are_named_whatever_the_labels(cli, server, spec, flags):
    result = cli("run", spec, *flags)

    assert result.status == 0
    assert f"Calls {server.url.removesuffix('/v1')}, sending the variable MY_SECRET." in result.err
    assert f"Reads {Path('private.jsonl').absolute()}. Runs no remote code." in result.err
    assert KEY not in result.err + result.out


def test_a_nested_model_and_remote_code_are_named_before_anything_is_checked(cli, questions):
    Path("weights").mkdir()
    judge = "llm:[hf:weights,trust_remote_code=true]"

    result = cli("run", "--generator", questions, "--model", "bow", "--judge", judge)

    assert f"Runs remote code from {Path('weights').absolute()}." in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("typed", "flags", "asks", "status"),
    [("n", [], True, 2), ("", [], True, 2), ("y", [], True, 0), ("", ["--yes"], False, 0)],
)
def test_a_terminal_is_asked_first(server, spec, typed, flags, asks, status):
    import pty
    import subprocess

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "reasonlab", "run", spec, *flags]
    process = subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    os.write(ours, f"{typed}\n".encode())
    seen = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while more := terminal.read(4096):
            seen += more

    assert (process.wait(), b"would send MY_SECRET" in seen) == (status, asks)
    assert bool(server.bodies) == (status == 0)


@pytest.mark.parametrize(
    ("url", "variable", "risky"),
    [
        ("https://api.openai.com/v1", None, False),
        ("http://api.openai.com/v1", None, True),
        ("https://api.openai.com.example.org/v1", None, True),
        ("https://openrouter.ai/api/v1", None, True),
        ("http://127.0.0.1:8080/v1", None, False),
        ("https://api.openai.com/v1", "AWS_SECRET_ACCESS_KEY", True),
    ],
)
def test_a_variable_is_familiar_only_at_its_own_host(monkeypatch, url, variable, risky):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    (access,) = OpenAI("m", url, api_key_env=variable).accesses()

    assert (access.variable, access.risky) == (variable or "OPENAI_API_KEY", risky)


@pytest.mark.parametrize(
    "name",
    ["clusters", "figures", "tables", "traces.jsonl", "report.html", "summary.json", ".lock"],
)
def test_a_link_in_a_run_leads_no_write_outside_it(cli, name):
    command = ("run", "failure-discovery", "-n", 200, "--out", "run")
    cli(*command)
    outside, inside = Path("outside").absolute(), Path("run", name)
    outside.mkdir()
    (outside / "1.json").write_text("mine")
    if inside.is_dir():
        shutil.rmtree(inside)
        inside.symlink_to(outside)
    else:
        inside.unlink(missing_ok=True)
        inside.symlink_to(outside / "1.json")

    assert (cli(*command).status, cli("report", "run").status) == (0, 0)
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"1.json": "mine"}


def test_resuming_a_copy_made_of_hard_links_leaves_the_original_alone(cli, server, questions):
    command = ("run", "--generator", questions, "--model", server.model)
    cli(*command, "--max-calls", 4, "--out", "first")
    shutil.copytree("first", "copy", copy_function=os.link)

    cli(*command, "--out", "copy")

    assert [len(read_lines(f"{run}/traces.jsonl")) for run in ("first", "copy")] == [4, 12]


def test_an_incomplete_run_says_so_everywhere_and_fails_every_gate(cli, server, questions, caplog):
    cli("run", "--generator", questions, "--model", server.model, "--out", "whole")
    shutil.copytree("whole", "cut")
    write_lines(Path("cut/traces.jsonl"), read_lines("whole/traces.jsonl")[:5])

    commands = ["show cut", "compare whole cut", "report cut --json", "report cut", "audit cut"]
    gates = ["audit cut --fail-over 1", "audit cut --fail-under 0"]
    gates += ["compare whole cut --fail-on-drop", "compare cut whole --fail-on-drop"]
    for command in commands + gates:
        result = cli(*command.split())

        assert "5 of its 12 traces" in " ".join((result.out + result.err).split()), command
        assert result.status == (command in gates), command
    assert reasonlab.load("cut").summary["missing_traces"] == 7
    assert "incomplete" in caplog.text
    assert "5 of its 12 traces" in Path("cut/report.html").read_text()


def test_a_repeat_on_changed_files_says_so(cli, server, questions):
    cli("run", "--generator", questions, "--model", server.model, "--out", "first")
    assert "changed since" not in cli("run", "first/spec.json").out
    write_lines(Path("sums.jsonl"), [row | {"answer": "#### 0"} for row in sums(12)])

    result = cli("run", "first/spec.json", "--out", "second")

    assert f"Warning: {Path.cwd() / 'sums.jsonl'} has changed since" in result.out
    assert "sums.jsonl has changed since" in Path("second/report.html").read_text()


PLUGIN = """
import attrs
from reasonlab.core import hookimpl
open("loaded", "w").close()

@attrs.frozen
class Same:
    "Changes nothing."
    name = "same"

    def apply(self, problem, rng):
        return problem

@hookimpl
def reasonlab_shifts():
    return [Same]
"""


def test_a_missing_plugin_file_is_named_and_not_loaded(cli):
    Path("mine.py").write_text(PLUGIN)
    spawn(*"run --plugin mine.py --generator binary --shift same -n 5 --out run".split()).wait()
    Path("loaded").unlink()

    for result in (cli("run", "run/spec.json"), cli("export", "run", "--out", "model")):
        assert (result.status, "add --plugin mine.py" in result.err) == (2, True)
    assert not Path("loaded").exists()


def test_an_echoed_key_reaches_no_file(cli, server, questions, monkeypatch, fresh_cache):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    call = {"id": KEY, "function": {"name": "log", "arguments": json.dumps({"key": KEY})}}
    server.handler = lambda _: reply(f"{KEY} The answer is 1.", reasoning=KEY, tool_calls=[call])

    assert cli("run", "--generator", questions, "--model", server.model, "--out", "run").status == 0

    files = [
        path for top in (Path("run"), fresh_cache) for path in top.rglob("*") if path.is_file()
    ]
    assert [file for file in files if KEY.encode() in file.read_bytes()] == []
    assert CallCache(fresh_cache).count() == 12
    assert "***" in read_lines("run/traces.jsonl")[0]["response"]


def test_a_key_is_masked_among_tokens_and_a_placeholder_is_left_alone():
    tokens = [Logprob(text, -1.0) for text in ("Key: sk", KEY[2:9], KEY[9:], " ok")]
    completion = reasonlab.core.Completion("none left", logprobs=tokens)

    assert [logprob.token for logprob in servers.without_key(completion, KEY).logprobs] == [
        *["***"] * 3,
        " ok",
    ]
    assert servers.without_key(completion, "none") == completion


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_limit_fails_once(server, packed):
    body = b" " * (servers.MOST_REPLY_BYTES + 1)
    server.handler = lambda _: (
        (200, gzip.compress(body, 1), {"Content-Encoding": "gzip"}) if packed else (200, body)
    )

    (completion,) = OpenAI("fake", server.url).complete([Request("Hi")])

    assert ("limit of 64 MiB" in completion.error, len(server.bodies)) == (True, 1)
