"""Telling from a gold answer how it is to be graded."""

import re
from collections.abc import Mapping
from typing import Any

from reasonlab.core import AnswerFormat
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    NumberFormat,
    OpenFormat,
    TextFormat,
    find_numbers,
    statements,
    tidy,
)
from reasonlab.plugins.toolkit.data import Row

_LABEL = re.compile(r"\(?([A-Za-z]|\d{1,2})(?:[.):]|$)")
# What may stand beside a number that is still only a number: a currency, or a unit in lower case.
_BEFORE_NUMBER = re.compile(r"\s*(?:[$€£¥₹]|[a-z] ?=)?\s*")
_AFTER_NUMBER = re.compile(r"\s*\$?\s*(?:°[CF]?|[a-z²³/]+(?: [a-z]+)?|USD|EUR|GBP|€)?\.?\s*")
# As in "1990s", "3rd place" and "2x".
_NOT_A_UNIT = re.compile(r"(?:st|nd|rd|th|[a-fi-kn-z])\b")


def read_gold(
    value: Any, choices: Mapping[str, str], kind: str, row: Row
) -> tuple[str | None, AnswerFormat]:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list | dict):
        raise row.error(
            f"the gold should be one value, but is {value!r:.60}. Name it with --map gold=COLUMN"
        )
    if isinstance(value, float) and value != value:
        value = None
    if isinstance(value, bool):
        value = "yes" if value else "no"
    if value is None or not (gold := str(value).strip()):
        formats: dict[str, AnswerFormat] = {"number": NumberFormat(), "text": TextFormat()}
        return None, ChoiceFormat() if choices and kind != "text" else formats.get(
            kind, OpenFormat()
        )
    # A whole worked solution stands for the answer that it states.
    if ("\n" in gold or "####" in gold or "\\boxed" in gold) and (stated := statements(gold)):
        gold = stated[0].text.strip()
    if kind == "choice" or (kind == "auto" and choices):
        return _label(gold, isinstance(value, int), choices, row), ChoiceFormat()
    if kind != "text" and (number := _as_number(gold)):
        return number, NumberFormat()
    if kind == "number":
        raise row.error(f"the gold {gold!r:.60} is not a number")
    return gold, TextFormat()


def _as_number(gold: str) -> str | None:
    text = tidy(gold)
    numbers = list(find_numbers(text))
    if len(numbers) != 1 or numbers[0].in_words:
        return None
    before, after = text[: numbers[0].start], text[numbers[0].end :]
    glued = _NOT_A_UNIT.match(after)
    bare = _BEFORE_NUMBER.fullmatch(before) and _AFTER_NUMBER.fullmatch(after)
    return str(numbers[0]) if bare and not glued else None


def _label(gold: str, is_index: bool, choices: Mapping[str, str], row: Row) -> str:
    labels = list(choices)
    written = _LABEL.match(gold)
    if (
        written
        and written[1].upper() in choices
        and (written.end() == len(gold) or gold[written.end()] == " ")
    ):
        return written[1].upper()
    spelled = [
        label
        for label, text in choices.items()
        if text.lower().rstrip(".") == gold.lower().rstrip(".")
    ]
    indexed = gold.isdecimal() and len(gold) < 3 and int(gold) < len(labels)
    if spelled and not (is_index and indexed):
        return spelled[0]
    if indexed:
        return labels[int(gold)]
    raise row.error(
        f"the gold {gold!r:.60} is not a label ({', '.join(labels)}), the text of a choice, "
        "or its place counted from 0"
    )
