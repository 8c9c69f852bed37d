"""Labels chat models' solutions with `consensus`, as wordy training data for `gnn`.

Usage: distil.py DATA OUT.jsonl. It takes only questions of MR-GSM8K and Stepwise Verification, from
which those of ProcessBench have been removed. A solution is kept if the gold bears its label out.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from harness import read_lines

import reasonlab
from reasonlab.plugins.learned.storage import normalised
from reasonlab.plugins.toolkit.answers import extract_number, split_steps

data, out = map(Path, sys.argv[1:])
safe = {
    normalised(row["problem"])
    for name in ("mr-gsm8k", "stepverify")
    for row in read_lines(data / "steps" / f"{name}.jsonl")
}
groups = defaultdict(list)
for name in ("gsm8k/seven-models.jsonl.gz", "thinking/gsm8k.jsonl.gz"):
    for row in read_lines(data / name):
        if normalised(row["question"]) in safe and row["model"] not in (
            "deepseekR1",
            "QwQ",
            "s1.1",
        ):
            groups[normalised(row["question"])].append(row)
with out.open("w") as file:
    for rows in groups.values():
        for row in rows:
            steps = split_steps(row["response"])
            others = [other["response"] for other in rows if other is not row]
            verdict = reasonlab.check(row["question"], steps, samples=others, verifier="consensus")
            answer = extract_number("\n".join(steps[-3:]), row["question"])
            right = str(answer) == str(row["gold"]).replace(",", "")
            if verdict.status == "ok" and right == (verdict.first_error is None):
                first = -1 if right else verdict.first_error
                print(
                    json.dumps({"question": row["question"], "steps": steps, "first_error": first}),
                    file=file,
                )
