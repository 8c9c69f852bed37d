"""Trainable verifiers, generators of their training data, and a cascade from verifier to judge."""

from reasonlab.core import Generator, Judge, Verifier, hookimpl
from reasonlab.plugins.learned.cascade import Cascade
from reasonlab.plugins.learned.examples import Planted, Solutions
from reasonlab.plugins.learned.verifiers import GNN, MLP


@hookimpl
def reasonlab_verifiers() -> list[type[Verifier]]:
    return [MLP, GNN]


@hookimpl
def reasonlab_judges() -> list[type[Judge]]:
    return [Cascade]


@hookimpl
def reasonlab_generators() -> list[type[Generator]]:
    return [Planted, Solutions]
