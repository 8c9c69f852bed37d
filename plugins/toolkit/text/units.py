"""Units of measure.

A table covers the everyday units of word problems, which the step checker looks up for every word.
Grading converts between any units with pint, which is slow to load, and so is imported only when a
gold answer has a unit.
"""

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from reasonlab.core import RunStopped

# Each family maps the names of a unit to its size, relative to the others in the family.
_FAMILIES = (
    {
        "second sec s": 1,
        "minute min": 60,
        "hour hr h hourly": 3600,
        "day daily": 86400,
        "week weekly": 604800,
    },
    {
        "month monthly": 1,
        "year yr yearly annual annually": 12,
        "decade": 120,
        "century centuries": 1200,
    },
    {
        "millimeter millimetre mm": 1,
        "centimeter centimetre cm": 10,
        "meter metre m": 1e3,
        "kilometer kilometre km": 1e6,
    },
    {"inch inches": 1, "foot feet ft": 12, "yard yd": 36, "mile": 63360},
    {"milligram mg": 1, "gram g": 1e3, "kilogram kilo kg": 1e6, "tonne": 1e9},
    {"ounce oz": 1, "pound lb": 16, "ton": 32000},
    {"milliliter millilitre ml": 1, "liter litre l": 1e3},
    {
        "teaspoon tsp": 1,
        "tablespoon tbsp": 3,
        "ounce oz": 6,
        "cup": 48,
        "pint": 96,
        "quart": 192,
        "gallon": 768,
    },
    {"cent penny pennies pence": 1, "nickel": 5, "dime": 10, "quarter": 25, "dollar euro": 100},
)
_SIZES = [
    {
        spelling: size
        for names, size in family.items()
        for name in names.split()
        for spelling in ((name, f"{name}s") if len(name) > 1 else (name,))
    }
    for family in _FAMILIES
]
UNITS = frozenset(spelling for sizes in _SIZES for spelling in sizes)

_UNIT_PHRASE = re.compile(
    r"[ $]{0,3}(?:(square|sq\.?|cubic) )?(°[CF]|degrees [CF][a-z]{0,10}|[A-Za-zµμΩ]{1,20})"
    r"(\^?[23²³])?"
    r"(?:(?: ?/ ?| per | an? (?=hour))([A-Za-z]{1,20})(\^?[23²³])?)?(?!\w)"
)
# pint reads these as units, but in an answer they are usually ordinary words.
_NOT_UNITS = frozenset(
    "a an as at are in each us pt point points count counts cent cents dollar dollars time times"
    " bags bag pages chains links turns hands pins cases bars degree degrees am pm b c e k x t "
    "u p".split()
)
_SPELLINGS = {"kph": "km/h", "kmh": "km/h", "lbs": "lb", "hrs": "hour", "mins": "min", "secs": "s"}
_SPELLINGS |= {"°C": "degC", "°F": "degF", "degrees C": "degC", "degrees F": "degF"}
_POWERS = {"square": "2", "sq": "2", "sq.": "2", "cubic": "3", "²": "2", "³": "3"}


def conversion_factors(source: str, target: str) -> list[float]:
    """Return the factors that convert an amount in `source` to `target`, both from `UNITS`.

    The list is empty if they measure different things. It has one entry for each family that
    holds both, since an ounce is both a weight and a volume.
    """
    return [
        sizes[source] / sizes[target] for sizes in _SIZES if source in sizes and target in sizes
    ]


@cache
def _registry() -> Any:
    try:
        import pint

        return pint.UnitRegistry()
    # An old pint fails with a TypeError or an AttributeError, depending on its dependencies.
    except Exception as error:
        raise RunStopped(
            f"Units cannot be compared, because pint does not load ({error!r}). Run "
            "`pip install --upgrade pint`."
        ) from error


@lru_cache(maxsize=1024)
def unit_at(text: str) -> str | None:
    """Return pint's name for the unit that a text starts with, or None."""
    if not (match := _UNIT_PHRASE.match(text)) or (
        match[2].lower() in _NOT_UNITS and match[2] not in "ABCKT"
    ):
        return None
    shape, name, power, per, per_power = match.groups()
    powers = [
        _POWERS.get(exponent.lstrip("^"), exponent.lstrip("^"))
        for exponent in (shape or power or "1", per_power or "1")
    ]
    expression = f"({_SPELLINGS.get(name[:9], name)})**{powers[0]}"
    if per and unit_at(per):
        expression += f"/{per}**{powers[1]}"
    registry = _registry()
    try:
        return str(registry.parse_units(expression))
    # pint raises errors of several families for a word that is no unit.
    except Exception:
        return None


def convert(value: Fraction, unit: str, into: str) -> Fraction | None:
    """Return the value in another unit, or None if the units measure different things."""
    registry = _registry()
    import pint

    try:
        return Fraction(f"{registry.Quantity(float(value), unit).to(into).magnitude:.12g}")
    except (pint.PintError, OverflowError, ValueError):
        return None
