"""Answer formats for prose: how a response is split into steps, and its answer found and graded."""

from reasonlab.plugins.toolkit.answers import (
    PROSE_FORMATS,
    ChoiceFormat,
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
