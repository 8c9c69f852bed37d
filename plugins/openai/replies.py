"""Reading a server's response as a completion or as a fault. Nothing here touches the network."""

import json
import logging
import math
import re
from collections.abc import Mapping
from typing import Any

from reasonlab.core import Completion, Logprob, ToolCall, arguments_text, split_thinking
from reasonlab.plugins.openai.responses import as_chat_response
from reasonlab.plugins.toolkit.servers import Fault

log = logging.getLogger("reasonlab")

AT_LIMIT = ("length", "max_tokens", "max_output_tokens", "max_completion_tokens", "token_limit")
"""Finish reasons that mean the request's own token limit was reached."""
_TRUNCATED = re.compile(
    r"length|token_limit|max_\w*tokens|context|filter|safety|recitation|blocklist|prohibited|spii|"
    r"guardrail|sensitive|refusal|incomplete"
)
_INTERRUPTED = re.compile(r"insufficient_system_resource|abort|cancel|error|time_?out|overload")


def read_response(status: int, headers: Mapping[str, str], data: bytes) -> Completion | Fault:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        text = data[:2000].decode(errors="replace")
        if status == 200:
            return Fault("retry", f"the reply is not JSON: {text!r}")
        return Fault.from_response(status, headers, text)
    if "output" in body and "choices" not in body:
        body = as_chat_response(body)
    choices = body.get("choices")
    choice = _as_dict(choices[0]) if isinstance(choices, list) and choices else {}
    # Once generation has started, OpenRouter answers 200 and puts any failure in the body.
    error = body.get("error") or choice.get("error")
    if error or status != 200 or choice.get("finish_reason") == "error":
        return Fault.from_response(status, headers, error or body)
    if not isinstance(choice.get("message"), dict):
        return Fault("retry", "the reply has no choices")
    # OpenRouter gives the provider's finish reason as well as its own normalized one.
    reasons = [str(choice.get(key)).lower() for key in ("finish_reason", "native_finish_reason")]
    if interrupted := next(filter(_INTERRUPTED.search, reasons), None):
        return Fault("retry", f"the server broke off its reply ({interrupted})")
    return _completion(
        choice, _as_dict(body.get("usage")), next(filter(_TRUNCATED.search, reasons), "")
    )


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_dicts(value: Any) -> list[dict[str, Any]]:
    return list(map(_as_dict, value)) if isinstance(value, list) else []


def _count(value: Any) -> int:
    return value if isinstance(value, int) else 0


def _text(content: Any, kind: str = "text") -> str:
    """Return a field's text, whether it is a string, null, or a list of typed parts."""
    if isinstance(content, list):
        return "".join(_text(_as_dict(part).get(kind)) for part in content)
    return content if isinstance(content, str) and kind == "text" else ""


def _completion(
    choice: dict[str, Any], usage: dict[str, Any], truncation_reason: str
) -> Completion:
    message = choice["message"]
    refusal = _text(message.get("refusal")) or _text(message.get("content"), "refusal")
    text = _text(message.get("content"))
    if refusal and refusal not in text:
        text = f"{text}\n{refusal}".strip()
    reasoning = (
        _text(message.get("reasoning"))
        or _text(message.get("reasoning_content"))
        or _text(message.get("content"), "thinking")
        or _text(message.get("reasoning_details"))
        or "".join(
            _text(detail.get("summary")) for detail in _as_dicts(message.get("reasoning_details"))
        )
    )
    reasoning_tokens = _count(
        _as_dict(usage.get("completion_tokens_details")).get("reasoning_tokens")
    )
    prompt, completion = (_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion"))
    # Gemini counts its thinking tokens only in the total.
    uncounted = max(0, _count(usage.get("total_tokens")) - prompt - completion) if prompt else 0
    has_thinking_tags = any(thinking for thinking, _ in split_thinking(text))
    if reasoning_tokens and not reasoning and not has_thinking_tags:
        log.warning("The server withholds this model's thinking, so its traces lack those steps.")
    # llama.cpp can send the thinking both in its own field and in the text.
    if has_thinking_tags and reasoning.strip() in text:
        reasoning = ""
    if truncation_reason and truncation_reason not in AT_LIMIT:
        log.warning(
            "The server truncated a reply (%s). A higher max_tokens will not help.",
            truncation_reason,
        )
    return Completion(
        text=text,
        reasoning=reasoning,
        truncated=bool(truncation_reason),
        finish_reason="refusal" if refusal else truncation_reason,
        prompt_tokens=prompt,
        completion_tokens=completion + uncounted,
        thinking_tokens=reasoning_tokens or uncounted,
        cached_tokens=_count(_as_dict(usage.get("prompt_tokens_details")).get("cached_tokens")),
        tool_calls=[
            ToolCall(
                str(function.get("name")),
                arguments_text(function.get("arguments")),
                str(call.get("id") or ""),
                extra_content=json.dumps(extra) if (extra := call.get("extra_content")) else "",
            )
            for call in _as_dicts(message.get("tool_calls"))
            if (function := _as_dict(call.get("function")))
        ],
        logprobs=[
            Logprob(_text(entry.get("token")), logprob)
            for entry in _as_dicts(_as_dict(choice.get("logprobs")).get("content"))
            if (logprob := _number(entry.get("logprob"))) is not None
        ],
    )


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError):
        return None
