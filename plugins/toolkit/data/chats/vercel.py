"""The parts of the Vercel AI SDK's model messages and UI messages."""

from reasonlab.plugins.toolkit.data.chats.parts import Fields, Result, ToolUse, first, tool_call

_FAILED_OUTPUTS = ("error-text", "error-json", "execution-denied")


def read_part(part: Fields) -> ToolUse | None:
    kind, id = str(part.get("type")), part.get("toolCallId")
    if isinstance(invocation := part.get("toolInvocation"), dict):
        return _invocation(invocation, invocation.get("toolName"))
    if part.get("state") and (kind == "dynamic-tool" or kind.startswith("tool-")):
        return _invocation(part, part.get("toolName") or kind.removeprefix("tool-"))
    if kind == "tool-call":
        return [tool_call(part.get("toolName"), first(part, "input", "args"), id)]
    if kind not in ("tool-result", "tool-error"):
        return None
    output = first(part, "output", "result", "error")
    failed = kind == "tool-error" or bool(part.get("isError"))
    if isinstance(output, dict) and output.get("type") in ("text", "json", "content"):
        output = output.get("value", output)
    elif isinstance(output, dict) and output.get("type") in _FAILED_OUTPUTS:
        output, failed = first(output, "value", "reason"), True
    return [Result(output, id, part.get("toolName"), failed)]


def _invocation(part: Fields, name: object) -> ToolUse:
    """Read a UI part, which holds a call and, once the tool has run, its result."""
    call = tool_call(name, first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    output = first(part, "errorText", "output", "result")
    failed = part.get("state") in ("output-error", "output-denied")
    finished = failed or output is not None or part.get("state") in ("result", "output-available")
    return [call, Result(output, call.id, name, failed)] if finished else [call]


def plain_message(entry: Fields) -> Fields:
    """Turn the `toolInvocations` of an older UI message into parts, unless it has parts too."""
    if not isinstance(invocations := entry.get("toolInvocations"), list):
        return entry
    parts = [{"toolInvocation": invocation} for invocation in invocations]
    parts.append({"text": entry.get("content")})
    return {**entry, "toolInvocations": None, "parts": entry.get("parts") or parts}
