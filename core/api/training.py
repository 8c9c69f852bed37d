"""What a trainable backend implements, and the stream of examples that it is given."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, count, cycle
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.core.api.bases import BaseGenerator, adapt
from reasonlab.core.api.cells import Source, Stage
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Backend
from reasonlab.core.api.options import shorthand
from reasonlab.core.api.problems import Example, Problem, example_of
from reasonlab.core.api.randomness import derive_rng, derive_seed
from reasonlab.core.api.sampling import configured, draw_with_failures, without_failures

HASH_BYTES = 8


def question_hash(problem: Problem) -> bytes:
    """Return a short hash of the question, which is used to detect overlap with training data."""
    return derive_seed(problem.question).to_bytes(HASH_BYTES, "big")


def _ignore_progress(_: float) -> None:
    pass


@attrs.define
class Lesson:
    """A training stage, as a backend receives it.

    `start` is the previous stage's checkpoint, if any. Call `progress` with the fraction done.
    """

    stage: Stage
    seed: int
    start: Path | None = None
    progress: Callable[[float], None] = _ignore_progress
    seen: set[bytes] = attrs.field(factory=set, init=False)
    generators: set[str] = attrs.field(factory=set, init=False)
    """The names of the generators that the problems so far came from."""

    @property
    def vocabulary(self) -> list[str]:
        """Every word that the generators declare, whether or not it occurs in training."""
        words: list[str] = []
        for source in self.stage.mix:
            words += adapt(configured(source.generator, source.shifts), BaseGenerator).vocabulary
        return list(dict.fromkeys(words))

    @property
    def size(self) -> int | None:
        """The number of distinct problems in the mixture, if it is known."""
        total = 0
        for source in self.stage.mix:
            size = adapt(configured(source.generator, source.shifts), BaseGenerator).size("train")
            bounds = [bound for bound in (size, source.limit) if bound is not None]
            if not bounds:
                return None
            total += min(bounds)
        return total

    def problems(self) -> Iterator[Problem]:
        """Yield an endless stream of problems from the mixture, determined by the seed."""
        streams = [self._repeat(index, source) for index, source in enumerate(self.stage.mix)]
        weights = list(accumulate(source.weight for source in self.stage.mix))
        rng = derive_rng(self.seed, "mixture")
        while True:
            yield from map(next, rng.choices(streams, cum_weights=weights, k=256))

    def examples(self) -> Iterator[Example]:
        """Yield `problems` as examples under the stage's supervision, and add each to `seen`."""
        reasoning = self.stage.supervision == "trace"
        for problem in self.problems():
            self.seen.add(question_hash(problem))
            yield example_of(problem, reasoning)

    def _repeat(self, index: int, source: Source) -> Iterator[Problem]:
        for epoch in count():
            seed = derive_seed(self.seed, "train", index, epoch)
            problems = without_failures(
                draw_with_failures(source.generator, source.shifts, seed, "train", source.limit)
            )
            empty = True
            for problem in cycle(problems) if source.limit else problems:
                empty = False
                # A row of a training file names the generator that wrote it.
                self.generators.add(str(problem.factors.get("generator", source.generator.name)))
                yield problem
            if empty:
                raise InputError(f"{shorthand(source.generator)!r} gives no problems to train on.")


@runtime_checkable
class Trainable(Protocol):
    """A backend that can learn."""

    @property
    def needs_training(self) -> bool:
        """Whether it cannot answer until it has been trained."""

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        """Write a checkpoint into the empty `folder`, and return a JSON record of the training."""

    def trained(self, folder: Path) -> Backend:
        """Return this backend with the weights in `folder`."""


@runtime_checkable
class Exportable(Protocol):
    """A trainable backend whose models `reasonlab export` can write out."""

    def export(self, checkpoint: Path, target: Path) -> None:
        """Write the model in `checkpoint` into `target`, in a form that other tools load."""
