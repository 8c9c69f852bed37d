"""The `openai` backend against a faulty server, and against a real one."""

import shutil
import socket
import threading
import time
from email.utils import formatdate

import pytest

import reasonlab
from reasonlab.core import Request, RunStopped
from reasonlab.plugins.hf.backend import HuggingFace
from reasonlab.plugins.openai import listing
from reasonlab.plugins.openai.backend import OpenAI
from reasonlab.plugins.openai.replies import read_response
from reasonlab.plugins.toolkit import sessions

from support import read_lines, unavailable
from support.llama import llama_server, write_gguf
from support.server import CUT, adds_up, failure, reply

KEY = "sk-test-4f9a81c2"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(sessions, "_FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(listing, "_LOADING_POLL_SECONDS", 0.01)


def ask(server, request=None, **options):
    return OpenAI("fake", server.url, **options).complete([request or Request("1 and 2")])[0]


def test_sampling_is_always_explicit_and_each_sample_has_its_seed(server):
    ask(server, extra={"reasoning_effort": "low"}, provider="acme", system="Be brief.")
    ask(server, Request("1 2", temperature=0.7, max_tokens=9, seed=5))

    greedy, sampled = server.bodies
    assert (greedy["temperature"], greedy["top_p"], greedy["max_tokens"]) == (0, 1, 1024)
    assert greedy["reasoning_effort"] == "low"
    assert greedy["provider"] == {
        "order": ["acme"],
        "allow_fallbacks": False,
        "require_parameters": True,
    }
    assert greedy["messages"][0] == {"role": "system", "content": "Be brief."}
    assert not {"stop", "n", "seed"} & greedy.keys()
    assert (sampled["temperature"], sampled["max_tokens"], sampled["seed"]) == (0.7, 9, 5)


@pytest.mark.parametrize(
    "fault",
    [
        *(failure(status) for status in (408, 409, 429, 500, 502, 503)),
        failure(402, headers={"Retry-After": 0}),
        failure(200, code=502),
        (200, {"choices": [{"finish_reason": "error", "error": {"code": 429, "message": "slow"}}]}),
        (200, {"choices": []}),
        (200, b"<html>warming up"),
        (502, b"<html>Bad gateway"),
        CUT,
        lambda body: time.sleep(3) or reply("too late"),
    ],
)
def test_a_passing_fault_is_retried(server, fault):
    server.script = [fault]

    assert ask(server, timeout=1).text.endswith("The answer is 3.")
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        (failure(503), 3),
        (failure(400), 1),
        (failure(403, "flagged"), 1),
        (failure(200, code=400), 1),
        (failure(500, "the request exceeds the available context size"), 1),
    ],
)
def test_a_lasting_fault_becomes_an_error(server, fault, tries):
    server.handler = fault

    assert fault[1]["error"]["message"] in ask(server, retries=2).error
    assert len(server.bodies) == tries


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (failure(401), "Check the key in OPENAI_API_KEY"),
        (failure(402), "Add credit"),
        (failure(200, code=402), "Add credit"),
        (failure(429, code="insufficient_quota"), "Add credit"),
        (
            failure(429, metadata={"headers": {"X-RateLimit-Reset": "99999999999999"}}),
            "quota is spent",
        ),
        (failure(404), "Check base_url"),
        (failure(307, headers={"Location": "/elsewhere"}), "Check base_url"),
    ],
)
def test_a_hopeless_fault_stops_the_run_with_its_progress_kept(
    cli, server, questions, fault, advice
):
    server.script = [adds_up] * 4 + [fault]
    command = [
        "run",
        "--generator",
        questions,
        "--model",
        f"{server.model},concurrency=1",
        "--out",
        "run",
    ]

    result = cli(*command)

    assert (result.status, len(server.bodies), len(read_lines("run/traces.jsonl"))) == (1, 5, 4)
    assert advice in result.err
    assert (cli(*command).status, len(server.bodies)) == (0, 13)


def test_retry_after_is_read_as_seconds_or_as_a_date(server):
    def wait(value):
        return read_response(429, {"Retry-After": value}, b"{}").wait

    assert (wait("7"), wait("soon"), wait("-1")) == (7, None, 0)
    assert wait(formatdate(time.time() + 60, usegmt=True)) == pytest.approx(60, abs=20)

    server.script = [failure(429, headers={"Retry-After": "0.4"})]
    began = time.monotonic()
    ask(server)
    assert time.monotonic() - began >= 0.4


def test_the_newer_name_for_the_limit_is_used_once_the_server_asks(server):
    refusal = failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    server.handler = lambda body: refusal if "max_tokens" in body else adds_up(body)

    replies = OpenAI("fake", server.url, concurrency=1, retries=0).complete([Request("1 2")] * 3)

    assert [completion.error for completion in replies] == [None] * 3
    assert [body.get("max_completion_tokens") for body in server.bodies] == [None, 1024, 1024, 1024]


