"""The precision of each of `graph`'s rules, on the files whose first errors people labelled.

Usage: rules.py DATA. A flag counts as right if it is at or after the labelled first error, and as
false if the trace is labelled clean or the flag comes earlier. Some labels are themselves wrong.
"""

import sys
from collections import Counter
from pathlib import Path

from harness import read_lines

import reasonlab
from reasonlab.plugins.toolkit.rules import RULES

right, false = Counter(), Counter()
for name in ("processbench-gsm8k-dev", "processbench-math-dev", "mr-gsm8k", "stepverify"):
    for row in read_lines(Path(sys.argv[1], "steps", f"{name}.jsonl")):
        first = row.get("label", row.get("incorrect_index"))
        verdict = reasonlab.check(
            row["problem"], row.get("steps") or row["student_incorrect_solution"]
        )
        earliest = {}
        for finding in verdict.details.get("findings", ()):
            earliest.setdefault(finding["kind"], finding["step"])
        for rule, step in earliest.items():
            is_right = None not in (first, step) and 0 <= first <= step
            (right if is_right else false)[rule] += 1
for rule in RULES:
    print(f"{rule.name}: {right[rule.name]} of {right[rule.name] + false[rule.name]}")
