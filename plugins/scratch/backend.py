"""The `scratch` backend. torch is imported only to train or run a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import Backend, Completion, Example, InputError, Lesson, Request
from reasonlab.plugins.scratch.options import ScratchOptions
from reasonlab.plugins.scratch.shape import read_config
from reasonlab.plugins.scratch.vocabulary import Vocabulary
from reasonlab.plugins.toolkit.devices import check_device


@attrs.frozen
class Scratch(ScratchOptions):
    """A GPT or LLaMA transformer trained from scratch, with one token for each word.

    Unless the spec has training stages, it learns the cell's unshifted generator. Checkpoints
    are cached, so a model is trained once whatever it is tested on.
    """

    name = "scratch"
    libraries = ("torch", "numpy")
    requires = ("torch",)
    batch_size = 1024

    def check(self) -> None:
        check_device(self.device)
        if self.checkpoint is not None:
            read_config(self.checkpoint)

    def check_example(self, example: Example) -> None:
        prompt, reply = (len(Vocabulary().encode(text)) for text in attrs.astuple(example))
        if prompt + reply + 1 > self.shape.context:
            raise InputError(
                f"A problem takes {prompt + reply + 1} positions with its answer, and model "
                f"'scratch' has {self.shape.context}. Use shorter problems, or a model with "
                f"scratch:context={2 * (prompt + reply)}."
            )
        if reply + 1 > self.max_tokens:
            raise InputError(
                f"A correct reply takes {reply + 1} tokens, and model 'scratch' may write "
                f"{self.max_tokens}. Use shorter problems, or scratch:max_tokens={2 * reply}."
            )

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        from reasonlab.plugins.scratch import runtime

        return runtime.train(self, lesson, folder)

    def trained(self, folder: Path) -> Backend:
        return attrs.evolve(self, checkpoint=folder)

    def export(self, checkpoint: Path, target: Path) -> None:
        from reasonlab.plugins.scratch.export import export

        export(checkpoint, target)

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        from reasonlab.plugins.scratch import runtime

        return runtime.complete(self, requests)
