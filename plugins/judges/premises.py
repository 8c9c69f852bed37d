"""Choosing the earlier steps that a judge sees, so that a long trace costs linear tokens."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_MOST_SOURCES = 4


def premises(steps: Sequence[str], window: int) -> list[list[int]]:
    """For each step, the `window` steps before it, and a few older ones that it takes numbers
    from."""
    introduced: dict[str, int] = {}
    chosen = []
    for at, step in enumerate(steps):
        start = max(0, at - window)
        numbers = [number.replace(",", "") for number in _NUMBER.findall(step)]
        sources = {introduced.setdefault(number, at) for number in numbers if len(number) > 1}
        older = sorted(source for source in sources if source < start)[-_MOST_SOURCES:]
        chosen.append([*older, *range(start, at)])
    return chosen
