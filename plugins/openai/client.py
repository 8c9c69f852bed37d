"""Making calls: concurrency, retries, and knowing when to give up."""

import asyncio
import json
import logging
import queue
import random
import time
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import aiohttp
import attrs

from reasonlab.core import Completion, Feed, Request, RunStopped, suggest
from reasonlab.plugins.openai.dialect import Body, Dialect, is_about_length, used_up_by_thinking
from reasonlab.plugins.openai.options import DEFAULT_LIMIT, THINKING_LIMIT, OpenAIOptions
from reasonlab.plugins.openai.prefill import Prefill, Way, Ways
from reasonlab.plugins.openai.replies import LONGEST_WAIT, Fault, read_response
from reasonlab.plugins.openai.session import ReplyTooLong, Session
from reasonlab.plugins.toolkit.servers import without_key

log = logging.getLogger("reasonlab")

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 30.0
_LISTING_SECONDS = 20.0
_CHECK_TOKENS = 64
_NEEDS_ROOM = Fault("retry", "a refusal showed that the model thinks, before the call was made")
_UNREACHABLE = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
# No tokenizer averages this many characters a token, so a higher figure means a cut prompt.
_MOST_CHARACTERS_A_TOKEN = 7
_ADVICE = {
    401: "Check the key in {variable}.",
    402: "Add credit to the account.",
    429: "The quota is spent; go on when it has been reset.",
}


