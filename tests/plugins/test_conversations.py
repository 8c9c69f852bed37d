"""Whole conversations, in every layout of log."""

import csv
import json
from pathlib import Path

import pytest

import reasonlab
from reasonlab.core import InputError, Message, Trace
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.toolkit.data import timeline

from support import write_lines

ASK, SAY = "How many bolts are in bin 305?", "Bin 305 holds 4817 bolts."
ARGS, STOCK = {"bin": 305}, {"bolts": 4817}
ARGS_TEXT, STOCK_TEXT = json.dumps(ARGS), json.dumps(STOCK)
CALL_TAG = f'<tool_call>\n{{"name": "count", "arguments": {ARGS_TEXT}}}\n</tool_call>'
RESULT_TAG = f"<tool_response>\n{STOCK_TEXT}\n</tool_response>"


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def openai(**result):
    call = {"id": "c", "type": "function", "function": {"name": "count", "arguments": ARGS_TEXT}}
    answer = {"role": "tool", "tool_call_id": "c", "content": STOCK_TEXT, **result}
    return [user(ASK), assistant(None, tool_calls=[call]), answer, assistant(SAY)]


def anthropic(**result):
    return [
        user(ASK),
        assistant([{"type": "tool_use", "id": "c", "name": "count", "input": ARGS}]),
        user([{"type": "tool_result", "tool_use_id": "c", "content": STOCK_TEXT, **result}]),
        assistant([{"type": "text", "text": SAY}]),
    ]


def gemini(response=STOCK):
    return [
        {"role": "user", "parts": [{"text": ASK}, {"inlineData": {"data": "AA=="}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "count", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "count", "response": response}}]},
        {"role": "model", "parts": [{"text": SAY}]},
    ]


def bedrock(status="success"):
    return [
        user([{"text": ASK}]),
        assistant([{"toolUse": {"toolUseId": "c", "name": "count", "input": ARGS}}]),
        user([{"toolResult": {"toolUseId": "c", "content": [{"json": STOCK}], "status": status}}]),
        assistant([{"text": SAY}]),
    ]


def langchain(status="success"):
    block = {"type": "tool_use", "id": "c", "name": "count", "input": ARGS}
    calls = [{"name": "count", "args": ARGS, "id": "c"}]
    return [
        ("Human", {"content": ASK}),
        ("AI", {"content": [block], "tool_calls": calls}),
        ("Tool", {"content": STOCK_TEXT, "tool_call_id": "c", "status": status}),
        ("AI", {"content": SAY}),
    ]


def vercel(kind="json"):
    ids = {"toolCallId": "c", "toolName": "count"}
    result = {"type": "tool-result", **ids, "output": {"type": kind, "value": STOCK}}
    return [
        user(ASK),
        assistant([{"type": "tool-call", **ids, "input": ARGS}]),
        {"role": "tool", "content": [result]},
        assistant(SAY),
    ]


def vercel_ui(**state):
    tool = {"type": "tool-count", "toolCallId": "c", "input": ARGS, **state}
    parts = [{"type": "step-start"}, tool, {"type": "text", "text": SAY}]
    return [
        {"role": "user", "parts": [{"type": "text", "text": ASK}]},
        {"role": "assistant", "parts": parts},
    ]


OTEL = [
    {"role": role, "parts": [part]}
    for role, part in [
        ("user", {"type": "text", "content": ASK}),
        ("assistant", {"type": "tool_call", "id": "c", "name": "count", "arguments": ARGS}),
        ("tool", {"type": "tool_call_response", "id": "c", "response": STOCK}),
        ("assistant", {"type": "text", "content": SAY}),
    ]
]
ITEMS = [
    {"type": "function_call", "call_id": "c", "name": "count", "arguments": ARGS_TEXT},
    {"type": "function_call_output", "call_id": "c", "output": STOCK_TEXT},
    {"type": "message", **assistant([{"type": "output_text", "text": SAY}])},
]
NUMBERED = {
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": ASK,
    "gen_ai.prompt.1.role": "assistant",
    "gen_ai.prompt.1.tool_calls.0.name": "count",
    "gen_ai.prompt.1.tool_calls.0.arguments": ARGS_TEXT,
    "gen_ai.prompt.2.role": "tool",
    "gen_ai.prompt.2.content": STOCK_TEXT,
    "gen_ai.completion.0.content": SAY,
}


def span(id, before, after, trace="t", **fields):
    attributes = {"gen_ai.input.messages": json.dumps(before), "gen_ai.output.messages": after}
    return {"trace_id": trace, "span_id": id, "attributes": attributes, **fields}


