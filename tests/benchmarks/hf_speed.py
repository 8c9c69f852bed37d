"""`hf` on a probe's own prompts, against an earlier release and llama.cpp's server.

Usage: hf_speed.py OUT ENGINE..., where an engine is DTYPE, DTYPE@FOLDER or llama.cpp. FOLDER holds
an earlier release, installed with `pip install --no-deps --target FOLDER`.

The workload is the rounds of a probe of a scripted model that has SmolLM2-1.7B's horizon, so every
engine gets the same prompts. A round starts when the last has ended. The time includes loading.
llama.cpp gets the model at Q8_0, with 16 slots. The replies are left in OUT.
"""

import json
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CALLS, MAX_TOKENS, SLOTS = 60, 300, 16
sys.path.insert(0, str(Path(__file__).parents[1]))


def record_rounds(out):
    import attrs

    import reasonlab

    from support.scripted import Scripted

    rounds = []

    @attrs.frozen
    class Recording(Scripted):
        def stream(self, feed):
            while batch := feed(CALLS):
                tickets, requests = zip(*batch, strict=True)
                rounds.append([request.messages[-1].content for request in requests])
                yield from zip(tickets, self.complete(requests), strict=True)

    reasonlab.probe(
        Recording(slip=0.18),
        generator="arithmetic",
        axis=["distraction", "order", "missing_premise"],
        max_calls=CALLS,
        out=out / "scripted",
        progress=False,
    )
    return rounds


def answer_with_hf(dtype, rounds):
    from reasonlab.core import Request
    from reasonlab.plugins.hf.backend import HuggingFace

    model = HuggingFace(MODEL, max_tokens=MAX_TOKENS, dtype=dtype, device="cpu")
    replies = [reply for prompts in rounds for reply in model.complete(list(map(Request, prompts)))]
    return [[reply.text, reply.prompt_tokens, reply.completion_tokens] for reply in replies]


def convert_for_llama_cpp(target):
    from huggingface_hub import snapshot_download

    from support.llama import write_gguf

    wide = target.with_suffix(".float32")
    write_gguf(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])), wide)
    subprocess.run(["llama-quantize", wide, target, "Q8_0"], check=True, capture_output=True)
    wide.unlink()


def answer_with_llama_cpp(file, rounds):
    from support.llama import llama_server

    def ask(prompt):
        messages = [{"role": "user", "content": prompt}]
        body = json.dumps({"messages": messages, "temperature": 0, "max_tokens": MAX_TOKENS})
        with urllib.request.urlopen(f"{url}/chat/completions", body.encode()) as response:
            result = json.load(response)
        counts = [result["usage"][f"{part}_tokens"] for part in ("prompt", "completion")]
        return [result["choices"][0]["message"]["content"], *counts]

    with llama_server("llama-server", file, SLOTS, exact=False) as url:
        while subprocess.run(["curl", "-sf", f"{url}/models"], capture_output=True).returncode:
            time.sleep(0.2)
        with ThreadPoolExecutor(SLOTS) as pool:
            return [reply for prompts in rounds for reply in list(pool.map(ask, prompts))]


def main(out, engines):
    from harness import measure

    out.mkdir(parents=True, exist_ok=True)
    rounds = json.loads(file.read_text()) if (file := out / "rounds.json").exists() else None
    file.write_text(json.dumps(rounds := rounds or record_rounds(out)))
    print(f"Rounds of {', '.join(str(len(prompts)) for prompts in rounds)} prompts", flush=True)
    if "llama.cpp" in engines and not (out / "model.gguf").exists():
        # In a process of its own, since a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, __file__, "--convert", out / "model.gguf"], check=True)
    for engine in engines:
        name, _, folder = engine.partition("@")
        result = out / f"{name}{'-release' if folder else ''}.json"
        command = [sys.executable, Path(__file__).absolute(), "--answer", name, result]
        seconds, memory = measure(command, out, PYTHONPATH=folder)
        _, prompt, reply = zip(*json.loads(result.read_text()), strict=True)
        print(
            f"{engine}: {seconds:.0f} s, {memory * 2**20 / 1e9:.2f} GB, {sum(prompt):,} prompt and "
            f"{sum(reply):,} reply tokens",
            flush=True,
        )


if sys.argv[1] == "--convert":
    convert_for_llama_cpp(Path(sys.argv[2]))
elif sys.argv[1] == "--answer":
    name, result = sys.argv[2:]
    rounds = json.loads(Path("rounds.json").read_text())
    if name == "llama.cpp":
        replies = answer_with_llama_cpp("model.gguf", rounds)
    else:
        replies = answer_with_hf(name, rounds)
    Path(result).write_text(json.dumps(replies))
else:
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
