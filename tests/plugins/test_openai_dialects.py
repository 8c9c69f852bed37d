"""The plain `openai:NAME` against mocks of what particular servers refuse and send."""

import itertools
import json
import math
import time

import pytest

import reasonlab
from reasonlab.core import Message, Request, RunStopped
from reasonlab.plugins.openai.backend import OpenAI
from reasonlab.plugins.openai.replies import read_response
from reasonlab.plugins.toolkit import sessions

from support.server import adds_up, failure, reply


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(sessions, "_FIRST_BACKOFF_SECONDS", 0.01)


def ask(server, request=None, **options):
    return OpenAI("fake", server.url, **options).complete([request or Request("1 and 2")])[0]


def claude(body):
    if {"temperature", "top_p"} <= body.keys():
        return failure(400, "`temperature` and `top_p` cannot both be specified for this model.")
    return adds_up(body)


def gemini(body):
    refusal = failure(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.')
    return (400, [refusal[1]]) if "seed" in body else adds_up(body)


def mistral(body):
    detail = [{"loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}]
    return (422, {"detail": detail}) if "seed" in body else adds_up(body)


def o_series(body):
    if "max_tokens" in body:
        return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if refused := [name for name in ("temperature", "top_p") if name in body]:
        return failure(400, "This parameter is not supported with this model.", param=refused[0])
    return adds_up(body) if body["max_completion_tokens"] >= 20_000 else reply("", "length")


def small_thinker(body):
    if body["max_tokens"] > 8192:
        return failure(400, "'max_tokens' or 'max_completion_tokens' is too large")
    if body["max_tokens"] < 3000:
        return reply(None, "length", reasoning="Hmm.")
    return 200, adds_up(body)[1] | {"usage": {"completion_tokens": 3000}}


@pytest.mark.parametrize(
    ("handler", "options", "warning"),
    [
        (claude, "", "refuses top_p"),
        (gemini, ",temperature=0.7", "refuses seed"),
        (mistral, ",temperature=0.7", "refuses seed"),
        (o_series, "", "refuses temperature"),
        (o_series, ",temperature=none", "25,000 tokens"),
        (small_thinker, "", "25,000 tokens"),
    ],
)
def test_it_just_works_says_once_what_it_changed_and_is_cached(
    cli, server, questions, handler, options, warning
):
    server.handler = handler
    command = ["run", "--generator", questions, "--model", server.model + options]

    result = cli(*command, "--out", "run")
    calls = len(server.bodies)

    assert (result.status, " ".join(result.err.split()).count(warning)) == (0, 1)
    assert [trace.correct for trace in reasonlab.load("run").traces()] == [True] * 12
    assert (cli(*command).status, len(server.bodies)) == (0, calls)


@pytest.mark.parametrize(
    ("handler", "options", "remedy"),
    [
        (o_series, {"temperature": 0.3}, "temperature=none"),
        (claude, {"temperature": 0.3, "top_p": 0.5}, "Leave top_p out"),
    ],
)
def test_a_chosen_setting_that_matters_is_never_dropped(server, handler, options, remedy):
    server.handler = handler

    with pytest.raises(RunStopped, match=remedy):
        ask(server, **options)


def test_a_chosen_limit_is_kept_even_at_the_defaults_value(server, questions):
    server.handler = small_thinker

    def status(options):
        run = reasonlab.run(generator=questions, model=server.model + options, n=1)
        return next(run.traces()).status

    chosen = ",max_tokens=1024"
    assert [status(chosen), status(""), status(chosen)] == ["truncated", "ok", "truncated"]


def test_null_in_extra_removes_a_field(server):
    ask(server, extra={"top_p": None, "max_tokens": None})

    assert server.bodies[0].keys() == {"model", "messages", "temperature"}


@pytest.mark.parametrize("finish", ["model_length", "content_filter", "max_tokens", "MAX_TOKENS"])
def test_a_reply_cut_off_under_any_name_is_not_graded(server, questions, finish):
    server.handler = reply("The answer is 17.", finish)

    for _ in ("asked", "cached"):
        (trace,) = reasonlab.run(generator=questions, model=server.model, n=1).traces()
        assert (trace.status, trace.correct) == ("truncated", False)


def test_a_reply_that_the_server_broke_off_is_retried_and_never_kept(server):
    broken = reply("The answer is 9", "insufficient_system_resource")
    server.script = [broken] * 3

    assert "insufficient_system_resource" in ask(server, retries=1).error
    assert ask(server).text.endswith("The answer is 3.")


@pytest.mark.parametrize(
    ("headers", "error", "wait"),
    [
        ({"retry-after-ms": "250", "Retry-After": "1"}, {}, 0.25),
        ({}, {"message": "Quota exceeded. Please retry in 55.5s."}, 55.5),
        ({}, {"message": "Please try again in 1m2s. See 5 more plans."}, 62),
        ({}, {"details": [{"retryDelay": "7s"}]}, 7),
    ],
)
def test_the_wait_is_read_wherever_it_is(headers, error, wait):
    fault = read_response(429, headers, json.dumps([{"error": {"code": 429, **error}}]).encode())

    assert (fault.action, fault.wait) == ("retry", wait)


def test_geminis_daily_quota_stops_the_run(server):
    details = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]
    server.handler = failure(429, "Please retry in 55s.", details=details)

    with pytest.raises(RunStopped, match="quota is spent"):
        ask(server)


def test_azure_gets_its_version_and_its_key(cli, server, questions, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "azure-key")
    flags = ["run", "--generator", questions, "-n", 1, "--model"]

    assert cli(*flags, f"{server.model}/chat/completions?api-version=2024-10-21").status == 0
    assert server.paths == ["/v1/chat/completions?api-version=2024-10-21"]
    assert server.headers["api-key"] == "azure-key"
    assert cli(*flags, f"{server.model}?api-version=1&key=secret").status == 2


def test_thinking_is_read_from_reasoning_details(server):
    details = [{"type": "reasoning.text", "text": "Add."}, {"type": "reasoning.encrypted"}]
    server.handler = reply("3", reasoning_details=details)

    assert ask(server).reasoning == "Add."


def test_a_proxy_needs_no_scheme(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.server_port}")
    monkeypatch.setattr(sessions, "_LOOPBACK", ())

    with sessions.Session(server.url, "") as session:
        session.submit(
            session.send("/chat/completions", {"messages": [{"content": "1 2"}]}, 30)
        ).result()

    # Only a proxy is sent the whole address.
    assert server.paths == [f"{server.url}/chat/completions"]


def test_channel_tokens_are_not_sent_back(server):
    content = (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>3"
    )

    ask(
        server,
        Request([Message("user", "?"), Message("assistant", content), Message("user", "1 2")]),
    )

    assert server.bodies[0]["messages"][1] == {"role": "assistant", "content": "3"}


@pytest.mark.parametrize(
    "tokens",
    [
        ["10 + 7 =", " 17", ". The answer is", (" 1", 0.5), ("7", 0.8), ".", " Yes,", " 17"],
        ["<think>The answer is", " 17", "</think>", "It holds", (" 17", 0.4), " pens."],
    ],
)
def test_calibration_reads_the_probability_of_the_answers_tokens(server, questions, tokens):
    pairs = [token if isinstance(token, tuple) else (token, 0.9) for token in tokens]
    status, body = reply("".join(token for token, _ in pairs))
    content = [{"token": token, "logprob": math.log(chance)} for token, chance in pairs]
    body["choices"][0]["logprobs"] = {"content": content}
    server.handler = status, body

    run = reasonlab.run(
        generator=questions, model=server.model, intervention="confidence:logprobs", n=1
    )

    assert [body["logprobs"] for body in server.bodies] == [True]
    sure = run.summary["analyses"]["calibration"]["overall"]["confidence"]["value"]
    assert sure == pytest.approx(0.4)


def test_without_logprobs_there_is_no_confidence(cli, server, questions):
    flags = ["--generator", questions, "--model", server.model, "--out", "run"]

    result = cli("run", *flags, "--intervention", "confidence:logprobs")

    assert "no log-probabilities" in result.err
    assert "calibration" not in reasonlab.load("run").summary["analyses"]


@pytest.mark.parametrize("thinks", [False, True])
@pytest.mark.parametrize(
    "message",
    [
        "Your request was flagged by our content policy.",
        "prompt is too long: 300000 tokens > 200000 maximum",
        "The maximum context length is 8192 tokens. However, your messages resulted in 9000.",
        "the request exceeds the available context size, try increasing it",
    ],
)
def test_a_permanent_400_is_sent_once(server, message, thinks):
    model = OpenAI("fake", server.url)
    if thinks:
        server.script = [reply("", "length", reasoning="Hm.")]
        model.complete([Request("1 and 2")])
        assert server.bodies.pop()["max_tokens"] == 25_000
        server.bodies.clear()
    server.handler = failure(400, message)

    (result,) = model.complete([Request("3 and 4")])

    assert message in result.error
    assert len(server.bodies) == 1


def test_a_rejected_check_of_prefill_is_not_sent_again(server):
    server.handler = failure(400, "No.")
    model = OpenAI("fake", server.url)

    for question in ("1 and 2", "1 and 2", "3 and 4"):
        messages = [Message("user", question), Message("assistant", "So")]
        assert "No." in model.complete([Request(messages, must_continue=True)])[0].error

    # The test question, and each of the two problems.
    assert len(server.bodies) == 3


def calls_for(server, questions, **options):
    before = len(server.bodies)
    reasonlab.run(generator=questions, model=server.model, n=2, progress=False, **options)
    return len(server.bodies) - before


def test_a_replaced_ollama_model_gets_no_replies_of_the_old_one(server, questions):
    entry = {"id": "fake:latest", "object": "model", "created": 1000, "owned_by": "library"}
    server.listing = lambda: (200, {"data": [entry]})

    assert [calls_for(server, questions) for _ in range(2)] == [2, 0]
    entry["created"] = 2000
    assert calls_for(server, questions) == 2


def test_a_server_that_lists_the_current_time_keeps_its_cache(server, questions):
    server.listing = lambda: (200, {"data": [{"id": "fake", "created": int(time.time())}]})

    assert [calls_for(server, questions) for _ in range(2)] == [2, 0]


def test_a_hosted_models_time_is_not_in_the_key(server, questions):
    assert calls_for(server, questions) == 2
    server.listing = lambda: (200, {"data": [{"id": "fake", "created": 1, "owned_by": "system"}]})

    assert calls_for(server, questions) == 0


@pytest.mark.parametrize(("option", "limits"), [("", [1024, 25_000]), (",max_tokens=50", [50])])
def test_a_truncation_that_comes_as_an_error_is_a_truncation(server, questions, option, limits):
    server.handler = failure(
        400, "Could not finish the message because max_tokens or model output limit was reached."
    )

    for _ in ("asked", "cached"):
        (trace,) = reasonlab.run(generator=questions, model=server.model + option, n=1).traces()

    assert trace.status == "truncated"
    assert [body["max_tokens"] for body in server.bodies] == limits


def test_a_model_that_refuses_to_be_greedy_answers_each_seed(server, questions):
    numbers = itertools.count()
    server.handler = lambda body: (
        failure(400, "Unsupported parameter: 'temperature'")
        if "temperature" in body
        else reply(f"The answer is {next(numbers)}.")
    )

    def answers(seeds):
        run = reasonlab.run(generator=questions, model=server.model, n=4, seed=seeds)
        return {(trace.cell_id, trace.id): trace.answer for trace in run.traces()}

    first = answers([0, 1, 2])

    assert len(set(first.values())) == 12
    assert answers([0, 1, 2]) == first
    assert len(set(answers([0, 1, 2, 3]).values())) == next(numbers) == 16


def test_an_empty_anthropic_account_stops_the_run(server):
    server.handler = failure(400, "Your credit balance is too low to access the Anthropic API.")

    with pytest.raises(RunStopped, match="Add credit"):
        ask(server)


def test_logprobs_that_are_forbidden_are_left_out(server):
    server.script = [failure(403, "You are not allowed to request logprobs from this model")]

    assert ask(server, Request("1 and 2", logprobs=True)).text.endswith("3.")


def test_gemini_gets_its_thought_signature_back(server):
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    call["extra_content"] = {"google": {"thought_signature": "abc"}}
    server.script = [reply("", tool_calls=[call])]
    tools = [{"name": "add"}]
    turns = [Message("user", "?"), ask(server, Request("?", tools=tools)).message]

    ask(server, Request([*turns, Message("tool", "1 2", tool_call_id="c")], tools=tools))

    assert server.bodies[-1]["messages"][1]["tool_calls"] == [call]
