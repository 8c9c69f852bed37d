"""Reading a record's gold answers, and choosing their format."""

import logging
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from reasonlab.core import UNDETERMINED, AnswerFormat
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    DateFormat,
    MathFormat,
    NumberFormat,
    ProseFormat,
    TextFormat,
    as_number,
    format_for,
    is_ambiguous,
    labels_in,
    statements,
)
from reasonlab.plugins.toolkit.data import Row

log = logging.getLogger("reasonlab")

_LABEL = re.compile(r"\(?([A-Za-z]|\d{1,2})(?:[.):]|$)")
_ASKS_A_DATE = re.compile(
    r"(?:when (?:is|was|will|did|does)[^,.]*\?$|(?:on )?wh(?:at|ich) (?:is the )?date)",
    re.IGNORECASE,
)
EMPTY_CELL = re.compile(r"#(?:N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!|NULL!)|NaN|nan|<NA>|NULL")
_FORMATS: dict[str, ProseFormat] = {
    answer_format.name: answer_format
    for answer_format in (NumberFormat(), TextFormat(), MathFormat(), DateFormat())
}


def gold_texts(row: Row) -> list[str]:
    """Return a record's accepted answers, before any normalisation."""
    golds = _answer_texts(row, "gold")
    if "other_golds" in row.fields:
        return list(dict.fromkeys(golds + _answer_texts(row, "other_golds")))
    return golds


def is_undetermined(golds: list[str]) -> bool:
    return bool(golds) and golds[0].lower().rstrip(".") == UNDETERMINED


def read_shortcut(row: Row, choices: Mapping[str, str], answer_format: AnswerFormat) -> list[str]:
    """Return the answers in a record's `shortcut`, normalised as its golds are."""
    texts = _answer_texts(row, "shortcut")
    if isinstance(answer_format, ChoiceFormat):
        return [_label(text, "shortcut", choices, row) for text in texts]
    if isinstance(answer_format, NumberFormat):
        return [as_number(text) or text for text in texts]
    return list(map(_date_from_serial, texts)) if isinstance(answer_format, DateFormat) else texts


def _answer_texts(row: Row, field: str) -> list[str]:
    value = row.get(field)
    # A table stores a list as text. Only a list with quotes is unpacked: "[2, 7]" is an interval.
    if isinstance(value, str) and re.match(r"""\s*\[\s*(?:["']|\]$)""", value):
        value = row.nested(field)
    elif field != "gold" and isinstance(value, str) and isinstance(row.nested(field), list):
        # These fields are lists, unless the gold shows that an answer is itself in brackets.
        value = value if str(row.get("gold")).lstrip()[:1] in "[(" else row.nested(field)
    if isinstance(value, dict):
        # The layouts of SQuAD and TriviaQA.
        parts = [value[key] for key in ("value", "text", "aliases") if key in value]
        if not parts:
            raise row.error(
                f"the {field} is an object, {value!r:.60}. Name its field, as in --map {field}=a.b"
            )
        value = [
            answer for part in parts for answer in (part if isinstance(part, list) else [part])
        ]
    texts = (_gold_text(answer, row) for answer in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(filter(None, texts)))


def _gold_text(value: Any, row: Row) -> str:
    if isinstance(value, list | dict):
        raise row.error(f"a gold should be text or a number, but is {value!r:.60}")
    if isinstance(value, bool):
        return "yes" if value else "no"
    gold = "" if value is None else str(value).strip()
    # If the gold is a whole worked solution, use its final answer.
    if ("\n" in gold or "####" in gold or "\\boxed" in gold) and (stated := statements(gold)):
        return stated[0].text.strip()
    return "" if EMPTY_CELL.fullmatch(gold) else gold


def read_golds(
    golds: list[str], question: str, choices: Mapping[str, str], kind: str, row: Row
) -> tuple[list[str], ProseFormat]:
    """Return the normalised golds and their answer format. `kind` is the option `answers`."""
    if choices and kind in ("auto", "choice", "written"):
        return [_label(gold, "gold", choices, row) for gold in golds], ChoiceFormat()
    if kind == "choice":
        raise row.error(
            "it has no options to choose from. Put them in `choices`, or in columns A, B, C"
        )
    if kind == "date" or (kind == "auto" and _ASKS_A_DATE.match(question)):
        golds = list(map(_date_from_serial, golds))
    answer_format = _FORMATS.get(kind) or format_for(golds, question)
    if kind == "written" or not isinstance(answer_format, NumberFormat):
        return golds, answer_format
    numbers = []
    for gold in golds:
        if (number := as_number(gold)) is None:
            raise row.error(f"the gold {gold!r:.60} is not a number")
        if row.semicolons and is_ambiguous(gold):
            log.warning(
                "%s: the gold %s may have a decimal mark or a thousands mark, so both readings "
                "pass, as guesses. Write it without the mark, or with another number of decimals.",
                row.where,
                gold,
            )
            numbers += [
                as_number(gold.replace(".", ",")) or "",
                as_number(gold.replace(",", ".")) or "",
            ]
        else:
            numbers.append(number)
    return numbers, answer_format


def _date_from_serial(gold: str) -> str:
    """Convert a spreadsheet's serial day number to a date. Return other text unchanged."""
    return (
        str(date(1899, 12, 30) + timedelta(int(gold)))
        if re.fullmatch(r"[2-5]\d{4}", gold)
        else gold
    )


def _label(gold: str, field: str, choices: Mapping[str, str], row: Row) -> str:
    """Return the option label for a gold that is a label, an option's text or an index."""
    labels, is_index = list(choices), isinstance(row.get(field), int)
    match = _LABEL.match(gold)
    if (
        match
        and match[1].upper() in choices
        and (match.end() == len(gold) or gold[match.end()] == " ")
    ):
        return match[1].upper()
    matching_text = [
        label
        for label, text in choices.items()
        if text.lower().rstrip(".") == gold.lower().rstrip(".")
    ]
    is_valid_index = gold.isdecimal() and len(gold) < 3 and int(gold) < len(labels)
    if matching_text and not (is_index and is_valid_index):
        return matching_text[0]
    if is_valid_index:
        return labels[int(gold)]
    if gold_labels := labels_in(gold, choices):
        return ", ".join(gold_labels)
    raise row.error(
        f"the {field} {gold!r:.60} is not a label ({', '.join(labels)}), the text of a choice, "
        "or its place counted from 0"
    )
