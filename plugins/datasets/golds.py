"""Reading a record's gold answers, and choosing their format."""

import logging
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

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
_MISSING = re.compile(r"#(?:N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!|NULL!)|NaN|nan|<NA>|NULL")
_FORMATS: dict[str, ProseFormat] = {
    one.name: one for one in (NumberFormat(), TextFormat(), MathFormat(), DateFormat())
}


def gold_texts(row: Row) -> list[str]:
    """The accepted answers of a record, as it writes them."""
    value = row.get("gold")
    # A table holds a list as text. Without quotes in it, "[2, 7]" is an interval.
    if isinstance(value, str) and re.match(r"""\s*\[\s*(?:["']|\]$)""", value):
        value = row.nested("gold")
    if isinstance(value, dict):
        # The layouts of SQuAD and TriviaQA.
        lists = [value[key] for key in ("value", "text", "aliases") if key in value]
        if not lists:
            raise row.error(
                f"the gold is an object, {value!r:.60}. Name its field, as in --map gold=a.b"
            )
        value = [one for part in lists for one in (part if isinstance(part, list) else [part])]
    texts = (_text(one, row) for one in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(filter(None, texts)))


def _text(value: Any, row: Row) -> str:
    if isinstance(value, list | dict):
        raise row.error(f"a gold should be text or a number, but is {value!r:.60}")
    if isinstance(value, bool):
        return "yes" if value else "no"
    gold = "" if value is None else str(value).strip()
    # A whole worked solution stands for the answer that it states.
    if ("\n" in gold or "####" in gold or "\\boxed" in gold) and (stated := statements(gold)):
        return stated[0].text.strip()
    return "" if _MISSING.fullmatch(gold) else gold


def read_golds(
    golds: list[str], question: str, choices: Mapping[str, str], kind: str, row: Row
) -> tuple[list[str], ProseFormat]:
    """The golds in the form that their format compares. `kind` is the option `answers`."""
    if choices and kind in ("auto", "choice", "written"):
        is_index = isinstance(row.get("gold"), int)
        return [_label(gold, is_index, choices, row) for gold in golds], ChoiceFormat()
    if kind == "choice":
        raise row.error(
            "it has no options to choose from. Put them in `choices`, or in columns A, B, C"
        )
    if kind == "date" or (kind == "auto" and _ASKS_A_DATE.match(question)):
        golds = list(map(_from_serial, golds))
    form = _FORMATS.get(kind) or format_for(golds, question)
    if kind == "written" or not isinstance(form, NumberFormat):
        return golds, form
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
    return numbers, form


def _from_serial(gold: str) -> str:
    """A spreadsheet's date that has lost its format is a count of days."""
    return (
        str(date(1899, 12, 30) + timedelta(int(gold)))
        if re.fullmatch(r"[2-5]\d{4}", gold)
        else gold
    )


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
    if several := labels_in(gold, choices):
        return ", ".join(several)
    raise row.error(
        f"the gold {gold!r:.60} is not a label ({', '.join(labels)}), the text of a choice, "
        "or its place counted from 0"
    )
