"""First-error F1 of `consensus` on ProcessBench, by the number of samples and by their accuracy.

Usage: consensus.py DATA. The samples are other models' replies to the same questions. On MATH only
the questions of level 5 have any.
"""

import sys
from collections import defaultdict
from pathlib import Path

from harness import first_error_f1, is_held_out, question_key, read_lines

import reasonlab
from reasonlab.core import derive_rng
from reasonlab.plugins.toolkit.answers import extract_number
from reasonlab.plugins.toolkit.answers.envelopes import unwrapped

data = Path(sys.argv[1])
samples = defaultdict(list)
for name in ("gsm8k/seven-models.jsonl.gz", "maths/level5-replies.jsonl.gz"):
    for row in read_lines(data / name):
        samples[question_key(row)].append(row)


def report(title, rows, choose=lambda others: others, verifier="consensus"):
    pairs = []
    for row in rows:
        others = list(samples[question_key(row)])
        derive_rng(row["id"]).shuffle(others)
        texts = [other["response"] for other in choose(others)]
        verdict = reasonlab.check(row["problem"], row["steps"], verifier=verifier, samples=texts)
        pairs.append((row["label"] if row["label"] >= 0 else None, verdict))
    print(f"{title}: {first_error_f1(pairs)}", flush=True)


def share_right(row):
    others = samples[question_key(row)]
    answers = (extract_number(unwrapped(other["response"])) for other in others)
    return sum(str(answer) == others[0]["gold"].replace(",", "") for answer in answers) / len(
        others
    )


gsm8k = read_lines(data / "steps/processbench-gsm8k-dev.jsonl")
report("GSM8K, held out", [row for row in gsm8k if is_held_out(row["problem"])])
for k in (7, 5, 3, 2):
    report(f"GSM8K, all, {k} samples", gsm8k, lambda others, k=k: others[:k])
for low, high in ((0.8, 1.01), (0.5, 0.8), (0, 0.5)):
    subset = [row for row in gsm8k if low <= share_right(row) < high]
    report(f"GSM8K, {low:.0%} to {min(high, 1):.0%} of the samples right", subset)
math = read_lines(data / "steps/processbench-math-dev.jsonl")
math = [row for row in math if samples[question_key(row)]]
report("MATH, level 5", math)
report("MATH, level 5, graph", math, verifier="graph")
