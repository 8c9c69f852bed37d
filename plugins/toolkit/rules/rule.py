"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable

import attrs

from reasonlab.plugins.toolkit.graph import Node
from reasonlab.plugins.toolkit.rules.parsing import Parsed


@attrs.frozen
class Fault:
    """A step that a rule shows to be wrong.

    `wrong` is the value that was written, `right` is the correct value, and `offset` is where the
    claim ends in the step. They are used to tell whether the trace corrects the fault.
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
    """A named check, and a test of whether it is precise enough to apply to a trace."""

    name: str
    check: Check
    applies: Callable[[Parsed], bool] = lambda _: True
