"""Adapting requests to what a server accepts, as learned from its errors and replies."""

import logging
import re
from typing import Any

from reasonlab.core import Completion, Request, RunStopped, spoken
from reasonlab.plugins.openai.options import DEFAULT_LIMIT, THINKING_LIMIT, OpenAIOptions
from reasonlab.plugins.openai.replies import AT_LIMIT
from reasonlab.plugins.openai.responses import as_responses_request
from reasonlab.plugins.toolkit.servers import Fault

log = logging.getLogger("reasonlab")

Body = dict[str, Any]

_REFUSAL = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|permitted|allowed|forbidden|cannot|invalid|"
    r"deprecated|only|must be|not enabled|not available",
    re.IGNORECASE,
)
_ABOUT_LENGTH = re.compile(r"tokens|context|length", re.IGNORECASE)
# A lower limit on the reply cannot help if the prompt alone does not fit.
_PROMPT_TOO_LONG = re.compile(
    r"(?:prompt|input|string) (?:is )?too long|messages resulted in|input tokens? (?:count )?"
    r"(?:\(\d+\) )?exceeds?|exceeds the available context size",
    re.IGNORECASE,
)
# The effect of omitting each field. If an error names several, the first is omitted.
_EFFECT_OF_OMITTING = {
    "seed": "Samples cannot be reproduced, except from the cache.",
    "top_p": "That changes nothing here.",
    "temperature": "The model samples in its own way, so each seed gets a reply of its own.",
    "logprobs": "No confidence can be read from its tokens.",
    "response_format": "Verdicts are read from the text of its replies.",
}
_ABOUT_SCHEMA = re.compile(
    r"response[_ ]?format|json[_ ]?(?:schema|mode)|structured[_ ]output|grammar|text\.format",
    re.IGNORECASE,
)
_WANTS_RESPONSES = re.compile(r"/responses\b|responses (?:API|endpoint)", re.IGNORECASE)
_REFUSES_SUMMARIES = re.compile(r"""reasoning[. ]summar|['"(]reasoning['")]""", re.IGNORECASE)
# OpenAI's reasoning models may report a truncated reply as an error.
_TRUNCATED = re.compile(r"could not finish the message because max_tokens", re.IGNORECASE)
_CHAT_PATH, _RESPONSES_PATH = "/chat/completions", "/responses"


def used_up_by_thinking(reply: Completion) -> bool:
    """Return whether a reply hit its token limit after thinking, whether shown or withheld."""
    if not reply.truncated or reply.finish_reason not in ("", *AT_LIMIT):
        return False
    channels = [channel for channel, _ in reply.parts]
    return bool(reply.thinking_tokens) or "thinking" in channels or not channels


