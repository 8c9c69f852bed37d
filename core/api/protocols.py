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
        """The new element, made of `symbols`."""


class Generator(Component, Protocol):
    """A source of problems. `BaseGenerator` has its optional members."""

    @property
    def provides(self) -> Sequence[str]:
        """The roles of its problems' segments."""

    def generate(self, seed: int, split: Split) -> Iterable[Problem]:
        """Problems with distinct ids, the same ones for the same arguments. May be endless."""


@runtime_checkable
class Formattable(Protocol):
    """A generator that reads its golds differently under `--format`."""

    def with_format(self, format: AnswerFormat) -> Generator:
        """A generator whose golds suit this format, which its problems are then given."""


@runtime_checkable
class StepChecker(Protocol):
    """A generator that can check free text against its own states. `exact` asks it."""

    def check_steps(self, trace: Trace) -> Verdict | None:
        """The verdict on a trace, which has its gold and factors. None leaves it to `exact`."""


@runtime_checkable
class Imitable(Protocol):
    """A generator whose tasks a model may carry out in place of the one that it was given."""

    def imitations(self, trace: Trace) -> Mapping[str, tuple[str, ...]]:
        """The steps that each of its tasks, by name, would give for the trace's input."""


class Shift(Component, Protocol):
    """An `Edit`, a `ModelEdit` or a `Redraw`. `BaseShift` has its optional members."""


@runtime_checkable
class Edit(Protocol):
    """A shift that edits each problem, so that comparisons are paired."""

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        """The edited problem, or None to skip one that cannot be edited safely."""


@runtime_checkable
class ModelEdit(Protocol):
    """A shift that asks a model to edit each problem. It comes last in a stack of shifts."""

    def rewrite(self, problem: Problem, rng: Random) -> Conversation[Problem | None]:
        """Yield requests, and return the edited problem or None to skip it.

        A request that names no model goes to the cell's.
        """


@runtime_checkable
class WrappingFormat(Protocol):
    """A format that a shift puts around a problem's own, and that `--format` must not replace."""

    def around(self, format: AnswerFormat) -> AnswerFormat:
        """The same wrapper around another format."""


@runtime_checkable
class Redraw(Protocol):
    """A shift that changes a generator's settings and draws new problems."""

    def configure(self, generator: Any) -> Generator:
        """The changed generator. Raises `InputError` for one that it does not fit."""


class Intervention(Component, Protocol):
    """A way to put a problem to a model. `BaseIntervention` has its optional members."""

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion | Outcome]:
        """Yield requests, and return the reply to grade."""


class Scorer(Component, Protocol):
    """A judge or a verifier. `BaseScorer` has its optional members."""

    def score(self, trace: Trace) -> Verdict | Conversation[Verdict]:
        """The verdict on one trace. A judge yields requests first."""


class Judge(Scorer, Protocol):
    """A scorer that asks a model."""


class Verifier(Scorer, Protocol):
    """A scorer that computes."""


@runtime_checkable
class BatchScorer(Protocol):
    """A verifier that is faster on many traces at once. A run then calls this, and not `score`."""

    def score_batch(self, traces: Sequence[Trace]) -> Sequence[Verdict]:
        """A verdict for each trace, in order."""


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
    """Where long work is shown."""

    def start(self, activity: str, total: float) -> None: ...

    def advance(self, activity: str, amount: float) -> None: ...

    def finish(self, activity: str) -> None: ...


class NoProgress:
    """Shows nothing."""

    def start(self, activity: str, total: float) -> None: ...

    def advance(self, activity: str, amount: float) -> None: ...

    def finish(self, activity: str) -> None: ...
