"""The `openai` backend's options, and the body of a request."""

import os
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

import attrs

from reasonlab.core import Access, InputError, Request, about, host_of, within

DEFAULT_URL = "https://api.openai.com/v1"
_KEY_VARIABLES = {"api.openai.com": "OPENAI_API_KEY", "openrouter.ai": "OPENROUTER_API_KEY"}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CONTINUE_PROMPT = (
    "Go on from exactly where you stopped. Do not repeat or change what you have written."
)
_RESERVED_FIELDS = ("model", "messages", "stream", "n", "api_key")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class _Unset(int):
    """A default that is stored as a plain number, but is distinguishable from an explicit value."""


DEFAULT_LIMIT = _Unset(1024)
THINKING_LIMIT = 25_000
"""The number of tokens that OpenAI advises reserving for a reasoning model."""


def _base_url(url: str) -> str:
    url, _, query = url.strip().partition("?")
    url = url.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    parts = urlsplit(url)
    names = [name for name, _ in parse_qsl(query, keep_blank_values=True)]
    if parts.username or parts.password or (query and names != ["api-version"]):
        raise ValueError(
            "base_url is stored with the run, so it cannot hold a user, a password or a query "
            "other than api-version. Put the key in OPENAI_API_KEY"
        )
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"base_url must look like http://127.0.0.1:8080/v1, but is {url!r}")
    return f"{url}?{query}" if query else url


def _is_variable(_: Any, field: Any, name: str | None) -> None:
    if name is not None and not name.isidentifier():
        raise ValueError(f"{field.name} takes the name of an environment variable, not a key")


def _is_extra(_: Any, field: Any, extra: dict[str, Any]) -> None:
    if reserved := [name for name in _RESERVED_FIELDS if name in extra]:
        raise ValueError(f"{field.name} cannot set {reserved[0]!r}")


