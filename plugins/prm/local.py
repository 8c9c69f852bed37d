"""A reward model on this machine, as a backend whose reply is its step scores in JSON."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import attrs

from reasonlab.core import BaseBackend, Completion, InputError, Message, Request
from reasonlab.plugins.prm.layouts import BAD, GOOD, SEPARATOR, joined
from reasonlab.plugins.toolkit.devices import pick_device
from reasonlab.plugins.toolkit.hub import MODEL_CONFIG, locate

QWEN_PRM = "Qwen2ForProcessRewardModel"
_CAUSAL_LAYOUTS = ("chat", "tags")


@attrs.frozen
class LocalModel(BaseBackend):
    name = "prm"
    batch_size = 1

    model: str
    layout: str
    dtype: str
    device: str
    trust_remote_code: bool

    def cache_key(self, request: Request) -> list[Any]:
        return [
            locate(self.model, None, (MODEL_CONFIG,)).identity,
            self.layout,
            self.dtype,
            self.device,
        ]

    def uses_seed(self, request: Request) -> bool:
        return False

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        import torch

        with torch.inference_mode():
            return [self._score(request.messages) for request in requests]

    def _score(self, messages: Sequence[Message]) -> Completion:
        model, tokenizer = _load(self)
        prompts = _PROMPTS[self.layout](tokenizer, messages, self.model)
        limit, length = model.config.to_dict().get("max_position_embeddings"), len(prompts[-1])
        if limit and length > limit:
            return Completion(
                f"The trace has {length:,} tokens, and the model takes {limit:,}.", truncated=True
            )
        logits = _last_logits(model, prompts, is_causal=self.layout in _CAUSAL_LAYOUTS)
        if self.layout in _CAUSAL_LAYOUTS:
            scores = logits[:, self._sign_tokens(tokenizer)].softmax(-1)[:, 0]
        elif self.layout == "lines":
            scores = logits[:, 0].sigmoid()
        elif logits.shape[-1] == 2:
            scores = logits.softmax(-1)[:, 1]
        else:
            raise InputError(f"{self.model} does not give two logits per token. Try layout=chat.")
        return Completion(json.dumps(scores.tolist()), prompt_tokens=length)

    def _sign_tokens(self, tokenizer: Any) -> list[int]:
        if self.layout == "tags" and len(signs := _encode(tokenizer, f"{GOOD} {BAD}")) == 2:
            return signs
        return [_token(tokenizer, sign, self.model) for sign in (GOOD, BAD)]


def _encode(tokenizer: Any, text: str) -> list[int]:
    ids: list[int] = tokenizer(text, add_special_tokens=False).input_ids
    return ids


def _encode_chat(tokenizer: Any, messages: Sequence[Message], generation_prompt: bool) -> list[int]:
    turns = [message.to_openai() for message in messages]
    text = tokenizer.apply_chat_template(
        turns, tokenize=False, add_generation_prompt=generation_prompt
    )
    return _encode(tokenizer, text)


def _separator_prompts(tokenizer: Any, messages: Sequence[Message], model: str) -> list[list[int]]:
    ids, separator = _encode_chat(tokenizer, messages, False), _token(tokenizer, SEPARATOR, model)
    return [ids[:end] for end, token in enumerate(ids, 1) if token == separator]


def _chat_prompts(tokenizer: Any, messages: Sequence[Message], _: str) -> list[list[int]]:
    return [_encode_chat(tokenizer, messages[:end], True) for end in range(1, len(messages) + 1, 2)]


def _line_prompts(tokenizer: Any, pieces: Sequence[Message], _: str) -> list[list[int]]:
    question, *steps = (piece.content for piece in pieces)
    newline = _encode(tokenizer, "\n")[-1]
    prompts = [_encode(tokenizer, f"{tokenizer.bos_token or ''}{question}\n")]
    for step in steps:
        # A step is encoded alone, or its last character and the newline could be one token.
        prompts.append([*prompts[-1], *_encode(tokenizer, step), newline])
    return prompts[1:]


def _tag_prompts(tokenizer: Any, pieces: Sequence[Message], _: str) -> list[list[int]]:
    return [tokenizer(joined(pieces[:end])).input_ids for end in range(2, len(pieces) + 1)]


# For each layout, the tokens up to and including the one at which each step is scored.
_PROMPTS = {
    "separator": _separator_prompts,
    "chat": _chat_prompts,
    "lines": _line_prompts,
    "tags": _tag_prompts,
}


def _last_logits(model: Any, prompts: Sequence[list[int]], is_causal: bool) -> Any:
    """Return the logits at the end of each prompt, in one pass if they are prefixes of the last."""
    import torch

    def logits(ids: list[int], ends: list[int]) -> Any:
        inputs = {"input_ids": torch.tensor([ids], device=model.device), "use_cache": False}
        if is_causal:
            return model(**inputs, logits_to_keep=torch.tensor(ends, device=model.device))[0][0]
        return model(**inputs)[0][0][ends]

    if all(prompts[-1][: len(prompt)] == prompt for prompt in prompts):
        return logits(prompts[-1], [len(prompt) - 1 for prompt in prompts]).float()
    return torch.cat([logits(prompt, [len(prompt) - 1]) for prompt in prompts]).float()


def _token(tokenizer: Any, text: str, model: str) -> int:
    ids = _encode(tokenizer, text)
    if len(ids) != 1:
        raise InputError(
            f"{model} has no token for {text!r}, so it was not trained for this layout."
        )
    return int(ids[0])


@lru_cache(maxsize=1)
def _load(options: LocalModel) -> tuple[Any, Any]:
    import transformers

    from reasonlab.plugins.prm import heads

    device = pick_device(options.device)
    located = locate(options.model, None, (MODEL_CONFIG,))
    source = {"revision": located.revision, "trust_remote_code": options.trust_remote_code}
    loader = transformers.AutoModel
    if options.layout in _CAUSAL_LAYOUTS:
        loader = transformers.AutoModelForCausalLM
    elif options.layout == "lines" or QWEN_PRM in located.config.read_text(encoding="utf-8"):
        loader = heads.SkyworkPRM if options.layout == "lines" else heads.QwenPRM
        source["trust_remote_code"] = False
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(located.name, **source)
        model, report = loader.from_pretrained(
            located.name, dtype=options.dtype, output_loading_info=True, **source
        )
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise InputError(
            f"Cannot load {located.name}: {str(error).strip().splitlines()[0]}"
        ) from error
    needs_template = options.layout in ("separator", "chat")
    if report["missing_keys"] or (needs_template and not tokenizer.chat_template):
        raise InputError(
            f"{located.name} lacks some weights or a chat template, so it is not a reward model "
            "with this layout."
        )
    return model.to(device).eval(), tokenizer
