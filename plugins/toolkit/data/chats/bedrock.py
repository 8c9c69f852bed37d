"""The content blocks of Amazon Bedrock's Converse API."""

from reasonlab.core import arguments_text
from reasonlab.plugins.toolkit.data.chats.parts import (
    Fields,
    Result,
    ToolUse,
    first,
    objects,
    tool_call,
)


def read_part(part: Fields) -> ToolUse | None:
    if isinstance(call := part.get("toolUse"), dict):
        return [tool_call(call.get("name"), call.get("input"), call.get("toolUseId"))]
    if not isinstance(result := part.get("toolResult"), dict):
        return None
    content = result.get("content")
    if blocks := objects(content):
        texts = (arguments_text(first(block, "text", "json")) for block in blocks)
        content = "\n".join(filter(None, texts))
    return [Result(content, result.get("toolUseId"), failed=result.get("status") == "error")]


def thinking_in(part: Fields) -> object:
    match part:
        case {"reasoningContent": {"reasoningText": {"text": text}}}:
            return text
    return None
