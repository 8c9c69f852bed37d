"""The kinds of trace that a verifier was trained on. It abstains on all other kinds."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from reasonlab.core import Trace
from reasonlab.plugins.toolkit.rules import Parsed

_TOPICS = re.compile(
    r"\b(?:integers?|digits?\b|primes?\b|probability|divisib|divisors?|multiples? of|factors? of"
    r"|base \d|many ways|sequence|remainder (?:when|is)|(?:whole|natural) numbers|triangle"
    r"|[a-z]+agon(?:al)?\b|angles?\b|radius|median|common fraction)|^compute",
    re.IGNORECASE,
)
# These keys are stored in each verifier's config, so they cannot be reworded.
_KINDS: dict[str, Callable[[Parsed], bool]] = {
    "thinking aloud": lambda parsed: parsed.deliberative,
    "mathematics in notation": lambda parsed: parsed.formal,
    "number theory, counting or geometry": lambda parsed: bool(_TOPICS.search(parsed.question)),
    "a use of tools": lambda parsed: parsed.uses_tools,
    "in another language": lambda parsed: not parsed.english,
}
# A kind is in the domain if at least this share, and this number, of training traces are of it.
_MIN_SHARE, _MIN_TRACES = 0.05, 20
_LENGTH_MARGIN = 3


def _length(trace: Trace) -> int:
    return sum(map(len, trace.steps))


def domain_of(traces: Sequence[Trace]) -> dict[str, Any]:
    parsed = list(map(Parsed, traces))
    min_count = max(_MIN_TRACES, _MIN_SHARE * len(traces))
    lengths = sorted(map(_length, traces))
    return {
        "kinds": [
            kind for kind, matches in _KINDS.items() if sum(map(matches, parsed)) >= min_count
        ],
        "longest": max(_LENGTH_MARGIN * lengths[int(0.99 * len(lengths))], 2000),
    }


def departure(trace: Trace, domain: Mapping[str, Any]) -> str | None:
    """Describe how a trace lies outside a domain, or return None if it lies inside."""
    parsed = Parsed(trace)
    unknown = (
        kind for kind, matches in _KINDS.items() if kind not in domain["kinds"] and matches(parsed)
    )
    return next(unknown, "very long" if _length(trace) > domain["longest"] else None)
