"""The speed of `graph`, how its cost grows with a trace's length, and `gnn` against `mlp`.

Usage: verifiers.py FILE, a file of GSM8K traces that `audit` reads. All times are on one core.
"""

import sys
import time
from pathlib import Path

import torch

from reasonlab.core import Trace
from reasonlab.plugins.datasets.file import File
from reasonlab.plugins.learned.verifiers import GNN, MLP
from reasonlab.plugins.verifiers.graph import Graph

TARGET = 1000
torch.set_num_threads(1)
problems = File(Path(sys.argv[1]), replies="require").generate(0, "test")
traces = [Trace(cell_id="", id="", question=p.question, steps=p.recorded.steps) for p in problems]


def seconds_each(verifier, traces):
    verifier.score(traces[0])
    began = time.process_time()
    for trace in traces:
        verifier.score(trace)
    return (time.process_time() - began) / len(traces)


def chain(length):
    steps = [f"Then she has {100 + 7 * i} + 7 = {107 + 7 * i} coins." for i in range(length)]
    return Trace(cell_id="", id="", question="Ann has 100 coins and gets 7 a day.", steps=steps)


rate = 1 / seconds_each(Graph(), traces)
print(f"graph: {rate:,.0f} traces a second, {rate / TARGET:.1f}x the target")
gnn, mlp = (seconds_each(verifier, traces[:200]) for verifier in (GNN(), MLP()))
print(f"gnn: {1000 * gnn:.1f} ms a trace; mlp: {1000 * mlp:.1f} ms, {mlp / gnn:.1f}x as long")
for verifier in (Graph(), GNN()):
    short, long = (seconds_each(verifier, [chain(n)] * (5000 // n)) / n for n in (100, 1000))
    print(f"{verifier.name}: a step costs {long / short:.2f}x as much among 1,000 as among 100")