class Client:
    """What one backend has learned about its server."""

    def __init__(self, options: OpenAIOptions) -> None:
        self._options = options
        self._key = options.key
        self._limit = options.concurrency
        self._lowered_at = 0.0
        self._dialect = Dialect(options)
        self._ways = Ways()

    @cached_property
    def served(self) -> Any:
        """What the server says it runs under the model's name, which joins the cache key.

        llama.cpp answers to any name with whatever it has loaded, and vLLM with the base model
        unless the name is a served adapter's.
        """
        with Session(self._options.base_url, self._key) as session:
            listed = session.submit(self._list_models(session)).result()
        name = self._options.model
        named = [listed[one] for one in (name, f"{name}:latest") if one in listed]
        if listed and not named:
            hint = suggest(name, listed)[:300]
            log.warning("The server does not list a model %r. %s", name, self._clean(hint))
        entries = named or (list(listed.values()) if len(listed) == 1 else [])
        return [[entry.get(field) for field in ("id", "root", "meta")] for entry in entries]

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        self.served  # noqa: B018 - waits for a server that is loading, and stops if there is none
        finished: queue.SimpleQueue[tuple[Any, asyncio.Task[Completion]]] = queue.SimpleQueue()
        flying = 0
        with Session(self._options.base_url, self._key) as session:
            while True:
                fed = feed(max(0, self._limit - flying))
                calls = [(ticket, self._complete(session, one)) for ticket, one in fed]
                session.start(calls, finished.put)
                if not (flying := flying + len(fed)):
                    return
                # Replies are taken in bunches, since each turn between the threads has a cost.
                done = [finished.get()]
                while not finished.empty():
                    done.append(finished.get())
                flying -= len(done)
                # Replies that are already paid for are handed over before the run stops.
                for ticket, task in sorted(done, key=lambda one: one[1].exception() is not None):
                    yield ticket, task.result()

    async def _list_models(self, session: Session) -> dict[str, dict[str, Any]]:
        deadline = time.monotonic() + self._options.timeout
        refusals = 0
        while True:
            try:
                seconds = min(_LISTING_SECONDS, self._options.timeout)
                status, _, data = await session.send("/models", None, seconds)
                if status != 503 or b"loading" not in data.lower() or time.monotonic() > deadline:
                    return {str(entry["id"]): entry for entry in json.loads(data)["data"]}
                log.info("Waiting for the server to load its model.")
            except _UNREACHABLE as error:
                if (refusals := refusals + 1) > min(2, self._options.retries):
                    raise self._unreachable(error) from None
            except (
                aiohttp.ClientError,
                TimeoutError,
                ValueError,
                LookupError,
                TypeError,
                RecursionError,
            ):
                # Not every server lists its models.
                return {}
            await asyncio.sleep(_FIRST_WAIT)

    async def _complete(self, session: Session, request: Request) -> Completion:
        body = self._options.body(request)
        if self._options.continues(request):
            return await self._continue(session, request, body)
        return _as_completion(await self._call_with_room(session, request, body))

    async def _continue(self, session: Session, request: Request, body: Body) -> Completion:
        last = request.messages[-1]
        thought = f"<think>{last.reasoning}" + "</think>\n" * bool(last.content)
        prefill = Prefill(thought * bool(last.reasoning) + last.content)
        asked = body | {"messages": body["messages"][:-1]}
        check = partial(self._call, session, limit=_CHECK_TOKENS)
        greedy = asked | {"temperature": 0} if "temperature" in asked else asked
        way = await self._ways.find(check, greedy, prefill)
        if isinstance(way, Way):
            body = way.body(asked, prefill)
        elif request.must_continue:
            if way.action == "retry":
                return _as_completion(way)
            reason = f"Model {self._options.model!r} at {self._options.base_url} cannot continue"
            return Completion(error=f"{reason} a begun reply ({way.message}).", unsupported=True)
        return prefill.without_echo(
            _as_completion(await self._call_with_room(session, request, body))
        )

    async def _call_with_room(
        self, session: Session, request: Request, body: Body
    ) -> Completion | Fault:
        """A call whose token limit, unless someone chose it, leaves room for thinking."""
        if not self._options.limit_is_open(request):
            return await self._call(session, body, request.max_tokens or self._options.max_tokens)
        if not self._dialect.thinks:
            result = await self._call(session, body, DEFAULT_LIMIT, until_thinking=True)
            if isinstance(result, Completion) and used_up_by_thinking(result):
                self._dialect.expect_thinking()
            elif result is not _NEEDS_ROOM:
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
        tries = 0
        while True:
            if until_thinking and self._dialect.thinks:
                return _NEEDS_ROOM
            sent = self._dialect.fit(body, limit)
            result = await self._try(session, sent, last=tries >= self._options.retries)
            if isinstance(result, Completion):
                self._limit = min(self._limit + 1, self._options.concurrency)
                _warn_if_cut(sent, result)
                return without_key(result, self._key)
            message = self._clean(result.message)
            if result.action == "stop":
                advice = _ADVICE.get(result.status or 0, "Check base_url and the model's name.")
                raise RunStopped(
                    f"{self._options.base_url} refused model {self._options.model!r} ({message}). "
                    + advice.format(variable=self._options.key_variable)
                )
            if self._dialect.learn(sent, result):
                continue
            if result.action == "fail" or tries >= self._options.retries:
                return attrs.evolve(result, message=message)
            self._slow_down()
            backoff = min(_FIRST_WAIT * 2**tries, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
            await asyncio.sleep(backoff if result.wait is None else min(result.wait, LONGEST_WAIT))
            tries += 1

    async def _try(self, session: Session, body: dict[str, Any], last: bool) -> Completion | Fault:
        seconds = self._options.timeout
        try:
            return read_response(*await session.send("/chat/completions", body, seconds))
        except _UNREACHABLE as error:
            if last:
                raise self._unreachable(error) from None
            return Fault("retry", str(error))
        except ReplyTooLong as error:
            return Fault("fail", str(error))
        except TimeoutError:
            return Fault("retry", f"no reply within {seconds:g} seconds")
        except aiohttp.ClientError as error:
            return Fault("retry", f"the connection failed: {error}")

    def _slow_down(self) -> None:
        # One overload fails many calls at once, and counts once.
        if (now := time.monotonic()) - self._lowered_at > 1:
            self._limit, self._lowered_at = max(1, self._limit // 2), now

    def _unreachable(self, error: Exception) -> RunStopped:
        return RunStopped(
            f"Cannot reach {self._options.base_url} ({self._clean(str(error))}). "
            "Start the server, or correct base_url."
        )

    def _clean(self, message: str) -> str:
        """A server's message, shortened and without the key, which some servers echo."""
        return (message.replace(self._key, "***") if len(self._key) > 3 else message)[:500]


def _as_completion(result: Completion | Fault) -> Completion:
    return result if isinstance(result, Completion) else Completion(error=result.message)


def _warn_if_cut(body: dict[str, Any], reply: Completion) -> None:
    characters = sum(len(str(message["content"])) for message in body["messages"])
    if 1000 <= reply.prompt_tokens < characters / _MOST_CHARACTERS_A_TOKEN:
        log.warning(
            "The server counted far fewer tokens than a prompt holds, so it may be cutting long "
            "prompts. Raise its context window (on Ollama, num_ctx in a Modelfile)."
        )
