"""Tokens a second on a GPU: `hf` against `generate`, in bfloat16.

The model has SmolLM2-1.7B's shape and random weights, so nothing is downloaded. Each of 256 prompts
of 60 to 160 tokens gets a reply of a set length from 50 to 400, as real replies end unevenly.
Random weights repeat themselves, so drafting is turned off.
"""

import tempfile
import time
from random import Random

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from reasonlab.core import Request
from reasonlab.plugins.hf import drafting
from reasonlab.plugins.hf.backend import HuggingFace

WORDS, COUNT = 49152, 256
drafting._MAX_ROWS = 0
rng = Random(0)
prompts = [rng.choices(range(WORDS), k=rng.randint(60, 160)) for _ in range(COUNT)]
lengths = [rng.randint(50, 400) for _ in prompts]
shape = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24}
config = transformers.LlamaConfig(vocab_size=WORDS, eos_token_id=None, **shape)
with torch.device("cuda"):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16").eval()
words = Tokenizer(models.WordLevel({str(word): word for word in range(WORDS)}, "0"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=words, pad_token="0", padding_side="left"
)
texts = [" ".join(map(str, prompt)) for prompt in prompts]
tokenizer_without_pad = transformers.PreTrainedTokenizerFast(tokenizer_object=words)

with tempfile.TemporaryDirectory() as folder:
    model.save_pretrained(folder)
    tokenizer_without_pad.save_pretrained(folder)
    for size in (64, 256):
        backend = HuggingFace(folder, batch_size=size)
        backend.complete([Request("1", max_tokens=2)])
        began = time.perf_counter()
        replies = backend.complete(
            [Request(text, max_tokens=n) for text, n in zip(texts, lengths, strict=True)]
        )
        ours = sum(reply.completion_tokens for reply in replies) / (time.perf_counter() - began)
        began = time.perf_counter()
        for at in range(0, COUNT, size):
            inputs = tokenizer.pad({"input_ids": prompts[at : at + size]}, return_tensors="pt")
            longest = max(lengths[at : at + size])
            model.generate(**inputs.to("cuda"), max_new_tokens=longest, do_sample=False).cpu()
        theirs = sum(lengths) / (time.perf_counter() - began)
        print(
            f"batch {size}: hf {ours:.0f}, generate {theirs:.0f}: {ours / theirs:.2f}x", flush=True
        )
