"""A reward model behind a server, as a backend whose reply is its step scores in JSON."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from reasonlab.core import BaseBackend, Completion, Request, RunStopped
from reasonlab.plugins.prm.layouts import BAD, GOOD, joined
from reasonlab.plugins.toolkit.servers import Fault

if TYPE_CHECKING:
    from reasonlab.plugins.toolkit.sessions import Session

_RETRIES = 3
_TIMEOUT_SECONDS = 300
_CONCURRENCY = 8
_PATHS = {"separator": "/pooling", "chat": "/v1/chat/completions", "tags": "/v1/completions"}
_ONE_TOKEN = {"max_tokens": 1, "temperature": 0}
_TOP_TOKENS = 20
_CONTEXT_OVERFLOW = ("context length", "maximum context", "too long")


@attrs.frozen
class ServedModel(BaseBackend):
    name = "prm"
    served = True

    model: str
    layout: str
    base_url: str
    api_key_env: str | None

    def cache_key(self, request: Request) -> list[Any]:
        return [self.base_url, self.model, self.layout]

    def uses_seed(self, request: Request) -> bool:
        return False

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        import asyncio

        from reasonlab.plugins.toolkit.sessions import Session

        slots = asyncio.Semaphore(_CONCURRENCY)

        async def call(request: Request) -> Completion:
            async with slots:
                return await self._call(session, request)

        async def call_all() -> list[Completion]:
            return await asyncio.gather(*map(call, requests))

        key = os.environ.get(self.api_key_env or "", "").strip()
        with Session(self._root, key) as session:
            return session.submit(call_all()).result()

    @property
    def _root(self) -> str:
        """The server's address without /v1, since vLLM serves /pooling outside it."""
        return self.base_url.rstrip("/").removesuffix("/v1")

    async def _call(self, session: "Session", request: Request) -> Completion:
        body: dict[str, Any] = {"model": self.model}
        if self.layout == "tags":
            body |= {"prompt": joined(request.messages), **_ONE_TOKEN, "logprobs": _TOP_TOKENS}
        else:
            body["messages"] = [message.to_openai() for message in request.messages]
        if self.layout == "chat":
            body |= {**_ONE_TOKEN, "logprobs": True, "top_logprobs": _TOP_TOKENS}
        path = _PATHS[self.layout]

        async def attempt() -> Completion | Fault:
            response = await session.send(path, body, _TIMEOUT_SECONDS)
            return response if isinstance(response, Fault) else self._read(*response)

        result: Completion | Fault = await session.retry(attempt, _RETRIES)
        if isinstance(result, Completion):
            return result
        if result.action == "stop" or result.status == 403:
            raise RunStopped(f"{self._root}{path} refused model {self.model!r} ({result.message}).")
        if result.status and any(phrase in result.message for phrase in _CONTEXT_OVERFLOW):
            return Completion("The trace is longer than the model's context.", truncated=True)
        return Completion(error=result.message)

    def _read(self, status: int, headers: Mapping[str, str], data: bytes) -> Completion | Fault:
        text = data.decode(errors="replace")
        if status != 200:
            return Fault.from_response(status, headers, text)
        try:
            reply = json.loads(data)
            scores = (
                _pooled_scores(reply)
                if self.layout == "separator"
                else [_probability_of_good(reply["choices"][0])]
            )
            return Completion(json.dumps(scores, allow_nan=False))
        except (ValueError, LookupError, TypeError, ArithmeticError):
            return Fault("fail", f"the reply holds no scores: {text}")


def _pooled_scores(reply: Any) -> list[float]:
    """Return the step scores from vLLM's (bad, good) pairs, which are probabilities or logits."""
    return [
        good if 0 <= good <= 1 and abs(bad + good - 1) < 0.02 else 1 / (1 + math.exp(bad - good))
        for bad, good in reply["data"][0]["data"]
    ]


def _probability_of_good(choice: Any) -> float:
    logprobs = choice.get("logprobs") or {}
    # The chat API lists a token's alternatives, and the completions API maps them.
    listed = (logprobs.get("content") or [{}])[0].get("top_logprobs") or ()
    alternatives = [(entry["token"], entry["logprob"]) for entry in listed]
    alternatives += (logprobs.get("top_logprobs") or [{}])[0].items()
    weights = dict.fromkeys((GOOD, BAD), 0.0)
    for token, logprob in alternatives:
        if (sign := token.strip().lstrip("▁")) in weights:
            weights[sign] += math.exp(logprob)
    if not any(weights.values()):
        # Without log-probabilities, use the sign that the model wrote.
        text = choice["text"] if "text" in choice else choice["message"]["content"]
        return {GOOD: 1.0, BAD: 0.0}[text.strip()[:1]]
    return weights[GOOD] / sum(weights.values())
