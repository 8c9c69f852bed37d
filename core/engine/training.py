"""Training stages: the stream of examples, and the cache of checkpoints."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, count, cycle
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from reasonlab.core.api.bases import BaseBackend, BaseGenerator, adapt
from reasonlab.core.api.cells import Cell, Source, Stage
from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Backend
from reasonlab.core.api.options import describe, shorthand
from reasonlab.core.api.problems import Example, Problem, example_of
from reasonlab.core.api.randomness import derive_rng, derive_seed, digest
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.engine.sampling import configured, draw_with_failures, without_failures
from reasonlab.core.store.cache import CHECKPOINTS
from reasonlab.core.store.files import NewerFormat, locked, read_versioned, write_json
from reasonlab.core.store.schemas import TRAINING, check_shape

FORMAT = 1
RECORD_FILE = "training.json"
SEEN_FILE = "seen.bin"
_HASH_BYTES = 8


def question_hash(problem: Problem) -> bytes:
    """A short hash of a question, by which overlap with training is found."""
    return derive_seed(problem.question).to_bytes(_HASH_BYTES, "big")


def _ignore(_: float) -> None:
    pass


@attrs.define
class Lesson:
    """A stage, as a backend receives it.

    `start` is the checkpoint of the stage before, if any. Call `progress` with the share done.
    """

    stage: Stage
    seed: int
    start: Path | None = None
    progress: Callable[[float], None] = _ignore
    seen: set[bytes] = attrs.field(factory=set, init=False)

    @property
    def vocabulary(self) -> list[str]:
        """Every word that the generators declare, whether or not training shows it."""
        generators = [configured(source.generator, source.shifts) for source in self.stage.mix]
        return list(
            dict.fromkeys(w for g in generators for w in adapt(g, BaseGenerator).vocabulary)
        )

    @property
    def size(self) -> int | None:
        """The number of distinct problems in the mixture, if it is known."""
        total = 0
        for source in self.stage.mix:
            size = adapt(configured(source.generator, source.shifts), BaseGenerator).size("train")
            known = [bound for bound in (size, source.limit) if bound is not None]
            if not known:
                return None
            total += min(known)
        return total

    def problems(self) -> Iterator[Problem]:
        """An endless stream from the mixture, the same for the same seed."""
        streams = [self._repeat(place, source) for place, source in enumerate(self.stage.mix)]
        weights = list(accumulate(source.weight for source in self.stage.mix))
        rng = derive_rng(self.seed, "mixture")
        while True:
            yield from map(next, rng.choices(streams, cum_weights=weights, k=256))

    def examples(self) -> Iterator[Example]:
        """`problems`, written out under the stage's supervision. What is taken counts as seen."""
        reasoning = self.stage.supervision == "trace"
        for problem in self.problems():
            self.seen.add(question_hash(problem))
            yield example_of(problem, reasoning)

    def _repeat(self, place: int, source: Source) -> Iterator[Problem]:
        for epoch in count():
            seed = derive_seed(self.seed, "train", place, epoch)
            problems = without_failures(
                draw_with_failures(source.generator, source.shifts, seed, "train", source.limit)
            )
            empty = True
            for problem in cycle(problems) if source.limit else problems:
                empty = False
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
        """This backend with the weights in `folder`."""


@runtime_checkable
class Exportable(Protocol):
    """A trainable backend whose models `reasonlab export` can write out."""

    def export(self, checkpoint: Path, target: Path) -> None:
        """Write the model in `checkpoint` into `target`, in a form that other tools load."""


@attrs.frozen
class Checkpoint:
    """The weights after one stage, kept in a folder named for everything that shaped them."""

    folder: Path
    backend: Any
    stage: Stage
    seed: int
    start: Path | None

    @property
    def exists(self) -> bool:
        """Whether it is there and whole. A damaged one is trained again."""
        try:
            record = read_versioned(self.folder / RECORD_FILE, FORMAT)
            check_shape(record, TRAINING)
            size = (self.folder / SEEN_FILE).stat().st_size
        except NewerFormat:
            raise
        except (ValueError, OSError):
            return False
        return bool(size == _HASH_BYTES * record["distinct_examples"])

    def train(self, progress: Callable[[float], None]) -> None:
        """Train, unless another process has done so by the time the lock is ours."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.folder.with_suffix(".lock")):
            if self.exists:
                return
            draft = self.folder.with_suffix(".draft")
            for leftover in (draft, self.folder):
                shutil.rmtree(leftover, ignore_errors=True)
            draft.mkdir()
            lesson = Lesson(self.stage, self.seed, self.start, progress)
            began = time.perf_counter()
            record = self.backend.train(lesson, draft)
            seconds = round(time.perf_counter() - began, 2)
            (draft / SEEN_FILE).write_bytes(b"".join(sorted(lesson.seen)))
            facts = {"format": FORMAT, "seconds": seconds, "distinct_examples": len(lesson.seen)}
            write_json(draft / RECORD_FILE, {**record, **facts})
            draft.rename(self.folder)

    def record(self) -> dict[str, Any]:
        return read_versioned(self.folder / RECORD_FILE, FORMAT) | {"checkpoint": str(self.folder)}

    def seen(self) -> set[bytes]:
        hashes = (self.folder / SEEN_FILE).read_bytes()
        return {hashes[at : at + _HASH_BYTES] for at in range(0, len(hashes), _HASH_BYTES)}


def plan_checkpoints(cell: Cell, experiment: Experiment, cache: Path) -> tuple[Checkpoint, ...]:
    """A checkpoint for each of a cell's stages. Cells that begin alike share the early ones."""
    if not cell.train:
        return ()
    backend = cell.model
    key: Any = [
        describe(backend, without=("decoding", "nothing")),
        adapt(backend, BaseBackend).base_key(),
        experiment.provenance(backend),
        cell.seed,
    ]
    checkpoints: list[Checkpoint] = []
    for place, stage in enumerate(cell.train):
        key = digest([key, stage.describe(), experiment.provenance(stage)], 24)
        folder = cache / CHECKPOINTS / key
        start = checkpoints[-1].folder if checkpoints else None
        checkpoints.append(Checkpoint(folder, backend, stage, derive_seed(cell.seed, place), start))
    return tuple(checkpoints)
