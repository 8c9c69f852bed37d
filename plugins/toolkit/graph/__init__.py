"""The dependency graph of a trace: its facts, what each step derives from them, and its faults."""

from reasonlab.plugins.toolkit.graph import units
from reasonlab.plugins.toolkit.graph.coverage import Coverage
from reasonlab.plugins.toolkit.graph.drawing import MAX_NODES, drawing
from reasonlab.plugins.toolkit.graph.facts import quantities
from reasonlab.plugins.toolkit.graph.reading import read
from reasonlab.plugins.toolkit.graph.records import (
    ERRORS,
    NOTES,
    QUESTION,
    Mismatch,
    Node,
    Reading,
    shown,
)
from reasonlab.plugins.toolkit.graph.reference import first_departure

MOST_NODES = MAX_NODES
"""An alias that released programs import."""

__all__ = [
    "ERRORS",
    "MAX_NODES",
    "MOST_NODES",
    "NOTES",
    "QUESTION",
    "Coverage",
    "Mismatch",
    "Node",
    "Reading",
    "drawing",
    "first_departure",
    "quantities",
    "read",
    "shown",
    "units",
]
