"""A model that follows the steps of a `story`, and that a remark leads astray."""

import re

import attrs

from reasonlab.core import Completion, hookimpl

START = re.compile(r"(\w+) has (\d+) [a-z]+\.")
STEP = re.compile(r"(\w+) has (\d+) (more|fewer|times as many) [a-z]+ (?:than|as) (\w+)\.")


@attrs.frozen
class Adder:
    """Solve stories."""

    name = "adder"

    def cache_key(self, request):
        return 0

    def uses_seed(self, request):
        return False

    def complete(self, requests):
        return [Completion(self.solve(request.messages[0].content)) for request in requests]

    def solve(self, text):
        known = {name: int(amount) for name, amount in START.findall(text)}
        for _ in range(20):
            for name, n, kind, other in STEP.findall(text):
                if other in known:
                    old, n = known[other], int(n)
                    known[name] = {"more": old + n, "fewer": old - n}.get(kind, old * n)
        asked = re.search(r"does (\w+) have", text)
        if not asked or asked[1] not in known:
            return "There is not enough information."
        remark = re.search(r"(\d+) of (?:\w+'s|the) ", text)
        return f"The answer is {known[asked[1]] - int(remark[1] if remark else 0)}."


@hookimpl
def reasonlab_backends():
    return [Adder]
