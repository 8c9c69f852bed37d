"""The `ray` executor's options. Ray loads when there is a task to run."""

import os
from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import Emit, InputError, Task, about, within


@attrs.define
class Ray:
    """Run on a Ray cluster, or on a private Ray that is started on loopback.

    Workers need reasonlab, and no shared disk: data files, checkpoints and third-party plugins
    travel with each task, and calls go through this machine's cache. A model behind a server is
    called from here.
    """

    name = "ray"
    requires = ("ray",)
    distributed = True

    address: str | None = attrs.field(
        factory=lambda: os.environ.get("RAY_ADDRESS"),
        metadata=about(
            "HOST:PORT or `auto`, from a node of the cluster. RAY_ADDRESS sets the default."
        ),
    )
    gpus: float | None = attrs.field(
        default=None,
        validator=within(0),
        metadata=about("GPUs for a task with a large model. Default: 1 if the cluster has any."),
    )
    cpus: int = attrs.field(
        default=2, validator=within(1), metadata=about("Cores for a task with a large model.")
    )
    retries: int = attrs.field(
        default=3, validator=within(0), metadata=about("Times to rerun a task whose worker died.")
    )
    _cluster: Any = attrs.field(default=None, init=False, eq=False)

    def check(self) -> None:
        if "://" in (self.address or ""):
            raise InputError(
                "Executor 'ray' runs from a node of the cluster. "
                "Give address=HOST:PORT, without ray://."
            )

    def __enter__(self) -> "Ray":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        if tasks:
            from reasonlab.plugins.executors.ray_driver import Cluster

            self._cluster = self._cluster or Cluster(
                self.address, self.gpus, self.cpus, self.retries
            )
            self._cluster.run(tasks, emit)
