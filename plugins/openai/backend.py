"""The `openai` backend. aiohttp is imported at the first request."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from reasonlab.core import Completion, Feed, Request, complete_by_stream
from reasonlab.plugins.openai.dialect import used_up_by_thinking
from reasonlab.plugins.openai.options import DEFAULT_LIMIT, OpenAIOptions
from reasonlab.plugins.toolkit.servers import without_key

if TYPE_CHECKING:
    from reasonlab.plugins.openai.client import Client


@attrs.frozen
class OpenAI(OpenAIOptions):
    """A model behind an OpenAI-compatible server: OpenRouter, vLLM, Ollama, llama.cpp and others.

    The key is read from OPENAI_API_KEY (first from OPENROUTER_API_KEY, for OpenRouter), and is
    never stored. Transient errors are retried; a bad key or an empty account stops the run.
    """

    name = "openai"
    libraries = ("aiohttp",)
    served = True
    takes_tools = True

    @cached_property
    def _client(self) -> "Client":
        from reasonlab.plugins.openai.client import Client

        return Client(self)

    def cache_key(self, request: Request) -> list[Any]:
        key = [self.base_url, self._client.served_model, self.body(request)]
        if self.api == "responses":
            key.append(self.api)
        # A reply cached without the continuation check may be a new turn, so the keys differ.
        return [*key, "continued"] if request.must_continue else key

    def accepts_cached(self, request: Request, reply: Completion) -> bool:
        if without_key(reply, self.key) != reply:
            return False
        # An unset max_tokens has the same cache key as an explicit 1024, but only the unset limit
        # is raised for a model that thinks.
        exceeds_default = reply.completion_tokens > DEFAULT_LIMIT
        if self.limit_is_unset(request):
            return exceeds_default or not used_up_by_thinking(reply)
        body = self.body(request)
        return not (
            exceeds_default
            and body.get("max_completion_tokens", body["max_tokens"]) == DEFAULT_LIMIT
        )

    def uses_seed(self, request: Request) -> bool:
        return "seed" in self.body(request)

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        return complete_by_stream(self, requests)

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        return self._client.stream(feed)
