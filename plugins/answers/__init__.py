"""The built-in answer formats."""

from reasonlab.core import AnswerFormat, hookimpl
from reasonlab.plugins.answers.judged import JudgedFormat
from reasonlab.plugins.toolkit.answers import (
    ChoiceFormat,
    DateFormat,
    MathFormat,
    NumberFormat,
    OpenFormat,
    TextFormat,
    WordFormat,
    split_steps,
)

__all__ = [
    "PROSE_FORMATS",
    "ChoiceFormat",
    "NumberFormat",
    "OpenFormat",
    "TextFormat",
    "WordFormat",
    "split_steps",
]

PROSE_FORMATS = frozenset(
    ("number", "choice", "word", "text", "open", "math", "date", "judged", "logged")
)
"""For programs that test a format's name. `Trace.prose` answers for any format."""


@hookimpl
def reasonlab_formats() -> list[type[AnswerFormat]]:
    return [NumberFormat, ChoiceFormat, TextFormat, MathFormat, DateFormat, JudgedFormat]
