"""Verifiers that check steps by computation."""

from reasonlab.core import Verifier, hookimpl
from reasonlab.plugins.verifiers.exact import Exact
from reasonlab.plugins.verifiers.graph import Graph


@hookimpl
def reasonlab_verifiers() -> list[type[Verifier]]:
    return [Exact, Graph]