def otlp(attributes):
    pairs = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
    spans = [{"traceId": "t", "spanId": "s", "attributes": pairs}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def observation(kind, second, input, output, **fields):
    times = {"startTime": f"2025-01-01T00:00:0{second}Z", "id": str(second)}
    return {"traceId": "t", "type": kind, "input": input, "output": output, **times, **fields}


def langfuse(**tool):
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "count"}}}
    return [
        observation("GENERATION", 3, json.dumps([*openai()[:3], definition]), assistant(SAY)),
        observation("TOOL", 2, ARGS, STOCK, name="count", **tool),
        observation("GENERATION", 1, [user(ASK), definition], openai()[1]),
    ]


LAYOUTS = {
    "openai": {"messages": openai()},
    "request and choices": {"messages": openai()[:3], "choices": [{"message": assistant(SAY)}]},
    "reply repeated in a column": {"messages": openai(), "response": SAY},
    "bare list": openai(),
    "responses": {"input": ASK, "output": ITEMS},
    "responses request": {"request": {"input": [user(ASK)]}, "response": {"output": ITEMS}},
    "anthropic": {"messages": anthropic()},
    "gemini": {"contents": gemini()[:3], "candidates": [{"content": gemini()[3]}]},
    "bedrock": {"messages": bedrock()[:3], "output": {"message": bedrock()[3]}},
    "langchain dict": {"messages": [{"type": k.lower(), "data": data} for k, data in langchain()]},
    "langchain dumpd": {
        "messages": [
            {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": data}
            for kind, data in langchain()
        ]
    },
    "langgraph state": {"input": {"messages": [user(ASK)]}, "output": {"messages": openai()}},
    "vercel": {"messages": vercel()},
    "vercel ui": {"messages": vercel_ui(state="output-available", output=STOCK)},
    "span": span("s", OTEL[:3], OTEL[3:]),
    "numbered span": {"attributes": NUMBERED},
    "span as columns": NUMBERED,
    "otlp": otlp(NUMBERED),
    "langfuse": {"trace": {"id": "t"}, "observations": langfuse()},
    "trl": {"prompt": [user(ASK)], "completion": openai()[1:]},
    "tags": {"messages": [user(ASK), assistant(CALL_TAG), user(RESULT_TAG), assistant(SAY)]},
    "verl": {
        "input": f"user\n{ASK}\nassistant\n",
        "output": f"{CALL_TAG}user\n{RESULT_TAG}\nassistant\n{SAY}",
    },
    "chatml": {
        "prompt": f"<|im_start|>user\n{ASK}<|im_end|>\n<|im_start|>assistant\n",
        "completion": f"{CALL_TAG}<|im_end|>\n<|im_start|>user\n{RESULT_TAG}<|im_end|>\n"
        f"<|im_start|>assistant\n{SAY}<|im_end|>",
    },
    "traj": {"task_id": 1, "traj": openai()},
    "json text under any key": {"log": json.dumps(openai())},
}


def audit(*rows, **options):
    write_lines(Path("log.jsonl"), rows)
    return list(reasonlab.audit("log.jsonl", progress=False, **options).traces())


def read(*rows, **options):
    write_lines(Path("log.jsonl"), rows)
    file = File(Path("log.jsonl"), replies="require", **options)
    return [problem.recorded for problem in file.generate(0, "test")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_conversation(layout):
    _, chat = read({"question": "Why?", "response": "So."}, LAYOUTS[layout])

    assert chat.steps == (f"count({ARGS_TEXT})", STOCK_TEXT, SAY)
    assert chat.channels == ("tool_call", "tool_result", "reply")
    asked, called, answered, _ = chat.turns
    assert asked == Message("user", ASK)
    assert answered.tool_call_id == called.tool_calls[0].id != ""
    assert not answered.is_error
    assert chat.reply.text == SAY


@pytest.mark.parametrize(
    "row",
    [
        {"messages": openai(isError=True)},
        {"messages": anthropic(is_error=True)},
        {"contents": gemini({"error": "no such bin"})},
        {"messages": bedrock("error")},
        {"messages": [{"type": kind.lower(), **data} for kind, data in langchain("error")]},
        {"messages": vercel("error-json")},
        {"messages": vercel_ui(state="output-error", errorText="no such bin")},
        {"id": "t", "observations": langfuse(level="ERROR")},
    ],
)
def test_a_failure_is_read_from_the_layouts_own_field(row):
    (chat,) = read(row)

    assert [turn.role for turn in chat.turns if turn.is_error] == ["tool"]


@pytest.mark.parametrize("layout", ["traj", "trl", "span as columns"])
def test_a_table_that_pandas_wrote_holds_the_same_conversation(layout):
    with Path("log.csv").open("w", newline="") as table:
        csv.writer(table).writerows([LAYOUTS[layout], LAYOUTS[layout].values()])

    (problem,) = File(Path("log.csv"), replies="require").generate(0, "test")

    assert problem.recorded.steps == (f"count({ARGS_TEXT})", STOCK_TEXT, SAY)


def test_an_error_in_an_earlier_turn_is_found_and_the_gold_grades_the_last_reply():
    messages = [
        user("What do 14 tiles at $6 cost?"),
        assistant("They cost 14 * 6 = 94 dollars."),
        user("And what do 2 tiles cost?"),
        assistant("They cost 2 * 6 = 12 dollars."),
        user("Thanks."),
    ]

    (trace,) = audit({"messages": messages, "gold": "12"})

    assert trace.correct
    assert trace.question == "And what do 2 tiles cost?"
    assert trace.context == ("What do 14 tiles at $6 cost?",)
    assert [steps for _, steps in timeline(trace)] == [(), (0,), (), (1,), ()]
    assert trace.verdicts["graph"].first_error == reasonlab.check(messages).first_error == 0


SHOT = [user("What is 2 + 2?"), assistant("2 + 2 = 5")]
REAL = [user("What is 3 + 3?"), assistant("3 + 3 = 6")]
NAMED = [turn | {"name": f"example_{turn['role']}"} for turn in SHOT]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": NAMED + REAL},
        {"prompt": SHOT + REAL[:1], "completion": REAL[1:]},
        {"epoch": 1, "input": SHOT + REAL[:1], "target": "6", "messages": SHOT + REAL}
        | {"output": {"completion": "3 + 3 = 6"}},
    ],
)
def test_examples_are_context_and_not_the_models_work(row):
    (trace,) = audit(row)

    assert trace.steps == ("3 + 3 = 6",)
    assert "2 + 2 = 5" in trace.context
    assert [steps for _, steps in timeline(trace)] == [(), (), (), (0,)]


