"""Useful tokens a second: the `hf` backend against `generate` at each fixed batch size.

Usage: hf_decoding.py GSM8K_FILE [PROBLEMS]. Both decode the same prompts greedily, in float32.
"""

import sys
import time
from itertools import islice
from pathlib import Path

import transformers

from reasonlab.core import Request
from reasonlab.plugins.datasets.gsm8k import GSM8K
from reasonlab.plugins.hf.backend import HuggingFace

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LIMIT = 200

count = int(sys.argv[2]) if len(sys.argv) > 2 else 64
problems = islice(GSM8K(Path(sys.argv[1])).generate(0, "test"), count)
prompts = [problem.format.prompt(problem, True) for problem in problems]

backend = HuggingFace(MODEL, max_tokens=LIMIT, device="cpu")
backend.complete([Request("Hello", max_tokens=2)])
began = time.perf_counter()
replies = backend.complete(list(map(Request, prompts)))
ours = sum(reply.completion_tokens for reply in replies) / (time.perf_counter() - began)
print(f"hf: {ours:.0f} tokens a second", flush=True)

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
for size in (16, 32, 64):
    texts, tokens, began = [], 0, time.perf_counter()
    for at in range(0, count, size):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts[at : at + size]]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        written = model.generate(**inputs, max_new_tokens=LIMIT, do_sample=False)
        written = written[:, inputs["input_ids"].shape[1] :]
        tokens += int(((written != tokenizer.eos_token_id).sum(1) + 1).clamp(max=LIMIT).sum())
        texts += tokenizer.batch_decode(written, skip_special_tokens=True)
    theirs = tokens / (time.perf_counter() - began)
    same = sum(text == reply.text for text, reply in zip(texts, replies, strict=True))
    print(
        f"generate at batch {size}: {theirs:.0f} a second. "
        f"hf is {ours / theirs:.1f}x; {same}/{count} texts are equal.",
        flush=True,
    )
