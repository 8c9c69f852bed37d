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

_RATES = {"lora": 1e-3, "full": 1e-4}
_IGNORED = -100
_CHECK_EXAMPLES = 256


def finetune(options: HuggingFaceOptions, lesson: Lesson, folder: Path) -> dict[str, Any]:
    with torch.random.fork_rng():
        torch.manual_seed(lesson.seed)
        base, tokenizer = loading.load_base(options, _training_type(options))
        if base.config.is_encoder_decoder:
            raise InputError(f"Model 'hf' fine-tunes decoders, but {options.model} has an encoder.")
        end = loading.end_tokens(base, tokenizer)[:1]
        model = _trainable(options, base).train()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        steps = lesson.stage.steps or options.steps
        rate = options.learning_rate or _RATES[options.tune]
        optimizer = torch.optim.AdamW(weights, rate, weight_decay=0.01, fused=True)
        schedule = transformers.get_cosine_schedule_with_warmup(optimizer, steps // 10, steps)
        lines = _lines(options, tokenizer, lesson.examples(), end)
        losses = []
        for step in range(1, steps + 1):
            logits, targets = _predict(model, list(islice(lines, options.train_batch)))
            loss = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())
            losses.append([step, float(f"{loss.item():.4g}")])
            if not math.isfinite(losses[-1][1]):
                raise RunStopped(f"Training diverged at step {step}. Lower `learning_rate`.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            lesson.progress(step / steps)
    right = _check(model.eval(), lines, options.train_batch)
    model.save_pretrained(folder)
    if options.tune == "full":
        tokenizer.save_pretrained(folder)
    return {
        "steps": steps,
        "examples": steps * options.train_batch,
        "parameters": sum(weight.numel() for weight in weights),
        "accuracy": sum(right) / len(right),
        "checked": len(right),
        "loss": losses[:: math.ceil(steps / 100)],
    }


def _training_type(options: HuggingFaceOptions) -> str:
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


_Line = tuple[list[int], list[int]]


def _lines(
    options: HuggingFaceOptions, tokenizer: Any, examples: Iterator[Example], end: list[int]
) -> Iterator[_Line]:
    """Each example's prompt, exactly as testing will send it, and its completion."""
    gap = "" if prompts.uses_chat(options, tokenizer) else " "
    for example in examples:
        prompt, opening = prompts.encode(options, tokenizer, [Message("user", example.prompt)])
        # A template that opens the thinking leaves the model to close it, or it never answers.
        closing = f"\n{prompts.CLOSING_TAGS[opening]}\n\n" if opening else ""
        completion = tokenizer(closing + gap + example.completion, add_special_tokens=False)
        yield prompt, completion.input_ids + end


def _predict(model: Any, lines: list[_Line]) -> tuple[Tensor, Tensor]:
    """Logits and targets from the first completion token on. Padding on the right needs no mask."""
    longest = max(len(prompt) + len(completion) for prompt, completion in lines)
    tokens, labels = [], []
    for prompt, completion in lines:
        gap = longest - len(prompt) - len(completion)
        tokens.append(prompt + completion + [0] * gap)
        labels.append([_IGNORED] * len(prompt) + completion + [_IGNORED] * gap)
    kept = longest - min(len(prompt) for prompt, _ in lines)
    inputs = torch.tensor(tokens, device=model.device)[:, :-1]
    logits = model(input_ids=inputs, logits_to_keep=kept, use_cache=False).logits
    return logits[:, -kept:], torch.tensor(labels, device=model.device)[:, -kept:]


def _check(model: Any, lines: Iterator[_Line], batch: int) -> list[bool]:
    """Exact match on the next examples of the stream, which have not been trained on."""
    right: list[bool] = []
    with torch.inference_mode():
        while len(right) < _CHECK_EXAMPLES:
            logits, targets = _predict(model, list(islice(lines, batch)))
            right += ((logits.argmax(-1) == targets) | (targets == _IGNORED)).all(-1).tolist()
    return right
