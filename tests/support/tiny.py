"""Tiny random models of several families, with a tokenizer of single words."""

import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from reasonlab.plugins.hf import batching, precision

x86 = pytest.mark.skipif(not precision.can_pack("int8"), reason="needs an x86 CPU")
WORDS = [
    "<s>",
    "</s>",
    "<unk>",
    "<think>",
    "<answer>",
    "[F1]",
    "[F2]",
    *"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
]
PROMPTS = [
    "A B C D E F G H I J K",
    "Q",
    "A B C D X",
    "A B C D E F G H I J K",
    "Z Y",
    "A B",
    "M N O P",
]
SMALL = {
    "vocab_size": len(WORDS),
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
    "initializer_range": 0.3,
}
LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
GROUPED = SMALL | LAYERS | {"num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 128}
FAMILIES = {
    "llama": (GROUPED, batching.ContinuousBatch),
    "qwen3": (GROUPED, batching.ContinuousBatch),
    "mistral": (GROUPED | {"sliding_window": 5}, batching.ContinuousBatch),
    "gpt2": (
        SMALL | {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 128},
        batching.ContinuousBatch,
    ),
    "gemma2": (GROUPED | {"sliding_window": 5}, batching.PaddedBatch),
    "bloom": (SMALL | {"hidden_size": 32, "n_layer": 2, "n_head": 4}, batching.PaddedBatch),
}


def word_tokenizer(template=None, vocabulary=WORDS):
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(vocabulary)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>")
    tokenizer.chat_template = template
    return tokenizer


def make(folder, family="llama", template=None, dtype="float32", vocabulary=WORDS, **settings):
    tokenizer = word_tokenizer(template, vocabulary)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family][0] | settings)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    # The backend must override these.
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=3.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def greedy(model, tokenizer, prompt, limit):
    """One prompt alone, with no cache."""
    tokens = tokenizer(prompt).input_ids
    start = len(tokens)
    while len(tokens) < start + limit:
        with torch.no_grad():
            token = int(model(input_ids=torch.tensor([tokens])).logits[0, -1].argmax())
        if token == 1:
            break
        tokens.append(token)
    return tokenizer.decode(tokens[start:])


def texts(backend, requests):
    return [reply.text for reply in backend.complete(requests)]
