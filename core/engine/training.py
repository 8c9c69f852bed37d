"""The cache of training checkpoints."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseBackend, adapt
from reasonlab.core.api.cells import Cell, Stage
from reasonlab.core.api.options import describe
from reasonlab.core.api.randomness import derive_seed, digest
from reasonlab.core.api.training import HASH_BYTES, Lesson
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.store.cache import CHECKPOINTS
from reasonlab.core.store.files import NewerFormat, locked, read_versioned, write_json
from reasonlab.core.store.schemas import TRAINING, check_shape

FORMAT = 1
RECORD_FILE = "training.json"
SEEN_FILE = "seen.bin"


@attrs.frozen
class Checkpoint:
    """The weights after one stage, in a folder named by a hash of everything that affects them."""

    folder: Path
    backend: Any
    stage: Stage
    seed: int
    start: Path | None

    @property
    def exists(self) -> bool:
        """Whether it is present and intact. A damaged checkpoint is trained again."""
        try:
            record = read_versioned(self.folder / RECORD_FILE, FORMAT)
            check_shape(record, TRAINING)
            size = (self.folder / SEEN_FILE).stat().st_size
        except NewerFormat:
            raise
        except (ValueError, OSError):
            return False
        return bool(size == HASH_BYTES * record["distinct_examples"])

    def train(self, progress: Callable[[float], None]) -> None:
        """Train, unless another process finished this checkpoint while we waited for the lock."""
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
            facts = {
                "format": FORMAT,
                "seconds": seconds,
                "distinct_examples": len(lesson.seen),
                "generators": sorted(lesson.generators),
            }
            write_json(draft / RECORD_FILE, {**record, **facts})
            draft.rename(self.folder)

    def record(self) -> dict[str, Any]:
        return read_versioned(self.folder / RECORD_FILE, FORMAT) | {"checkpoint": str(self.folder)}

    def seen(self) -> set[bytes]:
        """Return the hashes of the questions that were used in training."""
        hashes = (self.folder / SEEN_FILE).read_bytes()
        return {hashes[start : start + HASH_BYTES] for start in range(0, len(hashes), HASH_BYTES)}


def plan_checkpoints(cell: Cell, experiment: Experiment, cache: Path) -> tuple[Checkpoint, ...]:
    """Return a checkpoint for each stage. Cells with the same first stages share those."""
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
    for index, stage in enumerate(cell.train):
        key = digest([key, stage.describe(), experiment.provenance(stage)], 24)
        folder = cache / CHECKPOINTS / key
        start = checkpoints[-1].folder if checkpoints else None
        checkpoints.append(Checkpoint(folder, backend, stage, derive_seed(cell.seed, index), start))
    return tuple(checkpoints)
