"""The optional members of each kind of component, with their defaults.

A component may inherit its kind's base class and override what it needs. One that inherits
nothing gets the same defaults through `adapt`, which is the only code that probes for members.
"""

from collections.abc import Iterable, Mapping, Sequence
from inspect import isfunction
from typing import Any, Literal, TypeVar, cast

import attrs

from reasonlab.core.api.messages import Completion, Conversation, Request
from reasonlab.core.api.problems import Example, Grade, Problem

Split = Literal["train", "test"]


@attrs.frozen(kw_only=True)
class Access:
    """An outside resource that a component uses.

    It is a `host` that is called (with the environment `variable` that is sent to it), a `file`
    that is read, or a source of remote `code` that is run. `familiar` is true if the host is the
    usual recipient of that variable.
    """

    host: str = ""
    variable: str = ""
    familiar: bool = False
    file: str = ""
    code: str = ""

    @property
    def risky(self) -> bool:
        """Whether it runs remote code, or sends a variable to an unfamiliar host."""
        return bool(self.code or (self.host and self.variable and not self.familiar))


class BaseComponent:
    """The optional members that every kind of component shares."""

    __slots__ = ()

    requires: Sequence[str] = ()
    """Distributions, such as "torch", that it cannot work without. If any is missing, the user is
    given the install command before any work. Use a property if they depend on its options."""

    libraries: Sequence[str] = ()
    """Distributions, such as "torch", whose versions are recorded in spec.json."""

    terms: Mapping[str, str] = {}
    """Definitions of the terms that it uses in labels and prompts. Reports show them."""

    def check(self) -> None:
        """Raise `InputError` if this component cannot work. It runs before any work is done."""

    def accesses(self) -> Sequence[Access] | None:
        """Return the outside resources that it will use, which are shown to the user first.

        This method must not access any of them. Options that are paths are always listed. If it
        returns None, the rest is guessed from options that hold a URL, end in `_env`, or are called
        `trust_remote_code`.
        """
        return None


class BaseGenerator(BaseComponent):
    """A source of problems, which also has `provides` and `generate(seed, split)`."""

    __slots__ = ()

    default_n: int | None = None
    """The number of test problems if the user gives none.

    With None, a generator that has a size is a data set and is used whole, and an endless generator
    gives 100 problems.
    """

    default_model: str | None = None
    """The model to use if the user names none, in shorthand."""

    default_intervention: str | None = None
    """The intervention to use if the user names none, in shorthand."""

    vocabulary: Sequence[str] = ()
    """Every word that it can write under any shift, for models that are trained from scratch."""

    shows_factors: bool = False
    """Whether results are broken down by its problems' factors by default."""

    redundant_shifts: Sequence[str] = ()
    """The names of shifts that the probe leaves out, because they can detect nothing in its
    problems or would repeat another test."""

    def size(self, split: Split) -> int | None:
        """Return the number of problems in the split, or None if they are endless."""
        return None

    def easier(self) -> Any:
        """Return a generator of similar but easier problems, or None if there is none.

        It is used for a model whose accuracy is too low to measure a loss.
        """
        return None

    def excerpt(self, seed: int, split: Split, start: int, stop: int) -> Iterable[Problem] | None:
        """Return the problems of `generate` from index `start` up to `stop`, or None.

        The iterable must be picklable and readable many times. With None, a worker generates the
        earlier problems and discards them.
        """
        return None


class BaseShift(BaseComponent):
    """A move away from a generator's distribution, with `apply`, `configure` or `rewrite`."""

    __slots__ = ()

    needs: Sequence[str] = ()
    """The segment roles that it works on. A generator that lacks any of them is refused."""

    axis: str | None = None
    """The axis that it tests.

    It is "surface", "order", "distraction", "depth", "recital", "counterfactual",
    "missing_premise", or a name of your own.
    """

    keeps_answerable: bool = True
    """Whether the gold always follows from the shifted problem.

    If not, a loss of accuracy is not counted as evidence.
    """

    placebo: bool = False
    """Whether it is a control, which lengthens the prompt as its axis's other shifts do but adds
    no lure. It gives no verdict, and tells a shortcut from plain difficulty."""

    symmetric: bool = False
    """Whether it changes only names, so that a gain shows a dependence on them as a loss does."""

    changes_gold: bool = False
    """Whether it rewrites the gold along with the question."""

    shown_metrics: Mapping[str, Literal["share", "count"]] = {}
    """The metrics from `observe` that the report shows in a table."""

    def observe(self, problem: Problem, trace: Any) -> Mapping[str, float]:
        """Return metrics for a shifted problem's graded `Trace`. Failed calls are not observed."""
        return {}

    def origin(self, generator: Any) -> float | None:
        """Return the value of its swept option at which it changes nothing."""
        return 0.0


