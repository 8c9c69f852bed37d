"""Real Ray, on loopback."""

import ipaddress
import json
import os
import time

import psutil
import pytest

import reasonlab
from reasonlab.plugins.executors.ray_start import LOOPBACK, private_ray

from support import read_lines, spawn, sums, write_lines

PLUGIN = '''
import os, pathlib, time
import attrs
from reasonlab.core import Completion, hookimpl

@attrs.frozen
class Slow:
    """Notes each call, with the process that made it."""
    name = "slow"
    batch_size = 1
    log: str

    def cache_key(self, request):
        return request.messages[0].content

    def complete(self, requests):
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.03)
        return [Completion("The answer is 17.")]

@hookimpl
def reasonlab_backends():
    return [Slow]
'''


@pytest.fixture(scope="module")
def cluster():
    with private_ray():
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": LOOPBACK, "object_store_memory": 10**8}
        two = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            two.add_node(**node, num_gpus=1)
            yield two
        finally:
            two.shutdown()


def traces(path):
    return sorted(read_lines(f"{path}/traces.jsonl"), key=lambda row: (row["cell_id"], row["id"]))


def finish(process):
    _, stderr = process.communicate(timeout=400)
    assert process.returncode == 0, stderr
    return stderr


def test_without_an_address_it_starts_ray_on_loopback_alone(tmp_path):
    addresses = set()
    with spawn(
        "run", "failure-discovery", "-n", 20, "--executor", "ray", "--out", "out"
    ) as process:
        while process.poll() is None:
            try:
                for child in psutil.Process(process.pid).children(recursive=True):
                    assert "dashboard.py" not in " ".join(child.cmdline())
                    addresses |= {
                        end.ip
                        for connection in child.net_connections()
                        for end in (connection.laddr, connection.raddr)
                        if end
                    }
            except psutil.Error:
                pass
            time.sleep(0.3)
        finish(process)

    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    assert len(traces("out")) == 20


def test_two_nodes_give_the_local_results_and_train_each_model_once(cluster, tmp_path, fresh_cache):
    spec = {
        "generator": "alchemy:f1f1",
        "shift": "task:f1f2",
        "seed": [0, 1],
        "n": 30,
        "train": {"stages": [{"steps": 20}, {"steps": 5}]},
    }
    (tmp_path / "spec.json").write_text(json.dumps(spec))

    finish(spawn("run", "spec.json", "--executor", f"ray:{cluster.address}", "--out", "ray"))
    trained = list(fresh_cache.glob("checkpoints-v1/*/training.json"))
    finish(
        spawn("run", "spec.json", "--out", "local", env=os.environ | {"REASONLAB_CACHE": "other"})
    )

    assert len(trained) == 4
    assert traces("ray") == traces("local")


def test_killing_a_worker_loses_nothing_and_plugins_and_files_travel(
    cluster, tmp_path, fresh_cache
):
    (tmp_path / "slow.py").write_text(PLUGIN)
    log, data = tmp_path / "calls.txt", write_lines(tmp_path / "sums.jsonl", sums(80))
    flags = ["--plugin", "slow.py", "--generator", f"gsm8k:{data}", "--model", f"slow:{log}"]

    with spawn(
        "run", *flags, "--executor", f"ray:{cluster.address},gpus=1", "--out", "out"
    ) as process:
        while process.poll() is None and not (log.exists() and len(log.read_text().split()) > 30):
            time.sleep(0.05)
        data.unlink()
        data.write_text("no worker may read this")
        psutil.Process(int(log.read_text().split()[-1])).kill()
        stderr = finish(process)

    calls = log.read_text().split()
    assert "worker died" in stderr
    assert len(set(calls)) == 2
    assert len(calls) <= 81
    assert len(traces("out")) == len(list(reasonlab.load("out").traces())) == 80
