"""Calls to a model: requests, completions, and the protocols of a backend."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from collections.abc import Generator as Coroutine
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import attrs

from reasonlab.core.api.thinking import split_thinking

T = TypeVar("T")
Role = Literal["system", "user", "assistant", "tool"]
Channel = Literal["thinking", "reply", "tool_call", "tool_result"]
"""The part of a conversation that a step comes from. The model wrote all but `tool_result`."""


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


@attrs.frozen
class ToolCall:
    """A model's call of a tool. `arguments` is the text that it wrote, which is usually JSON.

    `extra_content` is JSON that the server attached to the call, and needs back with it.
    """

    name: str
    arguments: str
    id: str = ""
    extra_content: str = attrs.field(default="", kw_only=True)

    def to_json(self) -> dict[str, Any]:
        row = {"name": self.name, "arguments": self.arguments, "id": self.id}
        return row | {"extra_content": self.extra_content} if self.extra_content else row

    def to_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": self.arguments}
        row = {"id": self.id, "type": "function", "function": function}
        return (
            row | {"extra_content": json.loads(self.extra_content)} if self.extra_content else row
        )

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@attrs.frozen
class Logprob:
    """A token of a reply, and the natural logarithm of its probability."""

    token: str
    logprob: float


@attrs.frozen
class Message:
    """A turn of a conversation. A "tool" turn holds the result of the call `tool_call_id`.

    `is_error` is true if a log marks that call as failed.
    """

    role: Role
    content: str
    reasoning: str = attrs.field(default="", kw_only=True)
    tool_calls: tuple[ToolCall, ...] = attrs.field(default=(), converter=as_tuple, kw_only=True)
    tool_call_id: str = attrs.field(default="", kw_only=True)
    is_error: bool = attrs.field(default=False, kw_only=True)

    def to_json(self) -> dict[str, Any]:
        """Return the role, the content, and any other field that is set."""
        row: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.reasoning:
            row["reasoning"] = self.reasoning
        if self.tool_calls:
            row["tool_calls"] = [call.to_json() for call in self.tool_calls]
        if self.tool_call_id:
            row["tool_call_id"] = self.tool_call_id
        if self.is_error:
            row["is_error"] = True
        return row

    def to_openai(self) -> dict[str, Any]:
        """Return the message in the layout of OpenAI's chat API, which chat templates also use."""
        row: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.tool_calls:
            row["tool_calls"] = [call.to_openai() for call in self.tool_calls]
        if self.tool_call_id:
            row["tool_call_id"] = self.tool_call_id
        return row


