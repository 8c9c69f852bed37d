"""An interrupted or repeated run loses no trace, and pays for no call twice."""

import json
import resource
import signal
import time
from collections import Counter

import attrs
import pytest

import reasonlab
from reasonlab.core import Message, Request
from reasonlab.core.store import calls as stored_calls

from support import read_lines, spawn, sums, write_lines
from support.server import adds_up, reply


@pytest.fixture
def command(server, tmp_path):
    file = write_lines(tmp_path / "many.jsonl", sums(120))
    return [
        "run",
        "--generator",
        f"gsm8k:{file}",
        "--model",
        f"{server.model},concurrency=4",
        "--out",
        "out",
    ]


def saved():
    return Counter(row["id"] for row in read_lines("out/traces.jsonl"))


@pytest.mark.parametrize("calls", [1, 50, 118])
def test_after_kill_9_only_the_calls_in_flight_are_repeated(server, command, cli, calls):
    server.handler = lambda body: time.sleep(0.005) or adds_up(body)
    with spawn(*command) as process:
        while len(server.bodies) < calls and process.poll() is None:
            time.sleep(0.001)
        process.kill()

    assert cli(*command).status == 0
    assert list(saved().values()) == [1] * 120
    assert len(server.bodies) <= 120 + 4


def test_a_full_disk_stops_the_run_and_the_same_command_finishes_it(server, command, cli):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    with spawn(*command, preexec_fn=limit_file_size) as process:
        _, stderr = process.communicate()

    assert (process.returncode, "Traceback" in stderr) == (1, False)
    assert cli(*command).status == 0
    assert list(saved().values()) == [1] * 120
    assert len(server.bodies) <= 120 + 4


def test_two_processes_share_one_cache(server, command, cli):
    processes = [spawn(*command[:-1], name) for name in "ab"]

    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert json.loads(cli("cache", "--json").out)["calls"]["count"] == 120


@pytest.mark.parametrize(
    ("limit", "low", "high"), [(["--max-calls", 50], 50, 50), (["--max-tokens", 800], 50, 53)]
)
def test_a_limit_stops_the_run_cleanly_and_it_resumes(server, command, cli, limit, low, high):
    stopped = cli(*command, *limit)

    assert (stopped.status, "limit is reached" in stopped.err) == (1, True)
    assert low <= len(server.bodies) == len(saved()) <= high
    assert cli(*command).status == 0
    assert len(server.bodies) == 120


def test_a_limit_that_is_just_enough_is_no_failure(command, cli):
    assert cli(*command, "--max-calls", 120).status == 0


def test_a_new_seed_level_or_judge_pays_only_for_itself(server, questions):
    def calls(**flags):
        before = len(server.bodies)
        reasonlab.run(
            generator=questions, model=f"{server.model},concurrency=64", progress=False, **flags
        )
        return len(server.bodies) - before

    server.handler = lambda body: reply('[{"score": 1}]')

    assert calls(seed=[0, 1]) == 12
    assert calls(seed=[0, 1, 2]) == 0
    assert calls(shift="distractor:1") == 12
    assert calls(shift="distractor:1,2") == 12
    assert calls(judge=f"llm:[{server.model}],retries=0") == 12


@pytest.mark.parametrize(
    ("first", "response"),
    [
        (reply(None), ""),
        (reply(" \n"), ""),
        (reply(None, refusal="I cannot help."), "I cannot help."),
        (reply([{"type": "refusal", "refusal": "I cannot help."}]), "I cannot help."),
        (reply("Well", "content_filter"), "Well"),
    ],
)
def test_an_empty_or_refused_reply_is_asked_again(server, questions, first, response):
    server.script = [first]

    refused, answered, cached = (
        next(reasonlab.run(generator=questions, model=server.model, n=1).traces()) for _ in range(3)
    )

    assert refused.response.strip() == response
    assert (answered.correct, cached.correct, len(server.bodies)) == (True, True, 2)


def test_an_empty_reply_already_in_the_cache_is_not_reused(server, questions, monkeypatch):
    server.script = [reply("")]
    with monkeypatch.context() as patch:
        patch.setattr(stored_calls, "_is_reusable", lambda *_: True)
        reasonlab.run(generator=questions, model=server.model, n=1)

    (trace,) = reasonlab.run(generator=questions, model=server.model, n=1).traces()

    assert (trace.correct, len(server.bodies)) == (True, 2)


@attrs.frozen
class Continue:
    name = "continue"

    def converse(self, problem, rng):
        return (yield Request([Message("user", problem.question), Message("assistant", "17.")]))


@pytest.mark.parametrize(
    ("intervention", "response"),
    [(Continue(), reply("")), ("cot", reply("", "length")), ("cot", reply("", reasoning="Hm."))],
)
def test_a_true_reply_without_text_is_cached(server, questions, intervention, response):
    server.handler, model = response, f"{server.model},max_tokens=9"

    for _ in range(2):
        reasonlab.run(generator=questions, model=model, intervention=intervention, n=1)

    assert len(server.bodies) == 1
