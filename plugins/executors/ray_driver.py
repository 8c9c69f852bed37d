"""Sending tasks to Ray, and bringing back what they make."""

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
        self._ours = not ray.is_initialized()
        if self._ours:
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
        if self._ours:
            ray.shutdown()

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        waiting, deaths = deque(range(len(tasks))), Counter[int]()
        # A task that is run again repeats its first events, which must not be passed on twice.
        seen: dict[int, Counter[int]] = {}
        repeats: dict[int, Counter[int]] = {}
        while waiting or self._running:
            while waiting and len(self._running) < 2 * ray.cluster_resources().get("CPU", 1):
                number = waiting.popleft()
                repeats[number] = seen.setdefault(number, Counter()).copy()
                self._running[self._submit(tasks[number], number)] = number
            done, _ = ray.wait(list(self._running), timeout=_POLL_SECONDS)
            for number, kind, content in ray.get(self._relay.collect.remote()):
                if kind == "log":
                    log.log(content[0], "%s", content[1])
                elif repeats[number][key := hash(content)]:
                    repeats[number][key] -= 1
                else:
                    seen[number][key] += 1
                    emit(content)
            for reference in done:
                number = self._running.pop(reference)
                if self._finish(reference):
                    del seen[number], repeats[number]
                    continue
                deaths[number] += 1
                if deaths[number] > self._retries:
                    raise RunStopped(
                        f"Ray workers died {deaths[number]} times on one task, perhaps for lack "
                        "of memory."
                    )
                log.warning("A Ray worker died. Its task goes to another.")
                waiting.appendleft(number)

    def _submit(self, task: Task, number: int) -> Any:
        packed = pack(task)
        for path in set(packed.needs.values()) - self._sent.keys():
            self._sent[path] = ray.put(read_files(path))
        needs = {place: self._sent[path] for place, path in packed.needs.items()}
        asked = self._resources(task.single_core)
        remote = self._perform.options(max_retries=0, scheduling_strategy="SPREAD", **asked)
        return remote.remote(packed.task, needs, self._relay, number)

    def _resources(self, single_core: bool) -> dict[str, float]:
        if single_core:
            return {"num_cpus": 1}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cpus, most = (max(node.get(name, 0) for node in nodes) for name in ("CPU", "GPU"))
        gpus = min(1, most) if self._gpus is None else self._gpus
        if gpus > most:
            if self._address is None and self._ours:
                raise InputError(
                    f"Executor 'ray' asks for gpus={gpus:g}, and this machine has {most:g}."
                )
            log.warning("No node can give gpus=%g. Tasks will wait until one joins.", gpus)
        return {"num_cpus": min(self._cpus, max(cpus, 1)), "num_gpus": gpus}

    def _finish(self, reference: Any) -> bool:
        """Take a task's result. False if its worker died."""
        try:
            made: dict[str, Files] = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError:
            return False
        for place, files in made.items():
            target = cache_folder() / Path(place).relative_to(CACHE)
            target.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(".draft", dir=target.parent) as draft:
                write_files(Path(draft), files)
                # Another process may have finished the same model meanwhile.
                with suppress(*([OSError] if target.exists() else [])):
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
