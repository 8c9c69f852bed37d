"""When a number with no source is evidence of an error.

It is so only in a closed problem: one that asks for a number, and gives every number that its
solution needs. A cipher needs the places of letters, and a dosage needs the pounds in a kilogram.
"""

import re
from itertools import combinations

from reasonlab.plugins.toolkit.graph import QUESTION, Node, Reading
from reasonlab.plugins.toolkit.text import UNITS, close, conversion_factors, split_sentences
from reasonlab.plugins.toolkit.text.units import unit_at

_ASKS_HOW_MUCH = re.compile(
    r"\bhow (?!(?:do|does|did|can|could|would|should|will|to|is|are|was|were|it|you)\b)\w",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\?|\b(?:what|find|calculate|compute|determine|evaluate|solve|simplify|work out|total)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z]{2,}")
_AFTER_A_NUMBER = re.compile(r"(?<=\d)(?:[ -]|\\[, ]| ?\\(?:text|mathrm)\{ ?)?(°?[A-Za-zµμΩ]+)")
_ACCELERATION = re.compile(r"/s(?:ec)?(?:\^|²)")
_MAX_TEXT_LENGTH = 20_000
_MAX_SENTENCE_LENGTH = 500
# A general statement, such as "There are 8 bits in a byte" or "A spider has 8 legs".
_GENERAL = re.compile(
    r"\bthere are\b.*\b(?:in|per|to) (?:an?|one|1)\b|\bthere are\b.*\bper\b"
    r"|(?:^\W*|[:,(] ?|\b(?:since|because|as|that) )(?:an?|one|1) (?:[a-z]+ ){1,3}"
    r"(?:has|is|equals|contains|holds|lasts|weighs|=) "
    r"|\b(?:standard|typical(?:ly)?|constant|conversion|(?:rule|law) of)\b",
    re.IGNORECASE,
)
_PRECISE_DECIMAL = re.compile(r"0?\.0*[1-9]\d{2,}%?|[1-9]\d*\.\d{2,}%?|[1-9]\d+\.[1-9]%?")


def asks_for_a_number(question: str, reading: Reading) -> bool:
    """Return whether the answer is a quantity, going by the question and the solution's end."""
    if _ASKS_HOW_MUCH.search(question):
        return True
    written = [step for step, text in enumerate(reading.texts[:-1]) if text.strip()]
    if not written:
        return False
    # Without a question, only the last line tells. With one, a closing remark may follow it.
    ending = written[-2:] if _ASKS.search(question) else written[-1:]
    lines = [reading.texts[step].strip().rpartition("\n")[2] for step in ending]
    values = {node.text for node in reading.nodes if node.step == QUESTION}
    numbers = (re.findall(r"\d+(?:[.,]\d+)*", line) for line in lines)
    return any(found and found[-1] not in values for found in numbers)


def needs_outside_constants(question: str, solution: str) -> bool:
    """Return whether a problem relates measures that only outside knowledge can relate.

    That is so if it has a technical unit, two units that the table of everyday units cannot
    convert, or a kind of measure that the question does not mention. Time and money do not count.
    """
    question, solution = question[-_MAX_TEXT_LENGTH:], solution[:_MAX_TEXT_LENGTH]
    after_numbers = set(_AFTER_A_NUMBER.findall(f"{question}\n{solution}"))
    asked = _measures({*_WORD.findall(question), *_AFTER_A_NUMBER.findall(question)})
    measures = asked | _measures(after_numbers)
    return (
        bool(measures and not asked)
        or any(not conversion_factors(a, b) for a, b in combinations(measures, 2))
        or bool(_ACCELERATION.search(solution))
        or any(_is_technical_unit(word) for word in after_numbers)
    )


def _measures(words: set[str]) -> set[str]:
    """Return the everyday units of length, weight and volume among some words."""
    return {
        unit
        for unit in UNITS.intersection(word.lower() for word in words)
        if not any(conversion_factors(unit, other) for other in ("day", "year", "dollar"))
    }


def _is_technical_unit(word: str) -> bool:
    if word.lower() in UNITS or (name := unit_at(word)) is None:
        return False
    # pint also reads "mugs" as micrograms, but a symbol is short and takes no plural.
    is_symbol = len(word) <= 4 and (len(word) <= 2 or not word.endswith("s"))
    return is_symbol or word.lower()[:4] in name.lower()


def gives_enough_numbers(reading: Reading) -> bool:
    """Return whether the problem gives two numbers. With one, a calculation needs another."""
    return sum(node.step == QUESTION and node.value is not None for node in reading.nodes) > 1


def misstates_a_conversion(node: Node, step: str) -> bool:
    """Return whether a number is a false ratio of everyday units: "An hour has 100 minutes"."""
    sentence = _sentence_with(node, step).lower()
    counted = re.search(rf"{_pattern(node)} (\w+)", sentence)
    if not counted or not _GENERAL.search(sentence):
        return False
    ratios = {
        ratio
        for unit in re.findall(r"\b(?:an?|one|1|per|each) (\w+)", sentence)
        # A working day or week may have any number of hours.
        if not (counted[1].startswith("h") and unit in ("day", "week"))
        for ratio in conversion_factors(unit, counted[1])
    }
    return bool(ratios - {1}) and not any(close(ratio, node.value or 0, 0.01) for ratio in ratios)


def is_outside_knowledge(node: Node, step: str, solution: str) -> bool:
    """Return whether a step brings in a number as a general fact, or as a value looked up."""
    number, sentence = _pattern(node), _sentence_with(node, step)
    if _GENERAL.search(sentence):
        return True
    if f"${node.text}" in sentence or node.uses:
        return False
    is_factor = re.search(rf"[*/×÷] ?{number}|{number} ?[*/×÷]", solution)
    per = set(re.findall(rf"{number} \w+(?: per |/)(\w+)", sentence))
    return bool(_measures(per) or (is_factor and _PRECISE_DECIMAL.fullmatch(node.text)))


def _pattern(node: Node) -> str:
    return rf"(?<![\d.]){re.escape(node.text)}(?!\.?\d)"


def _sentence_with(node: Node, step: str) -> str:
    sentences = (sentence for line in step.splitlines() for sentence in split_sentences(line))
    return next(filter(re.compile(_pattern(node)).search, sentences), "")[:_MAX_SENTENCE_LENGTH]
