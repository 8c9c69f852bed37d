from collections.abc import Iterator
from itertools import count

import attrs
from reasonlab.core import Problem, Segment, Split, about, derive_rng, hookimpl, within
from reasonlab.plugins.answers import NumberFormat


@attrs.frozen
class OldgeneratorGenerator:
    """Find the largest of some numbers."""

    name = "oldgenerator"
    provides = ("question",)

    # The shift `length` works on any generator with this option.
    length: int = attrs.field(default=5, validator=within(2, 90), metadata=about("How many."))

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        for index in count():
            rng = derive_rng(seed, self.name, split, index)
            numbers = rng.sample(range(10, 100), self.length)
            question = f"Which is the largest of {', '.join(map(str, numbers))}?"
            yield Problem(
                id=f"{self.name}-{seed}-{index}",
                segments=(Segment("question", question),),
                format=NumberFormat(),
                gold=str(max(numbers)),
                gold_steps=(f"No number is above {max(numbers)}.",),
            )


REASONLAB_API = 1


@hookimpl
def reasonlab_generators() -> list[type]:
    return [OldgeneratorGenerator]
