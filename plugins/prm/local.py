"""A reward model on this machine, as a backend whose reply is its step scores in JSON."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import attrs

from reasonlab.core import BaseBackend, Completion, InputError, Message, Request
from reasonlab.plugins.prm.layouts import BAD, GOOD, SEPARATOR
from reasonlab.plugins.toolkit.devices import pick_device
from reasonlab.plugins.toolkit.hub import MODEL_CONFIG, locate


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
        import torch

        model, tokenizer = _load(self)
        turns = [message.to_openai() for message in messages]

        def encode(count: int, generation_prompt: bool) -> list[int]:
            text = tokenizer.apply_chat_template(
                turns[:count], tokenize=False, add_generation_prompt=generation_prompt
            )
            ids: list[int] = tokenizer(text, add_special_tokens=False).input_ids
            return ids

        def logits(ids: list[int], **options: Any) -> Any:
            return model(
                input_ids=torch.tensor([ids], device=model.device), use_cache=False, **options
            )[0][0].float()

        ids = encode(len(turns), self.layout == "chat")
        limit = model.config.to_dict().get("max_position_embeddings")
        if limit and len(ids) > limit:
            return Completion(
                f"The trace has {len(ids):,} tokens, and the model takes {limit:,}.", truncated=True
            )
        if self.layout == "separator":
            is_separator = torch.tensor(ids) == _token(tokenizer, SEPARATOR, self.model)
            if (step_logits := logits(ids)).shape[-1] != 2:
                raise InputError(
                    f"{self.model} does not give two logits per token. Try layout=chat."
                )
            scores = step_logits[is_separator].softmax(-1)[:, 1]
        else:
            sign_tokens = [_token(tokenizer, sign, self.model) for sign in (GOOD, BAD)]
            prompts = [encode(count, True) for count in range(1, len(turns) + 1, 2)]
            # One pass scores every step if each step's prompt is a prefix of the whole text.
            if all(ids[: len(prompt)] == prompt for prompt in prompts):
                ends = torch.tensor([len(prompt) - 1 for prompt in prompts], device=model.device)
                step_logits = logits(ids, logits_to_keep=ends)
            else:
                step_logits = torch.cat([logits(prompt, logits_to_keep=1) for prompt in prompts])
            scores = step_logits[:, sign_tokens].softmax(-1)[:, 0]
        return Completion(json.dumps(scores.tolist()), prompt_tokens=len(ids))


def _token(tokenizer: Any, text: str, model: str) -> int:
    ids = tokenizer(text, add_special_tokens=False).input_ids
    if len(ids) != 1:
        raise InputError(
            f"{model} has no token for {text!r}, so it was not trained for this layout."
        )
    return int(ids[0])


@lru_cache(maxsize=1)
def _load(options: LocalModel) -> tuple[Any, Any]:
    import transformers

    device = pick_device(options.device)
    located = locate(options.model, None, (MODEL_CONFIG,))
    source = {"revision": located.revision, "trust_remote_code": options.trust_remote_code}
    loader = (
        transformers.AutoModelForCausalLM if options.layout == "chat" else transformers.AutoModel
    )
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
    if report["missing_keys"] or not tokenizer.chat_template:
        raise InputError(
            f"{located.name} lacks some weights or a chat template, so it is not a reward model "
            "with this layout."
        )
    return model.to(device).eval(), tokenizer
