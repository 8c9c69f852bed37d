"""Working out which of a record's columns holds which field."""

import math
import re
import string
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any

from reasonlab.core import InputError, suggest
from reasonlab.plugins.datasets.golds import EMPTY_CELL
from reasonlab.plugins.toolkit.data import Row, field_name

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
_GROUPS = ("factors", "meta", "metadata")
HEADER_NAMES = [
    name
    for field in ("question", "response", "steps")
    for group in SYNONYMS[field]
    for name in group
]
_MAX_FACTOR_LENGTH = 80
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


class Columns:
    """Renames a record's columns to the standard fields. `overrides` outrank the synonyms."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._overrides = {
            field: column for field, column in overrides.items() if field not in OPTIONAL_FIELDS
        }
        self._optional = tuple((field, overrides.get(field, field)) for field in OPTIONAL_FIELDS)
        self._paths = [(field, column) for field, column in self._optional if "." in column]
        self.unused = {field: overrides[field] for field in OPTIONAL_FIELDS if field in overrides}
        """The overrides of optional fields that no record has matched so far."""
        self._layouts: dict[tuple[str, ...], dict[str, list[str]]] = {}

    def rename(self, row: Row) -> Row:
        keys = tuple(row.fields)
        if keys not in self._layouts:
            self._layouts[keys] = self._layout(keys)
        fields = {}
        for field, columns in self._layouts[keys].items():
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
                fields[field] = _value_at_path(row, column)
        if "choices" not in fields and (options := _option_columns(keys)):
            cells = {label: row.fields[key] for label, key in options.items()}
            fields["choices"] = {
                label: text for label, text in cells.items() if text not in ("", None)
            }
        return Row(fields | self._optional_fields(row), row.where, row.semicolons)

    def _optional_fields(self, row: Row) -> dict[str, Any]:
        found = [
            (field, group[key])
            for group in (*_groups(row), row.fields)
            for field, key in _matching(tuple(group), self._optional)
        ]
        for field, column in self._paths:
            with suppress(InputError):
                found.append((field, _value_at_path(row, column)))
        for field, _ in found if self.unused else ():
            self.unused.pop(field, None)
        return {field: value for field, value in found if not _is_blank(value)}

    def factors(self, row: Row) -> dict[str, Any]:
        """Return the short scalar values in unmapped columns and in any `metadata` or `factors`."""
        used = {
            column for columns in self._layouts[tuple(row.fields)].values() for column in columns
        }
        used |= set(_option_columns(tuple(row.fields)).values())
        rest = {key: value for key, value in row.fields.items() if key not in used}
        for group in reversed(_groups(row)):
            rest = group | rest
        return {
            str(key): value
            for key, value in rest.items()
            if isinstance(value, int)
            or (isinstance(value, float) and math.isfinite(value))
            or (isinstance(value, str) and 0 < len(value) <= _MAX_FACTOR_LENGTH)
        }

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


def _groups(row: Row) -> list[dict[str, Any]]:
    """Return the objects in a record that hold further columns, with the highest priority last."""
    values = [row.nested(name) for name in _GROUPS if name in row.fields]
    return [value for value in values if isinstance(value, dict)]


def _value_at_path(row: Row, column: str) -> Any:
    """Return the value at a dotted path, such as `output.choices.0.text`."""
    value: Any = row.fields
    for part in column.split("."):
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and part in value:
            value = value[part]
        else:
            known = map(str, value) if isinstance(value, dict) else ()
            raise row.error(
                f"there is no column {column!r}. {suggest(part, known)[:300].rstrip('.')}"
            )
    return value
