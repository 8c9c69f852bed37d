"""Fine-tuning a pretrained model on a stage, with LoRA or in full."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional as F

from reasonlab.core import Example, InputError, Lesson, Message, RunStopped
from reasonlab.plugins.hf import loading, prompts
from reasonlab.plugins.hf.options import HuggingFaceOptions

_LEARNING_RATES = {"lora": 1e-3, "full": 1e-4}
_IGNORED = -100
_MIN_CHECKED, _MAX_CHECKED = 64, 256
# The tokens in one forward pass. On a CPU, the activations of this many fit in its cache.
_MAX_TOKENS, _MAX_CPU_TOKENS = 8192, 384


def finetune(options: HuggingFaceOptions, lesson: Lesson, folder: Path) -> dict[str, Any]:
    with torch.random.fork_rng():
        torch.manual_seed(lesson.seed)
        base, tokenizer = loading.load_base(options, _training_dtype(options))
        if base.config.is_encoder_decoder:
            raise InputError(f"Model 'hf' fine-tunes decoders, but {options.model} has an encoder.")
        end = loading.end_tokens(base, tokenizer)[:1]
        model = _trainable(options, base).train()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        steps = lesson.stage.steps or options.steps
        rate = options.learning_rate or _LEARNING_RATES[options.tune]
        optimizer = torch.optim.AdamW(weights, rate, weight_decay=0.01, fused=True)
        schedule = transformers.get_cosine_schedule_with_warmup(optimizer, steps // 10, steps)
        tokenized = _tokenize(options, tokenizer, lesson.examples(), end)
        losses = []
        for step in range(1, steps + 1):
            loss = _accumulate_gradients(model, list(islice(tokenized, options.train_batch)))
            losses.append([step, float(f"{loss:.4g}")])
            if not math.isfinite(loss):
                raise RunStopped(f"Training diverged at step {step}. Lower `learning_rate`.")
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            lesson.progress(step / steps)
    # A short training is not followed by a check that takes as long.
    checked = min(_MAX_CHECKED, max(_MIN_CHECKED, steps * options.train_batch // 10))
    matches = _exact_matches(model.eval(), list(islice(tokenized, checked)))
    model.save_pretrained(folder)
    if options.tune == "full":
        tokenizer.save_pretrained(folder)
    return {
        "steps": steps,
        "examples": steps * options.train_batch,
        "parameters": sum(weight.numel() for weight in weights),
        "accuracy": sum(matches) / len(matches),
        "checked": len(matches),
        "loss": losses[:: math.ceil(steps / 100)],
    }


def _training_dtype(options: HuggingFaceOptions) -> str:
    # In half precision, the small updates of full tuning would be rounded away.
    if options.tune == "full" or options.dtype == "int8":
        return "float32"
    if options.dtype == "auto":
        return "float32" if options.device_type == "cpu" else options.stored_type
    return options.dtype


def _trainable(options: HuggingFaceOptions, base: Any) -> Any:
    adapter = options.weights[1]
    if options.tune == "full":
        merged = loading.with_adapter(base, adapter).merge_and_unload() if adapter else base
        return merged.requires_grad_(True)
    if adapter:
        return loading.with_adapter(base, adapter, trainable=True)
    import peft

    rank = options.lora_rank
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear"
    )
    return peft.get_peft_model(base, config)


_TokenizedExample = tuple[list[int], list[int]]


def _tokenize(
    options: HuggingFaceOptions, tokenizer: Any, examples: Iterator[Example], end: list[int]
) -> Iterator[_TokenizedExample]:
    """Yield the tokens of each example's prompt, exactly as in testing, and of its completion."""
    separator = "" if prompts.uses_chat(options, tokenizer) else " "
    for example in examples:
        prompt, opening = prompts.encode(options, tokenizer, [Message("user", example.prompt)])
        # If the template opens a thinking tag, the model must learn to close it before answering.
        closing = f"\n{prompts.CLOSING_TAGS[opening]}\n\n" if opening else ""
        completion = tokenizer(closing + separator + example.completion, add_special_tokens=False)
        yield prompt, completion.input_ids + end


def _micro_batches(model: Any, batch: list[_TokenizedExample]) -> Iterator[list[_TokenizedExample]]:
    """Split a batch into parts of similar length, so that little is spent on padding."""
    max_tokens = _MAX_CPU_TOKENS if model.device.type == "cpu" else _MAX_TOKENS
    part: list[_TokenizedExample] = []
    for prompt, completion in sorted(batch, key=lambda example: sum(map(len, example))):
        if part and (len(part) + 1) * (len(prompt) + len(completion)) > max_tokens:
            yield part
            part = []
        part.append((prompt, completion))
    yield part


def _accumulate_gradients(model: Any, batch: list[_TokenizedExample]) -> float:
    """Backpropagate the mean loss over the batch's completion tokens, and return that loss."""
    target_count, total = sum(len(completion) for _, completion in batch), 0.0
    for part in _micro_batches(model, batch):
        logits, targets = _predict(model, part)
        loss = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum")
        (loss / target_count).backward()
        total += loss.item()
    return total / target_count


def _predict(model: Any, tokenized: list[_TokenizedExample]) -> tuple[Tensor, Tensor]:
    """Return the logits and targets from the first completion token on.

    The padding is on the right, so it needs no attention mask.
    """
    longest = max(len(prompt) + len(completion) for prompt, completion in tokenized)
    tokens, labels = [], []
    for prompt, completion in tokenized:
        padding = longest - len(prompt) - len(completion)
        tokens.append(prompt + completion + [0] * padding)
        labels.append([_IGNORED] * len(prompt) + completion + [_IGNORED] * padding)
    logit_count = longest - min(len(prompt) for prompt, _ in tokenized)
    inputs = torch.tensor(tokens, device=model.device)[:, :-1]
    logits = model(input_ids=inputs, logits_to_keep=logit_count, use_cache=False).logits
    return logits[:, -logit_count:], torch.tensor(labels, device=model.device)[:, -logit_count:]


def _exact_matches(model: Any, examples: list[_TokenizedExample]) -> list[bool]:
    """Return whether the model gets each example exactly right, in no particular order."""
    matches: list[bool] = []
    with torch.inference_mode():
        for part in _micro_batches(model, examples):
            logits, targets = _predict(model, part)
            matches += ((logits.argmax(-1) == targets) | (targets == _IGNORED)).all(-1).tolist()
    return matches
