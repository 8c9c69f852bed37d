"""Choosing the earlier steps that a judge sees, so that cost grows linearly with trace length."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_MAX_SOURCES = 4


def premises(steps: Sequence[str], window: int) -> list[list[int]]:
    """Return the indices of the earlier steps to show with each step.

    These are the `window` steps before it, and a few older steps that introduced its numbers.
    """
    introduced: dict[str, int] = {}
    chosen = []
    for index, step in enumerate(steps):
        start = max(0, index - window)
        numbers = [number.replace(",", "") for number in _NUMBER.findall(step)]
        sources = {introduced.setdefault(number, index) for number in numbers if len(number) > 1}
        older = sorted(source for source in sources if source < start)[-_MAX_SOURCES:]
        chosen.append([*older, *range(start, index)])
    return chosen
