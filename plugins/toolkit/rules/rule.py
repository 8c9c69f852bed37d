"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TypeVar

import attrs

from reasonlab.plugins.toolkit.graph import Node
from reasonlab.plugins.toolkit.rules.parsing import Parsed

T = TypeVar("T")


@attrs.frozen
class Fault:
    """A step that a rule shows to be wrong.

    `wrong` is the value that was written, `right` is the correct value, and `offset` is where the
    claim ends in the step. They are used to tell whether the trace corrects the fault, unless
    the rule itself knows that and sets `corrected`. `source` is the step that this one contradicts.
    """

    step: int
    reason: str
    node: Node | None = None
    wrong: float | None = None
    right: float | None = None
    offset: int | None = None
    rule: str = ""
    source: int | None = attrs.field(default=None, kw_only=True)
    corrected: bool | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Passed:
    """A step in which a rule checked something, and found it right. `reason` may say why."""

    step: int
    reason: str = ""


Check = Callable[[Parsed], Iterable[Fault | Passed]]


@attrs.frozen
class Rule:
    """A named check, and a test of whether it is precise enough to apply to a trace."""

    name: str
    check: Check
    applies: Callable[[Parsed], bool] = lambda _: True


def once_per_trace(compute: Callable[[Parsed], T]) -> Callable[[Parsed], T]:
    """Cache work that several rules share on the parsed trace, as `cached_property` does."""

    @wraps(compute)
    def cached(parsed: Parsed) -> T:
        cache, key = vars(parsed), f"{compute.__module__}.{compute.__name__}"
        if key not in cache:
            cache[key] = compute(parsed)
        result: T = cache[key]
        return result

    return cached