def arguments_text(arguments: object) -> str:
    """Return a tool call's arguments as text, whether they came as text or as an object."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments, ensure_ascii=False, default=str)


def _as_messages(messages: str | tuple[Message, ...] | list[Message]) -> tuple[Message, ...]:
    return (Message("user", messages),) if isinstance(messages, str) else tuple(messages)


@attrs.frozen
class Request:
    """One call to a model.

    A plain string is one user message. If the last message is the assistant's, it is a prefill: the
    model continues it, and the reply holds only the continuation.

    `temperature` and `max_tokens` override the model's settings. `sample` distinguishes repeated
    samples of one prompt. A judge names its `model`; an intervention leaves that to the cell. The
    pipeline fills in `seed`. A dry run uses `stand_in`, if set, as the reply.

    `logprobs` asks for the log-probability of each token of the reply. `tools` offers functions,
    each as {"name", "description", "parameters"}. Without `tools`, tool calls and results are sent
    as plain text, and a "tool" turn reaches the model as a user turn.

    If a server does not support prefill, the prompt asks the model to continue instead.
    `must_continue` forbids that fallback, and the reply is then marked `unsupported`.

    `reply_schema` is a JSON schema for the reply. A backend may ignore it, so the prompt should ask
    for the same layout, and the reply must still be checked.
    """

    messages: tuple[Message, ...] = attrs.field(converter=_as_messages)
    temperature: float | None = None
    max_tokens: int | None = None
    sample: int = 0
    model: "Backend | None" = None
    seed: int = 0
    stand_in: str | None = None
    logprobs: bool = attrs.field(default=False, kw_only=True)
    tools: tuple[Mapping[str, Any], ...] = attrs.field(default=(), converter=as_tuple, kw_only=True)
    must_continue: bool = attrs.field(default=False, kw_only=True)
    reply_schema: Mapping[str, Any] | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Completion:
    """A model's reply. `reasoning` is thinking that was returned separately from `text`.

    `finish_reason` is "refusal", or else the server's reason why it was `truncated`.
    `thinking_tokens` and `cached_tokens` are the server's counts of the reply's tokens that were
    thinking, and of the prompt's that it had cached. `unsupported` marks a permanent `error`: the
    backend lacks a feature that the request requires. Such a reply is passed to the plugin that
    made the request. `sampled` marks a reply from a model that refused to decode greedily, so that
    other seeds do not share it.
    """

    text: str = ""
    reasoning: str = ""
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    error: str | None = None
    tool_calls: tuple[ToolCall, ...] = attrs.field(default=(), converter=as_tuple, kw_only=True)
    logprobs: tuple[Logprob, ...] = attrs.field(default=(), converter=as_tuple, kw_only=True)
    finish_reason: str = attrs.field(default="", kw_only=True)
    thinking_tokens: int = attrs.field(default=0, kw_only=True)
    unsupported: bool = attrs.field(default=False, kw_only=True)
    cached_tokens: int = attrs.field(default=0, kw_only=True)
    sampled: bool = attrs.field(default=False, kw_only=True)

    @property
    def full_text(self) -> str:
        """Everything the model wrote, with separate thinking put first in a think block."""
        return f"<think>{self.reasoning}</think>\n{self.text}" if self.reasoning else self.text

    @property
    def parts(self) -> list[tuple[Channel, str]]:
        """The thinking and the reply in order, whether thinking came separately or in tags."""
        pieces = [(True, text) for _, text in split_thinking(self.reasoning) if self.reasoning]
        pieces += split_thinking(self.text)
        return [("thinking" if thinking else "reply", text) for thinking, text in pieces]

    @property
    def message(self) -> Message:
        """This reply as an assistant turn, for continuing the conversation."""
        return Message("assistant", self.text, reasoning=self.reasoning, tool_calls=self.tool_calls)

    def channels_of(self, steps: Sequence[str]) -> tuple[Channel, ...]:
        """Return the channel of each step. The steps must come from this reply, in order."""
        parts = self.parts
        if all(channel == "reply" for channel, _ in parts):
            return as_tuple(["reply"] * len(steps))
        channels: list[Channel] = []
        current = offset = 0
        for step in steps:
            first_line = step.strip().partition("\n")[0].strip()
            for candidate in range(current, len(parts)):
                _, text = parts[candidate]
                position = text.find(first_line, offset if candidate == current else 0)
                if position >= 0:
                    current, offset = candidate, position + len(first_line)
                    break
            channels.append(parts[current][0])
        return tuple(channels)


Conversation = Coroutine[Request | Sequence[Request], Any, T]
"""Yield a request to get its completion, or a list of requests to get a list. Return a T."""


class Backend(Protocol):
    """A model. `BaseBackend` has its optional members."""

    @property
    def name(self) -> str: ...

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        """Return a completion for each request, in order. A failed call sets its `error`."""


Feed = Callable[[int], list[tuple[Any, Request]]]
"""Takes a count, and returns up to that many (ticket, request) pairs.

More requests may become available after each reply. In a run it also has a method
`charge(calls, tokens=0)`, which counts a backend's own extra calls towards the run's limits. That
may be called from any thread, and raises `RunStopped` if the limits do not allow the calls.
"""


@runtime_checkable
class Streaming(Protocol):
    """A backend that takes new requests while earlier ones are still running."""

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        """Yield (ticket, completion) in any order, until nothing runs and the feed is empty."""


@runtime_checkable
class Cacheable(Protocol):
    """A backend whose replies are kept in the call cache."""

    def cache_key(self, request: Request) -> Any:
        """Return a JSON value for the weights and settings that the reply depends on."""


@runtime_checkable
class Settling(Protocol):
    """A backend with an option, such as `auto`, whose meaning depends on the machine."""

    def settle(self, recorded: Mapping[str, Any] | None) -> Mapping[str, Any]:
        """Resolve the machine-dependent options, and return the choices as JSON for spec.json.

        The backend must keep using these choices. `recorded` is None in a new run. In a resumed run
        it is what this method returned before, which should be chosen again. It is empty if the run
        recorded no choices.
        """
