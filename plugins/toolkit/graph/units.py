"""Common knowledge about units, which a question does not need to state."""

from collections.abc import Iterable

from reasonlab.plugins.toolkit.text import UNITS
from reasonlab.plugins.toolkit.text import conversion_factors as factors

# Released programs find `UNITS` and `factors` here.
__all__ = ["UNITS", "constants", "factors"]

_DAYS = "monday tuesday wednesday thursday friday saturday sunday weekday weekend workday"
_MONTHS = "january february march april may june july august september october november december"
# The constants that a solution may use once one of these words appears.
_IMPLIED_CONSTANTS = {
    "second sec": (60, 3600),
    "minute min": (60,),
    "hour hr hourly mph": (60, 24, 3600),
    "day daily night": (24, 7),
    "week weekly fortnight": (7, 5, 4, 52, 14),
    "month monthly": (12, 4, 30, 31, 28),
    "year yearly annual annually": (12, 52, 365, 366, 360, 4),
    "decade": (10,),
    "century centuries": (100, 10),
    "quarterly semiannually": (3, 4, 6, 12),
    _DAYS: (3, 4, 5, 6, 7),
    _MONTHS: (28, 29, 30, 31, *range(3, 13)),
    "dozen": (12, 6),
    "percent percentage": (100,),
    "cent penny pennies pence": (100, 0.01),
    "nickel": (5, 0.05, 100, 20),
    "dime": (10, 0.1, 100),
    "quarter": (25, 0.25, 100, 4, 15),
    "half": (0.5, 50),
    "inch inches foot feet ft": (12, 3, 144),
    "yard": (3, 36),
    "mile": (5280, 1760),
    "centimeter centimetre cm meter metre millimeter mm": (100, 10, 1000),
    "kilometer kilometre km kilogram kg gram liter litre milliliter ml kilowatt kwh kw": (1000,),
    "gigabyte gb megabyte mb": (1000, 1024),
    "ounce oz pound lb": (16, 8),
    "ton": (2000, 1000),
    "gallon quart pint cup tablespoon teaspoon": (3, 4, 8, 16, 32, 128),
    "leg wheel tire paw": (3, 4, 6, 8),
    "finger toe": (5, 10, 20),
    "square rectangle triangle pentagon hexagon octagon cube dice die side": (3, 4, 5, 6, 8),
    "angle degree circle": (90, 180, 360),
    "radius diameter circumference pi": (3.14, 3.1416, 3.14159, 22, 7),
    "fahrenheit celsius": (32, 9, 5, 1.8),
    "deck": (52, 13, 4, 26),
    "alphabet vowel": (26, 5, 21),
}


def _spellings(names: str) -> list[str]:
    """Return each name and its plural. Single letters have no plural."""
    singulars = names.split()
    return singulars + [f"{name}s" for name in singulars if len(name) > 1]


_CONSTANTS: dict[str, set[float]] = {}
for _names, _values in _IMPLIED_CONSTANTS.items():
    for _form in _spellings(_names):
        _CONSTANTS.setdefault(_form, set()).update(_values)
_WORDS_WITH_CONSTANTS = frozenset(_CONSTANTS)


def constants(words: Iterable[str]) -> set[float]:
    """Return the constants that these words imply, such as 60 for "minute"."""
    return {
        value for word in _WORDS_WITH_CONSTANTS.intersection(words) for value in _CONSTANTS[word]
    }
