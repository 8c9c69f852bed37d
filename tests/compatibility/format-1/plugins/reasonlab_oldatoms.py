import attrs
from reasonlab.core import hookimpl


@attrs.frozen
class OldatomsAtoms:
    """The names of twelve Greek letters."""

    name = "oldatoms"
    symbols = tuple("alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu".split())


REASONLAB_API = 1


@hookimpl
def reasonlab_atoms() -> list[type]:
    return [OldatomsAtoms]