class Dialect:
    """What one server accepts. Cache keys use the original request, so this never affects them."""

    def __init__(self, options: OpenAIOptions) -> None:
        self._options = options
        self._dropped: set[str] = set()
        self._uses_max_completion_tokens = False
        self._gives_summaries = True
        self.uses_responses = options.api == "responses"
        self.thinks = False

    @property
    def samples_unasked(self) -> bool:
        return "temperature" in self._dropped

    def route(self, sent: Body) -> tuple[str, Body]:
        """Return the path to which a fitted body is sent, and the body in that API's layout."""
        if self.uses_responses:
            return _RESPONSES_PATH, as_responses_request(sent, self._gives_summaries)
        return _CHAT_PATH, sent

    def learn_route(self, routed: Body, fault: Fault) -> bool:
        """Record a server's demand for another API or for no summary, and return whether it was."""
        if fault.status not in (400, 404, 405, 422):
            return False
        if "input" not in routed:
            if self._options.api != "auto" or not _WANTS_RESPONSES.search(fault.message):
                return False
            if not self.uses_responses:
                log.info("Model %r needs the Responses API, so that is used.", self._options.model)
            self.uses_responses = True
            return True
        chosen = self._options.extra.get("reasoning") or {}
        is_ours = "summary" in routed.get("reasoning", {}) and "summary" not in chosen
        if not (is_ours and _REFUSES_SUMMARIES.search(fault.message)):
            return False
        self._gives_summaries = False
        return True

    def fit(self, body: Body, limit: int) -> Body:
        """Return the body to send. A field that `extra` sets to null is omitted."""
        extra = self._options.extra
        sent = body | {
            "max_tokens": limit,
            "messages": list(map(_without_channels, body["messages"])),
        }
        sent |= extra
        if self._uses_max_completion_tokens:
            sent.setdefault("max_completion_tokens", sent.pop("max_tokens"))
        return {
            field: value
            for field, value in sent.items()
            if value is not None and field not in self._dropped
        }

    def learn(self, sent: Body, fault: Fault) -> bool:
        """Record a field that the server refused, and return whether to send the call again."""
        # Some servers answer 500 when they cannot compile a schema.
        refuses_schema = fault.status in (400, 422, 500, 501) and _ABOUT_SCHEMA.search(
            fault.message
        )
        if refuses_schema and self._has_own_schema(sent):
            self.drop_schema()
            return True
        if fault.status not in (400, 403, 422):
            return False
        if "max_tokens" in sent and "max_completion_tokens" in fault.message:
            # A complaint about the limit's size may name both fields too.
            if re.search(r"too large|context", fault.message):
                return False
            self._uses_max_completion_tokens = True
        elif field := self._refused_field(sent, fault.message):
            self._drop(field, sent)
        else:
            return False
        # Only OpenAI's reasoning models refuse both of these.
        if (self._uses_max_completion_tokens or self.uses_responses) and self.samples_unasked:
            self.expect_thinking()
        return True

    def may_refuse_schema(self, sent: Body, fault: Fault) -> bool:
        """Return whether an error that names no field could be a refusal of the reply's schema."""
        # OpenRouter answers 404 when the pinned provider lacks one of a request's parameters.
        statuses = (400, 404, 422) if self._options.provider else (400, 422)
        about_length = _PROMPT_TOO_LONG.search(fault.message) or is_about_length(fault)
        return self._has_own_schema(sent) and fault.status in statuses and not about_length

    def drop_schema(self) -> None:
        self._drop("response_format", {})

    def _has_own_schema(self, sent: Body) -> bool:
        return "response_format" in sent and "response_format" not in self._options.extra

    def expect_thinking(self) -> None:
        if not self.thinks and self._options.limit_is_unset(Request("")):
            log.warning(
                "Model %r thinks before it answers, so a reply may take up to %s tokens, not %s. "
                "Set max_tokens to choose the limit.",
                self._options.model,
                f"{THINKING_LIMIT:,}",
                f"{DEFAULT_LIMIT:,}",
            )
        self.thinks = True

    def _refused_field(self, sent: Body, message: str) -> str | None:
        if not _REFUSAL.search(message):
            return None
        optional = (
            field
            for field in _EFFECT_OF_OMITTING
            if field in sent and field not in self._options.extra
        )
        return next(
            (field for field in optional if re.search(rf"\b{field}\b", message, re.I)), None
        )

    def _drop(self, field: str, sent: Body) -> None:
        options = self._options
        changes_results = {
            "temperature": bool(options.temperature) and options.temperature != 1,
            "top_p": options.top_p != 1 and sent.get("temperature") != 0,
        }
        if changes_results.get(field):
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
                "Model %r refuses %s, so it is left out. %s",
                options.model,
                field,
                _EFFECT_OF_OMITTING[field],
            )


def as_truncated_reply(sent: Body, fault: Fault) -> Completion | None:
    """Return an empty, truncated reply if that is what the error means. It was paid for in full."""
    if not _TRUNCATED.search(fault.message):
        return None
    limit = sent.get("max_completion_tokens") or sent.get("max_tokens") or 0
    return Completion(truncated=True, finish_reason="length", completion_tokens=limit)


def is_about_length(fault: Fault) -> bool:
    """Return whether a lower limit on the reply's tokens might be accepted."""
    if _PROMPT_TOO_LONG.search(fault.message):
        return False
    return fault.action == "fail" and bool(_ABOUT_LENGTH.search(fault.message))


def _without_channels(message: Body) -> Body:
    """Remove channel tokens from a reply, since gpt-oss's chat template rejects them."""
    content = message["content"]
    if message["role"] == "assistant" and isinstance(content, str) and "<|channel|>" in content:
        return message | {"content": spoken(content)}
    return message
