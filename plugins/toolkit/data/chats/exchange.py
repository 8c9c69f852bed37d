"""Reading the messages of a chat, in the layouts of OpenAI, Anthropic, ShareGPT and Inspect."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import Completion, InputError, Message, Outcome, ToolCall, arguments_text
from reasonlab.plugins.toolkit.answers import steps_of_turns
from reasonlab.plugins.toolkit.data.timelines import with_call_ids

_ROLES: dict[str, Any] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "model", "ai", "bot", "bing", "bard"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
}
_CALLS = ("tool_use", "server_tool_use", "function_call", "tool_call")
_RESULTS = ("tool_result", "function_call_output")


def content_of(content: Any, attachments: Mapping[str, Any] | None = None) -> tuple[str, str]:
    """Return the text and the thinking in a message, its content, or a whole API response."""

    def resolved(text: Any) -> str:
        if isinstance(text, list):
            return content_of(text, attachments)[0]
        text = "" if text is None else str(text)
        if attachments and text.startswith("attachment://"):
            return str(attachments.get(text.removeprefix("attachment://"), text))
        return str(text)

    if isinstance(content, dict):
        if isinstance(content.get("choices"), list) and content["choices"]:
            return content_of(content["choices"][0], attachments)
        for key in ("message", "content", "value", "text", "parts"):
            if key in content:
                text, thinking = content_of(content[key], attachments)
                reasoning = content.get("reasoning_content") or content.get("reasoning")
                return text, resolved(reasoning or thinking)
        if "role" in content:
            return "", ""
        raise InputError(
            f"cannot find the text in {content!r:.60}. Name it, as in --map response=a.b"
        )
    if not isinstance(content, list):
        return resolved(content), ""
    texts, thoughts = [], []
    for part in content:
        if not isinstance(part, dict):
            raise InputError(
                "a message is a list of plain values. If they are its steps, use --map steps=COLUMN"
            )
        kind = part.get("type")
        if kind in ("reasoning", "thinking"):
            full = None if part.get("redacted") else part.get(kind, part.get("text"))
            thoughts.append(resolved(full or part.get("summary")))
        elif kind not in _RESULTS and ("text" in part or "content" in part):
            text, thinking = content_of(part, attachments)
            texts.append(text)
            thoughts.append(thinking)
    return "\n".join(filter(None, texts)), "\n".join(filter(None, thoughts))


def _tool_call(call: Any) -> ToolCall:
    if not isinstance(call, dict):
        raise InputError(f"a tool call should be an object, but is {call!r:.60}")
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name = function.get("name") or function.get("function") or ""
    arguments = function.get("arguments", function.get("input"))
    return ToolCall(
        str(name), arguments_text(arguments), str(call.get("call_id") or call.get("id") or "")
    )


def _tool_result(entry: Mapping[str, Any], attachments: Mapping[str, Any] | None) -> Message:
    content = entry.get("content", entry.get("value", entry.get("output")))
    has_parts = isinstance(content, list) and all(
        isinstance(part, dict) and "type" in part for part in content
    )
    text = (
        content_of(content, attachments)[0]
        if has_parts or isinstance(content, str)
        else arguments_text(content)
    )
    if isinstance(error := entry.get("error"), dict):
        text = f"Error: {error.get('message', '')} {text}".strip()
    elif entry.get("is_error"):
        text = f"Error: {text}"
    id = entry.get("tool_call_id") or entry.get("tool_use_id") or entry.get("call_id") or ""
    failed = bool(error or entry.get("is_error") or entry.get("isError"))
    return Message("tool", text, tool_call_id=str(id), is_error=failed)


def _messages(entry: Mapping[str, Any], attachments: Mapping[str, Any] | None) -> Iterator[Message]:
    """Yield the messages in one log entry, which may hold tool results as well as text."""
    role, kind = str(entry.get("role", entry.get("from"))).lower(), entry.get("type")
    if kind in _RESULTS or _ROLES.get(role) == "tool":
        yield _tool_result(entry, attachments)
    elif kind in _CALLS:
        yield Message("assistant", "", tool_calls=[_tool_call(entry)])
    elif kind == "reasoning":
        yield Message("assistant", "", reasoning=content_of([entry], attachments)[1])
    elif role in _CALLS:
        text = content_of(entry, attachments)[0]
        try:
            call = _tool_call(json.loads(text))
        except (ValueError, RecursionError):
            call = ToolCall("tool", text)
        yield Message("assistant", "", tool_calls=[call])
    elif role not in _ROLES:
        raise InputError(
            f"a message has the unknown role {role!r:.40}. "
            "The usual ones are system, user, assistant and tool"
        )
    else:
        content = entry.get("content")
        parts = (
            [part for part in content if isinstance(part, dict)]
            if isinstance(content, list)
            else []
        )
        results = [
            _tool_result(part, attachments) for part in parts if part.get("type") in _RESULTS
        ]
        yield from results
        calls = [part for part in parts if part.get("type") in _CALLS]
        listed_calls = entry.get("tool_calls") or entry.get("function_call") or []
        calls += listed_calls if isinstance(listed_calls, list) else [listed_calls]
        text, thinking = content_of(dict(entry), attachments)
        if text or not results:
            yield Message(
                _ROLES[role], text, reasoning=thinking, tool_calls=list(map(_tool_call, calls))
            )


def read_messages(given: Any, attachments: Mapping[str, Any] | None = None) -> list[Message]:
    """Convert a log's messages to `Message` objects. Raises `InputError` if they are malformed."""
    if not isinstance(given, list | tuple) or not all(
        isinstance(entry, dict | Message) for entry in given
    ):
        raise InputError("the messages should be a list of objects with a role and a content")
    return [
        turn
        for entry in given
        for turn in ([entry] if isinstance(entry, Message) else _messages(entry, attachments))
    ]


