"""Reading a reply in prose: its steps, its stated answer, and the formats that grade it."""

from reasonlab.plugins.toolkit.answers.choices import listed_choices
from reasonlab.plugins.toolkit.answers.cues import statements
from reasonlab.plugins.toolkit.answers.formats import (
    Answer,
    ChoiceFormat,
    NumberFormat,
    OpenFormat,
    ProseFormat,
    TextFormat,
    WordFormat,
    is_prose,
)
from reasonlab.plugins.toolkit.answers.numbers import (
    WORD_VALUES,
    find_numbers,
    parse_number,
    tidy,
    write_number,
)
from reasonlab.plugins.toolkit.answers.numeric import extract_number
from reasonlab.plugins.toolkit.answers.steps import (
    split_sentences,
    split_steps,
    steps_of_reply,
    steps_of_turns,
)

__all__ = [
    "WORD_VALUES",
    "Answer",
    "ChoiceFormat",
    "NumberFormat",
    "OpenFormat",
    "ProseFormat",
    "TextFormat",
    "WordFormat",
    "extract_number",
    "find_numbers",
    "is_prose",
    "listed_choices",
    "parse_number",
    "split_sentences",
    "split_steps",
    "statements",
    "steps_of_reply",
    "steps_of_turns",
    "tidy",
    "write_number",
]
