"""A reward model behind a server, as a backend whose reply is its step scores in JSON."""

import json
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs

from reasonlab.core import BaseBackend, Completion, Request, RunStopped
from reasonlab.plugins.prm.layouts import BAD, GOOD
from reasonlab.plugins.toolkit.servers import MOST_REPLY_BYTES, TOO_LONG

_TRIES, _SECONDS, _CONCURRENCY = 4, 300, 8
_TOO_LONG = ("context length", "maximum context", "too long")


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
        import urllib3

        retry = urllib3.Retry(
            _TRIES - 1,
            redirect=False,
            allowed_methods=None,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            backoff_factor=0.5,
            raise_on_status=False,
        )
        with (
            urllib3.PoolManager(retries=retry, timeout=_SECONDS, maxsize=_CONCURRENCY) as http,
            ThreadPoolExecutor(_CONCURRENCY) as pool,
        ):
            try:
                return list(pool.map(lambda request: self._call(http, request), requests))
            except urllib3.exceptions.HTTPError as error:
                raise RunStopped(
                    f"Cannot reach {self.base_url} ({error}). Start the server, or correct "
                    "base_url."
                ) from None

    def _call(self, http: Any, request: Request) -> Completion:
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [m.to_openai() for m in request.messages],
        }
        root = self.base_url.rstrip("/").removesuffix("/v1")
        if self.layout == "chat":
            body |= {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": 20}
        path = "/v1/chat/completions" if self.layout == "chat" else "/pooling"
        key = os.environ.get(self.api_key_env or "", "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        response = http.request(
            "POST", root + path, json=body, headers=headers, redirect=False, preload_content=False
        )
        data = response.read(MOST_REPLY_BYTES + 1)
        if len(data) > MOST_REPLY_BYTES:
            response.close()
            return Completion(error=TOO_LONG)
        response.release_conn()
        said = (data.replace(key.encode(), b"***") if key else data)[:500].decode(errors="replace")
        if response.status in (401, 403, 404):
            raise RunStopped(
                f"{root}{path} refused model {self.model!r} (HTTP {response.status}: {said})."
            )
        if response.status != 200:
            if any(words in said for words in _TOO_LONG):
                return Completion("The trace is longer than the model's context.", truncated=True)
            return Completion(error=f"HTTP {response.status}: {said}")
        try:
            reply = json.loads(data)
            scores = [_chance(reply["choices"][0])] if self.layout == "chat" else _pooled(reply)
            return Completion(json.dumps(scores, allow_nan=False))
        except (ValueError, LookupError, TypeError, ArithmeticError):
            return Completion(error=f"the reply holds no scores: {said}")


def _pooled(reply: Any) -> list[float]:
    """vLLM gives a pair for each step, as probabilities unless it is told to leave them logits."""
    return [
        good if 0 <= good <= 1 and abs(bad + good - 1) < 0.02 else 1 / (1 + math.exp(bad - good))
        for bad, good in reply["data"][0]["data"]
    ]


def _chance(choice: Any) -> float:
    tokens = (choice.get("logprobs") or {}).get("content") or [{}]
    weights = dict.fromkeys((GOOD, BAD), 0.0)
    for entry in tokens[0].get("top_logprobs") or ():
        if entry["token"].strip() in weights:
            weights[entry["token"].strip()] += math.exp(entry["logprob"])
    if not any(weights.values()):
        # Without log-probabilities, the sign that it wrote is all there is.
        return {GOOD: 1.0, BAD: 0.0}[choice["message"]["content"].strip()[:1]]
    return weights[GOOD] / sum(weights.values())
