"""New quantities for a word problem, with the gold worked out again."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Problem, Trace
from reasonlab.plugins.edits.solutions import (
    NUMBER,
    Sum,
    is_suspect,
    tied_numbers,
    value_of,
    values_in,
)
from reasonlab.plugins.toolkit.answers import parse_number
from reasonlab.plugins.toolkit.arithmetic import calculate, tokenise
from reasonlab.plugins.toolkit.graph import quantities, units
from reasonlab.plugins.toolkit.structures import Renumberable

_FROZEN_AFTER = re.compile(
    r"\s?(?:%|percent|[/:]\s?\d|(?:st|nd|rd|th)\b|[ap]\.?m\b|o'clock|million|billion|thousand|hundred)",
    re.IGNORECASE,
)
# Where a solution compares, rounds or picks, its sums alone do not give the answer.
_UNSAFE = re.compile(
    r"\b(?:round|nearest|at least|at most|maximum|minimum|cheape|whichever|largest|smallest|"
    r"highest|lowest|fastest|slowest|greatest|best|better|enough|remainder|whole|up to|exceed|"
    r"median|mode|times (?:more|less|fewer))",
    re.IGNORECASE,
)
# What a quantity may not pass, by the words after it.
_CAPS = {
    r"hours? (?:a|per|each|every) (?:day|night)": 14,
    r"days? (?:a|per|each|every) week": 7,
    r"years?[ -]old": 90,
    r"f(?:ee|oo)t tall": 7,
    r"inch(?:es)? tall": 72,
    r"months? (?:a|per|each|every|of the) year": 12,
    r"weeks? (?:a|per|each|every|of the) year": 52,
    r"days? (?:a|per|each|every|of the) month": 28,
    r"minutes? (?:per|each|every|of the) hour": 59,
}
_TRIES = 300


@attrs.frozen
class Numbers:
    """Redraw a problem's quantities, and work out the gold again.

    It needs a generator that can do so itself, or a worked solution in GSM8K's layout. A problem
    is skipped, and counted, unless every number in the solution has exactly one source and the
    solution's sums alone lead to its gold. Whole results stay whole, and every two quantities
    keep their order. `old_answer` is how often the original's answer is given anyway.
    """

    name = "numbers"
    axis = "recital"
    changes_gold = True
    needs = ("question",)
    shown_metrics = dict.fromkeys(("old_answer",), "share")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Renumberable):
            structure = problem.structure.renumbered(rng)
            edited = None if structure is None else structure.rewrite(problem)
        else:
            edited = _redrawn(problem, rng)
        if edited is None or edited.gold == problem.gold:
            return None
        return attrs.evolve(edited, factors={**edited.factors, "old_golds": list(problem.golds)})

    def observe(self, problem: Problem, trace: Trace) -> Mapping[str, float]:
        if trace.status == "truncated":
            return {}
        olds = problem.factors.get("old_golds", ())
        return {"old_answer": any(_same(trace.answer or "", old) for old in olds)}


def _same(answer: str, gold: str) -> bool:
    given, wanted = parse_number(answer), parse_number(gold)
    return given.value == wanted.value if given and wanted else answer.lower() == gold.lower()


def _redrawn(problem: Problem, rng: Random) -> Problem | None:
    sums = _sums(problem)
    if not sums or problem.choices or is_suspect(problem, sums):
        return None
    tied = tied_numbers(problem.question, sums)
    free = _free(problem.question, problem.gold_steps, sums)
    free = {value: cap for value, cap in free.items() if value not in tied}
    for _ in range(_TRIES if free else 0):
        values = {old: _draw(old, cap, rng) for old, cap in free.items()}
        if _work_out(sums, values) and values[sums[-1][1]] != sums[-1][1]:
            return _rewritten(problem, values, free, values[sums[-1][1]])
    return None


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
            or len(values_in(working)) < 2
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
    operands = [value for working, _ in sums for value in values_in(working)]
    reached: set[float] = set()
    for working, result in sums:
        if any(
            v not in reached and v not in meanings and v not in known for v in values_in(working)
        ):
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
        for v in values_in(step)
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
    for number in NUMBER.finditer(question):
        after, before = question[number.end() :], question[: number.start()]
        if (
            not _FROZEN_AFTER.match(after)
            and not re.search(r"\d\s?[/:]\s?$", before)
            and not re.fullmatch(r"(?:19|20)\d\d", number[0])
        ):
            caps = (cap for words, cap in _CAPS.items() if re.match(rf"[ -]{words}", after))
            yield value_of(number[0]), next(caps, float("inf"))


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
        text = NUMBER.sub(lambda n: _write(values.get(value_of(n[0]), value_of(n[0])), ""), working)
        new = calculate(text)
        places = 0 if old % 1 == 0 else 2
        if new is None or new <= 1 < old or new <= 0 or abs(new - round(new, places)) > 1e-9:
            return False
        values[old] = round(new, places)
    every = {value: value for working, _ in sums for value in values_in(working)} | values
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
        return NUMBER.sub(
            lambda n: _write(values[old], n[0]) if (old := value_of(n[0])) in only else n[0], text
        )

    calculations = [[change(text) for text in step] for step in problem.calculations]
    return attrs.evolve(
        problem,
        segments=tuple(attrs.evolve(one, text=change(one.text, free)) for one in problem.segments),
        gold=_write(gold, ""),
        other_golds=(),
        structure=None,
        gold_steps=tuple(map(change, problem.gold_steps)),
    ).with_calculations(calculations)
