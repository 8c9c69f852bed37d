"""Checking a trace against other solutions to the same question."""

from reasonlab.core import Verifier, hookimpl
from reasonlab.plugins.consensus.verifier import Consensus


@hookimpl
def reasonlab_verifiers() -> list[type[Verifier]]:
    return [Consensus]
