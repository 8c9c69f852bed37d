"""Where work runs."""

from reasonlab.core import Executor, hookimpl
from reasonlab.plugins.executors.local import Local


@hookimpl
def reasonlab_executors() -> list[type[Executor]]:
    return [Local]
