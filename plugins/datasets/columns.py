"""Working out which of a record's columns holds which field."""

import json
import logging
import math
import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any

from reasonlab.core import InputError, suggest
from reasonlab.plugins.datasets.golds import EMPTY_CELL
from reasonlab.plugins.toolkit.data import Row, field_name

log = logging.getLogger("reasonlab")

# For each field, groups of column names in order of priority. The first group that is present is
# used. If two of its columns hold different values, the record is ambiguous.
SYNONYMS = {
    field: [group.split() for group in groups]
    for field, groups in {
        "question": ["question", "problem query", "prompt", "input instruction user"],
        "response": [
            "response",
            "completion output generation model_response model_output generated_text reply "
            "assistant",
            "solution model_solution trace cot chain_of_thought prediction model_answer",
        ],
        "steps": ["steps", "reasoning_steps solution_steps student_incorrect_solution"],
        "thinking": ["thinking reasoning_content", "reasoning rationale"],
        "id": ["id", "_id uid uuid trace_id sample_id", "question_id problem_id"],
        "gold": [
            "gold",
            "target ground_truth gold_answer correct_answer expected_answer reference_answer "
            "answerKey",
            "reference expected expected_output ideal",
            "answer",
            "golds answers accepted_answers correct_option",
        ],
        "samples": ["samples", "other_responses"],
        "gold_steps": ["gold_steps", "gold_solution reference_solution"],
        "choices": ["choices", "options"],
        "context": ["context", "contexts passage passages documents retrieved_contexts"],
        "first_error": ["first_error", "mistake_index incorrect_index first_error_step error_step"],
    }.items()
}
# Fields that only some rows have. They may also be inside one of the `_GROUPS`.
OPTIONAL_FIELDS = ("source_id", "shift", "axis", "shortcut", "model", "other_golds", "gold_follows")
# Columns of benchmarks that are read where they fit the gold or the context, and stay factors.
_REFERENCE_FIELDS = tuple((name, name) for name in ("solution", "supporting_facts"))
_GROUPS = ("factors", "meta", "metadata")
HEADER_NAMES = [
    name
    for field in ("question", "response", "steps")
    for group in SYNONYMS[field]
    for name in group
]
_STEM_KEYS = ("stem", "question", "content", "value", "text")
_MAX_FACTOR_LENGTH = 80
_MAX_SPARSE_COLUMNS = 256
# Columns that hold a whole chat, the gold, or further columns.
_NOT_FOR_TEMPLATES = frozenset(
    map(
        field_name,
        (
            *_GROUPS,
            *OPTIONAL_FIELDS,
            *"messages conversations conversation doc solution supporting_facts".split(),
            *"calculations old_golds variant other_columns".split(),
        ),
    )
)
_OPTION = re.compile(r"(?:option|choice|answer|opt|op)?([a-z])|(?:option|choice|ending)(\d\d?)")


@lru_cache(maxsize=64)
def _option_columns(keys: tuple[str, ...]) -> dict[str, str]:
    """Return the columns with names like A, "Option A" or "choice_1", keyed by option label."""
    columns = {
        match[1] or match[2]: key for key in keys if (match := _OPTION.fullmatch(field_name(key)))
    }
    for order in (string.ascii_lowercase, list(map(str, range(27))), list(map(str, range(1, 27)))):
        if len(present := list(takewhile(columns.__contains__, order))) > 1:
            return {
                label: columns[name]
                for label, name in zip(string.ascii_uppercase, present, strict=False)
            }
    return {}


