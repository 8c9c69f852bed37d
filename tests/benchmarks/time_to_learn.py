"""CPU time to 99.9% exact match on the CMP mixture: `scratch` against GPT-2 under `Trainer`.

Both use one thread and are judged on the same 10,000 held-out problems. The baseline has the
paper's settings and is stopped as soon as it gets there; making its data and evaluating it are
not counted. `scratch` pays for its data, its own checks and saving. It takes about ten minutes.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
from baseline import MIXTURE

from reasonlab.core import Lesson, Request, Source, Stage
from reasonlab.plugins.alchemy.generator import Alchemy

TARGET = 0.999
TASK = Alchemy(MIXTURE)
STAGE = Stage((Source(TASK),))
HELD_OUT = list(islice(TASK.generate(0, "test"), 10_000))


def scratch(seed):
    from reasonlab.plugins.scratch import runtime  # noqa: F401 - imports are not timed on either side
    from reasonlab.plugins.scratch.backend import Scratch

    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        record = Scratch().train(Lesson(STAGE, seed), Path(folder))
        seconds = time.process_time() - began
        replies = Scratch().trained(Path(folder)).complete([Request(p.question) for p in HELD_OUT])
    right = [r.text == p.format.completion(p, True) for r, p in zip(replies, HELD_OUT, strict=True)]
    return {"seconds": seconds, "steps": record["steps"], "exact_match": statistics.fmean(right)}


def baseline():
    import transformers

    words = {
        word: place for place, word in enumerate(("<pad>", "<eos>", "<unk>", *TASK.vocabulary))
    }

    def encode(problems):
        lines = (f"{p.question} {p.format.completion(p, True)} <eos>" for p in problems)
        return torch.tensor([[words[word] for word in line.split()] for line in lines])

    def right_tokens(model, lines):
        """Whether each completion token is the likeliest. All of them are, if greedy is right."""
        with torch.no_grad():
            guesses = [model.eval()(part[:, :-1]).logits.argmax(-1) for part in lines.split(500)]
        return (torch.cat(guesses) == lines[:, 1:])[:, 6:]

    data, held_out = encode(TASK.generate(0, "train")), encode(HELD_OUT)
    result = {"uncounted": 0.0}

    class StopWhenLearned(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.global_step % 10 == 0:
                began = time.process_time()
                match = right_tokens(model, held_out[:500]).all(-1).float().mean().item()
                if match >= 0.98:
                    match = right_tokens(model, held_out).all(-1).double().mean().item()
                model.train()
                print(f"step {state.global_step}: {match:.2%}", file=sys.stderr, flush=True)
                result.update(steps=state.global_step, exact_match=match)
                control.should_training_stop = match >= TARGET
                result["uncounted"] += time.process_time() - began

    def collate(rows):
        lines = torch.stack(rows)
        return {"input_ids": lines, "labels": lines}

    transformers.set_seed(0)
    shape = {"n_positions": 256, "n_embd": 32, "n_layer": 4, "n_head": 4}
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=len(words), bos_token_id=1, eos_token_id=1, **shape)
    )
    steps = math.ceil(10 * len(data) / 1024)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=1024,
            num_train_epochs=10,
            learning_rate=3e-3,
            lr_scheduler_type="cosine",
            warmup_steps=steps // 10,
            weight_decay=0.01,
            use_cpu=True,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, collate, data, callbacks=[StopWhenLearned()]
        )
        began = time.process_time()
        trainer.train()
        result["seconds"] = time.process_time() - began - result.pop("uncounted")
    shifted = right_tokens(model, encode(islice(Alchemy("f2f2").generate(0, "test"), 1000)))
    result["f2f2_reasoning"] = shifted[:, :6].all(-1).float().mean().item()
    result["f2f2_exact_match"] = shifted.all(-1).float().mean().item()
    return result


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1:] == ["--scratch-only"]:
        print(json.dumps([scratch(seed) for seed in range(100, 110)]))
        sys.exit()
    theirs = baseline()
    print("baseline:", theirs, flush=True)
    ours = json.loads(subprocess.check_output([sys.executable, __file__, "--scratch-only"]))
    for run in ours:
        print("scratch: ", run)
    reached = sum(run["exact_match"] >= TARGET for run in ours)
    seconds = [run["seconds"] for run in ours]
    print(
        f"{reached} of {len(ours)} seeds reached {TARGET:.1%}. Baseline over scratch, in CPU time: "
        f"{theirs['seconds'] / statistics.fmean(seconds):.0f}x at the mean, "
        f"{theirs['seconds'] / max(seconds):.0f}x at the slowest seed."
    )
