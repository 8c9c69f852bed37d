"""The units of answers, such as "km" and "minutes". pint loads only for a gold that has one."""

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

_WRITTEN = re.compile(
    r"[ $]{0,3}(?:(square|sq\.?|cubic) )?(°[CF]|degrees [CF][a-z]{0,10}|[A-Za-zµμΩ]{1,20})"
    r"(\^?[23²³])?"
    r"(?:(?: ?/ ?| per | an? (?=hour))([A-Za-z]{1,20})(\^?[23²³])?)?(?!\w)"
)
# pint knows these, but in an answer they are more often something else.
_WORDS = frozenset(
    "a an as at are in each us pt point points count counts cent cents dollar dollars time times"
    " bags bag pages chains links turns hands pins cases bars degree degrees am pm b c e k x t "
    "u p".split()
)
_SPELLINGS = {"kph": "km/h", "kmh": "km/h", "lbs": "lb", "hrs": "hour", "mins": "min", "secs": "s"}
_SPELLINGS |= {"°C": "degC", "°F": "degF", "degrees C": "degC", "degrees F": "degF"}
_POWERS = {"square": "2", "sq": "2", "sq.": "2", "cubic": "3", "²": "2", "³": "3"}


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=1024)
def unit_at(text: str) -> str | None:
    """The unit of measure that a text starts with, by its full name."""
    if not (found := _WRITTEN.match(text)) or (
        found[2].lower() in _WORDS and found[2] not in "ABCKT"
    ):
        return None
    shape, name, power, per, per_power = found.groups()
    powers = [
        _POWERS.get(one.lstrip("^"), one.lstrip("^"))
        for one in (shape or power or "1", per_power or "1")
    ]
    written = f"({_SPELLINGS.get(name[:9], name)})**{powers[0]}"
    if per and unit_at(per):
        written += f"/{per}**{powers[1]}"
    try:
        return str(_registry().parse_units(written))
    # pint raises errors of several families for a word that is no unit.
    except Exception:
        return None


def convert(value: Fraction, unit: str, into: str) -> Fraction | None:
    """The value in another unit, or None if the two measure different things."""
    import pint

    try:
        return Fraction(f"{_registry().Quantity(float(value), unit).to(into).magnitude:.12g}")
    except (pint.PintError, OverflowError, ValueError):
        return None
