"""The `hf` backend. torch and transformers load when the first request comes."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import (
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
from reasonlab.plugins.toolkit import hub
from reasonlab.plugins.toolkit.devices import check_device


@attrs.frozen
class HuggingFace(HuggingFaceOptions):
    """A causal language model from the Hugging Face hub or a folder, with any peft adapter.

    Decoding is greedy unless `temperature` is set, whatever the model's own generation settings
    say. Given training stages, it fine-tunes first.
    """

    name = "hf"
    needs_training = False
    libraries = ("torch", "transformers", "tokenizers", "peft")

    def check(self) -> None:
        check_device(self.device)
        hub.forget()
        self.base_key()

    def check_stage(self, stage: Stage) -> None:
        if stage.packing != "none":
            raise InputError(f"Model 'hf' trains with packing 'none', not {stage.packing!r}.")

    def cache_key(self, request: Request) -> list[Any]:
        limit, temperature = self.decoding(request)
        return [
            self.base_key(),
            [
                self.system,
                self.chat,
                self.template,
                self.dtype,
                self.device,
                self.trust_remote_code,
            ],
            [limit, temperature, [self.top_p, request.seed] if temperature else None],
            [[message.role, message.content] for message in request.messages],
        ]

    def uses_seed(self, request: Request) -> bool:
        return self.decoding(request)[1] != 0

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        return complete_by_stream(self, requests)

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        from reasonlab.plugins.hf.engine import stream

        return stream(self, feed)

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        from reasonlab.plugins.hf.finetune import finetune

        return finetune(self._at(lesson.start) if lesson.start else self, lesson, folder)

    def trained(self, folder: Path) -> Backend:
        return self._at(folder)

    def export(self, checkpoint: Path, target: Path) -> None:
        """A checkpoint is already what `save_pretrained` wrote."""
        shutil.copytree(checkpoint, target, dirs_exist_ok=True)

    def _at(self, folder: Path) -> "HuggingFace":
        if self.tune == "full":
            return attrs.evolve(self, model=folder, revision=None, adapter=None)
        base = self.weights[0]
        return attrs.evolve(self, model=base.name, revision=base.revision, adapter=folder)
