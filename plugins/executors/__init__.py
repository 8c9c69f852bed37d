"""Executors, which run tasks on this machine or on a Ray cluster."""

from reasonlab.core import Executor, hookimpl
from reasonlab.plugins.executors.local import Local
from reasonlab.plugins.executors.ray_options import Ray


@hookimpl
def reasonlab_executors() -> list[type[Executor]]:
    return [Local, Ray]
