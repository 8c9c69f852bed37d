"""Classifying a server's errors, and keeping API keys out of its replies."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from itertools import accumulate
from typing import Any, Literal

import attrs

from reasonlab.core import Completion

__all__ = ["MOST_REPLY_BYTES", "TOO_LONG", "Fault", "without_key"]

MAX_REPLY_BYTES = 64 * 2**20
"""128,000 tokens take about half a megabyte, or about 15 with their log-probabilities."""
MOST_REPLY_BYTES = MAX_REPLY_BYTES  # The released name.
TOO_LONG = f"the server's reply is longer than the limit of {MAX_REPLY_BYTES // 2**20} MiB"
MAX_WAIT_SECONDS = 120.0
"""The longest pause before a retry, whatever the server asks for."""

# Local servers get placeholder keys such as "none" or "EMPTY", which may be ordinary reply text.
_MIN_KEY_LENGTH = 8
_MASK = "***"
_QUOTA_SPENT = re.compile(r"insufficient_quota|per[- _]?day|daily", re.IGNORECASE)
_WAIT = re.compile(r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)(\d[\w. ]*)", re.IGNORECASE)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_CONTEXT_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum context|exceeds? .{0,30}context|prompt is too long",
    re.IGNORECASE,
)


@attrs.frozen
class Fault:
    """Why an attempt to call a server failed.

    The action is "retry" for a transient error, "fail" for one that ends this call, and "stop" for
    one that ends the run. `wait` is the pause in seconds that the server asked for. `unreachable`
    means that no connection could be made.
    """

    action: Literal["retry", "fail", "stop"]
    message: str
    status: int | None = None
    wait: float | None = None
    unreachable: bool = False

    @classmethod
    def from_response(cls, status: int, headers: Mapping[str, str], error: Any) -> "Fault":
        """Classify an error response. `error` is its JSON error object, or its text."""
        details = _as_dict(error)
        code = str(details.get("code"))
        if status == 200:
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        error_text = details.get("message") or details.get("detail") or error
        message = f"HTTP {status}: {' '.join(str(error_text).split())}"
        if isinstance(param := details.get("param"), str) and param not in message:
            message += f" ({param})"
        # OpenRouter's own message says only that the provider failed.
        if raw := _as_dict(details.get("metadata")).get("raw"):
            message += f" ({' '.join(str(raw).split())})"
        all_details = f"{message} {code} {details.get('type')} {details.get('details')}"
        wait = _requested_wait(headers, all_details)
        provider_headers = _as_dict(_as_dict(details.get("metadata")).get("headers"))
        reset = _number(provider_headers.get("X-RateLimit-Reset"))
        until_reset = None if reset is None else max(0.0, reset / 1000 - time.time())
        if code in ("invalid_api_key", "insufficient_quota"):
            return cls("stop", message, 401 if code == "invalid_api_key" else 402)
        if status == 400 and re.search(r"API_KEY_INVALID|API key not valid", all_details):
            return cls("stop", message, 401)
        if status == 400 and "credit balance is too low" in message:
            return cls("stop", message, 402)
        if status == 429 and (
            _QUOTA_SPENT.search(all_details) or (until_reset or 0) > 5 * MAX_WAIT_SECONDS
        ):
            return cls("stop", message, status)
        if status in (401, 404) or 300 <= status < 400 or (status == 402 and wait is None):
            return cls("stop", message, status)
        # llama.cpp reports a prompt that is too long as 400 or as 500.
        transient = status in (402, 408, 409, 429) or (
            status >= 500 and not _CONTEXT_OVERFLOW.search(all_details)
        )
        return cls(
            "retry" if transient else "fail", message, status, until_reset if wait is None else wait
        )


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError):
        return None


def _requested_wait(headers: Mapping[str, str], error_text: str) -> float | None:
    """Return the seconds to wait, from a header or from words such as "retry in 1m5s"."""
    lowercase_headers = {name.lower(): value for name, value in headers.items()}
    if (milliseconds := _number(lowercase_headers.get("retry-after-ms"))) is not None:
        return max(0.0, milliseconds / 1000)
    if (seconds := _retry_after(lowercase_headers.get("retry-after"))) is not None:
        return seconds
    match = _WAIT.search(error_text)
    parts = _DURATION.findall(match[1].split(". ")[0]) if match else []
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts) if parts else None


def _retry_after(value: str | None) -> float | None:
    """Return the seconds to wait, from a number of seconds or an HTTP date."""
    seconds = _number(value)
    if value and seconds is None:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return None if seconds is None else max(0.0, seconds)


def without_key(reply: Completion, key: str) -> Completion:
    """Return the reply with the key masked wherever the server or the model repeated it."""
    if len(key) < _MIN_KEY_LENGTH:
        return reply

    def clean(text: str) -> str:
        # A tool's arguments are JSON, which may escape a slash.
        return text.replace(key, _MASK).replace(key.replace("/", "\\/"), _MASK)

    tokens = list(reply.logprobs)
    text_of_tokens = "".join(entry.token for entry in tokens)
    ends = list(accumulate(len(entry.token) for entry in tokens))
    start = text_of_tokens.find(key)
    while start >= 0:
        for index, (entry, end) in enumerate(zip(reply.logprobs, ends, strict=True)):
            if end > start and end - len(entry.token) < start + len(key):
                tokens[index] = attrs.evolve(entry, token=_MASK)
        start = text_of_tokens.find(key, start + len(key))
    return attrs.evolve(
        reply,
        text=clean(reply.text),
        reasoning=clean(reply.reasoning),
        finish_reason=clean(reply.finish_reason),
        tool_calls=[
            attrs.evolve(call, **{name: clean(text) for name, text in attrs.asdict(call).items()})
            for call in reply.tool_calls
        ],
        logprobs=tokens,
    )
