"""Sending tasks to Ray, and collecting their events and checkpoints."""

import logging
import tempfile
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from reasonlab.core import Emit, InputError, RunStopped, Task, cache_folder
from reasonlab.plugins.executors.ray_start import LOOPBACK, private_ray
from reasonlab.plugins.executors.ray_worker import Relay, perform
from reasonlab.plugins.executors.shipping import CACHE, Files, pack, read_files, write_files

log = logging.getLogger("reasonlab")

_POLL_SECONDS = 0.2
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


class Cluster:
    def __init__(self, address: str | None, gpus: float | None, cpus: int, retries: int) -> None:
        self._address, self._gpus, self._cpus, self._retries = address, gpus, cpus, retries
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            _connect(address)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        relay: Any = ray.remote(Relay)
        self._relay = relay.options(num_cpus=0, scheduling_strategy=here).remote(cache_folder())
        self._perform: Any = ray.remote(perform)
        self._sent: dict[Path, Any] = {}
        self._running: dict[Any, int] = {}

    def close(self) -> None:
        for reference in self._running:
            ray.cancel(reference, force=True)
        ray.kill(self._relay)
        if self._owns_connection:
            ray.shutdown()

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        waiting, crashes = deque(range(len(tasks))), Counter[int]()
        # A task that is run again repeats its first events, which must not be passed on twice.
        seen: dict[int, Counter[int]] = {}
        repeats: dict[int, Counter[int]] = {}
        while waiting or self._running:
            while waiting and len(self._running) < 2 * ray.cluster_resources().get("CPU", 1):
                task_id = waiting.popleft()
                repeats[task_id] = seen.setdefault(task_id, Counter()).copy()
                self._running[self._submit(tasks[task_id], task_id)] = task_id
            done, _ = ray.wait(list(self._running), timeout=_POLL_SECONDS)
            for task_id, kind, content in ray.get(self._relay.collect.remote()):
                if kind == "log":
                    log.log(content[0], "%s", content[1])
                elif repeats[task_id][key := hash(content)]:
                    repeats[task_id][key] -= 1
                else:
                    seen[task_id][key] += 1
                    emit(content)
            for reference in done:
                task_id = self._running.pop(reference)
                if self._finish(reference):
                    del seen[task_id], repeats[task_id]
                    continue
                crashes[task_id] += 1
                if crashes[task_id] > self._retries:
                    raise RunStopped(
                        f"Ray workers died {crashes[task_id]} times on one task, perhaps for lack "
                        "of memory."
                    )
                log.warning("A Ray worker died. Its task goes to another.")
                waiting.appendleft(task_id)

    def _submit(self, task: Task, task_id: int) -> Any:
        packed = pack(task)
        for path in set(packed.needs.values()) - self._sent.keys():
            self._sent[path] = ray.put(read_files(path))
        needs = {place: self._sent[path] for place, path in packed.needs.items()}
        resources = self._resources(task.single_core)
        remote = self._perform.options(max_retries=0, scheduling_strategy="SPREAD", **resources)
        return remote.remote(packed.task, needs, self._relay, task_id)

    def _resources(self, single_core: bool) -> dict[str, float]:
        if single_core:
            return {"num_cpus": 1}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cpus, max_gpus = (max(node.get(name, 0) for node in nodes) for name in ("CPU", "GPU"))
        gpus = min(1, max_gpus) if self._gpus is None else self._gpus
        if gpus > max_gpus:
            if self._address is None and self._owns_connection:
                raise InputError(
                    f"Executor 'ray' asks for gpus={gpus:g}, and this machine has {max_gpus:g}."
                )
            log.warning("No node can give gpus=%g. Tasks will wait until one joins.", gpus)
        return {"num_cpus": min(self._cpus, max(cpus, 1)), "num_gpus": gpus}

    def _finish(self, reference: Any) -> bool:
        """Copy a task's checkpoints into the cache. Return False if its worker died."""
        try:
            checkpoints: dict[str, Files] = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError:
            return False
        for place, files in checkpoints.items():
            target = cache_folder() / Path(place).relative_to(CACHE)
            target.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(".draft", dir=target.parent) as draft:
                write_files(Path(draft), files)
                # Another process may have finished the same model meanwhile.
                with suppress(OSError) if target.exists() else nullcontext():
                    Path(draft, target.name).rename(target)
        return True


def _connect(address: str | None) -> None:
    if address is None:
        with private_ray():
            ray.init("local", include_dashboard=False, _node_ip_address=LOOPBACK, **_QUIET)
        return
    local = address.rpartition(":")[0] in (LOOPBACK, "localhost")
    try:
        with private_ray() if local else nullcontext():
            ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise RunStopped(f"Cannot join the Ray cluster at {address}: {error}") from error
