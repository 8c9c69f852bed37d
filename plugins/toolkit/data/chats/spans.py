"""Joining the spans of a trace into one conversation, in which each turn appears once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from reasonlab.core import Message, ToolCall
from reasonlab.plugins.toolkit.data.chats import langfuse, otel
from reasonlab.plugins.toolkit.data.chats.conversations import (
    linked,
    messages_in,
    read_turns,
    whole_chat,
    without_repeat,
)
from reasonlab.plugins.toolkit.data.chats.exchange import Exchange
from reasonlab.plugins.toolkit.data.chats.otel import Span
from reasonlab.plugins.toolkit.data.chats.parts import Fields, Result, Turn, objects, unpacked

_NO_QUESTION = "(The log holds no message from the user.)"


class _Event(NamedTuple):
    """One thought, text, call or result. Spans group these into messages in different ways."""

    key: tuple[str, ...]
    turn: Turn
    span_number: int


def spans_in(record: Fields, has_question: bool) -> list[Span] | None:
    """Return a record's spans, or None if it is not from OpenTelemetry or Langfuse."""
    spans = langfuse.spans_in(record)
    return otel.spans_in(record, has_question) if spans is None else spans


def join_spans(spans: Iterable[Span]) -> Exchange | None:
    """Return the conversation in one trace's spans, or None if they hold no work of a model."""
    # An exporter that retries sends a span twice.
    distinct = {str(span.id or f"#{number}"): span for number, span in enumerate(spans)}
    ordered = sorted(distinct.values(), key=_end_time)
    parents = {str(span.parent_id) for span in ordered if span.parent_id and _has_messages(span)}
    events: list[_Event] = []
    for number, span in enumerate(ordered):
        request, reply = _turns(span, allow_text=span.calls_model)
        is_new = span.calls_model and str(span.id) not in parents
        _merge(events, list(_events(request, number)), list(_events(reply, number)), is_new)
    if not any(event.turn.message.role == "assistant" for event in events):
        # Only the outermost span's plain input and output were logged.
        for number, span in reversed(list(enumerate(ordered))):
            request, reply = _turns(span, allow_text=not span.parent_id)
            if request and reply:
                events = list(_events([*request, *reply], number))
                break
    messages = linked([event.turn for event in events])
    events = [
        event._replace(turn=event.turn._replace(message=message))
        for event, message in zip(events, messages, strict=True)
    ]
    claimed: set[int] = set()
    for number, span in enumerate(ordered):
        if span.tool:
            _add_tool_run(events, *span.tool, number, claimed)
    turns = _regrouped(events)
    if not any(turn.message.role in ("user", "system") and turn.message.content for turn in turns):
        turns.insert(0, Turn(Message("user", _NO_QUESTION)))
    return whole_chat(turns)


def _end_time(span: Span) -> tuple[bool, str]:
    """Order spans by their end, which puts a parent after its children. It is a date or a count."""
    whole, _, fraction = str(span.ended or "").removesuffix("Z").partition(".")
    return not span.ended, f"{whole:0>30}.{fraction}"


def _has_messages(span: Span) -> bool:
    return not span.tool and bool(span.output)


def _turns(span: Span, allow_text: bool) -> tuple[list[Turn], Sequence[Turn]]:
    """Return the turns of a span's input and of its output."""

    def read(value: Any, role: str) -> list[Turn]:
        if messages := messages_in(value):
            return read_turns(messages)
        if not (value and allow_text):
            return []
        if not isinstance(value, str):
            is_parts = objects(value) and all("type" in part for part in objects(value))
            value = value if is_parts else json.dumps(value, ensure_ascii=False, default=str)
        return read_turns([{"role": role, "content": value}])

    request = read(span.input, "user")
    if span.system and not any(turn.message.role == "system" for turn in request):
        parts = objects(unpacked(span.system)) or str(span.system)
        request[:0] = read_turns([{"role": "system", "content": parts}])
    return request, without_repeat(request, read(span.output, "assistant"))


