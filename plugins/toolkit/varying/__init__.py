"""Variants of a question that a model writes, and the checks that decide which are kept."""

from reasonlab.plugins.toolkit.varying.edits import EDITS, Edit
from reasonlab.plugins.toolkit.varying.questions import Question
from reasonlab.plugins.toolkit.varying.reasons import Reason
from reasonlab.plugins.toolkit.varying.solving import MAX_SOLUTIONS
from reasonlab.plugins.toolkit.varying.writing import Variant, planned_requests, write_variants

__all__ = [
    "EDITS",
    "MAX_SOLUTIONS",
    "Edit",
    "Question",
    "Reason",
    "Variant",
    "planned_requests",
    "write_variants",
]
