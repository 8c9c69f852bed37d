"""The `hf` backend. torch and transformers are imported at the first request."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import (
    Access,
    Backend,
    Completion,
    Feed,
    InputError,
    Lesson,
    Request,
    Stage,
    complete_by_stream,
)
from reasonlab.plugins.hf.options import HuggingFaceOptions
from reasonlab.plugins.hf.precision import can_pack
from reasonlab.plugins.toolkit import hub
from reasonlab.plugins.toolkit.devices import check_device


@attrs.frozen
class HuggingFace(HuggingFaceOptions):
    """A language model from the Hugging Face hub or a folder, with any peft adapter.

    Decoding is greedy unless `temperature` is set, whatever the model's own generation settings
    say. If the spec has training stages, the model is fine-tuned first.
    """

    name = "hf"
    needs_training = False
    libraries = ("torch", "transformers", "tokenizers", "peft")
    requires = ("torch", "transformers", "peft")

    def accesses(self) -> list[Access]:
        return hub.accesses_of(self.model, self.trust_remote_code) + hub.accesses_of(self.adapter)

    def check(self) -> None:
        check_device(self.device)
        hub.forget()
        self.base_key()
        if self.dtype == "int8" and not (self.device_type == "cpu" and can_pack("int8")):
            raise InputError(
                "dtype=int8 runs only on an x86 CPU with AVX2. Add device=cpu if this is one, or "
                "leave out `dtype`."
            )

    def settle(self, recorded: Mapping[str, Any] | None) -> Mapping[str, Any]:
        self.settled.clear()
        if recorded is not None and self.dtype == "auto":
            # The first release recorded nothing, and used float32 on every CPU.
            self.settled.update(recorded.get("dtype", {"cpu": "float32"}))
        return {"dtype": {**self.settled, self.device_type: self.precision}}

    def check_stage(self, stage: Stage) -> None:
        if stage.packing != "none":
            raise InputError(f"Model 'hf' trains with packing 'none', not {stage.packing!r}.")

    def cache_key(self, request: Request) -> list[Any]:
        return self._key(request, self.precision)

    def format_1_key(self, request: Request) -> list[Any]:
        format_1_dtype = "float32" if self.device_type == "cpu" else self.stored_type
        return self._key(
            request, self.dtype if self.precision == format_1_dtype else self.precision
        )

    def _key(self, request: Request, dtype: str) -> list[Any]:
        limit, temperature = self.decoding(request)
        return [
            self.base_key(),
            [
                self.system,
                self.chat,
                self.template,
                dtype,
                self.device,
                self.trust_remote_code,
            ],
            [limit, temperature, [self.top_p, request.seed] if temperature else None],
            [[message.role, message.content] for message in request.messages],
            *self._template_key,
        ]

    @cached_property
    def _template_key(self) -> list[str]:
        from reasonlab.plugins.hf import loading, prompts, templates

        tokenizer, from_processor = loading.load_tokenizer(self)
        uses_chat = prompts.uses_chat(self, tokenizer)
        return templates.key_additions(self, tokenizer, from_processor) if uses_chat else []

    def uses_seed(self, request: Request) -> bool:
        return self.decoding(request)[1] != 0

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        return complete_by_stream(self, requests)

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        from reasonlab.plugins.hf.engine import stream

        return stream(self, feed)

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        from reasonlab.plugins.hf.finetune import finetune

        return finetune(
            self._with_checkpoint(lesson.start) if lesson.start else self, lesson, folder
        )

    def trained(self, folder: Path) -> Backend:
        return self._with_checkpoint(folder)

    def export(self, checkpoint: Path, target: Path) -> None:
        """Copy the checkpoint, which is already in the format of `save_pretrained`."""
        shutil.copytree(checkpoint, target, dirs_exist_ok=True)

    def _with_checkpoint(self, folder: Path) -> "HuggingFace":
        if self.tune == "full":
            tuned = attrs.evolve(self, model=folder, revision=None, adapter=None)
        else:
            base = self.weights[0]
            tuned = attrs.evolve(self, model=base.name, revision=base.revision, adapter=folder)
        tuned.settled.update(self.settled)
        return tuned
