"""Whole `hf` runs on GSM8K, against an earlier release and llama.cpp.

Usage: hf_speed.py GSM8K_FILE OUT [OLD_REASONLAB [LLAMA_BATCHED_BENCH GGUF]]. SmolLM2-1.7B-Instruct
answers 32 problems in up to 300 tokens, and the time includes loading. The runs are left in OUT.

llama.cpp gets a synthetic batch with as many rows, prompt tokens and reply tokens, which spares it
a batch that drains. Build it for this CPU, and give it the same model at Q8_0.
"""

import json
import sys
from pathlib import Path

from harness import REASONLAB, measure

MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct,max_tokens=300,device=cpu"
COUNT = 32
data, out, *others = (Path(argument).absolute() for argument in sys.argv[1:])
out.mkdir(parents=True)
times, replies = {}, {}


def report(name, command):
    times[name], memory = measure(command, out)
    print(f"{name}: {times[name]:.0f} s, {memory * 2**20 / 1e9:.2f} GB", flush=True)


runs = {"int8": (REASONLAB, ",dtype=int8"), "default": (REASONLAB, "")}
release = {"release": (others[:1], "")} if others else {}
for name, (program, option) in (runs | release).items():
    flags = f"--generator gsm8k:{data} --model {MODEL}{option} -n {COUNT} --out {name}"
    report(name, [*program, "run", *flags.split()])
    traces = list(map(json.loads, (out / name / "traces.jsonl").read_text().splitlines()))
    replies[name] = {trace["response"] for trace in traces}
    prompt, reply = (
        sum(trace["usage"][key] for trace in traces)
        for key in ("prompt_tokens", "completion_tokens")
    )
    right = sum(trace["correct"] for trace in traces)
    print(f"  {prompt:,} prompt and {reply:,} reply tokens, {right} right", flush=True)
if others[1:]:
    shape = f"-npp {prompt // COUNT} -ntg {reply // COUNT} -npl {COUNT} -c {COUNT * 512}"
    report("llama.cpp", [others[1], "-m", others[2], *shape.split()])
for ours in runs:
    for theirs in times.keys() - runs.keys():
        print(f"{ours} is {times[theirs] / times[ours]:.2f}x as fast as {theirs}")
    if others:
        print(f"{ours}: {len(replies[ours] & replies['release'])} replies equal the release's")
