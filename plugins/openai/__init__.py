"""Any server that speaks OpenAI's chat completions protocol."""

from reasonlab.core import Backend, hookimpl
from reasonlab.plugins.openai.backend import OpenAI


@hookimpl
def reasonlab_backends() -> list[type[Backend]]:
    return [OpenAI]
