"""What each kind of component must offer, and the abilities that it may add.

A component is an attrs class that fits a protocol, and need not inherit from one. Its optional
members are in `bases`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, Protocol, runtime_checkable

from reasonlab.core.api.bases import Split
from reasonlab.core.api.messages import Completion, Conversation
from reasonlab.core.api.problems import AnswerFormat, Outcome, Problem
from reasonlab.core.api.sections import Section
from reasonlab.core.api.traces import Trace, Verdict

Element = tuple[str, ...]


class Component(Protocol):
    @property
    def name(self) -> str: ...


class Atoms(Component, Protocol):
    """A named alphabet."""

    @property
    def symbols(self) -> Sequence[str]:
        """Two or more distinct words, none with a space in it."""


class Transformation(Component, Protocol):
    """A function from an element to an element."""

    def apply(self, element: Element, symbols: Sequence[str]) -> Element:
        """Return the transformed element, made of `symbols`."""


class Generator(Component, Protocol):
    """A source of problems. `BaseGenerator` has its optional members."""

    @property
    def provides(self) -> Sequence[str]:
        """The roles of its problems' segments."""

    def generate(self, seed: int, split: Split) -> Iterable[Problem]:
        """Return problems with distinct ids, deterministically. The iterable may be endless."""


@runtime_checkable
class Formattable(Protocol):
    """A generator that reads its golds differently under `--format`."""

    def with_format(self, format: AnswerFormat) -> Generator:
        """Return a generator whose golds suit this format, which its problems will be given."""


@runtime_checkable
class StepChecker(Protocol):
    """A generator that can check free-text steps itself. The `exact` verifier calls it."""

    def check_steps(self, trace: Trace) -> Verdict | None:
        """Return a verdict, or None to leave it to `exact`. The trace has its gold and factors."""


@runtime_checkable
class Imitable(Protocol):
    """A generator with several tasks, of which a model may perform the wrong one."""

    def imitations(self, trace: Trace) -> Mapping[str, tuple[str, ...]]:
        """Return the steps that each task would give for the trace's input, by task name."""


class Shift(Component, Protocol):
    """An `Edit`, a `ModelEdit` or a `Redraw`. `BaseShift` has its optional members."""


@runtime_checkable
class Edit(Protocol):
    """A shift that edits each problem, so that comparisons are paired."""

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        """Return the edited problem, or None to skip a problem that cannot be edited safely."""


@runtime_checkable
class ModelEdit(Protocol):
    """A shift that asks a model to edit each problem. It comes last in a stack of shifts."""

    def rewrite(self, problem: Problem, rng: Random) -> Conversation[Problem | None]:
        """Yield requests, and return the edited problem or None to skip it.

        A request that names no model goes to the cell's.
        """


@runtime_checkable
class WrappingFormat(Protocol):
    """A format that a shift wraps around a problem's format. `--format` keeps the wrapper."""

    def around(self, format: AnswerFormat) -> AnswerFormat:
        """Return the same wrapper around another format."""


@runtime_checkable
class Redraw(Protocol):
    """A shift that changes a generator's settings and draws new problems."""

    def configure(self, generator: Any) -> Generator:
        """Return the changed generator. Raise `InputError` if the shift does not apply to it."""


class Intervention(Component, Protocol):
    """A way to prompt a model with a problem. `BaseIntervention` has its optional members."""

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion | Outcome]:
        """Yield requests, and return the reply to grade."""


class Scorer(Component, Protocol):
    """A judge or a verifier. `BaseScorer` has its optional members."""

    def score(self, trace: Trace) -> Verdict | Conversation[Verdict]:
        """Return the verdict on one trace. A judge yields requests first."""


class Judge(Scorer, Protocol):
    """A scorer that asks a model."""


class Verifier(Scorer, Protocol):
    """A scorer that computes its verdict without asking a model."""


@runtime_checkable
class BatchScorer(Protocol):
    """A verifier that is faster on many traces at once. A run then calls this, and not `score`."""

    def score_batch(self, traces: Sequence[Trace]) -> Sequence[Verdict]:
        """Return a verdict for each trace, in order."""


@runtime_checkable
class Fittable(Protocol):
    """A verifier that `fit-verifier` can train."""

    def fit(
        self,
        sources: Mapping[str, Sequence[Trace]],
        folder: Path,
        seed: int,
        progress: Callable[[float], None],
    ) -> Section:
        """Train on named lists of labelled traces, write into `folder`, and report the result."""


Emit = Callable[[Any], None]


class Task(Protocol):
    """Work that can be pickled and done elsewhere. It passes its events to `emit`."""

    @property
    def single_core(self) -> bool: ...

    def __call__(self, emit: Emit, /) -> None: ...


class Executor(Component, Protocol):
    """Runs independent tasks, as a context manager that owns its workers.

    `BaseExecutor` has its optional members.
    """

    def __enter__(self) -> "Executor": ...

    def __exit__(self, *exception: object) -> None: ...

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        """Run every task, and pass what they emit to `emit` on the calling thread."""


class Progress(Protocol):
    """A display for the progress of long-running work."""

    def start(self, activity: str, total: float) -> None: ...

    def advance(self, activity: str, amount: float) -> None: ...

    def finish(self, activity: str) -> None: ...


class NoProgress:
    """A `Progress` that shows nothing."""

    def start(self, activity: str, total: float) -> None: ...

    def advance(self, activity: str, amount: float) -> None: ...

    def finish(self, activity: str) -> None: ...
