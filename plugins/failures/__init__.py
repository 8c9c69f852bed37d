"""Failure discovery: a task with hidden types, a weak model, and clusters of what it gets wrong."""

from reasonlab.core import Analysis, Backend, Generator, Shift, hookimpl
from reasonlab.plugins.failures.binary import Binary
from reasonlab.plugins.failures.bow import BagOfWords
from reasonlab.plugins.failures.clusters import Clusters
from reasonlab.plugins.failures.shift import Cluster


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Binary]


@hookimpl
def reasonlab_backends() -> list[type[Backend]]:
    return [BagOfWords]


@hookimpl
def reasonlab_shifts() -> list[type[Shift]]:
    return [Cluster]


@hookimpl
def reasonlab_analyses() -> list[type[Analysis]]:
    return [Clusters]
