"""Calling the server: concurrency, token limits and continuing a prefill."""

import asyncio
import logging
import queue
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.core import Completion, Feed, Request, RunStopped
from reasonlab.plugins.openai.dialect import (
    Body,
    Dialect,
    as_truncated_reply,
    is_about_length,
    used_up_by_thinking,
)
from reasonlab.plugins.openai.listing import identify
from reasonlab.plugins.openai.options import DEFAULT_LIMIT, THINKING_LIMIT, OpenAIOptions
from reasonlab.plugins.openai.prefill import Prefill, PrefillMethod, PrefillMethodFinder
from reasonlab.plugins.openai.replies import read_response
from reasonlab.plugins.toolkit.servers import Fault, without_key
from reasonlab.plugins.toolkit.sessions import Session

log = logging.getLogger("reasonlab")

_CHECK_TOKENS = 64
_NO_PREFILL = Fault("fail", "the Responses API takes no prefill")
_NEEDS_HIGHER_LIMIT = Fault("fail", "the call was not made, since the model turned out to think")
# No tokenizer averages this many characters per token, so more means a truncated prompt.
_MAX_CHARACTERS_PER_TOKEN = 7
_ADVICE = {
    401: "Check the key in {variable}.",
    402: "Add credit to the account.",
    429: "The quota is spent; resume when it has been reset.",
}


@runtime_checkable
class _MeteredFeed(Protocol):
    def charge(self, calls: int, tokens: int = 0) -> None: ...


class _OverLimit(Exception):
    """The run's limits allow no further call. Those in flight are still awaited."""


def _charge(charge: Callable[..., None] | None, calls: int, tokens: int = 0) -> None:
    try:
        if charge:
            charge(calls, tokens)
    except RunStopped as error:
        raise _OverLimit(error) from error


