"""Solves the statements that `readers` finds, sharing no logic with the generators.

A solver asserts that the statements allow at most one answer. It takes each step through a
`Worker`, so that a scripted model can put a careless one in its place.
"""

from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

REMARKS = ("lure", "placebo", "relevant", "loss", "gain")
SIGNS = {"more": "+", "sum": "+", "gain": "+", "times": "*", "half": "/"} | dict.fromkeys(
    ("fewer", "difference", "loss"), "-"
)


class Solution(NamedTuple):
    """`answer` is None if the statements leave it open. `steps` has a line for each step taken."""

    answer: int | None
    steps: list


class Worker:
    """Takes every step correctly, and the premises in their logical order."""

    as_told = False

    def calculate(self, left, sign, right):
        assert sign != "/" or left % right == 0, "an amount is not a whole number"
        result = {"+": left + right, "-": left - right, "*": left * right}.get(sign)
        result = left // right if result is None else result
        assert result > 0, "an amount is not positive"
        return result

    def follow(self, right, alternatives):
        """Return where a step leads. `alternatives` has all that could be confused with it."""
        return right


def solve(reading, worker=None):
    solver = {"arithmetic": _arithmetic, "tracking": _tracking, "deduction": _deduction}
    return solver[reading.question.family](reading, worker or Worker())


def possible_answers(reading):
    """Return what a blind guess would choose from. For arithmetic, that is any stated number."""
    statements = reading.statements
    if reading.question.family == "tracking":
        places = (_container(s[slot]) for s in statements for slot in "ab" if slot in s.slots)
        return sorted(set(places) - {None})
    return sorted({int(s["n"]) for s in statements if "n" in s.slots})


def is_in_order(reading):
    """Whether no premise relies on a later one."""
    facts = [s for s in reading.statements if s.kind not in REMARKS]
    if reading.question.family == "tracking":
        return all(a < b for a, b in pairwise(int(fact.slots.get("day", 0)) for fact in facts))
    if reading.question.family == "arithmetic":
        facts = [fact for fact in facts if not fact.kind.startswith("corrected")]
        links = [(fact["who"], _sources(fact)) for fact in facts]
    else:
        links = [
            (fact["a"], []) if fact.kind == "member" else (fact.slots.get("b"), [fact["a"]])
            for fact in facts
        ]
    position = {introduced: index for index, (introduced, _) in enumerate(links)}
    return all(position.get(name, -1) < at for at, (_, used) in enumerate(links) for name in used)


def _of_kind(reading, *kinds):
    return [statement for statement in reading.statements if statement.kind in kinds]


def _unique(pairs):
    mapping = dict(pairs)
    assert len(mapping) == len(pairs), "something is stated twice"
    return mapping


def _sources(fact):
    return [fact[slot] for slot in "ab" if slot in fact.slots]


def _arithmetic(reading, worker):
    # Each person is defined once and without cycles, so nothing can be inferred backwards.
    facts = _unique(
        [(s["who"], s) for s in _of_kind(reading, "given", *SIGNS.keys() - {"gain", "loss"})]
    )
    for statement in reading.statements:
        if statement.kind.startswith("corrected"):
            facts[statement["who"]] = statement._replace(kind=statement.kind.split()[1])
    asked, things = reading.question["who"], reading.question["things"]
    needs, waiting = {}, [asked]
    while waiting:
        if (who := waiting.pop()) not in needs:
            needs[who] = _sources(facts[who]) if who in facts else []
            waiting += needs[who]
    amounts = {who: int(fact["n"]) for who, fact in facts.items() if fact.kind == "given"}
    order = [who for who in TopologicalSorter(needs).static_order() if who not in amounts]
    steps = []

    def take(fact, left, verb="has"):
        sign = SIGNS[fact.kind]
        right = amounts[fact["b"]] if "b" in fact.slots else int(fact.slots.get("n", 2))
        result = worker.calculate(left, sign, right)
        steps.append(f"{fact['who']} {verb} {left} {sign} {right} = {result} {things}.")
        return result

    for who in order:
        if who in facts and all(source in amounts for source in needs[who]):
            amounts[who] = take(facts[who], amounts[facts[who]["a"]])
    if asked not in amounts:
        return Solution(None, steps)
    answer = amounts[asked]
    if worker.as_told and order:
        steps.clear()
        answer = amounts[facts[order[0]]["a"]]
        for who in filter(set(order).__contains__, facts):
            answer = take(facts[who], answer)
    for remark in _of_kind(reading, "gain", "loss"):
        answer = take(remark, answer, "now has") if remark["who"] == asked else answer
    return Solution(answer, steps)


def _container(name):
    """Return a container's number, or None for "another locker"."""
    number = name.split()[1]
    return int(number) if number.isdigit() else None


def _tracking(reading, worker):
    swaps = _unique([(int(swap["day"]), swap) for swap in _of_kind(reading, "swap")])
    events = [(f"On day {day}", swaps[day]) for day in (swaps if worker.as_told else sorted(swaps))]
    events += [("Afterwards", remark) for remark in _of_kind(reading, "relevant")]
    item, box = reading.question["item"], reading.question["box"]
    containers = possible_answers(reading)
    # Swaps are permutations, so they never narrow down a place that is unknown.
    if not (starts := _of_kind(reading, "start")):
        return Solution(None, [])
    (start,) = starts
    place, steps = _container(start["a"]), []
    for when, event in events:
        a, b = _container(event["a"]), _container(event["b"])
        if None in (a, b):
            return Solution(None, steps)
        if place == a or (place == b and event.kind == "swap"):
            origin, place = place, worker.follow(b if place == a else a, containers)
            steps.append(f"{when}, the {item} moves from {box} {origin} to {box} {place}.")
    return Solution(place, steps)


def _deduction(reading, worker):
    # A person has one group, and a group one consequence, so no second answer can be derived.
    groups = _unique([(fact["who"], fact["a"]) for fact in _of_kind(reading, "member")])
    rules = _unique([(rule["a"], rule) for rule in _of_kind(reading, "rule", "number")])
    layer = list(groups.values())
    for remark in _of_kind(reading, "relevant"):
        assert groups.get(remark["who"]) in (None, remark.slots.get("a", groups.get(remark["who"])))
        groups[remark["who"]] = remark["b"]
    who, place, steps = reading.question["who"], reading.question["place"], []
    group, position = groups.get(who), {group: index for index, group in enumerate(rules)}
    while group in rules:
        assert len(steps) < len(rules), "the rules go round in a circle"
        parallel = [rules[other] for other in layer if other in rules] or [rules[group]]
        rule = worker.follow(rules[group], parallel)
        if rule.kind == "number":
            steps.append(f"{who} is in the {group}, so {who} is assigned to {place} {rule['n']}.")
            return Solution(int(rule["n"]), steps)
        steps.append(f"{who} is in the {group}, so {who} is in the {rule['b']}.")
        if worker.as_told and position.get(rule["b"], len(rules)) < position[rule["a"]]:
            # The next rule has gone by, so it settles for the last number that it read.
            return Solution(int(_of_kind(reading, "number")[-1]["n"]), steps)
        group, layer = rule["b"], [other["b"] for other in parallel if other.kind == "rule"]
    return Solution(None, steps)
