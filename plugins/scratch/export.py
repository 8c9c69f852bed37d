"""Writing a checkpoint as a GPT-2 or LLaMA folder that transformers loads."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor

from reasonlab.core import InputError
from reasonlab.plugins.scratch.network import NORM_EPS, ROPE_THETA, Transformer, sinusoids
from reasonlab.plugins.scratch.runtime import load
from reasonlab.plugins.scratch.vocabulary import END, GLUE, PAD, SPECIAL, UNKNOWN, Vocabulary

_POSITIONS = {"gpt": ("learned", "sinusoidal", "none"), "llama": ("rope",)}
_GPT2_NAMES = {"attention_norm": "ln_1", "mlp_norm": "ln_2", "qkv": "attn.c_attn"}
_GPT2_NAMES |= {"out_proj": "attn.c_proj", "up_proj": "mlp.c_fc", "down_proj": "mlp.c_proj"}
_LLAMA_NAMES = {
    "attention_norm": ["input_layernorm"],
    "mlp_norm": ["post_attention_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out_proj": ["self_attn.o_proj"],
    "up_proj": ["mlp.gate_proj", "mlp.up_proj"],
    "down_proj": ["mlp.down_proj"],
}


def export(checkpoint: Path, target: Path) -> None:
    network, vocabulary = load(checkpoint)
    shape = network.shape
    if shape.positions not in _POSITIONS[shape.arch]:
        raise InputError(
            f"transformers has no {shape.arch} model with {shape.positions} positions; it takes "
            f"{', '.join(_POSITIONS[shape.arch])}. Run this one with "
            f"scratch:checkpoint={checkpoint}."
        )
    common = {
        "vocab_size": len(vocabulary.words),
        "bos_token_id": END,
        "eos_token_id": END,
        "pad_token_id": PAD,
        "tie_word_embeddings": True,
    }
    config, weights = (_gpt2 if shape.arch == "gpt" else _llama)(network, common)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Parameters that a lean block lacks keep their initial values: 0 for a bias, 1 for a gain.
    model.base_model.load_state_dict(model.base_model.state_dict() | weights)
    transformers.logging.disable_progress_bar()
    model.save_pretrained(target)
    _tokenizer(vocabulary).save_pretrained(target)


def _gpt2(network: Transformer, common: dict[str, Any]) -> tuple[Any, dict[str, Tensor]]:
    shape, state = network.shape, network.state_dict()
    config = transformers.GPT2Config(
        n_embd=shape.width,
        n_layer=shape.layers,
        n_head=shape.heads,
        n_positions=shape.context,
        activation_function="relu" if shape.lean else "gelu",
        layer_norm_epsilon=NORM_EPS,
        **common,
    )
    fixed = sinusoids(shape, shape.context)
    weights = {
        "wte.weight": state["tok_emb.weight"],
        "wpe.weight": state.get(
            "pos_emb", torch.zeros_like(fixed) if shape.positions == "none" else fixed
        ),
        "ln_f.weight": state["norm.weight"],
        "ln_f.bias": state["norm.bias"],
    }
    for name, weight in network.blocks.state_dict().items():
        layer, part, kind = name.split(".")
        # GPT-2 stores its matrices transposed, as (input, output).
        weights[f"h.{layer}.{_GPT2_NAMES[part]}.{kind}"] = weight.t()
    return config, weights


def _llama(network: Transformer, common: dict[str, Any]) -> tuple[Any, dict[str, Tensor]]:
    shape, state = network.shape, network.state_dict()
    config = transformers.LlamaConfig(
        hidden_size=shape.width,
        intermediate_size=shape.hidden,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        max_position_embeddings=shape.context,
        rms_norm_eps=NORM_EPS,
        rope_parameters={"rope_type": "default", "rope_theta": ROPE_THETA},
        **common,
    )
    weights = {"embed_tokens.weight": state["tok_emb.weight"], "norm.weight": state["norm.weight"]}
    for name, weight in network.blocks.state_dict().items():
        layer, part, _ = name.split(".")
        for llama_name, piece in zip(
            _LLAMA_NAMES[part], weight.chunk(len(_LLAMA_NAMES[part])), strict=True
        ):
            weights[f"layers.{layer}.{llama_name}.weight"] = piece
    return config, weights


def _tokenizer(vocabulary: Vocabulary) -> Any:
    ids = {word: index for index, word in enumerate(vocabulary.words)}
    pieces = Tokenizer(
        models.WordPiece(ids, unk_token=SPECIAL[UNKNOWN], continuing_subword_prefix=GLUE)
    )
    pieces.pre_tokenizer = pre_tokenizers.Split(Regex(" +"), "removed")
    pieces.decoder = decoders.WordPiece(GLUE, cleanup=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces,
        pad_token=SPECIAL[PAD],
        eos_token=SPECIAL[END],
        unk_token=SPECIAL[UNKNOWN],
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
    )
