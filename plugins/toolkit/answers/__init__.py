"""Reading a reply in prose: its steps, its stated answer, and the formats that grade it."""

from reasonlab.plugins.toolkit.answers.choices import labels_in, listed_choices
from reasonlab.plugins.toolkit.answers.cues import statements
from reasonlab.plugins.toolkit.answers.formats import (
    ChoiceFormat,
    DateFormat,
    OpenFormat,
    TextFormat,
    WordFormat,
)
from reasonlab.plugins.toolkit.answers.golds import as_number, format_for
from reasonlab.plugins.toolkit.answers.locales import is_ambiguous
from reasonlab.plugins.toolkit.answers.math_format import MathFormat
from reasonlab.plugins.toolkit.answers.number_format import NumberFormat
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.prose import Answer, ProseFormat, is_prose
from reasonlab.plugins.toolkit.answers.steps import split_steps, steps_of_reply, steps_of_turns
from reasonlab.plugins.toolkit.answers.text import truth_of
from reasonlab.plugins.toolkit.answers.unanswerable import UnanswerableFormat
from reasonlab.plugins.toolkit.text.numbers import find_numbers, parse_number, tidy, write_number
from reasonlab.plugins.toolkit.text.sentences import split_sentences
from reasonlab.plugins.toolkit.text.words import WORD_VALUES

__all__ = [
    "WORD_VALUES",
    "Answer",
    "ChoiceFormat",
    "DateFormat",
    "MathFormat",
    "NumberFormat",
    "OpenFormat",
    "ProseFormat",
    "TextFormat",
    "UnanswerableFormat",
    "WordFormat",
    "as_number",
    "extract_number",
    "find_numbers",
    "format_for",
    "is_ambiguous",
    "is_prose",
    "labels_in",
    "listed_choices",
    "parse_number",
    "split_sentences",
    "split_steps",
    "statements",
    "steps_of_reply",
    "steps_of_turns",
    "tidy",
    "truth_of",
    "write_number",
]
