"""Dividing a run's traces among tasks, and putting an audit's back in order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil

from reasonlab.core.api.bases import BaseBackend, BaseScorer, adapt
from reasonlab.core.api.options import is_component, models_in, walk
from reasonlab.core.api.protocols import Scorer
from reasonlab.core.engine.scheduler import SCORER_BATCH_SIZE
from reasonlab.core.engine.tasks import Assignment, Caller, Evaluate

# Cells go to workers in chunks of about this many problems: fewer if their model is large.
CHUNK_SIZE = 4000
LARGE_MODEL_CHUNK_SIZE = 500
# An audit of fewer traces ends before workers would have paid for their start.
SMALLEST_SHARED_AUDIT = 2500
AUDIT_CHUNK_SIZE = 256
# Each part of a cell costs something, such as drawing the problems that come before it.
MOST_PARTS = 64


def single_core(backend: object) -> bool:
    return adapt(backend, BaseBackend).single_core


def is_served(backend: object) -> bool:
    return adapt(backend, BaseBackend).served


def evaluations(
    assignments: Sequence[Assignment],
    scorers: Mapping[str, Scorer],
    calls: Caller,
    distributed: bool,
) -> list[Evaluate]:
    by_model: Mapping[object, list[Assignment]] = defaultdict(list)
    for item in assignments:
        by_model[id(item.model), *(point.folder for point in item.checkpoints)].append(item)
    tasks: list[Evaluate] = []
    shared_audits = 0
    for group in by_model.values():
        model = group[0].model
        others = models_in([*scorers.values(), *(item.components for item in group)])
        models = [*models_in(model), *others]
        # Each part would open its own connections to a server, past the limit that was set.
        may_split = not (calls.budget.is_set or any(map(is_served, models)))
        if may_split and not any(item.asks_model for item in group):
            light = all(map(single_core, others)) and _score_on_one_core(scorers)
            total = sum(item.count for item in group)
            large = total >= (SMALLEST_SHARED_AUDIT if light else LARGE_MODEL_CHUNK_SIZE)
            if large and (light or distributed):
                for chunk in _in_parts(group, AUDIT_CHUNK_SIZE):
                    tasks.append(Evaluate(chunk, scorers, calls, light, place=shared_audits))
                    shared_audits += 1
                continue
        light = all(map(single_core, models))
        size = CHUNK_SIZE if light else LARGE_MODEL_CHUNK_SIZE
        if distributed and may_split:
            chunks = _in_parts(group, size)
        elif light or (distributed and not is_served(model)):
            chunks = _packed(group, size)
        else:
            chunks = iter([tuple(group)])
        tasks += [Evaluate(chunk, scorers, calls, light) for chunk in chunks]
    return tasks


def _score_on_one_core(scorers: Mapping[str, Scorer]) -> bool:
    parts = (part for part in walk([*scorers.values()]) if is_component(part))
    return all(adapt(part, BaseScorer).single_core for part in parts)


def _in_parts(group: Sequence[Assignment], size: int) -> Iterator[tuple[Assignment, ...]]:
    """Chunks in which large cells are split, and small ones are together."""
    parts: list[Assignment] = []
    for item in group:
        # Parts end where batches do, so a scorer gets the batches that it would from a whole cell.
        batches = ceil(max(size, item.size / MOST_PARTS) / SCORER_BATCH_SIZE)
        part_size = batches * SCORER_BATCH_SIZE
        parts += item.split(part_size) if item.size > part_size else [item]
    return _packed(parts, size)


def _packed(items: Sequence[Assignment], size: int) -> Iterator[tuple[Assignment, ...]]:
    chunk: list[Assignment] = []
    filled = 0
    for item in items:
        amount = item.size
        if chunk and filled + amount > size:
            yield tuple(chunk)
            chunk, filled = [], 0
        chunk.append(item)
        filled += amount
    yield tuple(chunk)


class InOrder:
    """Writes the lines of numbered tasks as if each task began when the one before it ended."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._current = 0
        self._held: dict[int, list[str]] = defaultdict(list)
        self._ended: set[int] = set()

    def add(self, place: int, line: str) -> None:
        if place == self._current:
            self._write(line)
        else:
            self._held[place].append(line)

    def end(self, place: int) -> None:
        self._ended.add(place)
        while self._current in self._ended:
            self._current += 1
            for line in self._held.pop(self._current, ()):
                self._write(line)
