"""Runs many conversations at once, and batches their pending requests by model."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import attrs

from reasonlab.core.api.bases import BaseBackend, adapt
from reasonlab.core.api.conversations import complete_by_stream
from reasonlab.core.api.errors import RunStopped
from reasonlab.core.api.faults import BadResult, Blame, PluginFailure
from reasonlab.core.api.messages import Backend, Completion, Feed, Request, Streaming
from reasonlab.core.api.traces import Trace
from reasonlab.core.api.validation import checked_completion
from reasonlab.core.engine.faults import FailedCall
from reasonlab.core.store.calls import CachedCalls

Call = tuple[Backend, Request]


@attrs.frozen
class BatchItem:
    """A trace that waits to be scored together with others."""

    scorer: Any
    trace: Trace


Job = Generator[list[Call] | BatchItem, Any, None]
"""Yields calls to get their completions, or a `BatchItem` to get its verdict."""

# The running model gets no new problems while this many requests wait for other models. This bounds
# memory, and the time that a finished answer waits for its judge.
MAX_WAITING = 512
SCORER_BATCH_SIZE = 64


@attrs.define
class _WaitingJob:
    job: Job
    replies: list[Any]
    missing: int = 0


class _Waiter(NamedTuple):
    waiting: _WaitingJob
    position: int
    request: Request


class _Ticket(NamedTuple):
    """A call, and all that wait for its reply. `key` is its cache key."""

    waiters: list[_Waiter]
    key: str | None
    request: Request


@attrs.define
class Budget:
    """Limits on what one command may spend. Cached replies are free.

    A reply's tokens are known only when it arrives, so calls in flight can exceed the token limit.
    `allow_truncated` lets the run continue even when most replies are truncated.
    """

    calls: int | None = None
    tokens: int | None = None
    spent_calls: int = 0
    spent_tokens: int = 0
    allow_truncated: bool = False

    @property
    def is_set(self) -> bool:
        return self.calls is not None or self.tokens is not None

    def allows(self, count: int) -> int:
        """Return how many of `count` further calls the budget allows."""
        if self.tokens is not None and self.spent_tokens >= self.tokens:
            return 0
        return count if self.calls is None else min(count, self.calls - self.spent_calls)

    def limit_reached(self) -> RunStopped:
        return RunStopped(
            f"The limit is reached, after {self.spent_calls:,} calls and "
            f"{self.spent_tokens:,} tokens. The limit applies per command."
        )


@attrs.frozen
class _MeteredFeed:
    take: Feed
    charge: Callable[..., None]

    def __call__(self, count: int) -> list[tuple[Any, Request]]:
        return self.take(count)


class Scheduler:
    """Runs jobs to completion."""

    def __init__(self, jobs: Iterable[Job], cache: CachedCalls, budget: Budget) -> None:
        self._budget = budget
        self._budget_lock = threading.Lock()
        self._in_flight: dict[str, _Ticket] = {}
        self._jobs = iter(jobs)
        self._cache = cache
        self._unscored: dict[int, list[tuple[BatchItem, Job]]] = {}
        self._queues: dict[int, tuple[Backend, deque[tuple[_Ticket, Request]]]] = {}
        self._queued = 0

    def run(self) -> None:
        try:
            self._run()
        except RunStopped:
            while self._score_pending():
                pass
            raise

    def _run(self) -> None:
        while self._queued or self._start_next() or self._score_pending():
            if not self._queued:
                continue
            if not self._budget.allows(1):
                raise self._budget.limit_reached()
            backend, queue = max(self._queues.values(), key=lambda entry: len(entry[1]))
            feed = _MeteredFeed(partial(self._take, queue), self._charge)
            with closing(_stream(backend, feed)) as replies:
                for ticket, reply in replies:
                    self._deliver(backend, ticket, reply)

    def _start_next(self) -> bool:
        job = next(self._jobs, None)
        if job is not None:
            self._resume(job, None)
        return job is not None

    def _score_pending(self) -> bool:
        """Score one partly filled batch. Return False if there is none."""
        if not self._unscored:
            return False
        self._score_batch(next(iter(self._unscored)))
        return True

    def _score_batch(self, key: int) -> None:
        items, jobs = zip(*self._unscored.pop(key), strict=True)
        scorer, traces = items[0].scorer, [item.trace for item in items]
        verdicts = _bisect_failures(Blame("Scorer", scorer), scorer.score_batch, traces)
        for job, verdict in zip(jobs, verdicts, strict=True):
            self._resume(job, verdict)

    def _take(self, queue: deque[tuple[_Ticket, Request]], count: int) -> list[tuple[Any, Request]]:
        """Take up to `count` requests from a model's queue, starting new jobs to fill it."""
        count = self._budget.allows(count)
        while len(queue) < count and self._queued - len(queue) < MAX_WAITING and self._start_next():
            pass
        with self._budget_lock:
            count = self._budget.allows(min(count, len(queue)))
            self._budget.spent_calls += count
        self._queued -= count
        return [queue.popleft() for _ in range(count)]

    def _charge(self, calls: int, tokens: int = 0) -> None:
        """Count what a backend spends by itself. Negative `calls` are given back."""
        with self._budget_lock:
            if calls > 0 and self._budget.allows(calls) < calls:
                raise self._budget.limit_reached()
            self._budget.spent_calls += calls
            self._budget.spent_tokens += tokens

    def _deliver(self, backend: Backend, ticket: _Ticket, reply: Completion) -> None:
        waiters, key, request = ticket
        self._charge(0, reply.prompt_tokens + reply.completion_tokens)
        if key:
            del self._in_flight[key]
            self._cache.store(key, request, reply)
            if reply.sampled and (own_key := self._cache.find(backend, request, sampled=True)[0]):
                self._cache.store(own_key, request, reply)
        for waiter in waiters:
            # A model that turns out to sample owes each seed a reply of its own.
            is_shared = not reply.sampled or waiter.request.seed == request.seed
            own = reply if is_shared else self._ask(backend, waiter, sampled=True)
            if own is not None:
                waiter.waiting.replies[waiter.position] = own
                waiter.waiting.missing -= 1
                if not waiter.waiting.missing:
                    self._resume(waiter.waiting.job, waiter.waiting.replies)

    def _ask(self, backend: Backend, waiter: _Waiter, sampled: bool = False) -> Completion | None:
        """Return a cached reply, or else queue the call, unless an identical one is under way."""
        try:
            with Blame("Model", backend):
                key, cached = self._cache.find(backend, waiter.request, sampled)
        except PluginFailure as failure:
            return FailedCall.of(failure)
        if cached is not None:
            return cached
        if key in self._in_flight:
            self._in_flight[key].waiters.append(waiter)
            return None
        ticket = _Ticket([waiter], key, waiter.request)
        if key:
            self._in_flight[key] = ticket
        _, queue = self._queues.setdefault(id(backend), (backend, deque()))
        queue.append((ticket, waiter.request))
        self._queued += 1
        return None

    def _resume(self, job: Job, replies: Any) -> None:
        """Advance a job until it ends or needs a reply that the cache does not hold."""
        while True:
            try:
                calls = job.send(replies)
            except StopIteration:
                return
            if isinstance(calls, BatchItem):
                batch = self._unscored.setdefault(id(calls.scorer), [])
                batch.append((calls, job))
                if len(batch) == SCORER_BATCH_SIZE:
                    self._score_batch(id(calls.scorer))
                return
            waiting = _WaitingJob(job, [])
            for index, (backend, request) in enumerate(calls):
                cached = self._ask(backend, _Waiter(waiting, index, request))
                waiting.replies.append(cached)
                waiting.missing += cached is None
            if waiting.missing:
                return
            replies = waiting.replies


