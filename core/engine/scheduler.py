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

# How many requests may wait for other models before the running one is denied new problems.
# It bounds memory, and how long a finished answer waits for its judge.
MAX_WAITING = 512
SCORER_BATCH_SIZE = 64


@attrs.define
class _Waiting:
    job: Job
    replies: list[Any]
    missing: int = 0


_Ticket = tuple[list[tuple[_Waiting, int]], str | None]
"""Everyone who waits for one call, and its cache key."""


@attrs.define
class Budget:
    """Limits on what one command may spend. Cached replies are free.

    A reply's tokens are known only when it comes, so the calls in flight can pass that limit.
    `allow_truncated` goes on spending even when most replies are cut off.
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
        if self.tokens is not None and self.spent_tokens >= self.tokens:
            return 0
        return count if self.calls is None else min(count, self.calls - self.spent_calls)


class Scheduler:
    """Drives jobs to their end."""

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
                    f"{self._budget.spent_tokens:,} tokens. Each command gets the limit afresh."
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
        """Score one batch that never filled, if there is one."""
        if not self._unscored:
            return False
        self._score_batch(next(iter(self._unscored)))
        return True

    def _score_batch(self, key: int) -> None:
        items, jobs = zip(*self._unscored.pop(key), strict=True)
        scorer, traces = items[0].scorer, [item.trace for item in items]
        verdicts = _each(Blame("Scorer", scorer), scorer.score_batch, traces)
        for job, verdict in zip(jobs, verdicts, strict=True):
            self._resume(job, verdict)

    def _take(self, queue: deque[tuple[_Ticket, Request]], count: int) -> list[tuple[Any, Request]]:
        count = self._budget.allows(count)
        while len(queue) < count and self._queued - len(queue) < MAX_WAITING and self._start_next():
            pass
        taken = [queue.popleft() for _ in range(min(count, len(queue)))]
        self._queued -= len(taken)
        self._budget.spent_calls += len(taken)
        return taken

    def _deliver(self, ticket: _Ticket, reply: Completion) -> None:
        waiters, key = ticket
        self._budget.spent_tokens += reply.prompt_tokens + reply.completion_tokens
        if key:
            del self._in_flight[key]
            if reply.error is None:
                self._cache.store(key, reply)
        for waiting, place in waiters:
            waiting.replies[place] = reply
            waiting.missing -= 1
            if not waiting.missing:
                self._resume(waiting.job, waiting.replies)

    def _enqueue(self, backend: Backend, request: Request, key: str | None) -> _Ticket:
        """Queue a call, unless the same one is already on its way."""
        if key in self._in_flight:
            return self._in_flight[key]
        ticket: _Ticket = ([], key)
        if key:
            self._in_flight[key] = ticket
        self._queues.setdefault(id(backend), (backend, deque()))[1].append((ticket, request))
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
            waiting = _Waiting(job, [])
            for place, (backend, request) in enumerate(calls):
                try:
                    with Blame("Model", backend):
                        key, cached = self._cache.find(backend, request)
                except PluginFailure as failure:
                    key, cached = None, FailedCall.of(failure)
                waiting.replies.append(cached)
                if cached is None:
                    self._enqueue(backend, request, key)[0].append((waiting, place))
                    waiting.missing += 1
            if waiting.missing:
                return
            replies = waiting.replies


def _each(blame: Blame, work: Callable[[list[Any]], Any], items: list[Any]) -> list[Any]:
    """A batch's results. If it fails, each half is tried alone, down to the items at fault."""
    try:
        with blame:
            if len(results := list(work(items))) != len(items):
                raise BadResult(f"gave {len(results)} results for a batch of {len(items)}")
            return results
    except PluginFailure as failure:
        if len(items) == 1:
            return [failure]
    half = len(items) // 2
    return _each(blame, work, items[:half]) + _each(blame, work, items[half:])


def _checked(blame: Blame, reply: object) -> Completion:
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
        yield from _guarded_stream(backend, feed, blame)
        return
    while batch := feed(adapt(backend, BaseBackend).batch_size):
        replies = _each(blame, backend.complete, [request for _, request in batch])
        for (ticket, _), reply in zip(batch, replies, strict=True):
            yield ticket, _checked(blame, reply)


def _guarded_stream(
    backend: Streaming, feed: Feed, blame: Blame
) -> Iterator[tuple[Any, Completion]]:
    """If a stream fails, the requests that it held are tried again in ever smaller batches."""
    held: dict[int, tuple[Any, Request]] = {}
    not_its_own: list[Exception] = []

    def noted(count: int) -> list[tuple[Any, Request]]:
        # Feeding starts new problems and writes finished ones, which can fail by themselves.
        try:
            fed = feed(count)
        except Exception as error:
            not_its_own.append(error)
            raise
        held.update((id(ticket), (ticket, request)) for ticket, request in fed)
        return fed

    try:
        with blame:
            for ticket, reply in backend.stream(noted):
                del held[id(ticket)]
                yield ticket, _checked(blame, reply)
    except PluginFailure:
        if not_its_own:
            raise not_its_own[0] from None
        if not held:
            raise
        tickets, requests = zip(*held.values(), strict=True)
        replies = _each(blame, partial(complete_by_stream, backend), list(requests))
        for ticket, reply in zip(tickets, replies, strict=True):
            yield ticket, _checked(blame, reply)
