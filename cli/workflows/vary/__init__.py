"""Having a model write variants of a user's questions."""

from reasonlab.cli.workflows.vary.job import VaryJob

__all__ = ["VaryJob"]