@pytest.mark.parametrize(
    ("response", "status", "steps"),
    [
        (reply("It is 17.", reasoning="Add."), "ok", ["Add.", "It is 17."]),
        (reply("It is 17.", reasoning_content="Add."), "ok", ["Add.", "It is 17."]),
        (
            reply("<think>Add.</think>It is 17.", reasoning_content="Add."),
            "ok",
            ["Add.", "It is 17."],
        ),
        (reply([{"type": "text", "text": "It is 17."}]), "ok", ["It is 17."]),
        (reply(None, reasoning="The answer is 17."), "no_answer", ["The answer is 17."]),
        (reply("", finish="length", reasoning="Hmm."), "truncated", ["Hmm."]),
    ],
)
def test_thinking_is_kept_once_and_never_taken_for_the_answer(
    server, questions, response, status, steps
):
    server.handler = response

    (trace,) = reasonlab.run(generator=questions, model=server.model, n=1).traces()

    assert (trace.status, list(trace.steps), trace.correct) == (status, steps, status == "ok")


def test_calls_run_side_by_side_up_to_the_limit(server):
    together = threading.Barrier(4, timeout=30)
    server.handler = lambda body: (together.wait(), adds_up(body))[1]

    replies = OpenAI("fake", server.url, concurrency=4).complete(
        [Request(f"{i} 1") for i in range(12)]
    )

    assert [completion.text.split()[-1] for completion in replies] == [
        f"{i + 1}." for i in range(12)
    ]
    assert server.busiest == 4


def test_failed_calls_exit_1_and_a_rerun_retries_only_those(cli, server, questions):
    server.script = [failure(400)] * 3
    command = ["run", "--generator", questions, "--model", server.model, "--out", "run"]

    first, second = cli(*command), cli(*command)

    assert (first.status, second.status, len(server.bodies)) == (1, 0, 15)
    assert "3 problems failed" in first.err
    assert [trace.correct for trace in reasonlab.load("run").traces()] == [True] * 12


def test_calls_are_reused_only_while_nothing_that_shapes_them_changes(server, questions):
    def new_calls(options="", **more):
        before = len(server.bodies)
        reasonlab.run(generator=questions, model=server.model + options, n=2, **more)
        return len(server.bodies) - before

    assert [new_calls(), new_calls(), new_calls(",concurrency=2"), new_calls(seed=5)] == [
        2,
        0,
        0,
        0,
    ]
    assert [new_calls(",max_tokens=9"), new_calls(cache=False)] == [2, 2]
    assert [new_calls(",temperature=1", seed=seed) for seed in (0, 1, 0)] == [2, 2, 0]
    server.listing = lambda: (200, {"data": [{"id": "other-weights.gguf"}]})
    assert new_calls() == 2


@pytest.mark.parametrize("by_option", [False, True])
@pytest.mark.parametrize("status", [400, 401])
def test_the_key_is_sent_but_never_stored_or_shown(
    cli, tmp_path, monkeypatch, server, questions, by_option, status
):
    if not by_option:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = [adds_up, failure(status, f"Incorrect key {KEY}")]

    model = f"{server.model},api_key={KEY}" if by_option else server.model

    result = cli("run", "--generator", questions, "--model", model)

    assert server.keys == {f"Bearer {KEY}"}
    assert "Incorrect key ***" in result.err
    assert KEY not in result.out + result.err
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()
    ]


def test_a_loading_server_is_waited_for_and_an_unlisted_name_is_warned_of(cli, server, questions):
    listings = [failure(503, "Loading model")] * 3 + [(200, {"data": [{"id": "fake-lora"}]})]
    server.listing = lambda: listings.pop(0)

    result = cli("run", "--generator", questions, "--model", server.model)

    assert (result.status, listings) == (0, [])
    assert "does not list a model 'fake'. Did you mean 'fake-lora'?" in result.err


def test_a_prompt_that_the_server_cut_is_warned_of(server, caplog):
    server.handler = (200, reply("3")[1] | {"usage": {"prompt_tokens": 2048}})

    ask(server, Request("word " * 10_000))

    assert "cutting long prompts" in caplog.text


def test_no_server_stops_the_run_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = OpenAI("fake", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")

        with pytest.raises(RunStopped, match="Cannot reach"):
            model.complete([Request("1 2")])


def test_a_real_llama_cpp_server_agrees_with_transformers(smol, tmp_path, questions, fresh_cache):
    if not (program := shutil.which("llama-server")):
        unavailable("llama-server is not on PATH")
    write_gguf(smol, tmp_path / "smol.gguf")
    capital = Request("What is the capital of France?", max_tokens=7)

    with llama_server(program, tmp_path / "smol.gguf") as url:
        served, overlong = OpenAI("smol", url).complete([capital, Request("many words " * 3000)])
        result = reasonlab.run(
            generator=questions, model=f"openai:smol,base_url={url},max_tokens=8", n=4
        )

    (local,) = HuggingFace(str(smol), dtype="float32").complete([capital])
    assert "Paris" in served.text
    assert (served.text, served.prompt_tokens) == (local.text, local.prompt_tokens)
    assert "context" in overlong.error
    assert not result.failures
    assert [0 < trace.usage["completion_tokens"] <= 8 for trace in result.traces()] == [True] * 4