@attrs.frozen
class OpenAIOptions:
    model: str = attrs.field(metadata=about("The model's name on the server."))
    base_url: str = attrs.field(
        factory=lambda: os.environ.get("OPENAI_BASE_URL") or DEFAULT_URL,
        converter=_base_url,
        metadata=about("The server's address, up to /v1. OPENAI_BASE_URL sets the default."),
    )
    max_tokens: int = attrs.field(
        default=DEFAULT_LIMIT,
        validator=within(1),
        metadata=about("Maximum reply tokens, with thinking. If unset, thinking gets 25,000."),
    )
    temperature: float | None = attrs.field(
        default=0.0,
        validator=within(0),
        metadata=about("0 is greedy. `none` sends no sampling settings, as some models require."),
    )
    top_p: float = attrs.field(
        default=1.0,
        validator=within(0, 1, open_low=True),
        metadata=about("Sample from the likeliest tokens with this total probability."),
    )
    system: str | None = attrs.field(default=None, metadata=about("A system message."))
    prefill: bool = attrs.field(
        default=False,
        metadata=about(
            "Send a plugin's partial reply as a prefill, instead of asking the model to continue "
            "it. `faithfulness` always does."
        ),
    )
    provider: str | None = attrs.field(
        default=None, metadata=about("On OpenRouter: use this provider and no other.")
    )
    extra: dict[str, Any] = attrs.field(
        factory=dict,
        validator=_is_extra,
        metadata=about(
            'More fields for each request, such as {"reasoning_effort":"low"}. null removes one.'
        ),
    )
    concurrency: int = attrs.field(
        default=8,
        validator=within(1),
        metadata=about("Maximum concurrent calls.", affects="nothing"),
    )
    retries: int = attrs.field(
        default=5,
        validator=within(0),
        metadata=about("Retries after a transient error.", affects="nothing"),
    )
    timeout: float = attrs.field(
        default=600.0,
        validator=within(0, open_low=True),
        metadata=about("Time limit for one attempt, in seconds.", affects="nothing"),
    )
    api_key_env: str | None = attrs.field(
        default=None,
        validator=_is_variable,
        metadata=about("Read the key from this environment variable.", affects="nothing"),
    )
    api_key: str | None = attrs.field(
        default=None,
        repr=False,
        metadata=about("The key itself, for use from Python. It is never stored.", secret=True),
    )
    api: Literal["auto", "chat", "responses"] = attrs.field(
        default="auto",
        metadata=about(
            "`responses` is OpenAI's Responses API, which gives summaries of the thinking. `auto` "
            "uses `chat` unless the server asks for the other.",
            added=True,
        ),
    )

    @property
    def key_variable(self) -> str:
        default_variable = _KEY_VARIABLES.get(
            urlsplit(self.base_url).hostname or "", "OPENAI_API_KEY"
        )
        return self.api_key_env or default_variable

    @property
    def key(self) -> str:
        fallback = None if self.api_key_env else os.environ.get("OPENAI_API_KEY")
        return (self.api_key or os.environ.get(self.key_variable) or fallback or "").strip()

    def accesses(self) -> list[Access]:
        names = [self.key_variable] if self.api_key_env else [self.key_variable, "OPENAI_API_KEY"]
        # A variable that the spec chose is reported even if it is not set.
        variable_sent = next(
            (name for name in names if os.environ.get(name)), self.api_key_env or ""
        )
        host, address = urlsplit(self.base_url).hostname or "", host_of(self.base_url)
        is_users_server = host in _LOOPBACK or address == host_of(
            os.environ.get("OPENAI_BASE_URL", "")
        )
        familiar = (is_users_server and variable_sent == "OPENAI_API_KEY") or (
            _KEY_VARIABLES.get(host) == variable_sent and address.startswith("https:")
        )
        return [
            Access(host=address, variable="" if self.api_key else variable_sent, familiar=familiar)
        ]

    def check(self) -> None:
        if not self.key and (
            self.api_key_env or urlsplit(self.base_url).hostname in _KEY_VARIABLES
        ):
            variable = (
                "the variable that api_key_env names" if self.api_key_env else self.key_variable
            )
            raise InputError(
                f"Model {self.model!r} at {self.base_url} needs a key. Set {variable}, or give "
                "your own server's address, as in base_url=http://127.0.0.1:8080/v1."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"The key in {self.key_variable} must be printable ASCII.")

    def limit_is_unset(self, request: Request) -> bool:
        """Return whether no token limit was set, so it may be raised for a model that thinks."""
        in_extra = self.extra.keys() & _LIMIT_FIELDS
        return isinstance(self.max_tokens, _Unset) and not request.max_tokens and not in_extra

    def continues(self, request: Request) -> bool:
        """Return whether the request's last message is sent as a prefill."""
        return request.messages[-1].role == "assistant" and (self.prefill or request.must_continue)

    def body(self, request: Request) -> dict[str, Any]:
        """Return the request's body as it is cached, before `Dialect` adapts it to the server."""
        messages = [turn.to_openai() for turn in request.messages]
        if self.system and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": self.system})
        if messages[-1]["role"] == "assistant" and not self.continues(request):
            messages.append({"role": "user", "content": _CONTINUE_PROMPT})
        # Use `max_tokens`, because Ollama silently ignores `max_completion_tokens`.
        body: dict[str, Any] = {
            "model": self.model,
            "messages": messages,
            "max_tokens": request.max_tokens or self.max_tokens,
        }
        # Servers have different sampling defaults, so these values are always sent.
        if self.temperature is not None:
            temperature = self.temperature if request.temperature is None else request.temperature
            body |= {"temperature": temperature, "top_p": self.top_p}
        if self.extra.get("temperature", body.get("temperature")) != 0:
            body["seed"] = request.seed % 2**31
        if request.tools:
            body["tools"] = [{"type": "function", "function": dict(tool)} for tool in request.tools]
        if request.reply_schema:
            schema = {"name": "reply", "strict": True, "schema": dict(request.reply_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs:
            body["logprobs"] = True
        if self.provider:
            pinned = {
                "order": [self.provider],
                "allow_fallbacks": False,
                "require_parameters": True,
            }
            body["provider"] = pinned
        return body | self.extra