class Client:
    """Makes one backend's calls, and remembers what it has learned about the server."""

    def __init__(self, options: OpenAIOptions) -> None:
        self._options = options
        self._key = options.key
        self._concurrency = options.concurrency
        self._lowered_at = 0.0
        self._dialect = Dialect(options)
        self._prefill_methods = PrefillMethodFinder()

    @cached_property
    def served_model(self) -> Any:
        """What the server says it runs under the model's name. This is part of the cache key."""
        with Session(self._options.base_url, self._key) as session:
            return session.submit(identify(session, self._options)).result()

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        # Listing the models waits for a server that is loading, and stops the run if there is none.
        self.served_model  # noqa: B018
        finished: queue.SimpleQueue[tuple[Any, asyncio.Task[Completion]]] = queue.SimpleQueue()
        in_flight = 0
        charge = partial(_charge, feed.charge if isinstance(feed, _MeteredFeed) else None)
        over_limit: _OverLimit | None = None
        with Session(self._options.base_url, self._key) as session:
            while True:
                new_requests = [] if over_limit else feed(max(0, self._concurrency - in_flight))
                calls = [
                    (ticket, self._complete(session, request, charge))
                    for ticket, request in new_requests
                ]
                session.start(calls, finished.put)
                in_flight += len(new_requests)
                if not in_flight:
                    if over_limit:
                        raise RunStopped(str(over_limit))
                    return
                # Take all finished replies at once, since switching threads has a cost.
                done = [finished.get()]
                while not finished.empty():
                    done.append(finished.get())
                in_flight -= len(done)
                # Yield successful replies before an error stops the run: they are paid for.
                for ticket, task in sorted(done, key=lambda pair: pair[1].exception() is not None):
                    if isinstance(error := task.exception(), _OverLimit):
                        over_limit = error
                    else:
                        yield ticket, task.result()

    async def _complete(
        self, session: Session, request: Request, charge: Callable[..., None]
    ) -> Completion:
        body = self._options.body(request)
        if self._options.continues(request):
            return await self._continue(session, request, body, charge)
        return _as_completion(await self._call_with_adaptive_limit(session, request, body))

    async def _continue(
        self, session: Session, request: Request, body: Body, charge: Callable[..., None]
    ) -> Completion:
        last = request.messages[-1]
        text = last.content
        if last.reasoning:
            text = f"<think>{last.reasoning}" + (f"</think>\n{text}" if text else "")
        prefill = Prefill(text)
        base_body = body | {"messages": body["messages"][:-1]}
        greedy = base_body | {"temperature": 0} if "temperature" in base_body else base_body

        async def check(test: Body) -> Completion | Fault:
            if self._dialect.uses_responses:
                return _NO_PREFILL
            charge(1)
            result = await self._call(session, test, _CHECK_TOKENS)
            if isinstance(result, Completion):
                charge(0, result.prompt_tokens + result.completion_tokens)
            return result

        # The checks come first, so this request gives its call back until they are done.
        charge(-1)
        method: PrefillMethod | Fault = _NO_PREFILL
        if not self._dialect.uses_responses:
            method = await self._prefill_methods.find(check, greedy, prefill)
        if isinstance(method, PrefillMethod):
            body = method.body(base_body, prefill)
        elif request.must_continue:
            if method.action == "retry":
                return _as_completion(method)
            reason = f"Model {self._options.model!r} at {self._options.base_url} cannot continue"
            return Completion(error=f"{reason} a begun reply ({method.message}).", unsupported=True)
        charge(1)
        return prefill.without_echo(
            _as_completion(await self._call_with_adaptive_limit(session, request, body))
        )

    async def _call_with_adaptive_limit(
        self, session: Session, request: Request, body: Body
    ) -> Completion | Fault:
        """Make a call. If no token limit was set, raise the default for a model that thinks."""
        if not self._options.limit_is_unset(request):
            return await self._call(session, body, request.max_tokens or self._options.max_tokens)
        if not self._dialect.thinks:
            result = await self._call(session, body, DEFAULT_LIMIT, until_thinking=True)
            if isinstance(result, Completion) and used_up_by_thinking(result):
                self._dialect.expect_thinking()
            elif result != _NEEDS_HIGHER_LIMIT:
                return result
        limit = THINKING_LIMIT
        while True:
            result = await self._call(session, body, limit)
            if isinstance(result, Completion) or not is_about_length(result):
                return result
            if limit == DEFAULT_LIMIT:
                return result
            # The server's context window, or its cap on a reply, is smaller.
            limit = max(limit // 2, DEFAULT_LIMIT)

    async def _call(
        self, session: Session, body: Body, limit: int, until_thinking: bool = False
    ) -> Completion | Fault:
        """Make a call, with retries.

        With `until_thinking`, return `_NEEDS_HIGHER_LIMIT` as soon as the model is known to think.
        """

        async def attempt() -> Completion | Fault:
            # Adapting the request to a refusal does not count as a retry.
            without_schema = False
            while not (until_thinking and self._dialect.thinks):
                sent = self._dialect.fit(body, limit)
                if without_schema:
                    sent.pop("response_format", None)
                path, routed = self._dialect.route(sent)
                response = await session.send(path, routed, self._options.timeout)
                result = response if isinstance(response, Fault) else read_response(*response)
                if isinstance(result, Fault):
                    result = as_truncated_reply(sent, result) or result
                if isinstance(result, Completion):
                    if without_schema:
                        self._dialect.drop_schema()
                    _warn_if_prompt_truncated(sent, result)
                    if self._dialect.samples_unasked and "seed" not in body:
                        return attrs.evolve(result, sampled=True)
                    return result
                if self._dialect.learn_route(routed, result):
                    continue
                if result.action != "stop" and self._dialect.learn(sent, result):
                    continue
                if not self._dialect.may_refuse_schema(sent, result):
                    return result
                # The schema is dropped for good only if the call succeeds without it.
                without_schema = True
            return _NEEDS_HIGHER_LIMIT

        result: Completion | Fault = await session.retry(
            attempt, self._options.retries, self._slow_down
        )
        if isinstance(result, Completion):
            self._concurrency = min(self._concurrency + 1, self._options.concurrency)
            return without_key(result, self._key)
        if result.action == "stop":
            advice = _ADVICE.get(result.status or 0, "Check base_url and the model's name.")
            raise RunStopped(
                f"{self._options.base_url} refused model {self._options.model!r} "
                f"({result.message}). {advice.format(variable=self._options.key_variable)}"
            )
        return result

    def _slow_down(self) -> None:
        # An overload fails many calls at once, so halve the concurrency at most once a second.
        if (now := time.monotonic()) - self._lowered_at > 1:
            self._concurrency, self._lowered_at = max(1, self._concurrency // 2), now


def _as_completion(result: Completion | Fault) -> Completion:
    return result if isinstance(result, Completion) else Completion(error=result.message)


def _warn_if_prompt_truncated(body: dict[str, Any], reply: Completion) -> None:
    characters = sum(len(str(message["content"])) for message in body["messages"])
    if 1000 <= reply.prompt_tokens < characters / _MAX_CHARACTERS_PER_TOKEN:
        log.warning(
            "The server counted far fewer tokens than a prompt holds, so it may be cutting long "
            "prompts. Raise its context window (on Ollama, num_ctx in a Modelfile)."
        )
