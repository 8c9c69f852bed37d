"""Reading a server's response as a completion or as a fault. Nothing here touches the network."""

import json
import logging
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import attrs

from reasonlab.core import Completion, Logprob, ToolCall, arguments_text, split_thinking

log = logging.getLogger("reasonlab")

LONGEST_WAIT = 120.0
AT_LIMIT = ("length", "max_tokens", "max_output_tokens", "max_completion_tokens", "token_limit")
"""Finish reasons which say that the request's own token limit was reached."""
_CUT_OFF = re.compile(
    r"length|token_limit|max_\w*tokens|context|filter|safety|recitation|blocklist|prohibited|spii|"
    r"guardrail|sensitive|refusal|incomplete"
)
_INTERRUPTED = re.compile(r"insufficient_system_resource|abort|cancel|error|time_?out|overload")
_SPENT = re.compile(r"insufficient_quota|per[- _]?day|daily", re.IGNORECASE)
_WAIT = re.compile(r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)(\d[\w. ]*)", re.IGNORECASE)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum context|exceeds? .{0,30}context|prompt is too long",
    re.IGNORECASE,
)


@attrs.frozen
class Fault:
    """Why a try failed. "retry" may pass, "fail" ends this call, and "stop" ends the run."""

    action: Literal["retry", "fail", "stop"]
    message: str
    status: int | None = None
    wait: float | None = None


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
        return _fault(status, headers, text)
    choices = body.get("choices")
    choice = _table(choices[0]) if isinstance(choices, list) and choices else {}
    # Once generation has started, OpenRouter answers 200 and puts any failure in the body.
    error = body.get("error") or choice.get("error")
    if error or status != 200 or choice.get("finish_reason") == "error":
        return _fault(status, headers, error or body)
    if not isinstance(choice.get("message"), dict):
        return Fault("retry", "the reply has no choices")
    # OpenRouter keeps the provider's own word beside the one that it maps it to.
    reasons = [str(choice.get(key)).lower() for key in ("finish_reason", "native_finish_reason")]
    if interrupted := next(filter(_INTERRUPTED.search, reasons), None):
        return Fault("retry", f"the server broke off its reply ({interrupted})")
    return _completion(
        choice, _table(body.get("usage")), next(filter(_CUT_OFF.search, reasons), "")
    )


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _tables(value: Any) -> list[dict[str, Any]]:
    return list(map(_table, value)) if isinstance(value, list) else []


def _count(value: Any) -> int:
    return value if isinstance(value, int) else 0


def _text(content: Any, kind: str = "text") -> str:
    """A field's text, whether it is a string, null, or a list of typed parts."""
    if isinstance(content, list):
        return "".join(_text(_table(part).get(kind)) for part in content)
    return content if isinstance(content, str) and kind == "text" else ""


def _completion(choice: dict[str, Any], usage: dict[str, Any], cut_by: str) -> Completion:
    message = choice["message"]
    text = _text(message.get("content")) or _text(message.get("refusal"))
    reasoning = (
        _text(message.get("reasoning"))
        or _text(message.get("reasoning_content"))
        or _text(message.get("content"), "thinking")
        or _text(message.get("reasoning_details"))
        or "".join(_text(one.get("summary")) for one in _tables(message.get("reasoning_details")))
    )
    hidden = _count(_table(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    prompt, completion = (_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion"))
    # Gemini counts its thinking in the total alone.
    uncounted = max(0, _count(usage.get("total_tokens")) - prompt - completion) if prompt else 0
    tagged = any(thinking for thinking, _ in split_thinking(text))
    if hidden and not reasoning and not tagged:
        log.warning("The server withholds this model's thinking, so its traces lack those steps.")
    # llama.cpp can send the thinking both in its own field and in the text.
    if tagged and reasoning.strip() in text:
        reasoning = ""
    if cut_by and cut_by not in AT_LIMIT:
        log.warning("The server cut a reply off (%s). A higher max_tokens will not help.", cut_by)
    return Completion(
        text=text,
        reasoning=reasoning,
        truncated=bool(cut_by),
        finish_reason=cut_by,
        prompt_tokens=prompt,
        completion_tokens=completion + uncounted,
        thinking_tokens=hidden or uncounted,
        tool_calls=[
            ToolCall(
                str(function.get("name")),
                arguments_text(function.get("arguments")),
                str(call.get("id") or ""),
            )
            for call in _tables(message.get("tool_calls"))
            if (function := _table(call.get("function")))
        ],
        logprobs=[
            Logprob(_text(entry.get("token")), logprob)
            for entry in _tables(_table(choice.get("logprobs")).get("content"))
            if (logprob := _number(entry.get("logprob"))) is not None
        ],
    )


def _fault(status: int, headers: Mapping[str, str], error: Any) -> Fault:
    details = _table(error)
    code = str(details.get("code"))
    if status == 200:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    said = details.get("message") or details.get("detail") or error
    message = f"HTTP {status}: {' '.join(str(said).split())}"
    if isinstance(param := details.get("param"), str) and param not in message:
        message += f" ({param})"
    # OpenRouter's own message says only that the provider failed.
    if raw := _table(details.get("metadata")).get("raw"):
        message += f" ({' '.join(str(raw).split())})"
    whole = f"{message} {code} {details.get('type')} {details.get('details')}"
    wait = _wait(headers, whole)
    reset = _number(_table(_table(details.get("metadata")).get("headers")).get("X-RateLimit-Reset"))
    until_reset = None if reset is None else max(0.0, reset / 1000 - time.time())
    if code in ("invalid_api_key", "insufficient_quota"):
        return Fault("stop", message, 401 if code == "invalid_api_key" else 402)
    if status == 400 and re.search(r"API_KEY_INVALID|API key not valid", whole):
        return Fault("stop", message, 401)
    if status == 429 and (_SPENT.search(whole) or (until_reset or 0) > 5 * LONGEST_WAIT):
        return Fault("stop", message, status)
    if status in (401, 404) or 300 <= status < 400 or (status == 402 and wait is None):
        return Fault("stop", message, status)
    # llama.cpp reports a prompt that is too long as 400 or as 500.
    transient = status in (402, 408, 409, 429) or (status >= 500 and not _OVERFLOW.search(whole))
    return Fault(
        "retry" if transient else "fail", message, status, until_reset if wait is None else wait
    )


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError):
        return None


def _wait(headers: Mapping[str, str], said: str) -> float | None:
    """Seconds to wait, from a header or from words such as "retry in 1m5s"."""
    named = {name.lower(): value for name, value in headers.items()}
    if (milliseconds := _number(named.get("retry-after-ms"))) is not None:
        return max(0.0, milliseconds / 1000)
    if (seconds := _retry_after(named.get("retry-after"))) is not None:
        return seconds
    found = _WAIT.search(said)
    parts = _DURATION.findall(found[1].split(". ")[0]) if found else []
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts) if parts else None


def _retry_after(value: str | None) -> float | None:
    """Seconds to wait, from a number of seconds or an HTTP date."""
    seconds = _number(value)
    if value and seconds is None:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return None if seconds is None else max(0.0, seconds)
