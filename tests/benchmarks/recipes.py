"""Wall time, busy cores and peak memory of the from-scratch recipes, from an empty cache.

Usage: recipes.py FOLDER [RECIPE...]. The runs and their cache stay in FOLDER.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from reasonlab.cli.workflows.run import resolve_run as resolve
from reasonlab.registry.discovery import installed


def from_scratch(name):
    return (
        name.startswith("mirage")
        and resolve(name, {}, installed()).cells[0].model.name == "scratch"
    )


def measure(name, out, cache):
    """Seconds by the clock, seconds of CPU, and the peak resident bytes of all its processes."""
    command = [sys.executable, "-m", "reasonlab", "run", name, "--out", out]
    began, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    with out.with_suffix(".log").open("w") as log:
        process = psutil.Popen(
            command,
            stdout=log,
            stderr=subprocess.STDOUT,
            env=os.environ | {"REASONLAB_CACHE": str(cache)},
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(True)))
                )
            time.sleep(0.2)
    assert process.returncode == 0, f"{name} failed: see its log"
    return time.perf_counter() - began, sum(os.times()[2:4]) - before, peak


def show(name, wall, cpu, peak):
    print(f"{name:26} {wall:6.0f} s {cpu / wall:5.2f} cores {peak / 2**20:6.0f} MiB", flush=True)


folder = Path(sys.argv[1]).absolute()
folder.mkdir(parents=True, exist_ok=True)
names = sys.argv[2:] or [
    entry.name for entry in installed().entries("recipe") if from_scratch(entry.name)
]
results = []
for name in names:
    results.append(measure(name, folder / name, folder / "cache"))
    show(name, *results[-1])
walls, cpus, peaks = zip(*results, strict=True)
show("all", sum(walls), sum(cpus), max(peaks))
if names[0] == "mirage":
    show("mirage, a second time", *measure("mirage", folder / "again", folder / "cache"))
