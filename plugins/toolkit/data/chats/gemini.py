"""Gemini's parts, in the camel case of its REST API and the snake case of its Python SDK."""

from reasonlab.plugins.toolkit.data.chats.parts import Fields, Result, ToolUse, first, tool_call


def read_part(part: Fields) -> ToolUse | None:
    if isinstance(call := first(part, "functionCall", "function_call"), dict):
        return [tool_call(call.get("name"), first(call, "args", "arguments"), call.get("id"))]
    if isinstance(result := first(part, "functionResponse", "function_response"), dict):
        response = result.get("response")
        failed = isinstance(response, dict) and bool(response.get("error"))
        return [Result(response, result.get("id"), result.get("name"), failed)]
    if isinstance(code := first(part, "executableCode", "executable_code"), dict):
        return [tool_call("code_execution", code.get("code"))]
    if isinstance(run := first(part, "codeExecutionResult", "code_execution_result"), dict):
        failed = run.get("outcome") not in (None, "OUTCOME_OK")
        return [Result(run.get("output"), None, "code_execution", failed)]
    return None


def thinking_in(part: Fields) -> object:
    return part.get("text") if part.get("thought") else None
