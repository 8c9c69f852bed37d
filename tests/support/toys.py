"""Small components, written against the public API as a stranger's would be."""

import re
from itertools import count

import attrs

from reasonlab.core import Completion, Problem, Segment, derive_rng
from reasonlab.plugins.answers import NumberFormat


@attrs.frozen
class Sums:
    """Add two numbers."""

    name = "sums"
    provides = ("rule", "question")
    depth: int = 2

    def generate(self, seed, split):
        for index in count():
            rng = derive_rng(seed, split, index)
            terms = [rng.randrange(1000) for _ in range(self.depth)]
            yield Problem(
                id=str(index),
                segments=(
                    Segment("rule", "Add up."),
                    Segment("question", " ".join(map(str, terms))),
                ),
                format=NumberFormat(),
                gold=str(sum(terms)),
                gold_steps=(f"They make {sum(terms)}.",),
                factors={"depth": self.depth},
            )


@attrs.frozen
class Adder:
    """Adds the numbers in a prompt's first line, and notes each batch."""

    name = "adder"
    batch_size: int = 8
    batches: list = attrs.field(factory=list, init=False, eq=False)

    def complete(self, requests):
        self.batches.append(list(requests))
        lines = (request.messages[0].content.split("\n")[0] for request in requests)
        totals = (sum(map(int, re.findall(r"\d+", line))) for line in lines)
        return [Completion(f"I add them.\nThe answer is {total}.") for total in totals]


@attrs.frozen
class Fussy:
    """Adds, unless there is junk in the question."""

    name = "fussy"

    def complete(self, requests):
        replies = Adder().complete(requests)
        return [
            Completion("The answer is -1.") if "<unk>" in r.messages[0].content else reply
            for r, reply in zip(requests, replies, strict=True)
        ]
