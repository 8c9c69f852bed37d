"""Relating a trace's steps to its turns, and tool results to their calls."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import attrs

from reasonlab.core import Message, ToolCall, Trace
from reasonlab.plugins.toolkit.answers import steps_of_turns

_OPENING_LENGTH = 40


def timeline(trace: Trace) -> list[tuple[Message, tuple[int, ...]]]:
    """Return every turn of a trace in order, with the indices of the steps that it holds.

    User and system turns and few-shot examples hold none. Every step is in exactly one turn, and a
    tool result's `tool_call_id` names its call. A trace that stores no turns gets them from its
    question and its steps.
    """
    turns = list(map(_stored_message, trace.turns))
    held = _exact_steps(turns, trace)
    if held is None:
        held = _nearest_steps(turns, trace)
    if held is None or not turns:
        turns, held = _turns_of_steps(trace)
    return list(zip(with_call_ids(turns), map(tuple, held), strict=True))


def with_call_ids(
    turns: Iterable[Message], tools: Mapping[int, str] | None = None
) -> list[Message]:
    """Give an id to each call that has none, and name the call of each result that does not.

    Such a result answers the first open call of the latest turn that has one. `tools` has the name
    of the tool for the results that state it, by their index, and a call of that tool is preferred.
    """
    linked = list(turns)
    taken = {call.id for turn in linked for call in turn.tool_calls}
    new_ids = (id for number in count(1) if (id := f"call_{number}") not in taken)
    waiting: list[ToolCall] = []
    insert_at = 0
    for index, turn in enumerate(linked):
        if turn.tool_calls:
            calls = [
                call if call.id else attrs.evolve(call, id=next(new_ids))
                for call in turn.tool_calls
            ]
            linked[index] = attrs.evolve(turn, tool_calls=calls)
            waiting[insert_at:insert_at] = calls
            insert_at += len(calls)
        elif turn.role != "assistant":
            insert_at = 0
        if turn.role != "tool":
            continue
        matches = [call for call in waiting if call.id == turn.tool_call_id]
        if not matches and turn.tool_call_id not in taken - {""}:
            # A result with an unknown id can only answer a call that the log gave no id.
            open_calls = [call for call in waiting if not (turn.tool_call_id and call.id in taken)]
            name = (tools or {}).get(index)
            matches = [call for call in open_calls if call.name == name] or open_calls
        if matches:
            waiting.remove(matches[0])
            linked[index] = attrs.evolve(turn, tool_call_id=matches[0].id)
    return linked


def _stored_message(turn: Mapping[str, Any]) -> Message:
    return Message(
        turn.get("role", "user"),
        str(turn.get("content") or ""),
        reasoning=turn.get("reasoning") or "",
        tool_calls=[
            ToolCall(call.get("name", ""), call.get("arguments", ""), call.get("id", ""))
            for call in turn.get("tool_calls") or ()
        ],
        tool_call_id=turn.get("tool_call_id") or "",
        is_error=bool(turn.get("is_error")),
    )


def _exact_steps(turns: Sequence[Message], trace: Trace) -> list[list[int]] | None:
    """Return each turn's steps, if splitting the last turns gives exactly the trace's steps."""
    held: list[list[int]] = [[] for _ in turns]
    end = len(trace.steps)
    for index in reversed(range(len(turns))):
        if not end:
            break
        steps, _ = steps_of_turns([turns[index]])
        start = end - len(steps)
        if start < 0 or trace.steps[start:end] != steps:
            return None
        held[index], end = list(range(start, end)), start
    return None if end else held


def _nearest_steps(turns: Sequence[Message], trace: Trace) -> list[list[int]] | None:
    """Place steps that were split some other way, from the last. Return None if one has no turn."""
    held: list[list[int]] = [[] for _ in turns]
    latest = len(turns) - 1

    def has_room(index: int, channel: str) -> bool:
        turn = turns[index]
        if channel == "tool_result":
            return turn.role == "tool" and not held[index]
        if channel == "tool_call":
            placed = sum(trace.channels[step] == channel for step in held[index])
            return placed < len(turn.tool_calls)
        return turn.role == "assistant"

    for step in reversed(range(len(trace.steps))):
        channel = trace.channels[step]
        candidates = [index for index in range(latest, -1, -1) if has_room(index, channel)]
        if not candidates:
            return None
        latest = candidates[0]
        if channel in ("thinking", "reply"):
            opening = trace.steps[step].strip().partition("\n")[0][:_OPENING_LENGTH]
            texts = ((index, turns[index].reasoning + turns[index].content) for index in candidates)
            latest = next((index for index, text in texts if opening in text), latest)
        held[latest].insert(0, step)
    return held


def _turns_of_steps(trace: Trace) -> tuple[list[Message], list[list[int]]]:
    turns = [Message("user", trace.question)]
    held: list[list[int]] = [[]]
    for index, (step, channel) in enumerate(zip(trace.steps, trace.channels, strict=True)):
        if channel == "tool_result":
            turns.append(Message("tool", step))
            held.append([index])
            continue
        if turns[-1].role != "assistant":
            turns.append(Message("assistant", ""))
            held.append([])
        turn = turns[-1]
        if channel == "tool_call":
            name, _, arguments = step.partition("(")
            call = ToolCall(name, arguments.removesuffix(")"))
            turns[-1] = attrs.evolve(turn, tool_calls=(*turn.tool_calls, call))
        elif channel == "thinking":
            turns[-1] = attrs.evolve(turn, reasoning=f"{turn.reasoning}\n{step}".lstrip("\n"))
        else:
            turns[-1] = attrs.evolve(turn, content=f"{turn.content}\n{step}".lstrip("\n"))
        held[-1].append(index)
    return turns, held
