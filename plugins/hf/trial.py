"""Finding out whether a model computes the same with paged attention as with its own."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from reasonlab.plugins.hf.attention import ATTENTION
from reasonlab.plugins.hf.batching import ContinuousBatch, Runnable
from reasonlab.plugins.hf.rows import Row

log = logging.getLogger("reasonlab")

# The second prompt joins while the first decodes, and shares all but its last token with it.
_PROMPTS = [5, 9, 4, 7, 8, 6], [5, 9, 3]


def enable_paging(model: Any, tolerance: float) -> bool:
    """Switch a model to paged attention, if a trial shows that it gives the model's own results."""
    config = model.config.get_text_config()
    layer_types = set(getattr(config, "layer_types", None) or ())
    if model.config.is_encoder_decoder or not getattr(model, "_supports_attention_backend", False):
        return False
    if layer_types - {"full_attention", "sliding_attention"}:
        return False
    # Llama 4 counts positions by itself, which a short trial would not reveal.
    if getattr(config, "attn_temperature_tuning", None):
        return False
    windowed = (
        "sliding_attention" in layer_types
        if layer_types
        else getattr(config, "sliding_window", None)
    )
    original_attention = model.config._attn_implementation
    # The lowest ids are often special tokens, whose huge activations would dwarf any error.
    stride = max(1, config.vocab_size // 100)
    prompts = [[stride * token for token in prompt] for prompt in _PROMPTS]
    references = [_reference_states(model, prompt) for prompt in prompts]
    try:
        model.set_attn_implementation(ATTENTION)
        batch = ContinuousBatch(Runnable(model))
        errors = _paged_errors(model, batch, prompts, references)
        if all(error < tolerance for error in errors) and (batch.cache.saw_window or not windowed):
            return True
        log.debug("Paged attention differs from the model's own, by layer: %s.", errors)
    # A model's code may raise any kind of error here. It then runs through `generate`.
    except Exception:
        log.debug("Paged attention does not fit this model.", exc_info=True)
    model.set_attn_implementation(original_attention)
    return False


def _reference_states(model: Any, tokens: list[int]) -> list[Tensor]:
    """Return each layer's output for a prompt, followed by the logits."""
    states: list[Tensor] = []

    def record(state: Tensor) -> Tensor:
        states.append(state.clone())
        return state

    with _after_each_layer(model, record):
        logits = model(input_ids=torch.tensor([tokens], device=model.device)).logits
    return [*states, logits]


def _paged_errors(
    model: Any, batch: ContinuousBatch, prompts: list[list[int]], references: list[list[Tensor]]
) -> list[float]:
    """Return the relative error of each layer and the logits, in a step that decodes and prefills.

    Every layer is given its reference input. Otherwise a single rounding difference grows with each
    layer, up to a tenth of the logits in int8, and looks like a bug.
    """
    prefilled = (state[..., :-1, :] for state in references[0])
    batch.rows.append(Row(None, prompts[0][:-1], 0, 1))
    with _after_each_layer(model, lambda _: next(prefilled).contiguous()):
        batch.forward()
    errors: list[float] = []

    def compare(state: Tensor) -> Tensor:
        expected = torch.cat([states[len(errors)][..., -1:, :] for states in references], -2)
        errors.append(float((state.float() - expected.float()).norm() / expected.float().norm()))
        return expected

    batch.rows[0].tokens.append(prompts[0][-1])
    batch.rows.append(Row(None, prompts[1], 0, 1))
    with _after_each_layer(model, compare):
        logits, _ = batch.forward()
    compare(logits)
    return errors


def _after_each_layer(model: Any, change: Callable[[Tensor], Tensor]) -> ExitStack:
    """Return a context in which each layer's hidden states pass through `change`."""

    def hook(_layer: nn.Module, _inputs: Any, output: Any) -> Any:
        return change(output) if isinstance(output, Tensor) else (change(output[0]), *output[1:])

    hooks = ExitStack()
    for layer in model.modules():
        if isinstance(layer, GradientCheckpointingLayer):
            hooks.enter_context(layer.register_forward_hook(hook))
    return hooks