@lru_cache(maxsize=256)
def _matching(keys: tuple[str, ...], wanted: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Return (field, key) for each wanted (field, column) whose column is one of the keys."""
    return [
        (field, key)
        for field, column in wanted
        for key in keys
        if field_name(key) == field_name(column)
    ]


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip() or bool(EMPTY_CELL.fullmatch(value))
    return value is None or (isinstance(value, float) and math.isnan(value))


def _cell_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


class Columns:
    """Renames a record's columns to the standard fields. `overrides` outrank the synonyms."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._overrides = {
            field: column for field, column in overrides.items() if field in SYNONYMS
        }
        self._optional = tuple((field, overrides.get(field, field)) for field in OPTIONAL_FIELDS)
        self._paths = [(field, column) for field, column in self._optional if "." in column]
        self.unused = {field: overrides[field] for field in OPTIONAL_FIELDS if field in overrides}
        """The overrides of optional fields that no record has matched so far."""
        self._layouts: dict[tuple[str, ...], dict[str, list[str]]] = {}

    def rename(self, row: Row, known: Mapping[str, Any]) -> Row:
        """Return the standard fields. Those that are `known`, as from a chat, need no column."""
        keys = tuple(row.fields)
        if keys not in self._layouts:
            self._layouts[keys] = self._layout(keys)
        fields = dict(known)
        for field, columns in self._layouts[keys].items():
            if field in known:
                continue
            first, *others = columns
            if conflicting := next(
                (other for other in others if row.fields[other] != row.fields[first]), None
            ):
                raise row.error(
                    f"{first!r} and {conflicting!r} could each be the {field}. "
                    f"Choose one, as in --map {field}={first}"
                )
            fields[field] = row.fields[first]
        for field, column in self._overrides.items():
            if field not in fields:
                fields[field] = value_at_path(row, column)
        if parts := _question_parts(fields.get("question"), row):
            fields |= {name: value for name, value in parts.items() if value is not None}
        if "choices" not in fields and (options := _option_columns(keys)):
            cells = {label: row.fields[key] for label, key in options.items()}
            fields["choices"] = {
                label: text for label, text in cells.items() if text not in ("", None)
            }
        for field, key in _matching(keys, _REFERENCE_FIELDS):
            fields[field] = row.fields[key]
        return Row(fields | self._optional_fields(row), row.where, row.semicolons)

    def _optional_fields(self, row: Row) -> dict[str, Any]:
        found = [
            (field, group[key])
            for group in (*_groups(row), row.fields)
            for field, key in _matching(tuple(group), self._optional)
        ]
        for field, column in self._paths:
            with suppress(InputError):
                found.append((field, value_at_path(row, column)))
        for field, _ in found if self.unused else ():
            self.unused.pop(field, None)
        return {field: value for field, value in found if not _is_blank(value)}

    def factors(self, row: Row, for_templates: bool) -> dict[str, Any]:
        """Return the short scalar values in unmapped columns and in any `metadata` or `factors`.

        With `for_templates`, the factor "other_columns" has the text of the remaining columns.
        """
        layout = self._layouts[tuple(row.fields)]
        used = {column for columns in layout.values() for column in columns}
        used |= set(_option_columns(tuple(row.fields)).values())
        rest = {key: value for key, value in row.fields.items() if key not in used}
        for group in reversed(_groups(row)):
            rest = group | rest
        factors = {
            str(key): value
            for key, value in rest.items()
            if isinstance(value, int)
            or (isinstance(value, float) and math.isfinite(value))
            or (isinstance(value, str) and 0 < len(value) <= _MAX_FACTOR_LENGTH)
        }
        # The rows that `generate` writes may have factors of any type.
        if "factors" in row.fields and isinstance(written := row.nested("factors"), dict):
            factors |= {
                key: value
                for key, value in written.items()
                if isinstance(value, list | dict) and key not in ("variant", "other_columns")
            }
        if not for_templates:
            return factors
        if isinstance(earlier := rest.get("other_columns"), dict):
            rest = earlier | rest
        rest |= {column: row.fields[column] for column in layout.get("response", ())}
        others = {
            str(key): _cell_text(value)
            for key, value in rest.items()
            if str(key) not in factors and field_name(key) not in _NOT_FOR_TEMPLATES
        }
        return factors | {"other_columns": others} if others else factors

    def _layout(self, keys: tuple[str, ...]) -> dict[str, list[str]]:
        def named(*names: str) -> list[str]:
            return [key for key in keys if field_name(key) in map(field_name, names)]

        layout = {
            field: [column] if column in keys else named(column)
            for field, column in self._overrides.items()
        }
        taken = {column for columns in layout.values() for column in columns}
        for field, groups in SYNONYMS.items():
            if field not in self._overrides:
                candidates = (
                    [key for key in named(*group) if key not in taken] for group in groups
                )
                layout[field] = next(filter(None, candidates), [])
        # When there are steps, `label` is the index of the first wrong step, as in ProcessBench.
        if layout["steps"] and not layout["first_error"] and "first_error" not in self._overrides:
            layout["label"] = [key for key in named("label") if key not in taken]
        return {field: columns for field, columns in layout.items() if columns}


