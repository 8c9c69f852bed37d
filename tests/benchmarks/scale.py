"""CPU time and memory of `run` and `audit` as traces grow tenfold, report included.

Usage: scale.py [LARGEST]. `run` uses `bow`, so that the pipeline is what is measured.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import REASONLAB, measure

largest = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000


def audit(folder, count):
    with (folder / "traces.jsonl").open("w") as file:
        for i in range(count):
            response = f"{i} + 17 = {i + 17 + (i % 9 == 0)} pens.\nThe answer is {i + 17}."
            row = {
                "question": f"Al has {i} pens and gets 17.",
                "response": response,
                "gold": i + 17,
            }
            print(json.dumps(row), file=file)
    return ["audit", "traces.jsonl"]


def run(_, count):
    return ["run", "--generator", "binary", "-n", count]


for command in (run, audit):
    first = None
    for count in (count for count in (10_000, 100_000, 1_000_000) if count <= largest):
        with tempfile.TemporaryDirectory() as name:
            seconds, memory = measure(
                [*REASONLAB, *command(Path(name), count), "--out", "out"], name, by_clock=False
            )
            page = Path(name, "out", "report.html").stat().st_size / 1e6
        first = first or (seconds / count, memory)
        print(
            f"{command.__name__} {count:,}: {seconds:.0f} s, {seconds / count / first[0]:.2f}x a "
            "trace; "
            f"{memory:.0f} MiB, {memory / first[1]:.1f}x; report {page:.1f} MB",
            flush=True,
        )
