"""What each kind of component must offer. A component is an attrs class that fits a protocol.

It need not inherit from one. Any component may also have `check()`, which runs before any work
and raises `InputError`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from collections.abc import Generator as Coroutine
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, runtime_checkable

from reasonlab.core.records import Completion, Grade, Outcome, Problem, Request, Trace, Verdict
from reasonlab.core.sections import Section

if TYPE_CHECKING:
    from reasonlab.core.results import Run
    from reasonlab.core.training import Lesson

T = TypeVar("T")
Split = Literal["train", "test"]
Element = tuple[str, ...]

Conversation = Coroutine[Request | Sequence[Request], Any, T]
"""Yield a request to get its completion, or a list of requests to get a list. Return a T."""


class AnswerFormat(Protocol):
    """How a problem is asked, answered and graded. `reasoning` says whether steps are wanted.

    Optional: `cue`, the words after which a response gives its answer.
    """

    @property
    def name(self) -> str: ...

    def prompt(self, problem: Problem, reasoning: bool) -> str: ...

    def completion(self, problem: Problem, reasoning: bool) -> str:
        """The ideal response, which training uses as its target."""

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade: ...


class Component(Protocol):
    @property
    def name(self) -> str: ...


class Atoms(Component, Protocol):
    """A named alphabet."""

    @property
    def symbols(self) -> Sequence[str]: ...


class Transformation(Component, Protocol):
    """A function from an element to an element."""

    def apply(self, element: Element, symbols: Sequence[str]) -> Element: ...


class Generator(Component, Protocol):
    """A source of problems. `provides` lists the roles of their segments.

    Optional: `size(split)`, how many problems exist; `default_n`, how many to test when the user
    does not say (without it, a generator with a size is a data set and is used whole);
    `default_model`; and `vocabulary`, every word that it can write under any shift.
    """

    @property
    def provides(self) -> Sequence[str]: ...

    def generate(self, seed: int, split: Split) -> Iterable[Problem]:
        """Problems with distinct ids, the same ones for the same arguments. May be endless."""


class Shift(Component, Protocol):
    """A move away from a generator's distribution: an `Edit` or a `Redraw`.

    Optional: `needs`, the segment roles that it works on; `origin(generator)`, the value of its
    graded option that stands for no shift, where that is not 0; `changes_gold = True` for an edit
    that rewrites the gold along with the question.
    """


@runtime_checkable
class Edit(Protocol):
    """A shift that edits each problem, so that comparisons are paired."""

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        """The edited problem, or None to skip one that cannot be edited safely."""


@runtime_checkable
class Redraw(Protocol):
    """A shift that changes a generator's settings and draws new problems."""

    def configure(self, generator: Any) -> Generator:
        """The changed generator. Raises `InputError` for one that it does not fit."""


class Backend(Component, Protocol):
    """A model.

    Optional: `batch_size`; `cache_key(request)`, a JSON value that holds everything on which the
    reply depends, without which calls are not cached; `single_core`, true if copies of it should
    run side by side; `served`, true if it only waits for a server; and
    `check_example(example)`, which refuses a problem that cannot fit.
    """

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        """One completion for each request, in order. A failed call sets `Completion.error`."""


Feed = Callable[[int], list[tuple[Any, Request]]]
"""Gives up to that many (ticket, request) pairs. Each reply handed back may bring new ones."""


@runtime_checkable
class Streaming(Protocol):
    """A backend that takes new requests while earlier ones are still running."""

    def stream(self, feed: Feed) -> Iterator[tuple[Any, Completion]]:
        """Yield (ticket, completion) in any order, until nothing runs and the feed is empty."""


@runtime_checkable
class Trainable(Protocol):
    """A backend that can learn. With `needs_training`, a cell's own generator is the default data.

    Optional: `check_stage(stage)`, which refuses a stage that it cannot follow; `base_key()`,
    which identifies the weights that training starts from; and `export(checkpoint, target)`.
    """

    @property
    def needs_training(self) -> bool: ...

    def train(self, lesson: Lesson, folder: Path) -> Mapping[str, Any]:
        """Write a checkpoint into the empty `folder`, and return a JSON record of the training."""

    def trained(self, folder: Path) -> Backend:
        """This backend with the weights in `folder`."""


class Intervention(Component, Protocol):
    """A way to put a problem to a model.

    Optional: `needs`, as for a shift; `reasoning = False` if it asks for the answer alone;
    `check_problems(sample)`, which refuses problems that it cannot work on; and `for_cell(cell)`,
    which gives the intervention to use in one cell.
    """

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion | Outcome]: ...


class Scorer(Component, Protocol):
    """A judge or a verifier. It sees the gold only if it sets `reads_gold = True`.

    Optional: `for_cell(cell)`, which gives the scorer to use on one cell's traces.
    """

    def score(self, trace: Trace) -> Verdict | Conversation[Verdict]: ...


class Judge(Scorer, Protocol):
    """A scorer that asks a model."""


class Verifier(Scorer, Protocol):
    """A scorer that computes.

    Optional: `fit(sources, folder, seed, progress)`, which trains it on lists of labelled traces
    by name, writes it into `folder`, and returns a `Section` on how well it does.
    """


class Analysis(Component, Protocol):
    """Turns a run into findings. With `automatic = True` it is part of every run."""

    def analyse(self, run: Run) -> Section | None:
        """The result, or None if the run holds nothing to analyse."""


Emit = Callable[[Any], None]
Task = Callable[[Emit], None]


class Executor(Component, Protocol):
    """Runs independent tasks. It is a context manager that owns its workers.

    It gets only the tasks that are `single_core`, unless it sets `distributed = True`.
    """

    def __enter__(self) -> Executor: ...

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


@runtime_checkable
class Checkable(Protocol):
    def check(self) -> None: ...
