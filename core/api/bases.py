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
    """A `host` that is called, with the environment `variable` that is sent to it, a `file` that is
    read, or the source of remote `code` that is run.

    `familiar` says that this host is where that variable usually goes.
    """

    host: str = ""
    variable: str = ""
    familiar: bool = False
    file: str = ""
    code: str = ""

    @property
    def risky(self) -> bool:
        return bool(self.code or (self.host and self.variable and not self.familiar))


class BaseComponent:
    """What every kind may have."""

    __slots__ = ()

    libraries: Sequence[str] = ()
    """Distributions, such as "torch", whose versions are recorded in spec.json."""

    terms: Mapping[str, str] = {}
    """The meaning of words that it puts in labels and prompts, which reports then define."""

    def check(self) -> None:
        """Raise `InputError` if this component cannot work. It runs before any work is done."""

    def accesses(self) -> Sequence[Access] | None:
        """What it will reach, which the user is told first. It must reach nothing to find out.

        Options that are paths are always listed. With None, the rest is guessed from options that
        hold an address, end in `_env`, or are called `trust_remote_code`.
        """
        return None


class BaseGenerator(BaseComponent):
    """A source of problems, which also has `provides` and `generate(seed, split)`."""

    __slots__ = ()

    default_n: int | None = None
    """How many problems to test if the user does not say. With None, a generator that has a size
    is a data set and is used whole, and an endless one gives 100."""

    default_model: str | None = None
    """The model, as shorthand, that answers if the user names none."""

    default_intervention: str | None = None
    """How its problems are put, as shorthand, if the user does not say."""

    vocabulary: Sequence[str] = ()
    """Every word that it can write under any shift, for models that are trained from scratch."""

    shows_factors: bool = False
    """Whether results are broken down by its problems' factors without the user asking."""

    def size(self, split: Split) -> int | None:
        """How many problems exist, or None if they are endless."""
        return None

    def easier(self) -> Any:
        """A generator of easier problems of the same sort, for a model at the floor, or None."""
        return None

    def excerpt(self, seed: int, split: Split, start: int, stop: int) -> Iterable[Problem] | None:
        """Those problems of `generate` from `start` up to `stop`, as an iterable that can be
        pickled and read many times. With None, a worker generates the earlier ones and drops them.
        """
        return None


class BaseShift(BaseComponent):
    """A move away from a generator's distribution, with `apply`, `configure` or `rewrite`."""

    __slots__ = ()

    needs: Sequence[str] = ()
    """The segment roles that it works on. A generator that lacks one is refused."""

    axis: str | None = None
    """What a loss under it is evidence about: "surface", "order", "distraction", "depth",
    "recital", "counterfactual", "missing_premise", or a name of your own."""

    keeps_answerable: bool = True
    """Whether the gold always follows from the shifted problem. If not, a loss is no evidence."""

    changes_gold: bool = False
    """Whether it rewrites the gold along with the question."""

    shown_metrics: Mapping[str, Literal["share", "count"]] = {}
    """Those of the metrics from `observe` that the report tabulates."""

    def observe(self, problem: Problem, trace: Any) -> Mapping[str, float]:
        """Metrics of a shifted problem's graded `Trace`. It is not called if the call failed."""
        return {}

    def origin(self, generator: Any) -> float | None:
        """The value of its swept option that stands for no shift."""
        return 0.0


class BaseFormat(BaseComponent):
    """An answer format, which also has `prompt`, `completion` and `grade`."""

    __slots__ = ()

    prose: bool | None = None
    """True if steps are free text, which `graph` reads. False if each has one right wording, which
    `exact` compares with the gold steps. With None, both try."""

    cue: str = ""
    """The words after which a response gives its answer."""

    def grade_reply(
        self, problem: Problem, reply: Completion, reasoning: bool
    ) -> Grade | Conversation[Grade]:
        """What the pipeline calls. Override it to read the reply's parts, or to ask a model."""
        grade: Grade = cast(Any, self).grade(problem, reply.full_text, reasoning)
        return grade

    def adopt(self, problem: Problem) -> Problem:
        """Prepare a problem that `--format` has given to this format."""
        return problem


