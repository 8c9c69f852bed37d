"""Translating between the chat API's layout and that of OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

Body = dict[str, Any]

_MIN_OUTPUT_TOKENS = 16
_FINISH_REASONS = {"completed": "stop", "failed": "error", "cancelled": "cancelled"}


def as_responses_request(chat: Body, summaries: bool) -> Body:
    """Return a chat request as a Responses request. Fields that both APIs share are kept."""
    body = dict(chat)
    body["input"] = [item for message in body.pop("messages") for item in _items(message)]
    body.pop("seed", None)
    # By default OpenAI would keep every response for a month.
    body.setdefault("store", False)
    for field in ("max_tokens", "max_completion_tokens"):
        if field in body:
            body["max_output_tokens"] = max(body.pop(field), _MIN_OUTPUT_TOKENS)
    if "max_output_tokens" in chat:
        body["max_output_tokens"] = chat["max_output_tokens"]
    reasoning = {"summary": "auto"} if summaries else {}
    if effort := body.pop("reasoning_effort", None):
        reasoning["effort"] = effort
    if reasoning:
        body["reasoning"] = reasoning | body.get("reasoning", {})
    if body.pop("logprobs", None):
        body["include"] = [*body.get("include", ()), "message.output_text.logprobs"]
    if layout := body.pop("response_format", None):
        text_format = {"type": layout["type"], **layout.get("json_schema", {})}
        body["text"] = {**body.get("text", {}), "format": text_format}
    if "tools" in body:
        body["tools"] = [
            # Unlike in the chat API, a function's schema is strict by default.
            {"type": "function", "strict": False, **tool["function"]}
            if "function" in tool
            else tool
            for tool in body["tools"]
        ]
    return body


def _items(message: Body) -> Iterator[Body]:
    if message["role"] == "tool":
        call_id = message.get("tool_call_id", "")
        yield {"type": "function_call_output", "call_id": call_id, "output": message["content"]}
    elif message["content"] or "tool_calls" not in message:
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def as_chat_response(response: Body) -> Body:
    """Return a Responses result as a chat completion, with its summaries as the reasoning."""
    items = _dicts(response.get("output"))
    parts = [
        part
        for item in items
        if item.get("type") == "message"
        for part in _dicts(item.get("content"))
    ]
    thoughts = [
        str(part.get("text") or "")
        for item in items
        if item.get("type") == "reasoning"
        # Open models give their whole reasoning, and OpenAI's only a summary.
        for part in _dicts(item.get("content")) or _dicts(item.get("summary"))
    ]
    calls = [
        {"id": item.get("call_id"), "function": item}
        for item in items
        if item.get("type") == "function_call"
    ]
    texts = (str(part["text"]) for part in parts if part.get("text"))
    message = {
        "content": "\n\n".join(texts),
        "refusal": "".join(str(part.get("refusal") or "") for part in parts),
        "reasoning": "\n\n".join(filter(None, thoughts)),
        "tool_calls": calls,
    }
    logprobs = [entry for part in parts for entry in _dicts(part.get("logprobs"))]
    choice = {
        "message": message,
        "finish_reason": _finish_reason(response),
        "logprobs": {"content": logprobs},
    }
    counts = response["usage"] if isinstance(response.get("usage"), dict) else {}
    usage = {
        key.replace("input_", "prompt_").replace("output_", "completion_"): value
        for key, value in counts.items()
    }
    return {"choices": [choice], "usage": usage, "error": response.get("error")}


def _finish_reason(response: Body) -> str:
    status = str(response.get("status") or "completed")
    if status == "incomplete":
        (details,) = _dicts([response.get("incomplete_details")]) or [{}]
        return f"{details.get('reason') or status}"
    # A response that is still queued or in progress has no reply yet.
    return _FINISH_REASONS.get(status, "error")


def _dicts(value: Any) -> list[Body]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
