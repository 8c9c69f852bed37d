"""Whether a number follows from related numbers by a short calculation.

Among hundreds of numbers, nearly any value is the sum or the difference of some two. So operands
are only the numbers that the conversation has just used, and the totals of a result's columns.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from math import prod

import attrs

from reasonlab.plugins.toolkit.graph import shown
from reasonlab.plugins.toolkit.rules.agents.values import Value
from reasonlab.plugins.toolkit.text import UNITS, conversion_factors

# A result, with a template and the operands that explain it.
Calculation = tuple[float, str, tuple[float, ...]]

_ROUGHLY = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than)|[~≈])[ *]*$",
    re.IGNORECASE,
)
_CELSIUS_OR_FAHRENHEIT = re.compile(r" ?(?:°|degrees? )? ?(?:[CF]\b|Celsius|Fahrenheit)")
_SYMBOLS = {"km": 1000, "kg": 1000, "kb": 1024, "mb": 1024**2, "gb": 1024**3, "tb": 1024**4}
_METRIC_TO_IMPERIAL = {"mile": 1.609344, "mph": 1.609344, "pound": 0.453592, "lb": 0.453592}
_METRIC_TO_IMPERIAL |= {"feet": 0.3048, "ft": 0.3048, "inche": 2.54, "gallon": 3.78541}


@attrs.frozen
class Operands:
    """The numbers that a calculation may use, the most recent first."""

    amounts: Sequence[float]
    counts: Sequence[float]
    rates: Sequence[float]
    fees: Sequence[float]
    totals: Sequence[float]


def agrees(claim: Value, exact: float) -> bool:
    """Return whether a claim is this number, rounded no more than it shows or admits."""
    error = abs(claim.key - exact)
    if error <= 0.5 * 10**-claim.places + 1e-9:
        return True
    if error > 0.1 * exact:
        return False
    scaled = re.search(r"\d ?(?:k|K|thousand|\w+illion)$", claim.text)
    is_round = error < 1 or not claim.key % 5
    return bool(scaled or (is_round and _ROUGHLY.search(claim.before)))


def column_totals(values: Iterable[Value]) -> list[float]:
    """Return the sum of each repeated field, and of the products within two-number records."""
    columns: dict[tuple[str, ...], list[float]] = defaultdict(list)
    tallies = set()
    for value in values:
        if value.kind == "number" and value.text == value.context and not value.is_identifier:
            columns[value.path].append(value.key)
            if value.is_tally:
                tallies.add(value.path)
    repeated = {path: column for path, column in columns.items() if len(column) > 1}
    # In a wide table, the sums of the counts would only add chance matches.
    is_wide = len(repeated) > 3
    totals = [sum(column) for path, column in repeated.items() if not (is_wide and path in tallies)]
    if not is_wide:
        for (path, a), (other, b) in combinations(repeated.items(), 2):
            if path[:-1] == other[:-1] and len(a) == len(b):
                products = [prod(row) for row in zip(a, b, strict=True)]
                totals += [*products[:6], sum(products)]
    return totals


def conversions(claim: Value, source: Value) -> Iterator[float]:
    """Yield a source's value in the unit of the claim."""
    if claim.percent or source.percent:
        yield source.key * 100 if claim.percent else source.key / 100
    units = re.findall(r"[a-z]+", f"{claim.after[:14]} {claim.field}".lower())
    given = re.findall(r"[a-z]+", f"{source.after[:14]} {source.field}".lower())
    if "cents" in given or (claim.money and claim.places == 2 and not source.money):
        yield source.key / 100
    if "cents" in units:
        yield source.key * 100
    if _CELSIUS_OR_FAHRENHEIT.match(claim.after):
        yield from (source.key * 1.8 + 32, abs(source.key - 32) / 1.8, abs(source.key - 273.15))
    for unit in units[:1] if not claim.field else units:
        if unit in UNITS:
            for other in given:
                for factor in conversion_factors(other, unit):
                    yield source.key * factor
                    if 1 / factor in (60, 3600):
                        # "1 hour 30 minutes" gives the whole part, and then the remainder.
                        yield source.key * factor // 1
                    if unit.startswith(("min", "sec")):
                        yield source.key * factor % 60
        if size := _SYMBOLS.get(unit):
            yield from (source.key / size, source.key / 1000 ** len(str(size)[1::3]))
        if "ms" in given or "ms" in units:
            yield from (source.key / 1000, source.key * 1000)
        for name, factor in _METRIC_TO_IMPERIAL.items():
            if unit.startswith(name):
                yield source.key / factor
            elif any(other.startswith(name) for other in given):
                yield source.key * factor


