"""Anthropic's content blocks, including those of server tools and MCP."""

from reasonlab.plugins.toolkit.data.chats.openai import read_call, read_result
from reasonlab.plugins.toolkit.data.chats.parts import Fields, ToolUse


def read_part(part: Fields) -> ToolUse | None:
    kind = str(part.get("type"))
    if kind.endswith("tool_use"):
        return [read_call(part)]
    if not kind.endswith("tool_result"):
        return None
    result = read_result(part)
    # A server tool reports a failure as content of a type such as web_search_tool_result_error.
    inner = result.content.get("type") if isinstance(result.content, dict) else ""
    return [result._replace(failed=result.failed or str(inner).endswith("_error"))]
