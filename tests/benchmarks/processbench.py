"""First-error F1 of each verifier on the half of ProcessBench that DATA holds.

Usage: processbench.py DATA [VERIFIER...]. Each figure is given for the three questions in ten that
are held out, and for all. For the mode that reads the gold, each question is joined to its solution
in GSM8K's test set. In the cascade the labels stand in for the judge, so its figure is an upper
bound for any real judge.
"""

import json
import sys
import tempfile
from pathlib import Path

import attrs
from harness import first_error_f1, is_held_out, question_key, read_lines

import reasonlab
from reasonlab.core import Verdict
from reasonlab.plugins.learned.cascade import Cascade

data = Path(sys.argv[1])


@attrs.frozen
class Labels:
    name = "labels"

    def score(self, trace):
        return Verdict(scores=[float(trace.steps[0] != WRONG[trace.id])])


solutions = {question_key(row): row["answer"] for row in read_lines(data / "gsm8k/test.jsonl")}
for split in ("gsm8k", "math"):
    rows = read_lines(data / f"steps/processbench-{split}-dev.jsonl")
    WRONG = {row["id"]: row["steps"][row["label"]] if row["label"] >= 0 else None for row in rows}
    scorers = {"verifier": sys.argv[2:] or ["graph", "gnn", "mlp"]}
    if split == "gsm8k" and not sys.argv[2:]:
        rows = [row | {"gold": solutions[question_key(row)]} for row in rows]
        scorers = {
            "verifier": [*scorers["verifier"], "graph:reads_gold=true"],
            "judge": Cascade(Labels()),
        }
    with tempfile.TemporaryDirectory() as name:
        (file := Path(name, "traces.jsonl")).write_text("\n".join(map(json.dumps, rows)))
        run = reasonlab.audit(file, **scorers, out=Path(name, "out"), progress=False)
        traces, summary = list(run.traces()), run.summary
    held_out = [trace for trace in traces if is_held_out(trace.question)]
    for label in traces[0].verdicts:
        for part, subset in (("held out", held_out), ("all", traces)):
            pairs = [(trace.labels["first_error"], trace.verdicts[label]) for trace in subset]
            print(f"{split}, {label}, {part}: {first_error_f1(pairs)}", flush=True)
    if sent := summary["cells"][0]["metrics"].get("cascade.steps_sent"):
        print(f"The cascade sent {sent['value']:.0%} of the steps.")
