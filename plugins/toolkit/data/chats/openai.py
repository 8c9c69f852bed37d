"""OpenAI's chat and Responses layouts, which Inspect and ShareGPT follow for tool calls."""

from typing import Any

from reasonlab.core import InputError, ToolCall
from reasonlab.plugins.toolkit.data.chats.parts import (
    Fields,
    Result,
    ToolUse,
    first,
    result_text,
    tool_call,
)

# The fields in which the Responses API's built-in tools hold their arguments and their results.
_ARGUMENTS = ("arguments", "input", "action", "code", "queries", "operation")
_OUTPUTS = ("output", "outputs", "results")


def read_call(call: Any) -> ToolCall:
    """Read an entry of a message's `tool_calls`."""
    if not isinstance(call, dict):
        raise InputError(f"a tool call should be an object, but is {call!r:.60}")
    inner = first(call, "function", "custom")
    function = inner if isinstance(inner, dict) else call
    return tool_call(
        first(function, "name", "function", "toolName"),
        first(function, "arguments", "input", "args", "parameters"),
        call.get("call_id") or first(call, "id", "toolCallId"),
    )


def read_result(entry: Fields, attachments: Fields | None = None) -> Result:
    """Read a message whose role is "tool", or a part with the same fields."""
    content = first(entry, "content", "value", "output", "result", "text", "parts")
    error = entry.get("error")
    if isinstance(error, dict):
        content = f"Error: {error.get('message', '')} {result_text(content, attachments)}".strip()
    elif entry.get("is_error"):
        content = f"Error: {result_text(content, attachments)}"
    marked = error or entry.get("is_error") or entry.get("isError")
    return Result(
        error if content is None else content,
        first(entry, "tool_call_id", "tool_use_id", "call_id", "toolCallId"),
        first(entry, "name", "tool_name", "function"),
        bool(marked) or entry.get("status") in ("error", "failed"),
    )


def read_part(part: Fields) -> ToolUse | None:
    kind = str(part.get("type"))
    if kind in ("function_call", "tool_call", "custom_tool_call", "server_tool_call"):
        return [read_call(part)]
    if kind.endswith("_call_output"):
        return [read_result(part)]
    if not kind.endswith("_call") or not part.keys() & {"status", *_ARGUMENTS}:
        return None
    name = part.get("name") or kind.removesuffix("_call")
    call = tool_call(name, first(part, *_ARGUMENTS), first(part, "call_id", "id"))
    output = first(part, *_OUTPUTS, "error")
    failed = bool(part.get("error")) or part.get("status") == "failed"
    return [call, Result(output, call.id, name, failed)] if failed or output is not None else [call]
