"""Starting Ray so that it listens on loopback and talks to nothing else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this makes Ray use the loopback address on every operating system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextmanager
def private_ray() -> Iterator[None]:
    """Nodes that are started inside this block connect only to this machine.

    Even with the dashboard and usage reports off, Ray starts an API server that asks the clouds'
    metadata addresses where it is running. No setting stops that, so the server is not started.
    """
    with mock.patch.dict(os.environ, _SETTINGS):
        from ray._private import node, ray_constants

        with (
            mock.patch.object(node.Node, "start_api_server"),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield
