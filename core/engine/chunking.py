"""Dividing a run's traces among tasks, and writing an audit's traces in their original order."""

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
# A smaller audit finishes in less time than workers take to start.
MIN_PARALLEL_AUDIT_SIZE = 2500
AUDIT_CHUNK_SIZE = 256
# Each part of a cell has an overhead, such as drawing the problems that come before it.
MAX_PARTS = 64


def single_core(backend: object) -> bool:
    return adapt(backend, BaseBackend).single_core


def is_served(backend: object) -> bool:
    return adapt(backend, BaseBackend).served


def evaluation_tasks(
    assignments: Sequence[Assignment],
    scorers: Mapping[str, Scorer],
    calls: Caller,
    distributed: bool,
) -> list[Evaluate]:
    """Divide the assignments into tasks. Cells that use the same model are grouped together."""
    by_model: Mapping[object, list[Assignment]] = defaultdict(list)
    for assignment in assignments:
        folders = [checkpoint.folder for checkpoint in assignment.checkpoints]
        by_model[id(assignment.model), *folders].append(assignment)
    tasks: list[Evaluate] = []
    audit_position = 0
    for group in by_model.values():
        model = group[0].model
        components = [assignment.components for assignment in group]
        other_models = models_in([*scorers.values(), *components])
        models = [*models_in(model), *other_models]
        # Each part would open its own connections to a server, exceeding the concurrency limit.
        may_split = not (calls.budget.is_set or any(map(is_served, models)))
        if may_split and not any(assignment.asks_model for assignment in group):
            one_core = all(map(single_core, other_models)) and _score_on_one_core(scorers)
            total = sum(assignment.count for assignment in group)
            large = total >= (MIN_PARALLEL_AUDIT_SIZE if one_core else LARGE_MODEL_CHUNK_SIZE)
            if large and (one_core or distributed):
                for chunk in _split_and_pack(group, AUDIT_CHUNK_SIZE):
                    tasks.append(Evaluate(chunk, scorers, calls, one_core, position=audit_position))
                    audit_position += 1
                continue
        one_core = all(map(single_core, models))
        size = CHUNK_SIZE if one_core else LARGE_MODEL_CHUNK_SIZE
        if distributed and may_split:
            chunks = _split_and_pack(group, size)
        elif one_core or (distributed and not is_served(model)):
            chunks = _pack(group, size)
        else:
            chunks = iter([tuple(group)])
        tasks += [Evaluate(chunk, scorers, calls, one_core) for chunk in chunks]
    return tasks


def _score_on_one_core(scorers: Mapping[str, Scorer]) -> bool:
    parts = (part for part in walk([*scorers.values()]) if is_component(part))
    return all(adapt(part, BaseScorer).single_core for part in parts)


def _split_and_pack(group: Sequence[Assignment], size: int) -> Iterator[tuple[Assignment, ...]]:
    """Split large cells into parts, then pack the parts and the small cells into chunks."""
    parts: list[Assignment] = []
    for assignment in group:
        # Parts end on batch boundaries, so a scorer gets the same batches as from a whole cell.
        batches = ceil(max(size, assignment.size / MAX_PARTS) / SCORER_BATCH_SIZE)
        part_size = batches * SCORER_BATCH_SIZE
        parts += assignment.split(part_size) if assignment.size > part_size else [assignment]
    return _pack(parts, size)


def _pack(assignments: Sequence[Assignment], size: int) -> Iterator[tuple[Assignment, ...]]:
    """Yield consecutive groups of assignments, each of up to `size` problems where possible."""
    chunk: list[Assignment] = []
    filled = 0
    for assignment in assignments:
        amount = assignment.size
        if chunk and filled + amount > size:
            yield tuple(chunk)
            chunk, filled = [], 0
        chunk.append(assignment)
        filled += amount
    yield tuple(chunk)


class OrderedWriter:
    """Writes the lines of numbered tasks in task order, buffering those that arrive early."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._current = 0
        self._buffered: dict[int, list[str]] = defaultdict(list)
        self._ended: set[int] = set()

    def add(self, position: int, line: str) -> None:
        if position == self._current:
            self._write(line)
        else:
            self._buffered[position].append(line)

    def end(self, position: int) -> None:
        self._ended.add(position)
        while self._current in self._ended:
            self._current += 1
            for line in self._buffered.pop(self._current, ()):
                self._write(line)
