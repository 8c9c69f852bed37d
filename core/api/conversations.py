"""Helpers for plugins that make or answer many requests at once."""

from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from reasonlab.core.api.messages import Completion, Conversation, Request, Streaming

T = TypeVar("T")


def together(conversations: Sequence[T | Conversation[T]]) -> Conversation[list[T]]:
    """Run several conversations as one, so that their requests share batches.

    Use it as `results = yield from together([...])`. Non-coroutines are returned unchanged.
    """
    results: list[Any] = list(conversations)
    # What to send next to each unfinished conversation, by its index.
    to_send: dict[int, Any] = {
        index: None for index, result in enumerate(results) if isinstance(result, Generator)
    }
    while True:
        yielded = {}
        for index, value in to_send.items():
            try:
                yielded[index] = results[index].send(value)
            except StopIteration as stop:
                results[index] = stop.value
        if not yielded:
            return results
        batch: list[Request] = []
        for requests in yielded.values():
            batch += [requests] if isinstance(requests, Request) else requests
        replies = iter((yield batch))
        to_send = {}
        for index, requests in yielded.items():
            if isinstance(requests, Request):
                to_send[index] = next(replies)
            else:
                to_send[index] = [next(replies) for _ in requests]


def complete_by_stream(backend: Streaming, requests: Sequence[Request]) -> list[Completion]:
    """Implement `Backend.complete` for a backend that has `stream`."""
    pending: Iterator[tuple[int, Request]] = enumerate(requests)

    def feed(count: int) -> list[tuple[Any, Request]]:
        return list(islice(pending, count))

    replies = dict(backend.stream(feed))
    return [replies[index] for index in range(len(requests))]
