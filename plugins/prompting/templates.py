"""Prompt templates: a user's text with placeholders such as {question} in it."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from reasonlab.core import InputError, Problem
from reasonlab.plugins.toolkit.data import field_name, read_text

_NAME = r"\w[^{}\n\\]{0,100}?"
_PLACEHOLDER = re.compile(rf"\{{\{{ ?({_NAME}) ?\}}\}}|\{{(!?{_NAME})\}}")
_LATEX_COMMAND = re.compile(r"\\[A-Za-z]+\*?(?:\[[^\]]*\]|\{(?:[^{}]|\{[^{}]*\})*\})*$")
_PARTS = ("question", "context", "choices")
# These would tell the model the answer, or how the question was changed.
_HIDDEN = frozenset(
    map(field_name, "gold other_golds old_golds shortcut calculations answer_index variant".split())
)


class _Placeholder(NamedTuple):
    start: int
    end: int
    name: str
    is_certain: bool
    """Whether it cannot be ordinary text, as `{1, 2}`, `{your answer}` and `x^{n}` may be."""


def columns_of(problem: Problem) -> dict[str, Any]:
    """Return the values that a template may use, other than the parts of the question."""
    factors = dict(problem.factors)
    others = factors.pop("other_columns", {})
    columns = {"id": problem.source_id or problem.id, **others, **factors}
    # A file's own `variant` column is a plain value, unlike the record of a variant's origin.
    return {
        name: value
        for name, value in columns.items()
        if field_name(name) not in _HIDDEN or (name == "variant" and not isinstance(value, dict))
    }


class Template:
    """A template file. Braces that belong to LaTeX or JSON stay as they are."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path)
        self._placeholders = list(_find_placeholders(self._text))
        self.names = {placeholder.name for placeholder in self._placeholders}

    def check(self, columns: Collection[str]) -> None:
        """Raise `InputError` for a placeholder that is not one of these columns."""
        known = {name.lower(): name for name in (*_PARTS, *columns)}
        for _, _, name, is_certain in self._placeholders:
            if name in columns or name in _PARTS or name.startswith("!"):
                continue
            close = get_close_matches(name.lower(), known, 1, 0.6 if is_certain else 0.85)
            if is_certain or (close and " " in name):
                guess = f"Did you mean {{{known[close[0]]}}}? " if close else ""
                raise InputError(
                    f"The template {self._path} has {{{name}}}, which is not a column that it can "
                    f"use. {guess}It can use: {', '.join(known.values())[:300]}. The gold and the "
                    f"shortcut are hidden. To send the braces as they are, write {{!{name}}}."
                )

    def fill(self, values: Mapping[str, Any]) -> str:
        pieces, position = [], 0
        for start, end, name, is_certain in self._placeholders:
            if name.startswith("!"):
                text = f"{{{name[1:]}}}"
            elif name in values or is_certain:
                text = "" if values.get(name) is None else str(values[name])
            else:
                continue
            pieces += [self._text[position:start], text]
            position = end
        return "".join([*pieces, self._text[position:]])


def _find_placeholders(text: str) -> Iterator[_Placeholder]:
    for match in _PLACEHOLDER.finditer(text):
        name, before = match[1] or match[2], text[max(0, match.start() - 200) : match.start()]
        if name in _PARTS or not _LATEX_COMMAND.search(before):
            is_certain = name in _PARTS or (name.isidentifier() and not before.endswith(("^", "_")))
            yield _Placeholder(*match.span(), name, is_certain)