@attrs.frozen
class Exchange:
    """A chat, with the user's message that counts as its question."""

    turns: Sequence[Message]
    asked: int
    """The index of the question in `turns`."""
    given: int | None = attrs.field(default=None, kw_only=True)
    """How many leading turns are not the model's work. By default, all before the question."""

    @classmethod
    def of(cls, turns: Sequence[Message]) -> "Exchange":
        """Return the last exchange: the user's last message, and all that follows it."""
        users = [index for index, turn in enumerate(turns) if turn.role == "user"]
        if not users:
            raise InputError("the messages have none from the user")
        return cls(turns, users[-1])

    @classmethod
    def whole(cls, turns: Sequence[Message], given: int = 0) -> "Exchange":
        """Return the whole chat. Its question is the last message that the model replied to."""
        turns = with_call_ids(turns)
        replies = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
        answered = turns[: replies[-1]] if replies and replies[-1] >= given else turns
        has_question = any(turn.role == "user" for turn in answered)
        return cls(turns, cls.of(answered if has_question else turns).asked, given=given)

    @property
    def question(self) -> str:
        return self.turns[self.asked].content

    @property
    def earlier(self) -> tuple[str, ...]:
        """The texts and calls that come before the question, apart from the model's own work."""
        texts = (
            text
            for index, turn in enumerate(self.turns[: self.asked])
            if index < self._start or turn.role in ("system", "user")
            for text in (turn.content, *map(str, turn.tool_calls))
        )
        return tuple(filter(None, texts))

    @property
    def outcome(self) -> Outcome | None:
        """The last reply, if there is one. Its steps hold all of the model's turns and results."""
        work = [turn for turn in self.turns[self._start :] if turn.role in ("assistant", "tool")]
        if not any(turn.role == "assistant" for turn in work):
            return None
        after = self.turns[max(self.asked, self._start) :]
        replies = [turn for turn in after if turn.role == "assistant"]
        reply = Completion(
            "\n\n".join(filter(None, (turn.content for turn in replies))),
            "\n\n".join(filter(None, (turn.reasoning for turn in replies))),
        )
        outcome = Outcome(reply, context=self.earlier, turns=tuple(self.turns))
        if len(work) == len(replies) == 1 and not replies[0].tool_calls:
            return outcome
        steps, channels = steps_of_turns(work)
        return attrs.evolve(outcome, steps=steps, channels=channels)

    @property
    def _start(self) -> int:
        return self.asked if self.given is None else self.given
