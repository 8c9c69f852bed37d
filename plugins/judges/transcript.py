"""Laying out a trace for a judge: every turn in order, with the steps numbered from 1."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from reasonlab.core import Message, Trace
from reasonlab.plugins.judges.premises import premises
from reasonlab.plugins.toolkit.data import timeline
from reasonlab.plugins.toolkit.judging import is_conversation

_Entry = dict[str, Any]

# With one call for each step, the judge sees this many later steps, which may correct it.
_LOOKAHEAD = 4


class Transcript:
    """What a judge is shown of a trace. Who wrote a text is a field, which no text can forge."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._is_conversation = is_conversation(trace)
        self._steps: list[_Entry] = [
            {
                "step": index + 1,
                **({"from": _author(channel)} if self._is_conversation else {}),
                "text": f"[{channel.replace('_', ' ')}] {step}" if "tool" in channel else step,
            }
            for index, (step, channel) in enumerate(zip(trace.steps, trace.channels, strict=True))
        ]
        # The turns that hold no step, by the index of the step that follows them.
        self._turns_before: dict[int, list[Message]] = defaultdict(list)
        if self._is_conversation:
            self._place_turns()
        self._background = self._find_background()

    @property
    def text(self) -> str:
        """All the text that is shown, in which a verdict may have been planted."""
        trace = self._trace
        turns = [turn.content for turns in self._turns_before.values() for turn in turns]
        return "\n".join([trace.question, *trace.context, *turns, *trace.steps])

    def whole(self) -> dict[str, Any]:
        count = len(self._steps)
        key = "conversation" if self._is_conversation else "steps"
        return self._background | {key: self._entries(range(count), 0, count + 1)}

    def step_by_step(self, indices: Iterable[int], window: int) -> Iterable[dict[str, Any]]:
        """Yield each step with its premises, and with every earlier turn, call and result."""
        earlier = premises(self._trace.steps, window)
        tool_steps = [index for index, name in enumerate(self._trace.channels) if "tool" in name]
        for index in indices:
            before = {*earlier[index], *(step for step in tool_steps if step < index)}
            end = min(index + 1 + _LOOKAHEAD, len(self._steps))
            yield self._background | {
                "steps_before": self._entries(before, 0, index + 1),
                "step_to_grade": self._steps[index]["text"],
                "steps_after": self._entries(range(index + 1, end), index + 1, end + 1),
            }

    def _entries(self, steps: Iterable[int], start: int, end: int) -> list[_Entry]:
        """Return the steps, in order with the turns that precede positions `start` to `end`."""
        chosen = set(steps)
        positions = {position for position in self._turns_before if start <= position < end}
        entries: list[_Entry] = []
        for position in sorted(chosen | positions):
            for turn in self._turns_before[position] if position in positions else ():
                text = "\n".join(filter(None, [turn.content, *map(str, turn.tool_calls)]))
                entries.append({"from": turn.role, "text": text})
            if position in chosen:
                entries.append(self._steps[position])
        return entries

    def _place_turns(self) -> None:
        calls: dict[str, str] = {}
        position = 0
        for turn, steps in timeline(self._trace):
            calls |= {call.id: str(call) for call in turn.tool_calls if call.id}
            if not steps:
                self._turns_before[position].append(turn)
                continue
            position = steps[-1] + 1
            if turn.tool_call_id in calls:
                self._steps[steps[0]]["result_of"] = calls[turn.tool_call_id]
            if turn.is_error:
                self._steps[steps[0]]["failed"] = True

    def _find_background(self) -> dict[str, Any]:
        """Return the question, the context and the gold, except what the turns already show."""
        trace = self._trace
        shown = [turn.content for turns in self._turns_before.values() for turn in turns]
        background: dict[str, Any] = {}
        if not any(trace.question in text for text in shown):
            background["question"] = trace.question
        shown.append(trace.question)
        if context := [text for text in trace.context if not any(text in seen for seen in shown)]:
            background["context"] = context
        if trace.gold is not None:
            background |= {"reference_steps": trace.gold_steps, "reference_answer": trace.gold}
        return background


def _author(channel: str) -> str:
    return "tool" if channel == "tool_result" else "assistant"
