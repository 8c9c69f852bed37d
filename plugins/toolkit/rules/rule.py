"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable

import attrs

from reasonlab.plugins.toolkit.graph import Node
from reasonlab.plugins.toolkit.rules.parsing import Parsed


@attrs.frozen
class Fault:
    """A step that a rule shows to be wrong.

    `wrong` and `right` are the value that was written and the one that should have been, and
    `offset` is where in the step the claim ends. They tell whether the trace corrects it.
    """

    step: int
    reason: str
    node: Node | None = None
    wrong: float | None = None
    right: float | None = None
    offset: int | None = None
    rule: str = ""


@attrs.frozen
class Passed:
    """A step in which a rule checked something, and found it right."""

    step: int


Check = Callable[[Parsed], Iterable[Fault | Passed]]


@attrs.frozen
class Rule:
    """A check, and the kinds of trace on which it is precise enough to speak."""

    name: str
    check: Check
    applies: Callable[[Parsed], bool] = lambda _: True
