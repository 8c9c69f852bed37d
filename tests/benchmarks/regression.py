"""Whole commands against those of an earlier release.

Usage: regression.py OLD_REASONLAB TRACES, where the first is that release's command, from an
environment of its own, and the second is a file that `audit` reads. The best of three is taken.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import REASONLAB, Server, measure

old, traces = sys.argv[1], Path(sys.argv[2]).absolute()
server = Server()
with tempfile.TemporaryDirectory() as name:
    questions, many = Path(name, "questions.jsonl"), Path(name, "traces.jsonl")
    rows = (
        {"question": f"Al has {i} pens and gets 17.", "answer": f"#### {i + 17}"}
        for i in range(10_000)
    )
    questions.write_text("".join(json.dumps(row) + "\n" for row in rows))
    many.write_bytes(traces.read_bytes() * 10)
    model = f"openai:fake,base_url={server.url},concurrency=32"
    served = ["run", "--generator", f"gsm8k:{questions}", "--model", model]
    commands = {
        "1,000 served problems": [*served, "-n", 1000],
        "10,000 served problems": served,
        "bow on 30,000 problems": ["run", "--generator", "binary", "-n", 30_000],
        "audit": ["audit", many],
        "training one model": ["run", "--generator", "alchemy:[f1f1,f1f2,f2f1]", "-n", 1000],
    }
    for title, arguments in commands.items():
        times = [
            [measure([*command, *arguments], name)[0] for command in ([old], REASONLAB)]
            for _ in range(3)
        ]
        before, after = map(min, zip(*times, strict=True))
        print(f"{title}: {before:.1f} s then, {after:.1f} s now, {before / after:.2f}x", flush=True)
