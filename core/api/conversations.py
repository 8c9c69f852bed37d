"""Helpers for plugins that make or answer many requests at once."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any, TypeVar

from reasonlab.core.api.messages import Completion, Conversation, Request, Streaming

T = TypeVar("T")


def together(conversations: Sequence[T | Conversation[T]]) -> Conversation[list[T]]:
    """Run several conversations as one, so that their requests share batches.

    Use it as `results = yield from together([...])`. A finished result passes through.
    """
    results: list[Any] = list(conversations)
    answers: dict[int, Any] = {
        at: None for at, one in enumerate(results) if isinstance(one, Generator)
    }
    while True:
        asked = {}
        for at, answer in answers.items():
            try:
                asked[at] = results[at].send(answer)
            except StopIteration as end:
                results[at] = end.value
        if not asked:
            return results
        lists = {at: [one] if isinstance(one, Request) else one for at, one in asked.items()}
        replies = iter((yield [request for requests in lists.values() for request in requests]))
        answers = {at: [next(replies) for _ in requests] for at, requests in lists.items()}
        answers |= {at: answers[at][0] for at, one in asked.items() if isinstance(one, Request)}


def complete_by_stream(backend: Streaming, requests: Sequence[Request]) -> list[Completion]:
    """`Backend.complete`, for a backend that streams."""
    pending: Iterator[tuple[int, Request]] = enumerate(requests)

    def feed(count: int) -> list[tuple[Any, Request]]:
        return [item for _, item in zip(range(count), pending, strict=False)]

    replies = dict(backend.stream(feed))
    return [replies[place] for place in range(len(requests))]
