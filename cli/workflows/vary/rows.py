"""The rows that `vary` writes, as CSV or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reasonlab.core.api.problems import Problem
from reasonlab.plugins.toolkit.data import field_name
from reasonlab.plugins.toolkit.varying import Question, Variant

COLUMNS = ("id", "source_id", "shift", "axis", "question", "choices", "context", "gold", "shortcut")
DROPPED_COLUMNS = (
    "source_id",
    "shift",
    "reason",
    "explanation",
    "original",
    "variant",
    "proposed_gold",
    "detail",
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,10}")
# What a spreadsheet may turn into a date, a truth value or a number of its own locale.
_CONVERTIBLE = re.compile(
    r"(?=.*\d)(?:[\W\d].{0,30}|[^\W\d]{3,9}[\d\s,./-]+)|true|false", re.IGNORECASE
)


def kept_rows(problems: Sequence[Problem], variants: Sequence[Variant]) -> Iterator[dict[str, Any]]:
    """Yield each original, followed by its variants that were kept."""
    kept: dict[str, list[Variant]] = {problem.id: [] for problem in problems}
    for variant in variants:
        if variant.reason is None:
            kept[variant.original.id].append(variant)
    ids = set(kept)
    for problem in problems:
        steps = {"gold_steps": list(problem.gold_steps)} if problem.gold_steps else {}
        yield _row(problem, Question.of(problem), problem.golds) | steps
        for variant in kept[problem.id]:
            assert variant.question is not None
            variant_id = f"{problem.id}-{variant.edit.shift}"
            while variant_id in ids:
                variant_id += "_"
            ids.add(variant_id)
            yield _row(problem, variant.question, variant.golds) | {
                "id": variant_id,
                "source_id": problem.id,
                "shift": variant.edit.shift,
                "axis": variant.edit.axis,
                "shortcut": _one_or_list(variant.shortcuts),
            }


def dropped_rows(variants: Sequence[Variant]) -> Iterator[dict[str, Any]]:
    for variant in variants:
        if variant.reason is not None:
            values = (
                variant.original.id,
                variant.edit.shift,
                variant.reason.label,
                variant.reason.value,
                variant.original.question,
                variant.question.shown if variant.question else None,
                _one_or_list(variant.golds),
                variant.detail,
            )
            yield dict(zip(DROPPED_COLUMNS, values, strict=True))


def _row(original: Problem, question: Question, golds: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(COLUMNS) | {
        "id": original.id,
        "question": question.text,
        "choices": dict(question.choices) or None,
        "context": _one_or_list(question.context),
        "gold": _one_or_list(golds),
    }
    if original.history:
        turns = [turn.to_openai() for turn in original.history]
        row["messages"] = [*turns, {"role": "user", "content": question.text}]
    taken = set(map(field_name, row))
    for name, value in {**original.factors.get("other_columns", {}), **original.factors}.items():
        # A system prompt from a column of its own is already among the messages.
        is_in_history = bool(original.history) and field_name(name) == "system"
        if isinstance(value, str | int | float) and not is_in_history:
            # The user's own column may be called "shift", and mean a shift at work.
            row[f"original_{name}" if field_name(name) in taken else name] = value
    return row


def _one_or_list(texts: Sequence[str]) -> str | list[str] | None:
    # A lone text that looks like a JSON list would be unpacked when it is read back.
    if len(texts) == 1 and not texts[0].startswith(("[", "{")):
        return texts[0]
    return list(texts) or None


def encode(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], suffix: str) -> bytes:
    """Return the contents of a .csv or .jsonl file. Further columns come after `columns`."""
    if suffix == ".jsonl":
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        return lines.encode(errors="backslashreplace")
    header = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_cell(name, False) for name in header)
    writer.writerows([_cell(row.get(name), name in columns) for name in header] for row in rows)
    # Without a byte-order mark, Excel does not read the file as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _cell(value: Any, keep_as_text: bool) -> str:
    """Return a cell's text, after a tab if a spreadsheet would otherwise run it or convert it.

    Unlike an apostrophe, a tab survives being saved again, and the generator `file` strips it.
    """
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    if not isinstance(value, str) or _PLAIN_INTEGER.fullmatch(text):
        return text
    is_at_risk = _FORMULA.match(text) or (keep_as_text and _CONVERTIBLE.fullmatch(text))
    return f"\t{text}" if is_at_risk else text
