"""What any backend that calls a server must guard against in its replies."""

from itertools import accumulate

import attrs

from reasonlab.core import Completion

__all__ = ["MOST_REPLY_BYTES", "TOO_LONG", "without_key"]

MOST_REPLY_BYTES = 64 * 2**20
"""128,000 tokens take about half a megabyte, and with their log-probabilities about 15."""
TOO_LONG = f"the server's reply is longer than the limit of {MOST_REPLY_BYTES // 2**20} MiB"

# Local servers are given words such as "none" or "EMPTY" as a key, which a reply may well hold.
_SHORTEST_KEY = 8
_MASK = "***"


def without_key(reply: Completion, key: str) -> Completion:
    """A reply with the key masked wherever the server or the model has repeated it."""
    if len(key) < _SHORTEST_KEY:
        return reply

    def clean(text: str) -> str:
        # A tool's arguments are JSON, which may escape a slash.
        return text.replace(key, _MASK).replace(key.replace("/", "\\/"), _MASK)

    tokens = list(reply.logprobs)
    written = "".join(one.token for one in tokens)
    ends = list(accumulate(len(one.token) for one in tokens))
    at = written.find(key)
    while at >= 0:
        for place, (one, end) in enumerate(zip(reply.logprobs, ends, strict=True)):
            if end > at and end - len(one.token) < at + len(key):
                tokens[place] = attrs.evolve(one, token=_MASK)
        at = written.find(key, at + len(key))
    return attrs.evolve(
        reply,
        text=clean(reply.text),
        reasoning=clean(reply.reasoning),
        finish_reason=clean(reply.finish_reason),
        tool_calls=[type(call)(*map(clean, attrs.astuple(call))) for call in reply.tool_calls],
        logprobs=tokens,
    )
