"""A whole `audit` on two cores against the same on one, report included.

Usage: audit_cores.py TRACES [COUNT]. TRACES is JSON Lines, such as ProcessBench's MATH split, and
is repeated up to COUNT records (20,000). Repeats can hit the caches of the rules, on both sides.
One side is the default command, and the other adds `--executor local:workers=1`. Linux only.
"""

import json
import os
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from harness import REASONLAB, measure, read_lines

rows = read_lines(Path(sys.argv[1]))
count = int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    with (folder / "many.jsonl").open("w") as file:
        for number, row in enumerate(islice(cycle(rows), count)):
            print(json.dumps(row | {"id": number}), file=file)
    audit = [*REASONLAB, "audit", "many.jsonl"]
    (folder / "few.jsonl").write_text(json.dumps(rows[0]))
    # So that compiled bytecode and the disk cache favour neither.
    measure([*REASONLAB, "audit", "few.jsonl"], folder)
    one, _ = measure([*audit, "--out", "one", "--executor", "local:workers=1"], folder)
    two, _ = measure([*audit, "--out", "two"], folder)
    for made in ("traces.jsonl", "summary.json"):
        assert (folder / "one" / made).read_bytes() == (folder / "two" / made).read_bytes(), made
print(f"{count:,} traces: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f}x as fast")
