"""Reading a list of messages, in any of the layouts that have an adapter."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from reasonlab.core import InputError, Message, ToolCall
from reasonlab.plugins.toolkit.data.chats import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    openai,
    otel,
    vercel,
)
from reasonlab.plugins.toolkit.data.chats.parts import (
    ROLES,
    Fields,
    Result,
    ToolUse,
    Turn,
    content_of,
    first,
    objects,
    unpacked,
)
from reasonlab.plugins.toolkit.data.records import field_name

log = logging.getLogger("reasonlab")

_PART_READERS = (
    vercel.read_part,
    otel.read_part,
    openai.read_part,
    anthropic.read_part,
    gemini.read_part,
    bedrock.read_part,
)
_CALL_ROLES = ("function_call", "tool_call", "tool_use")
_CALL_FIELDS = ("tool_calls", "toolCalls", "function_call")
_BODY_FIELDS = ("content", "value", "text", "parts", *_CALL_FIELDS)
_TOOL_USE = re.compile(
    r"(?:tool|function|action)(?:call|use|invocation|request|result|response|output|return)s?$"
)
_TOOL_PART = re.compile(r"^(?:tool|function)(?!approval|reference|definition)|call(?:output)?$")


def names_tool_use(name: object) -> bool:
    """Return whether a field with this name would hold tool calls or their results."""
    return bool(_TOOL_USE.search(field_name(name)))


def is_message(entry: Any) -> bool:
    """Return whether a value is a message, or an item of the Responses API."""
    if not isinstance(entry, Mapping):
        return isinstance(entry, Message)
    entry = langchain.plain_message(entry)
    if _role(entry) in (*ROLES, *_CALL_ROLES):
        return not entry.keys().isdisjoint(_BODY_FIELDS)
    return "type" in entry and _tool_use(entry) is not None


def read_messages(given: Any, attachments: Mapping[str, Any] | None = None) -> list[Message]:
    """Convert a log's messages to `Message` objects. Raises `InputError` if they are malformed."""
    reader = MessageReader(attachments)
    messages = [turn.message for turn in reader.read(given)]
    for name in reader.unread:
        log.warning("A message has a %r, which cannot be read and is left out.", name)
    return messages