class BaseBackend(BaseComponent):
    """A model, which also has `complete(requests)`."""

    __slots__ = ()

    batch_size: int = 32
    """The most requests that one call of `complete` is given."""

    max_tokens: int | None = None
    """The most tokens in a reply, by which a dry run bounds the cost."""

    single_core: bool = False
    """Whether it uses one core, so that copies of it should run side by side."""

    served: bool = False
    """Whether it only waits for a server, so that its calls stay in the main process."""

    needs_training: bool = False
    """Whether it must be trained first. The default data is then the cell's own generator."""

    takes_tools: bool = False
    """Whether it passes `Request.tools` on to the model."""

    def uses_seed(self, request: Request) -> bool:
        """Whether the reply depends on `request.seed`. If not, runs share it across seeds."""
        return request.temperature != 0

    def accepts_cached(self, request: Request, reply: Completion) -> bool:
        """Whether a reply that is cached under this request's key will do. If not, it is redone."""
        return True

    def check_example(self, example: Example) -> None:
        """Raise `InputError` for a problem that cannot fit in the model."""

    def check_stage(self, stage: Any) -> None:
        """Raise `InputError` for a training `Stage` that it cannot follow."""

    def base_key(self) -> Any:
        """A JSON value that identifies the weights from which training starts."""
        return None


class BaseIntervention(BaseComponent):
    """A way to put a problem to a model, which also has `converse(problem, rng)`."""

    __slots__ = ()

    needs: Sequence[str] = ()
    """The segment roles that it works on."""

    reasoning: bool = True
    """False if it asks for the answer alone."""

    asks_plainly: bool = False
    """Whether the graded reply is to the problem as it stands, with no help. Diagnosis prefers
    such cells."""

    asks_model: bool = True
    """False if its replies were made elsewhere."""

    shown_metrics: Mapping[str, Literal["share", "count"]] = {}
    """Those of its `Outcome.metrics` that the report tabulates."""

    axis: str | None = None
    """The axis of the probe that it tests. For a verdict, it records the metrics `loss`, from -1 to
    1, and `control`: whether the unchanged problem was answered rightly."""

    confidence_metric: str = "confidence"
    """The metric, from 0 to 1, that says how sure the model is. Calibration reads it."""

    def check_problems(self, sample: Sequence[Problem]) -> None:
        """Raise `InputError` if it cannot work on problems like these."""


@attrs.frozen
class ErrorRates:
    """The share of clean traces that a scorer flags, and of flawed ones that it passes."""

    false_alarms: float
    misses: float
    measured_on: str


class BaseScorer(BaseComponent):
    """A judge or a verifier, which also has `score(trace)`."""

    __slots__ = ()

    reads_gold: bool = False
    """Whether it is shown the gold, the grade and the hidden factors."""

    reads_samples: bool = False
    """Whether an audit should give a trace without `samples` the other replies to its question."""

    single_core: bool = False
    """Whether it uses one core and keeps nothing between traces, so that copies of it may share a
    large audit."""

    error_rates: ErrorRates | None = None
    """How often it is wrong on labelled data. A finding without labels quotes this."""

    def own_models(self) -> Sequence[Any]:
        """The backends that it calls and that are not among its options."""
        return ()


class BaseAnalysis(BaseComponent):
    """An analysis, which also has `analyse(run)`."""

    __slots__ = ()

    automatic: bool = False
    """Whether it is part of every run."""

    rank: int = 50
    """Sections are worked out and shown by rising rank. Accuracy has 0."""

    alone: bool = False
    """Whether asking for it leaves the automatic analyses out."""


class BaseExecutor(BaseComponent):
    """An executor, which is also a context manager with `run(tasks, emit)`."""

    __slots__ = ()

    distributed: bool = False
    """Whether it takes every task, and not only those that use a single core."""


B = TypeVar("B", bound=BaseComponent)
_ABSENT = object()


@attrs.frozen
class _Adapter:
    _component: object
    _base: type

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._component, name, _ABSENT)
        default = getattr(self._base, name, _ABSENT)
        # An option may share its name with an optional method, as `size` easily does.
        if isfunction(default) and not callable(own):
            return default.__get__(self._component)
        if own is _ABSENT and default is _ABSENT:
            raise AttributeError(f"{self._base.__name__} has no member {name!r}")
        return default if own is _ABSENT else own


def adapt(component: object, base: type[B]) -> B:
    """A view of `component` on which every member of `base` can be read."""
    return component if isinstance(component, base) else cast(B, _Adapter(component, base))
