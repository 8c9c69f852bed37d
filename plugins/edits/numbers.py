"""New quantities for a word problem, with the gold worked out again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Problem
from reasonlab.plugins.toolkit.arithmetic import calculate, tokenise
from reasonlab.plugins.toolkit.graph import quantities, units

_NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+")
_FROZEN_AFTER = re.compile(
    r"\s?(?:%|percent|[/:]\s?\d|(?:st|nd|rd|th)\b|[ap]\.?m\b|o'clock|million|billion|thousand|hundred)",
    re.IGNORECASE,
)
# Where a solution compares, rounds or picks, its sums alone do not give the answer.
_UNSAFE = re.compile(
    r"\b(?:round|nearest|at least|at most|maximum|minimum|cheape|whichever|largest|smallest|"
    r"highest|lowest|fastest|slowest|greatest|best|better|enough|remainder|whole|up to|exceed|"
    r"median|mode)",
    re.IGNORECASE,
)
# What a quantity may not pass, by the words after it.
_CAPS = {
    r"hours? (?:a|per|each|every) (?:day|night)": 14,
    r"days? (?:a|per|each|every) week": 7,
    r"years?[ -]old": 90,
}
_TRIES = 300
Sum = tuple[str, float]


@attrs.frozen
class Numbers:
    """Redraw a GSM8K problem's quantities, and work out the gold again from its worked solution.

    A problem is skipped, and counted, unless every number in the solution has exactly one
    source and the solution's sums alone lead to its gold. Whole results stay whole, and every
    two quantities keep their order.
    """

    name = "numbers"
    axis = "recital"
    changes_gold = True
    needs = ("quantities",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        sums = _sums(problem)
        if not sums or not (free := _free(problem.question, problem.gold_steps, sums)):
            return None
        for _ in range(_TRIES):
            values = {old: _draw(old, cap, rng) for old, cap in free.items()}
            if _work_out(sums, values) and values[sums[-1][1]] != sums[-1][1]:
                return _rewritten(problem, values, free, values[sums[-1][1]])
        return None


def _value(text: str) -> float:
    return float(text.replace(",", ""))


def _values(text: str) -> list[float]:
    return list(map(_value, _NUMBER.findall(text)))


def _sums(problem: Problem) -> list[Sum]:
    """The solution's calculations, if each step has one, each is right, and the last is the
    gold."""
    by_step = problem.calculations
    if not all(by_step) or _UNSAFE.search(" ".join([problem.question, *problem.gold_steps])):
        return []
    sums = []
    for text in (text for step in by_step for text in step):
        working, _, written = text.rpartition("=")
        value, result = calculate(working), calculate(written)
        if (
            value is None
            or result is None
            or abs(value - result) > 1e-9
            or len(_values(working)) < 2
        ):
            return []
        sums.append((working, result))
    return sums if sums and calculate(problem.gold or "") == sums[-1][1] else []


def _free(question: str, steps: Sequence[str], sums: Sequence[Sum]) -> dict[float, float]:
    """The question's numbers that can be redrawn, each with its cap. Empty if any is in doubt."""
    tokens = tokenise(question)
    given = list(quantities(tokens))
    meanings = Counter(round(value, 9) for *_, values, _ in given for value in set(values))
    known = (
        units.constants({t.text for t in tokens})
        | {1, 2}
        | ({100, 0.01} if "%" in question or "percent" in question else set())
    )
    results = [result for _, result in sums]
    operands = [value for working, _ in sums for value in _values(working)]
    reached: set[float] = set()
    for working, result in sums:
        if any(v not in reached and v not in meanings and v not in known for v in _values(working)):
            return {}
        if result in reached or result in meanings or (result in known and result in operands):
            return {}
        reached.add(result)
    # A quantity that no sum takes is doing its work out of sight, as a count or a threshold.
    if any(required and not set(values) & set(operands) for *_, values, required in given):
        return {}
    if any(result not in operands for result in results[:-1]):
        return {}
    if any(
        v not in reached and v not in meanings and v not in known and v not in operands
        for step in steps
        for v in _values(step)
    ):
        return {}
    return {
        value: cap
        for value, cap in _written(question)
        if meanings[value] == 1
        and value not in known
        and value > 2
        and (value > 4 or operands.count(value) == 1)
    }


def _written(question: str) -> Iterator[tuple[float, float]]:
    for number in _NUMBER.finditer(question):
        after, before = question[number.end() :], question[: number.start()]
        if (
            not _FROZEN_AFTER.match(after)
            and not re.search(r"\d\s?[/:]\s?$", before)
            and not re.fullmatch(r"(?:19|20)\d\d", number[0])
        ):
            caps = (cap for words, cap in _CAPS.items() if re.match(rf"[ -]{words}", after))
            yield _value(number[0]), next(caps, float("inf"))


def _draw(old: float, cap: float, rng: Random) -> float:
    """A number of about the same size, and as round."""
    grain = next((g for g in (1000, 100, 10, 1) if old % g == 0 and (old >= 3 * g or g == 1)), 0.05)
    if grain == 1 and old % 5 == 0 and old > 10:
        grain = 5
    count = round(old / grain)
    new = round(grain * rng.randint(max(2, round(0.6 * count)), max(4, round(1.7 * count))), 2)
    return new if new <= cap else old


def _work_out(sums: Sequence[Sum], values: dict[float, float]) -> bool:
    """Add each sum's new result to `values`, and say whether the problem still makes sense."""
    for working, old in sums:
        text = _NUMBER.sub(lambda n: _write(values.get(_value(n[0]), _value(n[0])), ""), working)
        new = calculate(text)
        places = 0 if old % 1 == 0 else 2
        if new is None or new <= 1 < old or new <= 0 or abs(new - round(new, places)) > 1e-9:
            return False
        values[old] = round(new, places)
    every = {value: value for working, _ in sums for value in _values(working)} | values
    return all(
        (a < b) == (every[a] < every[b]) and every[a] != every[b] for a, b in combinations(every, 2)
    )


def _write(value: float, like: str) -> str:
    places = 2 if value % 1 or re.search(r"\.\d\d$", like) else 0
    text = f"{value:{',' * (',' in like)}.{places}f}"
    return text if round(value, places) == value else repr(value)


def _rewritten(
    problem: Problem, values: dict[float, float], free: dict[float, float], gold: float
) -> Problem:
    def change(text: str, only: dict[float, float] = values) -> str:
        return _NUMBER.sub(
            lambda n: _write(values[old], n[0]) if (old := _value(n[0])) in only else n[0], text
        )

    calculations = [[change(text) for text in step] for step in problem.calculations]
    return attrs.evolve(
        problem,
        segments=tuple(attrs.evolve(one, text=change(one.text, free)) for one in problem.segments),
        gold=_write(gold, ""),
        gold_steps=tuple(map(change, problem.gold_steps)),
    ).with_calculations(calculations)
