"""A conversation as a list of events, with each result matched to its call."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any, Literal

import attrs

from reasonlab.core import Message
from reasonlab.plugins.toolkit.data import timeline
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import once_per_trace

Kind = Literal["system", "user", "thinking", "reply", "call", "result"]

_RESULT_MARKUP = re.compile(
    r"^\s*(?:Observation:|(?:Program |Code )?Output:|Tool (?:result|output):|```output)"
    r"|</?(?:output|tool_response|tool_result)>|```\s*$",
    re.IGNORECASE,
)
_CALL_NAME = re.compile(r"\s*(?:Action:\s*([\w.-]+)|([\w.-]+)\()")
_MAX_LITERAL_LENGTH = 100_000


@attrs.define(eq=False)
class Event:
    """Something said, called or returned. `step` is None for what is not a step of the trace.

    `data` holds the arguments of a call or the content of a result, parsed if they are JSON. A
    result has its `call`. `position` is the event's index in the conversation.
    """

    kind: Kind
    text: str
    step: int | None = None
    name: str = ""
    data: Any = None
    call: "Event | None" = None
    is_error: bool = False
    position: int = 0

    def __str__(self) -> str:
        if self.kind == "result":
            name = self.call.name if self.call else ""
            return f"the result of {name}" if name else "the tool's result"
        names = {"system": "the system prompt", "user": "the user's message"}
        return names.get(self.kind, "an earlier step")


def structured(text: str) -> Any:
    """Return the object or list that a text holds in JSON or Python notation, or else the text."""
    stripped = text.strip()
    if not stripped.startswith(("{", "[")):
        return text
    try:
        return json.loads(stripped)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(stripped) if len(stripped) < _MAX_LITERAL_LENGTH else text
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _written_call(text: str, step: int) -> Event:
    """Read a call that the model wrote as text. Code has no arguments."""
    named = _CALL_NAME.match(text)
    name = (named[1] or named[2]) if named else ""
    is_code = text.lstrip().startswith("```")
    data = None if is_code else structured(text[text.find("{") : text.rfind("}") + 1])
    if not isinstance(data, dict):
        return Event("call", text, step, name)
    if isinstance(data.get("name"), str) and "arguments" in data:
        name, data = data["name"], data["arguments"]
    return Event("call", text, step, name, structured(data) if isinstance(data, str) else data)


def _result(text: str, step: int | None, call: Event | None, is_error: bool = False) -> Event:
    text = _RESULT_MARKUP.sub("", text).strip()
    return Event("result", text, step, data=structured(text), call=call, is_error=is_error)


def _model_turn(
    parsed: Parsed, turn: Message, steps: tuple[int, ...], calls: dict[str, Event]
) -> Iterator[Event]:
    """Yield the events of an assistant's turn, and record its calls by id in `calls`."""
    declared = iter(turn.tool_calls)
    written: Event | None = None
    for step in steps:
        text, channel = parsed.trace.steps[step], parsed.channels[step]
        if parsed.trace.channels[step] == "tool_call" and (call := next(declared, None)):
            calls[call.id] = Event("call", text, step, call.name, structured(call.arguments))
            yield calls[call.id]
        elif channel == "tool_call":
            event = _written_call(text, step)
            # ReAct puts a call's name and its input on separate lines.
            event.name = event.name or (written.name if written else "")
            calls[""] = written = event
            yield event
        elif step in parsed.results:
            yield _result(parsed.results[step], step, written)
        if parsed.steps[step].strip():
            yield Event("thinking" if channel == "thinking" else "reply", parsed.steps[step], step)


@once_per_trace
def events_of(parsed: Parsed) -> list[Event]:
    """Return everything that happens in a trace's conversation, in order."""
    events: list[Event] = []
    calls: dict[str, Event] = {}
    for turn, steps in timeline(parsed.trace):
        if turn.role == "tool":
            call = calls.get(turn.tool_call_id) or calls.get("")
            events.append(_result(turn.content, steps[0] if steps else None, call, turn.is_error))
        elif steps:
            events += _model_turn(parsed, turn, steps, calls)
        else:
            events.append(Event("user" if turn.role == "user" else "system", turn.content))
    for position, event in enumerate(events):
        event.position = position
    return events
