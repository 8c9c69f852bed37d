"""Runs many conversations at once, and batches their pending requests by model."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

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


_Ticket = tuple[list[tuple[_WaitingJob, int]], str | None, Request]
"""The (job, reply index) pairs that wait for one call, the call's cache key, and its request."""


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


class Scheduler:
    """Runs jobs to completion."""

    def __init__(self, jobs: Iterable[Job], cache: CachedCalls, budget: Budget) -> None:
        self._budget = budget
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
                raise RunStopped(
                    f"The limit is reached, after {self._budget.spent_calls:,} calls and "
                    f"{self._budget.spent_tokens:,} tokens. The limit applies per command."
                )
            backend, queue = max(self._queues.values(), key=lambda entry: len(entry[1]))
            with closing(_stream(backend, partial(self._take, queue))) as replies:
                for ticket, reply in replies:
                    self._deliver(ticket, reply)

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
        taken = [queue.popleft() for _ in range(min(count, len(queue)))]
        self._queued -= len(taken)
        self._budget.spent_calls += len(taken)
        return taken

    def _deliver(self, ticket: _Ticket, reply: Completion) -> None:
        waiters, key, request = ticket
        self._budget.spent_tokens += reply.prompt_tokens + reply.completion_tokens
        if key:
            del self._in_flight[key]
            self._cache.store(key, request, reply)
        for waiting, index in waiters:
            waiting.replies[index] = reply
            waiting.missing -= 1
            if not waiting.missing:
                self._resume(waiting.job, waiting.replies)

    def _enqueue(self, backend: Backend, request: Request, key: str | None) -> _Ticket:
        """Queue a call, unless an identical call is already queued or in flight."""
        if key in self._in_flight:
            return self._in_flight[key]
        ticket: _Ticket = ([], key, request)
        if key:
            self._in_flight[key] = ticket
        _, queue = self._queues.setdefault(id(backend), (backend, deque()))
        queue.append((ticket, request))
        self._queued += 1
        return ticket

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
                try:
                    with Blame("Model", backend):
                        key, cached = self._cache.find(backend, request)
                except PluginFailure as failure:
                    key, cached = None, FailedCall.of(failure)
                waiting.replies.append(cached)
                if cached is None:
                    waiters, _, _ = self._enqueue(backend, request, key)
                    waiters.append((waiting, index))
                    waiting.missing += 1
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


def _stream(backend: Backend, feed: Feed) -> Generator[tuple[Any, Completion], None, None]:
    blame = Blame("Model", backend)
    if isinstance(backend, Streaming):
        yield from _stream_with_retry(backend, feed, blame)
        return
    while batch := feed(adapt(backend, BaseBackend).batch_size):
        replies = _bisect_failures(blame, backend.complete, [request for _, request in batch])
        for (ticket, _), reply in zip(batch, replies, strict=True):
            yield ticket, _checked_reply(blame, reply)


def _stream_with_retry(
    backend: Streaming, feed: Feed, blame: Blame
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
            for ticket, reply in backend.stream(tracked_feed):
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
