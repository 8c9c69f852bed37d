"""A stranger's generator with a depth, and models that add its numbers up more or less well."""

import re
from itertools import count

import attrs

from reasonlab.core import Completion, Problem, Segment, derive_rng
from reasonlab.plugins.toolkit.answers import NumberFormat


@attrs.frozen
class Sums:
    name = "sums"
    provides = ("question",)
    depth: int = 3

    def generate(self, seed, split):
        for number in count():
            rng = derive_rng(seed, self.depth, number)
            terms = [rng.randint(1, 999) for _ in range(self.depth + 1)]
            question = f"Add these up. What is {' + '.join(map(str, terms))}?"
            yield Problem(
                id=f"sum-{number}",
                segments=(Segment("question", question),),
                format=NumberFormat(),
                gold=str(sum(terms)),
            )


def terms_of(prompt):
    return [int(term) for term in re.findall(r"\d+", re.search(r"What\s+is([\d\s+]+)", prompt)[1])]


@attrs.frozen
class Adder:
    """It slips on each step at the rate `slip`, and always on a problem deeper than `cliff`."""

    name = "adder"
    slip: float = 0.03
    cliff: int = 10**6
    luck: int = 0

    def cache_key(self, request):
        return attrs.astuple(self, filter=lambda field, _: field.eq)

    def uses_seed(self, request):
        return False

    def complete(self, requests):
        return [self.reply(request.messages[-1].content) for request in requests]

    def reply(self, prompt):
        terms, rng = terms_of(prompt), derive_rng(prompt, self.luck)
        slips = sum(rng.randint(1, 9) for _ in terms[1:] if rng.random() < self.slip)
        return Completion(f"The answer is {sum(terms) + slips + (len(terms) - 1 > self.cliff)}.")
