"""Whole runs against lm-eval and Inspect, on a loopback server with no latency.

Usage: peers.py GSM8K_FILE LM_EVAL [INSPECT]. The last two are the peers' commands, each from an
environment of its own: `pip install 'lm-eval[api]'` and `pip install inspect-ai openai`. Every
tool gets the same questions at concurrency 32, grades them and writes its logs. Each is run once
on a few problems first, so that compiled bytecode and the disk cache favour none.
"""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from harness import REASONLAB, Server, measure

data, lm_eval, *inspect = (Path(argument).absolute() for argument in sys.argv[1:4])
rows = [json.loads(line) for line in data.read_bytes().splitlines()]
server = Server()

LM_EVAL_TASK = {
    "task": "local",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "data.jsonl"}},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": "{{question}}",
    "doc_to_target": "{{answer.split('#### ')[-1]}}",
    "generation_kwargs": {"until": ["Question:"]},
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    "filter_list": [
        {
            "name": "last",
            "filter": [
                {"function": "regex", "regex_pattern": "([0-9]+)", "group_select": -1},
                {"function": "take_first"},
            ],
        }
    ],
}
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import match

@task
def local():
    sample = lambda row: Sample(input=row["question"], target=row["answer"].split("#### ")[-1])
    return Task(json_dataset("data.jsonl", sample), scorer=match(numeric=True))
"""
COMMANDS = {
    "reasonlab": [
        *REASONLAB,
        *"run --generator gsm8k:data.jsonl --model".split(),
        f"openai:fake,base_url={server.url},concurrency=32",
    ],
    "lm-eval": [
        lm_eval,
        *"--model local-chat-completions --apply_chat_template --tasks local".split(),
        *"--include_path . --log_samples --output_path out --model_args".split(),
        f"model=fake,base_url={server.url}/chat/completions,num_concurrent=32",
    ],
    "Inspect": [
        *inspect,
        *"eval task.py --model openai-api/local/fake --max-connections 32 --display none".split(),
    ],
}
if not inspect:
    del COMMANDS["Inspect"]


def run(tool, count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Numbered, so that no cache can answer a repeated question.
        some = (
            row | {"question": f"({i}) {row['question']}"}
            for i, row in enumerate(islice(cycle(rows), count))
        )
        (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in some))
        (folder / "local.yaml").write_text(json.dumps(LM_EVAL_TASK))
        (folder / "task.py").write_text(INSPECT_TASK)
        server.spans.clear()
        result = measure(
            COMMANDS[tool],
            folder,
            LOCAL_API_KEY="none",
            LOCAL_BASE_URL=server.url,
            HF_DATASETS_CACHE=name,
        )
    assert len(server.spans) == count, f"{tool} made {len(server.spans)} calls"
    return result


for tool in COMMANDS:
    run(tool, 5)
for count, peers in ((1000, ("lm-eval", "Inspect")), (20_000, ("lm-eval",))):
    ours, memory = run("reasonlab", count)
    print(f"{count:,} problems. reasonlab: {ours:.1f} s, {memory:.0f} MiB", flush=True)
    for peer in filter(COMMANDS.__contains__, peers):
        theirs, memory = run(peer, count)
        print(
            f"  {peer}: {theirs:.1f} s, {memory:.0f} MiB; {theirs / ours:.1f}x as long", flush=True
        )
ours, theirs = (
    median(measure([*command, "--help"], ".")[0] for _ in range(5))
    for command in (REASONLAB, [lm_eval])
)
print(f"--help: {ours:.2f} s against lm-eval's {theirs:.2f} s, {theirs / ours:.1f}x")