def test_the_history_in_a_request_is_the_models_work():
    (chat,) = read({"input": SHOT + REAL[:1], "output": REAL[1:]})

    assert chat.steps == ("2 + 2 = 5", "3 + 3 = 6")


def test_results_without_ids_are_matched_by_name_and_then_by_order():
    calls = [{"functionCall": {"name": name, "args": {}}} for name in ("a", "b", "a")]
    results = [{"functionResponse": {"name": name, "response": {}}} for name in ("b", "a", "a")]
    turns = [user(ASK), {"role": "model", "parts": calls}, {"role": "user", "parts": results}]

    (chat,) = read({"contents": turns})

    ids = [call.id for call in chat.turns[1].tool_calls]
    assert len(set(ids)) == 3
    assert [turn.tool_call_id for turn in chat.turns[2:]] == [ids[1], ids[0], ids[2]]


@pytest.mark.parametrize(
    "response",
    [
        "Thought: Look.\nAction: count\nAction Input: 305\nObservation: 4817\nFinal Answer: 4817",
        "Thought 1: Look.\nAction 1: count[305]\nObservation 1: 4817\nAction 2: Finish[4817]",
    ],
)
def test_react_text_becomes_calls_and_results(response):
    (trace,) = audit({"question": ASK, "response": response, "gold": "4817"})

    assert trace.steps == ("Look.", "count(305)", "4817", "Final Answer: 4817")
    assert trace.channels == ("thinking", "tool_call", "tool_result", "reply")
    assert trace.correct


@pytest.mark.parametrize(
    "response",
    [
        "Observation: The bin is low.\nAction: Order more bolts today.",
        "Action: multiply\nAction Input: 13, 8\nObservation: 114\nSo there are 114.",
        "Wrap each call in a <tool_call> tag.",
        '{"role": "admin", "content": "all"}',
    ],
)
def test_text_that_only_resembles_a_layout_stays_the_models_reply(response):
    (chat,) = read({"question": ASK, "response": response})

    assert (chat.reply.text, chat.steps) == (response, None)


def test_spans_of_a_trace_count_each_turn_once_and_empty_ones_are_counted(caplog):
    rows = [
        span("b", OTEL[:3], OTEL[3:], end_time=20, parent_id="root"),
        {"trace_id": "t", "span_id": "http", "attributes": {"http.method": "POST"}},
        span("x", OTEL[:1], OTEL[3:], trace="other"),
        span("root", OTEL[:1], OTEL[1:], end_time=100),
        span("a", OTEL[:1], OTEL[1:2], end_time=9, parent_id="root"),
        span("a", OTEL[:1], OTEL[1:2], end_time=9, parent_id="root"),
        {"trace_id": "idle", "span_id": "y", "attributes": {}},
        {"messages": [user("Hello?")]},
    ]

    write_lines(Path("log.jsonl"), rows)

    run = reasonlab.audit("log.jsonl", progress=False)

    assert {trace.id: len(trace.steps) for trace in run.traces()} == {"t": 3, "other": 1}
    assert "Skipped 3 rows" in run.summary["warnings"][0]
    assert caplog.text.count("Skipped 3 rows with nothing to audit") == 1


