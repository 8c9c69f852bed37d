"""Answer formats for prose: how a response is split into steps, and its answer found and graded."""

from reasonlab.plugins.answers.formats import PROSE_FORMATS, NumberFormat

__all__ = ["PROSE_FORMATS", "NumberFormat"]
