from collections.abc import Sequence

import attrs
from reasonlab.core import Element, hookimpl


@attrs.frozen
class OldtransformationTransformation:
    """Swap the two halves of an element."""

    name = "oldtransformation"

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        middle = len(element) // 2
        return element[middle:] + element[:middle]


REASONLAB_API = 1


@hookimpl
def reasonlab_transformations() -> list[type]:
    return [OldtransformationTransformation]
