from collections.abc import Sequence

import attrs
from reasonlab.core import Completion, Request, about, hookimpl


@attrs.frozen
class OldbackendBackend:
    """Always give the same answer: a floor for any task."""

    name = "oldbackend"

    answer: str = attrs.field(default="yes", metadata=about("What it says."))

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        # Import heavy libraries here. For a call that fails, return Completion(error=...).
        return [Completion(f"The answer is {self.answer}.") for _ in requests]


REASONLAB_API = 1


@hookimpl
def reasonlab_backends() -> list[type]:
    return [OldbackendBackend]
