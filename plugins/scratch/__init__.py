"""Small transformers, trained from scratch."""

from reasonlab.core import Backend, hookimpl
from reasonlab.plugins.scratch.backend import Scratch


@hookimpl
def reasonlab_backends() -> list[type[Backend]]:
    return [Scratch]