class BaseFormat(BaseComponent):
    """An answer format, which also has `prompt`, `completion` and `grade`."""

    __slots__ = ()

    prose: bool | None = None
    """True if steps are free text, which the `graph` verifier reads.

    False if each step has a single right wording, which the `exact` verifier compares with the gold
    steps. With None, both verifiers try.
    """

    cue: str = ""
    """The words after which a response gives its answer."""

    def grade_reply(
        self, problem: Problem, reply: Completion, reasoning: bool
    ) -> Grade | Conversation[Grade]:
        """Grade a reply. Override this to read the reply's parts, or to ask a model."""
        grade: Grade = cast(Any, self).grade(problem, reply.full_text, reasoning)
        return grade

    def adopt(self, problem: Problem) -> Problem:
        """Prepare a problem whose format has been replaced with this format by `--format`."""
        return problem


class BaseBackend(BaseComponent):
    """A model, which also has `complete(requests)`."""

    __slots__ = ()

    batch_size: int = 32
    """The maximum number of requests in one call of `complete`."""

    max_tokens: int | None = None
    """The maximum number of tokens in a reply. A dry run uses it to bound the cost."""

    single_core: bool = False
    """Whether it uses one core, so that copies of it should run side by side."""

    served: bool = False
    """Whether it only waits for a server, in which case its calls stay in the main process."""

    needs_training: bool = False
    """Whether it must be trained first. The default data is then the cell's own generator."""

    takes_tools: bool = False
    """Whether it passes `Request.tools` on to the model."""

    def uses_seed(self, request: Request) -> bool:
        """Return whether the reply depends on `request.seed`. If not, seeds share the reply."""
        return request.temperature != 0

    def accepts_cached(self, request: Request, reply: Completion) -> bool:
        """Return whether a cached reply to this request is usable. If not, the call is redone."""
        return True

    def check_example(self, example: Example) -> None:
        """Raise `InputError` for a problem that cannot fit in the model."""

    def check_stage(self, stage: Any) -> None:
        """Raise `InputError` for a training `Stage` that it cannot follow."""

    def base_key(self) -> Any:
        """Return a JSON value that identifies the weights from which training starts."""
        return None


class BaseIntervention(BaseComponent):
    """A way to prompt a model with a problem, which also has `converse(problem, rng)`."""

    __slots__ = ()

    needs: Sequence[str] = ()
    """The segment roles that it works on."""

    reasoning: bool = True
    """False if it asks for the answer alone."""

    asks_plainly: bool = False
    """Whether the graded reply answers the unchanged problem with no help.

    Diagnosis prefers such cells.
    """

    asks_model: bool = True
    """False if it replays recorded replies and makes no calls."""

    shown_metrics: Mapping[str, Literal["share", "count"]] = {}
    """The `Outcome.metrics` that the report shows in a table."""

    axis: str | None = None
    """The axis of the probe that it tests.

    To get a verdict it must record two metrics: `loss`, from -1 to 1, and `control`, which is
    whether the unchanged problem was answered correctly.
    """

    confidence_metric: str = "confidence"
    """The name of the metric that holds the model's confidence, from 0 to 1, for calibration."""

    def check_problems(self, sample: Sequence[Problem]) -> None:
        """Raise `InputError` if it cannot work on problems like these."""


@attrs.frozen
class ErrorRates:
    """A scorer's false positive rate on clean traces, and false negative rate on flawed traces."""

    false_alarms: float
    misses: float
    measured_on: str


class BaseScorer(BaseComponent):
    """A judge or a verifier, which also has `score(trace)`."""

    __slots__ = ()

    reads_gold: bool = False
    """Whether it is shown the gold, the grade and the hidden factors."""

    reads_samples: bool = False
    """Whether an audit should fill a trace's empty `samples` with other replies to its question."""

    single_core: bool = False
    """Whether it uses one core and keeps no state, so that copies can share a large audit."""

    error_rates: ErrorRates | None = None
    """Its error rates on labelled data, which findings quote when a run has no labels."""

    def own_models(self) -> Sequence[Any]:
        """Return the backends that it calls and that are not among its options."""
        return ()


class BaseAnalysis(BaseComponent):
    """An analysis, which also has `analyse(run)`."""

    __slots__ = ()

    automatic: bool = False
    """Whether it is part of every run."""

    rank: int = 50
    """Sections are computed and shown in order of increasing rank. Accuracy has rank 0."""

    alone: bool = False
    """Whether requesting it turns the automatic analyses off."""


class BaseExecutor(BaseComponent):
    """An executor, which is also a context manager with `run(tasks, emit)`."""

    __slots__ = ()

    distributed: bool = False
    """Whether it takes every task, and not only those that use a single core."""


B = TypeVar("B", bound=BaseComponent)
_ABSENT = object()


@attrs.frozen
class _Adapter:
    """Reads a member from the component, and falls back on the base class's default."""

    _component: object
    _base: type

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._component, name, _ABSENT)
        default = getattr(self._base, name, _ABSENT)
        # An option may have the same name as an optional method, such as `size`.
        if isfunction(default) and not callable(member):
            return default.__get__(self._component)
        if member is _ABSENT and default is _ABSENT:
            raise AttributeError(f"{self._base.__name__} has no member {name!r}")
        return default if member is _ABSENT else member


def adapt(component: object, base: type[B]) -> B:
    """Return a view of `component` on which every member of `base` can be read."""
    return component if isinstance(component, base) else cast(B, _Adapter(component, base))
