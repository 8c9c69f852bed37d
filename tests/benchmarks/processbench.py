"""First-error F1 of each verifier on ProcessBench's development halves.

Usage: processbench.py DATA [VERIFIER...]. DATA holds steps/ and gsm8k/. For the mode that reads
the gold, each question is joined to its solution in GSM8K's test set. In the cascade the labels
stand in for the judge, so its figure is the most that any judge could make of it.
"""

import json
import sys
import tempfile
from pathlib import Path

import attrs

import reasonlab
from reasonlab.core import Verdict
from reasonlab.plugins.learned.cascade import Cascade

data = Path(sys.argv[1])


def read(name):
    return [json.loads(line) for line in (data / name).read_bytes().splitlines()]


def key(question):
    return "".join(filter(str.isalnum, question))


@attrs.frozen
class Labels:
    name = "labels"

    def score(self, trace):
        return Verdict(scores=[float(trace.steps[0] != WRONG[trace.id])])


solutions = {key(row["question"]): row["answer"] for row in read("gsm8k/test.jsonl")}
for split in ("gsm8k", "math"):
    rows = read(f"steps/processbench-{split}-dev.jsonl")
    WRONG = {row["id"]: row["label"] >= 0 and row["steps"][row["label"]] for row in rows}
    scorers = {"verifier": sys.argv[2:] or ["graph", "gnn", "mlp"]}
    if split == "gsm8k" and not sys.argv[2:]:
        rows = [row | {"gold": solutions[key(row["problem"])]} for row in rows]
        scorers = {
            "verifier": [*scorers["verifier"], "graph:reads_gold=true"],
            "judge": Cascade(Labels()),
        }
    with tempfile.TemporaryDirectory() as name:
        (file := Path(name, "traces.jsonl")).write_text("\n".join(map(json.dumps, rows)))
        summary = reasonlab.audit(file, **scorers, out=Path(name, "out"), progress=False).summary
    for label, found in summary["analyses"]["agreement"]["scorers"].items():
        f1, exact, clean = (found[k] for k in ("first_error_f1", "on_erroneous", "on_clean"))
        print(
            f"{split} {label}{' (gold)' * found['reads_gold']}: F1 {100 * f1['value']:.1f} "
            f"[{100 * f1['low']:.1f}, "
            f"{100 * f1['high']:.1f}], exact {exact['value']:.1%}, clean {clean['value']:.1%}",
            flush=True,
        )
    if sent := summary["cells"][0]["metrics"].get("cascade.steps_sent"):
        print(f"The cascade sent {sent['value']:.0%} of the steps.")