class MessageReader:
    """Reads messages, and lists in `unread` the unknown parts that look like calls or results."""

    def __init__(self, attachments: Fields | None = None) -> None:
        self._attachments = attachments
        self.unread: list[str] = []

    def read(self, given: Any) -> list[Turn]:
        entries: list[Any] = list(
            map(unpacked, given if isinstance(given, list | tuple) else [None])
        )
        if not all(isinstance(entry, Mapping | Message) for entry in entries):
            raise InputError("the messages should be a list of objects with a role and a content")
        turns = []
        for entry in entries:
            if isinstance(entry, Message):
                turns.append(Turn(entry))
                continue
            entry = vercel.plain_message(langchain.plain_message(entry))
            example = entry.get("example") is True or (
                entry.get("name") in ("example_user", "example_assistant")
            )
            turns += [turn._replace(example=example) for turn in self._turns(entry)]
        return turns

    def _turns(self, entry: Fields) -> Iterator[Turn]:
        role = _role(entry)
        if role in _CALL_ROLES:
            text = content_of(dict(entry), self._attachments)[0]
            calls = unpacked(text)
            listed = objects(calls if isinstance(calls, list) else [calls])
            read = list(map(openai.read_call, listed)) or [ToolCall("tool", text)]
            yield Turn(Message("assistant", "", tool_calls=read))
        elif role == "none" and entry.get("type") not in (None, "message"):
            # An item of the Responses API is a part that stands alone.
            yield from self._turns_of_parts("assistant", {}, [entry])
        elif role not in ROLES:
            raise InputError(
                f"a message has the unknown role {role!r:.40}. "
                "The usual ones are system, user, assistant and tool"
            )
        else:
            parts = entry.get("parts") or entry.get("content")
            parts = [parts] if isinstance(parts, dict) and _tool_use(parts) else parts
            if ROLES[role] != "tool" or any(map(_tool_use, objects(parts))):
                yield from self._turns_of_parts(ROLES[role], entry, parts)
            elif not _defines_tool(entry):
                yield openai.read_result(entry, self._attachments).turn(self._attachments)

    def _turns_of_parts(self, role: Any, entry: Fields, parts: Any) -> Iterator[Turn]:
        """Yield a message's turns. Each result among its parts is a turn of its own."""
        self.unread += [
            key for key in entry if key not in _CALL_FIELDS and _holds_tool_use(entry, key)
        ]
        listed = unpacked(next(filter(None, map(entry.get, _CALL_FIELDS)), []))
        listed = list(map(openai.read_call, listed if isinstance(listed, list) else [listed]))
        if not isinstance(parts, list):
            text, thinking = content_of({"role": role, **entry}, self._attachments)
            yield Turn(
                Message(role, text or _refusal(entry), reasoning=thinking, tool_calls=listed)
            )
            return
        prose: list[Any] = []
        calls: list[ToolCall] = []
        reasoning = entry.get("reasoning_content") or entry.get("reasoning")
        has_results = False
        for part in parts:
            uses = _tool_use(part) if isinstance(part, Mapping) else None
            if uses is None:
                prose.append(self._prose(part))
            for use in uses or ():
                if isinstance(use, ToolCall):
                    calls.append(use)
                    # LangChain lists a call both among the parts and in `tool_calls`.
                    listed = [call for call in listed if not use.id or call.id != use.id]
                    continue
                if calls:
                    yield self._spoken(role, prose, reasoning, calls)
                    prose, calls, reasoning = [], [], None
                yield self._result(use, entry)
                has_results = True
        last = self._spoken(role, prose, reasoning, [*calls, *listed])
        said = last.message.content or last.message.reasoning or last.message.tool_calls
        if said or (entry and not has_results):
            yield last

    def _result(self, result: Result, entry: Fields) -> Turn:
        return result._replace(id=result.id or entry.get("tool_call_id")).turn(self._attachments)

    def _spoken(self, role: Any, prose: list[Any], reasoning: Any, calls: list[ToolCall]) -> Turn:
        text, thinking = content_of({"content": prose, "reasoning": reasoning}, self._attachments)
        return Turn(Message(role, text, reasoning=thinking, tool_calls=calls))

    def _prose(self, part: Any) -> Any:
        """Return a part that is neither a call nor a result, in a form that `content_of` reads."""
        if not isinstance(part, Mapping):
            return {"text": part} if isinstance(part, str) else part
        kind = str(part.get("type") or "")
        if names_tool_use(kind) or _TOOL_PART.search(field_name(kind)):
            self.unread.append(kind)
            return {}
        self.unread += [key for key in part if _holds_tool_use(part, key)]
        if thinking := gemini.thinking_in(part) or bedrock.thinking_in(part):
            return {"type": "thinking", "thinking": thinking}
        if kind in ("reasoning", "thinking"):
            return {**part, kind: first(part, kind, "text", "content")}
        if kind in ("blob", "uri", "file", "image", "document") and "text" not in part:
            return {}
        return {"text": first(part, "text", "content") or _refusal(part)}


def _role(entry: Fields) -> str:
    return str(first(entry, "role", "from")).strip().lower()


def _refusal(fields: Fields) -> str:
    return refusal if isinstance(refusal := fields.get("refusal"), str) else ""


def _tool_use(part: Fields) -> ToolUse | None:
    return next(filter(None, (read(part) for read in _PART_READERS)), None)


def _holds_tool_use(fields: Fields, key: str) -> bool:
    return isinstance(fields[key], list | dict) and bool(fields[key]) and names_tool_use(key)


def _defines_tool(entry: Fields) -> bool:
    """Return whether this is a tool's definition, which Langfuse logs with the role "tool"."""
    match entry.get("content"):
        case {"type": "function", "function": {"name": _}} | {"name": _, "input_schema": _}:
            return not entry.get("tool_call_id")
    return False
