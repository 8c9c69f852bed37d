"""Models that transformers loads."""

from reasonlab.core import Backend, hookimpl
from reasonlab.plugins.hf.backend import HuggingFace


@hookimpl
def reasonlab_backends() -> list[type[Backend]]:
    return [HuggingFace]
