"""Decoding and scoring test items: `scratch` and our metrics against `generate` and nltk.

Usage: decode_and_score.py [ITEMS]. Both run the same weights on one thread, the baseline at its
best batch size. Half of the items are in distribution and half are not, since a right output is
cheaper to score.
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
import transformers
from baseline import score

from reasonlab.core import Lesson, Request, Source, Stage
from reasonlab.plugins.alchemy.generator import Alchemy
from reasonlab.plugins.scratch.backend import Scratch

torch.set_num_threads(1)
count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
tasks = [Alchemy("f1f1"), Alchemy("f1f2")]
problems = [problem for task in tasks for problem in islice(task.generate(0, "test"), count // 2)]


def ours(backend):
    scores = []
    for at in range(0, len(problems), backend.batch_size):
        batch = problems[at : at + backend.batch_size]
        replies = backend.complete([Request(problem.question) for problem in batch])
        scores += [
            p.format.grade(p, r.text, True).metrics for p, r in zip(batch, replies, strict=True)
        ]
    return scores


def theirs(model, tokenizer, some, size):
    scores = []
    for at in range(0, len(some), size):
        batch = some[at : at + size]
        inputs = tokenizer([problem.question for problem in batch], return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=64, do_sample=False)
        texts = tokenizer.batch_decode(
            written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        scores += [
            score(text, p.format.completion(p, True)) for text, p in zip(texts, batch, strict=True)
        ]
    return scores


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    Scratch().train(Lesson(Stage((Source(tasks[0]),)), 0), folder)
    Scratch().export(folder, folder / "exported")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder / "exported")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "exported")
    trial = {
        size: timed(theirs, model, tokenizer, problems[:4096], size)[1]
        for size in (128, 256, 512, 1024, 4096)
    }
    best = min(trial, key=trial.get)
    our_scores, our_seconds = timed(ours, Scratch().trained(folder))
    their_scores, their_seconds = timed(theirs, model, tokenizer, problems, best)

gap = max(abs(a[key] - b[key]) for a, b in zip(our_scores, their_scores, strict=True) for key in b)
print(
    f"{count:,} items: {our_seconds:.1f} s against {their_seconds:.1f} s at batch {best}, "
    f"{their_seconds / our_seconds:.1f}x. The largest difference in any score is {gap:.1g}."
)
