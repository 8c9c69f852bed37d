"""Published process reward models as verifiers."""

from reasonlab.core import Verifier, hookimpl
from reasonlab.plugins.prm.verifier import PRM


@hookimpl
def reasonlab_verifiers() -> list[type[Verifier]]:
    return [PRM]