def _bisect_failures(blame: Blame, work: Callable[[list[Any]], Any], items: list[Any]) -> list[Any]:
    """Return a result for each item. A batch that fails is bisected to find the bad items."""
    try:
        with blame:
            if len(results := list(work(items))) != len(items):
                raise BadResult(f"gave {len(results)} results for a batch of {len(items)}")
            return results
    except PluginFailure as failure:
        if len(items) == 1:
            return [failure]
    half = len(items) // 2
    return _bisect_failures(blame, work, items[:half]) + _bisect_failures(blame, work, items[half:])


def _checked_reply(blame: Blame, reply: object) -> Completion:
    if isinstance(reply, PluginFailure):
        return FailedCall.of(reply)
    try:
        with blame:
            return checked_completion(reply)
    except PluginFailure as failure:
        return FailedCall.of(failure)


def _stream(backend: Backend, feed: _MeteredFeed) -> Generator[tuple[Any, Completion], None, None]:
    blame = Blame("Model", backend)
    if isinstance(backend, Streaming):
        yield from _stream_with_retry(backend, feed, blame)
        return
    while batch := feed(adapt(backend, BaseBackend).batch_size):
        replies = _bisect_failures(blame, backend.complete, [request for _, request in batch])
        for (ticket, _), reply in zip(batch, replies, strict=True):
            yield ticket, _checked_reply(blame, reply)


def _stream_with_retry(
    backend: Streaming, feed: _MeteredFeed, blame: Blame
) -> Iterator[tuple[Any, Completion]]:
    """Yield a stream's replies. If it fails, retry its pending requests by bisection."""
    pending: dict[int, tuple[Any, Request]] = {}
    feed_errors: list[Exception] = []

    def tracked_feed(count: int) -> list[tuple[Any, Request]]:
        # The feed starts new problems and writes finished traces. Its errors must not be blamed on
        # the backend.
        try:
            batch = feed(count)
        except Exception as error:
            feed_errors.append(error)
            raise
        pending.update((id(ticket), (ticket, request)) for ticket, request in batch)
        return batch

    try:
        with blame:
            for ticket, reply in backend.stream(_MeteredFeed(tracked_feed, feed.charge)):
                del pending[id(ticket)]
                yield ticket, _checked_reply(blame, reply)
    except PluginFailure:
        if feed_errors:
            raise feed_errors[0] from None
        if not pending:
            raise
        tickets, requests = zip(*pending.values(), strict=True)
        replies = _bisect_failures(blame, partial(complete_by_stream, backend), list(requests))
        for ticket, reply in zip(tickets, replies, strict=True):
            yield ticket, _checked_reply(blame, reply)