def _one_step(operands: Operands) -> Iterator[Calculation]:
    amounts = operands.amounts
    for total in operands.totals:
        yield total, "a total of the values in a result", ()
    for a, b in combinations(amounts, 2):
        yield a + b, "{} + {}", (b, a)
        yield abs(a - b), "{} - {}", (max(a, b), min(a, b))
    for length in range(3, len(amounts) + 1):
        for start in range(len(amounts) - length + 1):
            run = tuple(amounts[start : start + length])
            yield sum(run), " + ".join(["{}"] * length), run
    for a in (*amounts, *operands.fees, *operands.totals[:2]):
        for count in operands.counts:
            yield a * count, "{} × {}", (a, count)
    for a in operands.totals[:2]:
        for count in operands.counts:
            yield a / count, "{} / {}", (a, count)
    for a in amounts[:4]:
        for count in operands.counts:
            yield a / count, "{} / {}", (a, count)
        for rate in operands.rates:
            yield a * rate / 100, "{}% of {}", (rate, a)
            yield a * (1 + rate / 100), "{} plus {}%", (a, rate)
            yield a * (1 - rate / 100), "{} less {}%", (a, rate)


def _two_steps(operands: Operands) -> Iterator[Calculation]:
    amounts = operands.amounts[:4]
    for a, b in combinations(amounts, 2):
        for count in operands.counts[:2]:
            yield (a + b) * count, "({} + {}) × {}", (a, b, count)
            yield abs(a - b) * count, "({} - {}) × {}", (max(a, b), min(a, b), count)
        for rate in operands.rates:
            yield (a + b) * (1 + rate / 100), "{} + {}, plus {}%", (a, b, rate)
            yield (a + b) * (1 - rate / 100), "{} + {}, less {}%", (a, b, rate)
    for a, b, c in combinations(amounts, 3):
        yield a + b + c, "{} + {} + {}", (a, b, c)
        largest = max(a, b, c)
        yield abs(2 * largest - a - b - c), "{} less two other amounts", (largest,)
    for a in amounts[:2]:
        for b in (*operands.fees, *operands.totals[:2]):
            yield a + b, "{} + {}", (a, b)
            yield abs(a - b), "{} - {}", (max(a, b), min(a, b))
    if len(operands.amounts) <= 4:
        # With so few numbers, longer calculations seldom give a value by chance.
        for a, b in combinations(amounts, 2):
            yield a * b, "{} × {}", (a, b)
            for x, y in ((a, b), (b, a)):
                yield x / y, "{} / {}", (x, y)
                for count in operands.counts:
                    yield x * count + y, "{} × {} + {}", (x, count, y)
                    yield abs(x * count - y), "{} × {} - {}", (x, count, y)
                for m, n in combinations(operands.counts, 2):
                    yield x * m + y * n, "{} × {} + {} × {}", (x, m, y, n)
        for a in amounts:
            for m, n in combinations(operands.counts, 2):
                yield a * m * n, "{} × {} × {}", (a, m, n)
            for count in operands.counts:
                for rate in operands.rates:
                    yield a * count * (1 + rate / 100), "{} × {}, plus {}%", (a, count, rate)
                    yield a * count * (1 - rate / 100), "{} × {}, less {}%", (a, count, rate)


def _shares(operands: Operands) -> Iterator[Calculation]:
    for a, b in combinations([*operands.amounts[:4], *operands.counts, *operands.totals[:1]], 2):
        for x, y in ((a, b), (b, a)):
            if y:
                yield 100 * x / y, "{} as a share of {}", (x, y)
                yield 100 * abs(x - y) / y, "the change from {} to {}", (y, x)
    for rate in operands.rates:
        yield 100 - rate, "100% - {}%", (rate,)


def explain(claim: Value, operands: Operands, is_brief: bool = False) -> str | None:
    """Return a calculation that gives the claim, if there is one: of one step, if `is_brief`."""
    is_sparse = len(operands.amounts) <= 4 and claim.key > 10 and not claim.field
    searches = (_one_step,) if is_brief else (_one_step, _two_steps)
    for search in (_shares,) if claim.percent else searches:
        for result, template, used in search(operands):
            # Few calculations are rounded, and allowing it would let many more match by chance.
            may_round = claim.places or claim.percent or is_sparse
            if abs(result - claim.key) < 1e-6 or (may_round and agrees(claim, result)):
                return template.format(*map(shown, used))
    return None