def _question_parts(value: Any, row: Row) -> dict[str, Any]:
    """Return the fields of a question that is an object with its own options, as in ARC."""
    if isinstance(value, str) and value.startswith("{") and "stem" in value:
        value = Row({"question": value}, row.where).nested("question")
    if not isinstance(value, dict) or "role" in value:
        return {}
    parts = Row(value, row.where)
    text, choices = parts.get(*_STEM_KEYS), parts.get("choices", "options")
    if text is None and (choices is not None or not value.keys() & {"message", "parts"}):
        raise row.error(
            f"the question is an object, {value!r:.60}. Name its text, as in --map question=a.b"
        )
    if unread := sorted(value.keys() - {*_STEM_KEYS, "choices", "options", "message", "parts"}):
        log.warning(
            "A question is an object, and these of its fields are not shown to the model: %s. "
            "To show one, use --map context=question.%s",
            ", ".join(unread),
            unread[0],
        )
    return {"question": text, "choices": choices}


def _groups(row: Row) -> list[dict[str, Any]]:
    """Return the objects in a record that hold further columns, with the highest priority last."""
    values = [row.nested(name) for name in _GROUPS if name in row.fields]
    return [value for value in values if isinstance(value, dict)]


def value_at_path(row: Row, column: str) -> Any:
    """Return the value at a dotted path, such as `output.choices.0.text`.

    A key may itself contain dots, and the path may lead into a cell that holds JSON text.
    """
    dead_ends: list[tuple[int, str, Any]] = []

    def values_at(value: Any, parts: list[str]) -> Iterator[Any]:
        if not parts:
            yield value
            return
        if isinstance(value, str):
            value = Row({column: value}, row.where).nested(column)
        if isinstance(value, list) and parts[0].isdecimal() and int(parts[0]) < len(value):
            yield from values_at(value[int(parts[0])], parts[1:])
        for length in range(len(parts), 0, -1) if isinstance(value, dict) else ():
            if (key := ".".join(parts[:length])) in value:
                yield from values_at(value[key], parts[length:])
        dead_ends.append((len(parts), ".".join(parts), value))

    for found in values_at(row.fields, column.split(".")):
        return found
    _, rest, value = min(dead_ends, key=lambda dead_end: dead_end[0])
    known = list(map(str, value)) if isinstance(value, dict) else []
    wanted = rest if any("." in key for key in known) else rest.partition(".")[0]
    raise row.error(f"there is no column {column!r}. {suggest(wanted, known)[:300].rstrip('.')}")


class ColumnNames:
    """Finds the columns that some records have and others leave out."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._records = 0

    def add(self, factors: Mapping[str, Any]) -> None:
        self._records += 1
        if len(self._counts) > _MAX_SPARSE_COLUMNS:
            return
        self._counts.update([*factors, *factors.get("other_columns", ())])

    def sparse(self) -> frozenset[str]:
        return frozenset(
            name
            for name, count in self._counts.items()
            if count < self._records and field_name(name) not in _NOT_FOR_TEMPLATES
        )