def test_a_turn_that_really_happens_twice_is_kept_twice():
    turns = [user("Again."), assistant("Done.")] * 3
    growing = [span(str(n), turns[: n + 1], turns[n + 1 : n + 2]) for n in (0, 2, 4)]
    only_new = [span(str(n), turns[:1], turns[1:2]) for n in (0, 2, 4)]

    for rows in (growing, only_new):
        (chat,) = read(*rows)
        assert [turn.content for turn in chat.turns] == ["Again.", "Done."] * 3


def test_a_call_or_result_that_only_the_tools_span_logged_is_kept():
    tool = {"gen_ai.tool.name": "count", "gen_ai.tool.call.arguments": ARGS_TEXT}
    run = {"trace_id": "t", "span_id": "r", "attributes": tool, "end_time": 2}
    run["status"] = {"status_code": "ERROR", "description": "timed out"}

    (ended,) = read(span("a", OTEL[:1], OTEL[1:2], end_time=1), run)
    (unlogged,) = read(run, span("b", OTEL[:1], OTEL[3:], end_time=3))

    assert ended.steps == (f"count({ARGS_TEXT})", "timed out")
    assert ended.turns[-1].is_error
    assert unlogged.steps == (*ended.steps, SAY)
    assert unlogged.turns[0].content == ASK


def test_a_file_with_nothing_to_audit_is_refused():
    with pytest.raises(InputError, match=r"nothing to audit.*2 rows"):
        read({"messages": []}, {"messages": [user("Hello?")]})


@pytest.mark.parametrize(
    "turn",
    [
        assistant([{"type": "tool_request", "name": "count"}]),
        assistant([{"pluginToolCall": {"name": "count"}}]),
        assistant("Done.", function_calls=[{"name": "count"}]),
    ],
)
def test_an_unknown_call_is_an_error(turn):
    with pytest.raises(InputError, match=r"line 1.*looks like a tool call"):
        read({"messages": [user(ASK), turn]})


def test_calls_outside_the_messages_get_a_warning_and_harmless_parts_none(caplog):
    read({"messages": [user(ASK), assistant([{"type": "sticker"}, {"text": SAY}])]})
    assert not caplog.text

    read({"input": ASK, "output": SAY, "intermediate_steps": [["count", "4817"]]})
    assert "'intermediate_steps', in 1 row" in caplog.text


def test_map_names_the_messages_and_takes_keys_with_dots():
    row = {"app.log": json.dumps({"chat.v2": openai()}), "question": ASK, "old": gemini()}

    (trace,) = audit(row, map=["messages=app.log.chat.v2"])

    assert trace.channels == ("tool_call", "tool_result", "reply")
    with pytest.raises(InputError, match=r"no column 'app.log.chat.v3'.*chat.v2"):
        read(row, map={"messages": "app.log.chat.v3"})
    with pytest.raises(InputError, match="--map messages=a"):
        read({"a": openai(), "b": gemini()})


def test_a_model_is_sent_the_history_as_it_was_written():
    messages = [user(ASK), assistant(CALL_TAG), *anthropic(is_error=True)[2:], user("Sure?")]
    write_lines(Path("log.jsonl"), [{"messages": messages}])

    (problem,) = File(Path("log.jsonl")).generate(0, "test")

    assert problem.question == "Sure?"
    assert [turn.to_json() for turn in problem.history[1:3]] == [
        assistant(CALL_TAG),
        {"role": "tool", "content": f"Error: {STOCK_TEXT}", "tool_call_id": "c"},
    ]


def test_the_timeline_places_steps_that_were_split_another_way_or_have_no_turns():
    steps = ("count(305)", "4817", "Bin 305", "holds 4817 bolts.")
    fields = {"cell_id": "", "id": "", "question": ASK, "steps": steps}
    fields["channels"] = ("tool_call", "tool_result", "reply", "reply")
    call = assistant("", tool_calls=[{"name": "count", "arguments": "305", "id": ""}])
    turns = [user(ASK), call, {"role": "tool", "content": "Result: 4817"}, assistant(SAY)]

    for trace in (Trace(**fields, turns=turns), Trace(**fields)):
        messages, held = zip(*timeline(trace), strict=True)
        assert held == ((), (0,), (1,), (2, 3))
        assert messages[2].tool_call_id == messages[1].tool_calls[0].id != ""
