"""Loading weights, adapters and tokenizers, and turning messages into tokens."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from reasonlab.core import InputError, Message
from reasonlab.plugins.hf.options import HuggingFaceOptions
from reasonlab.plugins.toolkit.devices import pick_device
from reasonlab.plugins.toolkit.hub import Located

log = logging.getLogger("reasonlab")


def load_base(options: HuggingFaceOptions, dtype: str | None = None) -> tuple[Any, Any]:
    """The model without its adapter, on its device, and the tokenizer."""
    base, _ = options.weights
    device = pick_device(options.device)
    dtype = dtype or options.dtype
    if dtype == "auto" and device.type == "cpu":
        dtype = "float32"
    log.info("Loading %s on %s.", base.name, device)
    source = {"revision": base.revision, "trust_remote_code": options.trust_remote_code}
    if base.revision is None or any(base.config.parent.glob("*.safetensors")):
        # Nothing will be downloaded, so a bar would only tear through the run's own.
        transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(base.name, **source)
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            base.name, dtype=dtype, output_loading_info=True, **source
        )
    except (OSError, ValueError, KeyError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(
            f"Cannot load {base.name} as a causal language model: {reason}."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{base.name} lacks {len(missing)} of its weights, such as {missing[0]}, and would "
            "answer with random ones. Check that it is a whole causal language model."
        )
    return model.to(device).eval(), tokenizer


def with_adapter(model: Any, adapter: Located, trainable: bool = False) -> Any:
    """A peft model. An adapter whose weights do not all find their place is refused."""
    import peft

    try:
        config = peft.PeftConfig.from_pretrained(adapter.name, revision=adapter.revision)
        if config.is_prompt_learning:
            raise ValueError("prompt-learning adapters are not supported")
        stored = peft.load_peft_weights(adapter.name, revision=adapter.revision)
        with warnings.catch_warnings():
            # peft only warns of missing weights. They are an error below.
            warnings.simplefilter("ignore", UserWarning)
            adapted = peft.PeftModel.from_pretrained(
                model, adapter.name, revision=adapter.revision, is_trainable=trainable
            )
            wanted = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    except (OSError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"The adapter {adapter.name} does not fit the model: {reason}") from error
    unused = {key for key in stored.keys() - wanted.keys() if ".lora_" in key}
    if misfits := sorted(wanted.keys() - stored.keys() | unused):
        raise InputError(
            f"The adapter {adapter.name} does not fit the model: {len(misfits)} weights are "
            f"missing or have no place, such as {misfits[0]}. Use the base it was trained on."
        )
    if not trainable and not any(w.any() for key, w in stored.items() if "lora_A" not in key):
        log.warning("The adapter %s is untrained: it changes no output.", adapter.name)
    return adapted


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    configured = model.generation_config.eos_token_id
    tokens = [
        tokenizer.eos_token_id,
        *(configured if isinstance(configured, list) else [configured]),
    ]
    return [token for token in dict.fromkeys(tokens) if token is not None]


def uses_chat(options: HuggingFaceOptions, tokenizer: Any) -> bool:
    return options.chat and bool(tokenizer.chat_template)


def _as_plain_text(messages: Sequence[Message]) -> str:
    """Without a template, a reply runs on from its prompt, as the model wrote it."""
    gaps = ["" if not at or m.role == "assistant" else "\n\n" for at, m in enumerate(messages)]
    return "".join(gap + message.content for gap, message in zip(gaps, messages, strict=True))


def encode(
    options: HuggingFaceOptions, tokenizer: Any, messages: Sequence[Message]
) -> tuple[list[int], str]:
    """A prompt's tokens, and the opening of the reply if the chat template writes one."""
    if options.system and messages[0].role != "system":
        messages = [Message("system", options.system), *messages]
    if not uses_chat(options, tokenizer):
        return tokenizer(_as_plain_text(messages)).input_ids, ""
    begun = messages[-1].content if messages[-1].role == "assistant" else None
    if begun is not None:
        messages = messages[:-1]
    turns = [{"role": message.role, "content": message.content} for message in messages]
    try:
        text = tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, **options.template
        )
    except TemplateError as error:
        raise InputError(
            f"The chat template of {options.model} refuses a prompt: {error}."
        ) from error
    thinking = text.rstrip().endswith("<think>") and not text.endswith(messages[-1].content)
    if begun is not None:
        text, thinking = text + (begun.removeprefix("<think>") if thinking else begun), False
    # The template has already written any opening token.
    return tokenizer(text, add_special_tokens=False).input_ids, "<think>" if thinking else ""


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weight oneDNN has laid out once, not on every call.

    With the few rows of a decoding step, that layout is much of an ordinary product's cost.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32)
        self.bias = linear.bias
        # Some models read their layers' dtype and device from this.
        self.weight = linear.weight.new_empty(0)

    def forward(self, x: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")


def pack_linears(model: Any) -> None:
    """Swap in packed layers, on the CPUs where they pay."""
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if not (x86 and model.device.type == "cpu" and model.dtype == torch.float32):
        return
    if not hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        return
    for parent in [module for module in model.modules() if list(module.children())]:
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                setattr(parent, name, _PackedLinear(child))
