"""Fitting a request to what one server takes, as learned from its refusals and its replies."""

import logging
import re
from typing import Any

from reasonlab.core import Completion, Request, RunStopped, spoken
from reasonlab.plugins.openai.options import DEFAULT_LIMIT, THINKING_LIMIT, OpenAIOptions
from reasonlab.plugins.openai.replies import AT_LIMIT
from reasonlab.plugins.toolkit.servers import Fault

log = logging.getLogger("reasonlab")

Body = dict[str, Any]

_REFUSES = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|permitted|allowed|forbidden|cannot|invalid|"
    r"deprecated|only|must be|not enabled|not available",
    re.IGNORECASE,
)
_ABOUT_LENGTH = re.compile(r"tokens|context|length", re.IGNORECASE)
# What follows from leaving each field out. If a refusal names several, the first one goes.
_WITHOUT = {
    "seed": "Samples cannot be drawn again alike, except from the cache.",
    "top_p": "That changes nothing here.",
    "temperature": "The model samples in its own way, so replies are not greedy.",
    "logprobs": "No confidence can be read from its tokens.",
}


def used_up_by_thinking(reply: Completion) -> bool:
    """Whether a reply hit its limit after spending some of it on thinking, shown or withheld."""
    if not reply.truncated or reply.finish_reason not in ("", *AT_LIMIT):
        return False
    channels = [channel for channel, _ in reply.parts]
    return bool(reply.thinking_tokens) or "thinking" in channels or not channels


class Dialect:
    """Cache keys hold a request as it was asked, so they do not depend on what is learned here."""

    def __init__(self, options: OpenAIOptions) -> None:
        self._options = options
        self._dropped: set[str] = set()
        self._newer_name = False
        self.thinks = False

    def fit(self, body: Body, limit: int) -> Body:
        """What is sent. A field that `extra` sets to null is left out."""
        extra = self._options.extra
        sent = body | {"max_tokens": limit, "messages": list(map(_sendable, body["messages"]))}
        sent |= extra
        if self._newer_name:
            sent.setdefault("max_completion_tokens", sent.pop("max_tokens"))
        return {k: v for k, v in sent.items() if v is not None and k not in self._dropped}

    def learn(self, sent: Body, fault: Fault) -> bool:
        """Take note of a refused field. True if the call is worth making again without it."""
        if fault.status not in (400, 422):
            return False
        if "max_tokens" in sent and "max_completion_tokens" in fault.message:
            # A complaint about the limit's size may name both fields too.
            if re.search(r"too large|context", fault.message):
                return False
            self._newer_name = True
        elif field := self._refused(sent, fault.message):
            self._drop(field, sent)
        else:
            return False
        # Only OpenAI's reasoning models refuse both of these.
        if self._newer_name and "temperature" in self._dropped:
            self.expect_thinking()
        return True

    def expect_thinking(self) -> None:
        if not self.thinks and self._options.limit_is_open(Request("")):
            log.warning(
                "Model %r thinks before it answers, so a reply may take up to %s tokens, not %s. "
                "Set max_tokens to choose the limit.",
                self._options.model,
                f"{THINKING_LIMIT:,}",
                f"{DEFAULT_LIMIT:,}",
            )
        self.thinks = True

    def _refused(self, sent: Body, message: str) -> str | None:
        if not _REFUSES.search(message):
            return None
        ours = (field for field in _WITHOUT if field in sent and field not in self._options.extra)
        return next((field for field in ours if re.search(rf"\b{field}\b", message, re.I)), None)

    def _drop(self, field: str, sent: Body) -> None:
        options = self._options
        matters = {
            "temperature": bool(options.temperature) and options.temperature != 1,
            "top_p": options.top_p != 1 and sent.get("temperature") != 0,
        }
        if matters.get(field):
            remedy = (
                "Use temperature=none."
                if field == "temperature"
                else 'Leave top_p out, or keep it alone with extra={"temperature":null}.'
            )
            raise RunStopped(
                f"Model {options.model!r} refuses {field}={sent[field]} as it was sent, and would "
                f"give other results without it. {remedy}"
            )
        if field not in self._dropped:
            self._dropped.add(field)
            log.warning(
                "Model %r refuses %s, so it is left out. %s", options.model, field, _WITHOUT[field]
            )


def is_about_length(fault: Fault) -> bool:
    return fault.action == "fail" and bool(_ABOUT_LENGTH.search(fault.message))


def _sendable(message: Body) -> Body:
    """gpt-oss's chat template raises an error if its channel tokens come back as content."""
    content = message["content"]
    if message["role"] == "assistant" and isinstance(content, str) and "<|channel|>" in content:
        return message | {"content": spoken(content)}
    return message
