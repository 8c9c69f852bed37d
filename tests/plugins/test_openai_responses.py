"""The Responses API against a mock, whose traffic is checked with the types of OpenAI's library."""

import json
import re

import pytest
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

import reasonlab
from reasonlab.core import Message, Request
from reasonlab.plugins.openai.backend import OpenAI

from support.server import failure

REQUEST = TypeAdapter(ResponseCreateParamsNonStreaming)
WRONG_API = "This model is only supported in v1/responses and not in v1/chat/completions."
TOOL = {"name": "add", "description": "Adds.", "parameters": {"type": "object"}}


def response(*output, **fields):
    usage = {
        "input_tokens": 30,
        "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 0},
        "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 40},
        "total_tokens": 80,
    }
    body = {"id": "r", "created_at": 0, "model": "fake", "object": "response", "error": None}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    body |= {"status": "completed", "output": list(output), **fields}
    Response.model_validate(body)
    return 200, body


def thought(text):
    return {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": text}]}


def message(**part):
    return {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def said(text):
    return message(type="output_text", text=text, annotations=[])


def pro_model(body):
    if "messages" in body:
        return failure(404, WRONG_API, param="model")
    if refused := [name for name in ("temperature", "top_p") if name in body]:
        return failure(400, f"Unsupported parameter: '{refused[0]}'", param=refused[0])
    if body["max_output_tokens"] < 2000:
        return response(status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    total = sum(map(int, re.findall(r"\d+", body["input"][-1]["content"])[:2]))
    return response(thought("Perhaps \\boxed{0}."), said(f"The answer is {total}."))


def assert_valid(body):
    validated = REQUEST.validate_python(body)
    assert validated.keys() == body.keys()
    for field in ("input", "tools"):
        assert list(validated.get(field, ())) == body.get(field, [])


def ask(server, request, **options):
    return OpenAI("fake", server.url, api="responses", **options).complete([request])[0]


def test_it_is_chosen_when_the_server_asks_for_it(server, questions):
    server.handler = pro_model

    traces = list(reasonlab.run(generator=questions, model=server.model).traces())

    assert [trace.correct for trace in traces] == [True] * 12
    assert (traces[0].steps[0], traces[0].channels[0]) == ("Perhaps \\boxed{0}.", "thinking")
    assert (traces[0].usage["thinking_tokens"], traces[0].usage["cached_tokens"]) == (40, 20)
    assert server.paths[-1] == "/v1/responses"
    assert (server.bodies[-1]["reasoning"], server.bodies[-1]["store"]) == (
        {"summary": "auto"},
        False,
    )
    assert_valid(server.bodies[-1])


def test_it_is_not_chosen_against_the_users_word(cli, server, questions):
    server.handler = pro_model

    result = cli("run", "--generator", questions, "--model", f"{server.model},api=chat")

    assert result.status == 1
    assert set(server.paths) == {"/v1/chat/completions"}


def test_tools_schemas_and_effort_are_translated(server):
    call = {"type": "function_call", "call_id": "c1", "name": "add", "arguments": "{}"}
    server.handler = response(call)
    first = ask(server, Request("?", tools=[TOOL]))
    turns = [Message("user", "?"), first.message, Message("tool", "3", tool_call_id="c1")]

    ask(
        server,
        Request(turns, tools=[TOOL], reply_schema={"type": "object"}, logprobs=True, max_tokens=1),
        extra={"reasoning_effort": "low"},
        temperature=0.5,
    )

    sent = server.bodies[-1]
    assert_valid(sent)
    assert sent["input"][1:] == [
        call,
        {"type": "function_call_output", "call_id": "c1", "output": "3"},
    ]
    assert (sent["reasoning"]["effort"], sent["text"]["format"]["name"]) == ("low", "reply")
    assert sent["max_output_tokens"] == 16


def test_an_account_that_gets_no_summaries_still_gets_answers(server):
    refusal = "Your organization must be verified to generate reasoning summaries."
    server.handler = lambda body: (
        failure(400, refusal, param="reasoning.summary")
        if "reasoning" in body
        else response(said("3"))
    )

    assert ask(server, Request("?")).text == "3"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (response(message(type="refusal", refusal="No.")), {"finish_reason": "refusal"}),
        (
            response(
                said("3"), status="incomplete", incomplete_details={"reason": "content_filter"}
            ),
            {"truncated": True},
        ),
        (
            response(status="failed", error={"code": "server_error", "message": "Oops"}),
            {"text": ""},
        ),
        (response(status="in_progress"), {"text": ""}),
    ],
)
def test_an_unfinished_response_is_no_answer(server, result, expected):
    server.handler = result

    reply = ask(server, Request("?"), retries=0)

    assert {name: getattr(reply, name) for name in expected} == expected
    assert bool(reply.error) == ("text" in expected), json.dumps(result)


def test_it_is_not_paid_to_find_that_it_cannot_continue(server):
    begun = Request([Message("user", "?"), Message("assistant", "So")], must_continue=True)

    assert ask(server, begun).unsupported
    assert not server.bodies
