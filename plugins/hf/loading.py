"""Loading weights, adapters and tokenizers."""

import json
import logging
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers

from reasonlab.core import InputError
from reasonlab.plugins.hf.options import HuggingFaceOptions
from reasonlab.plugins.toolkit.devices import pick_device
from reasonlab.plugins.toolkit.hub import Located

log = logging.getLogger("reasonlab")

# Weights may take this share of one GPU's free memory. Larger ones are spread over all GPUs.
_ONE_GPU_SHARE = 0.7
# Some models that also take images keep their chat template here, where no tokenizer looks.
_PROCESSOR_TEMPLATE = "chat_template.json"


def load_base(options: HuggingFaceOptions, dtype: str) -> tuple[Any, Any]:
    """Return the model, on its devices and without its adapter, and its tokenizer."""
    base, _ = options.weights
    device = pick_device(options.device)
    tokenizer, _ = load_tokenizer(options)
    source: dict[str, Any] = {
        "revision": base.revision,
        "trust_remote_code": options.trust_remote_code,
    }
    if base.revision is None or any(base.config.parent.glob("*.safetensors")):
        # Nothing will be downloaded, so this progress bar would only disrupt the run's.
        transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(base.name, **source)
        if getattr(config.get_text_config(), "attn_logit_softcapping", None):
            # Some versions of transformers leave the cap out of their default attention.
            source["attn_implementation"] = "eager"
        auto = _auto_class(config)
        device_map: Any = None if device.type == "cpu" else {"": device}
        if _needs_every_gpu(options, auto, config, device, dtype):
            device_map = "balanced"
        model, report = auto.from_pretrained(
            base.name, dtype=dtype, device_map=device_map, output_loading_info=True, **source
        )
    except ImportError as error:
        raise InputError(
            f"{base.name} needs a library that is not installed, as quantised models do. Install "
            f"it, or use the model's unquantised weights. {' '.join(str(error).split())[:300]}"
        ) from error
    except (OSError, ValueError, KeyError) as error:
        raise _cannot_load(base, error) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{base.name} lacks {len(missing)} of its weights, such as {missing[0]}, and would "
            "answer with random ones. Check that it is a complete causal language model."
        )
    return model.eval(), tokenizer


def _cannot_load(base: Located, error: Exception) -> InputError:
    reason = str(error).strip().splitlines()[0].rstrip(".")
    return InputError(f"Cannot load {base.name} as a language model: {reason}.")


def load_tokenizer(options: HuggingFaceOptions) -> tuple[Any, bool]:
    """Return the tokenizer, and whether its chat template was that of the model's processor."""
    base, _ = options.weights
    return _load_tokenizer(base, tuple(base.identity), options.trust_remote_code)


@lru_cache(maxsize=4)
def _load_tokenizer(base: Located, _contents: object, trust_remote_code: bool) -> tuple[Any, bool]:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            base.name, revision=base.revision, trust_remote_code=trust_remote_code
        )
        file = not tokenizer.chat_template and transformers.utils.cached_file(
            base.name,
            _PROCESSOR_TEMPLATE,
            revision=base.revision,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
        if file:
            tokenizer.chat_template = json.loads(Path(file).read_bytes())["chat_template"]
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise _cannot_load(base, error) from error
    return tokenizer, bool(file)


def _auto_class(config: Any) -> Any:
    """Return the loader for a decoder, an encoder-decoder or a vision-language model."""
    if (
        config.is_encoder_decoder
        and type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    ):
        return transformers.AutoModelForSeq2SeqLM
    if (
        type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _needs_every_gpu(
    options: HuggingFaceOptions, auto: Any, config: Any, device: torch.device, dtype: str
) -> bool:
    if device.type != "cuda" or device.index is not None or torch.cuda.device_count() < 2:
        return False
    with torch.device("meta"):
        empty_model = auto.from_config(config, trust_remote_code=options.trust_remote_code)
    size = empty_model.num_parameters() * getattr(torch, dtype).itemsize
    return bool(size > _ONE_GPU_SHARE * torch.cuda.mem_get_info(device)[0])


def with_adapter(model: Any, adapter: Located, trainable: bool = False) -> Any:
    """Return the model with a peft adapter, whose weights must all match the model's layers."""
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
            expected = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    except (OSError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"The adapter {adapter.name} does not fit the model: {reason}") from error
    unused = {key for key in stored.keys() - expected.keys() if ".lora_" in key}
    if mismatched := sorted(expected.keys() - stored.keys() | unused):
        raise InputError(
            f"The adapter {adapter.name} does not fit the model: {len(mismatched)} weights are "
            f"missing or unexpected, such as {mismatched[0]}. Use the base it was trained on."
        )
    if not trainable and not any(
        weight.any() for key, weight in stored.items() if "lora_A" not in key
    ):
        log.warning("The adapter %s is untrained: it changes no output.", adapter.name)
    return adapted


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    configured = model.generation_config.eos_token_id
    tokens = [
        tokenizer.eos_token_id,
        *(configured if isinstance(configured, list) else [configured]),
    ]
    return [token for token in dict.fromkeys(tokens) if token is not None]


def batching_limit(config: Any) -> int | None:
    """Return the length past which a row's result depends on the other rows in its batch.

    LongRoPE and dynamic NTK rescale every position by the longest row. Llama 4's attention
    temperature counts padding as positions.
    """
    config = config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    limits = [config.floor_scale - 1] if getattr(config, "attn_temperature_tuning", None) else []
    for parameters in (rope, *(value for value in rope.values() if isinstance(value, dict))):
        kind = parameters.get("rope_type") or parameters.get("type")
        if kind == "longrope":
            original = "original_max_position_embeddings"
            limits.append(parameters.get(original) or getattr(config, original))
        elif kind == "dynamic":
            limits.append(config.max_position_embeddings)
    return min(limits, default=None)
