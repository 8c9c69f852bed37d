"""What every adapter reads a message into: its text, its tool calls and their results."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from reasonlab.core import InputError, Message, ToolCall, arguments_text
from reasonlab.plugins.toolkit.data.records import parse_json

ROLES: dict[str, Any] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "model", "ai", "bot", "bing", "bard"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
}

Fields = Mapping[str, Any]


class Turn(NamedTuple):
    """A message, with what its log says about it and a `Message` does not keep."""

    message: Message
    tool: str = ""
    """The name of the tool whose result this is."""
    example: bool = False


class Result(NamedTuple):
    """What a tool returned. `content` is text, a list of parts or any JSON value."""

    content: Any
    id: Any = None
    tool: Any = None
    failed: bool = False

    def turn(self, attachments: Fields | None = None) -> Turn:
        text = result_text(self.content, attachments)
        # An MCP server marks a failure inside its result.
        failed = self.failed or (isinstance(self.content, dict) and self.content.get("isError"))
        message = Message("tool", text, tool_call_id=str(self.id or ""), is_error=bool(failed))
        return Turn(message, str(self.tool or ""))


ToolUse = list[ToolCall | Result]
"""What an adapter finds in one part of a message."""


def first(fields: Fields, *keys: str) -> Any:
    """Return the first of these fields that is not null. Parquet fills absent fields with null."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list, or nothing if it is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def unpacked(value: Any) -> Any:
    """Return the list or object that a text holds as JSON, even encoded twice, or else the text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"[', '"{')):
        with suppress(InputError):
            return unpacked(parse_json(value, Path(), 1))
    return value


def tool_call(name: Any, arguments: Any, id: Any = None) -> ToolCall:
    return ToolCall(str(name or ""), arguments_text(arguments), str(id or ""))


def result_text(content: Any, attachments: Fields | None = None) -> str:
    """Return a result's text. Data that merely has a `type` is kept whole, as JSON."""
    if isinstance(content, str):
        return content_of(content, attachments)[0]
    if not isinstance(content, list) or not all(
        isinstance(part, dict) and "type" in part for part in content
    ):
        return arguments_text(content)
    kinds = [str(part["type"]).removeprefix("input_").removeprefix("output_") for part in content]
    if not set(kinds) <= {"text", "image", "image_url", "audio", "video", "file", "media"}:
        return json.dumps(content, ensure_ascii=False, default=str)
    return content_of(content, attachments)[0]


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
        elif kind not in ("tool_result", "function_call_output") and (
            "text" in part or "content" in part
        ):
            text, thinking = content_of(part, attachments)
            texts.append(text)
            thoughts.append(thinking)
    return "\n".join(filter(None, texts)), "\n".join(filter(None, thoughts))