def _events(turns: Iterable[Turn], span_number: int) -> Iterator[_Event]:
    for turn in turns:
        message = turn.message
        pieces: list[tuple[tuple[str, ...], Message]] = []
        if message.role == "tool":
            pieces.append((("result", message.tool_call_id or message.content), message))
        else:
            if thinking := message.reasoning:
                pieces.append(
                    (("thinking", thinking), Message("assistant", "", reasoning=thinking))
                )
            if text := message.content.strip():
                pieces.append(((message.role, text), Message(message.role, message.content)))
        for call in message.tool_calls:
            arguments = json.dumps(unpacked(call.arguments), sort_keys=True)
            piece = Message("assistant", "", tool_calls=[call])
            pieces.append((("call", call.name, arguments), piece))
        for key, piece in pieces:
            yield _Event(key, turn._replace(message=piece), span_number)


def _merge(events: list[_Event], request: list[_Event], reply: list[_Event], is_new: bool) -> None:
    """Add what a span holds and `events` lacks. `is_new` says that its reply repeats no other's."""
    repeatable, new = (request, reply) if is_new else ([*request, *reply], [])
    if is_new and request and request[-1].key[0] == "user":
        # A question that was asked before, and answered, is being asked again.
        repeatable, new = request[:-1], [request[-1], *reply]
        if events and events[-1].key == request[-1].key:
            repeatable, new = request, reply
    position = 0
    unmatched: list[_Event] = []
    for event in repeatable:
        later = range(position, len(events))
        match = next((index for index in later if events[index].key == event.key), None)
        if match is None:
            unmatched.append(event)
            continue
        if event.turn.message.is_error:
            events[match] = event
        events[match:match] = unmatched
        position, unmatched = match + len(unmatched) + 1, []
    events += [*unmatched, *new]


def _add_tool_run(
    events: list[_Event], call: ToolCall, result: Result, span_number: int, claimed: set[int]
) -> None:
    """Add what only a tool's own span tells: its failure, its result, or the call itself."""
    candidates = [
        (index, logged)
        for index, event in enumerate(events)
        for logged in event.turn.message.tool_calls
        if id(logged) not in claimed and (logged.name == call.name or logged.id == call.id)
    ]
    candidates.sort(
        key=lambda candidate: (
            candidate[1].id != call.id,
            unpacked(candidate[1].arguments) != unpacked(call.arguments),
        )
    )
    if candidates:
        position, call = candidates[0]
    else:
        later = (index for index, event in enumerate(events) if event.span_number > span_number)
        replies = (index for index in later if events[index].turn.message.role == "assistant")
        position = next(replies, len(events))
        call = attrs.evolve(call, id=call.id or f"span_{span_number}")
        turn = Turn(Message("assistant", "", tool_calls=[call]))
        events.insert(position, _Event((), turn, span_number))
    claimed.add(id(call))
    for index in range(position, len(events)):
        turn = events[index].turn
        if turn.message.tool_call_id == call.id:
            message = attrs.evolve(turn.message, is_error=turn.message.is_error or result.failed)
            events[index] = events[index]._replace(turn=turn._replace(message=message))
            return
    if result.content is not None:
        while position < len(events) and events[position].turn.message.tool_calls:
            position += 1
        events.insert(position, _Event((), result._replace(id=call.id).turn(), span_number))


def _regrouped(events: Iterable[_Event]) -> list[Turn]:
    """Put each call back into the assistant's message that it follows."""
    turns: list[Turn] = []
    for event in events:
        calls = event.turn.message.tool_calls
        if calls and turns and (last := turns[-1].message).role == "assistant":
            message = attrs.evolve(last, tool_calls=(*last.tool_calls, *calls))
            turns[-1] = turns[-1]._replace(message=message)
        else:
            turns.append(event.turn)
    return turns
