"""Scorers that ask a model about each step."""

from reasonlab.core import Judge, hookimpl
from reasonlab.plugins.judges.llm import LLM
from reasonlab.plugins.judges.panel import Panel


@hookimpl
def reasonlab_judges() -> list[type[Judge]]:
    return [LLM, Panel]
