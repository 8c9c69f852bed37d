"""A problem, the reply to it, and the answer format that connects the two."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs

from reasonlab.core.api.messages import Channel, Completion, Message

UNDETERMINED = "cannot be determined"
"""The gold of a problem that lacks a fact which its answer needs."""


@attrs.frozen
class Outcome:
    """An intervention's result, for when it returns more than the reply to grade.

    `context` is any text that it showed the model, for scorers to check against. `samples` are
    other responses to the same problem. `steps`, with their `channels`, replace the steps that the
    format would split the reply into. A recorded reply may also have `turns`, and `labels` such as
    {"first_error": 2}.
    """

    reply: Completion
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    details: Mapping[str, Any] = attrs.field(factory=dict)
    context: tuple[str, ...] = ()
    steps: tuple[str, ...] | None = None
    turns: tuple[Message, ...] = ()
    labels: Mapping[str, Any] = attrs.field(factory=dict)
    channels: tuple[Channel, ...] = attrs.field(default=(), kw_only=True)
    samples: tuple[str, ...] = attrs.field(default=(), kw_only=True)


@attrs.frozen
class Segment:
    """A piece of a prompt. Shifts find what to edit by its `role`; `end` joins it to the next."""

    role: str
    text: str
    end: str = " "


@attrs.frozen
class Passage:
    """Text that may be relevant to a problem. `relevant` is hidden, like the gold."""

    text: str
    relevant: bool = False


@attrs.frozen(kw_only=True)
class Problem:
    """A structured question. `factors` are hidden: no model sees them.

    `choices` maps labels to options. `passages` are available for retrieval, whereas text that is
    always shown is a segment with the role "context". A problem from a log has its `recorded`
    reply. `structure` is the generator's internal representation, which shifts may edit through its
    methods. A shift that edits only the text must drop it.

    `other_golds` are accepted as well as `gold`. `history` holds the turns that come before the
    question, such as a system prompt and examples. Every request for the problem starts with them.
    """

    id: str
    segments: tuple[Segment, ...]
    format: "AnswerFormat"
    gold: str | None
    gold_steps: tuple[str, ...] = ()
    factors: Mapping[str, Any] = attrs.field(factory=dict)
    source_id: str | None = None
    gold_follows: bool = True
    choices: Mapping[str, str] = attrs.field(factory=dict)
    passages: tuple[Passage, ...] = ()
    recorded: Outcome | None = None
    structure: Any = attrs.field(default=None, repr=False)
    other_golds: tuple[str, ...] = ()
    history: tuple[Message, ...] = ()

    @property
    def golds(self) -> tuple[str, ...]:
        """Every accepted answer."""
        return () if self.gold is None else (self.gold, *self.other_golds)

    @property
    def question(self) -> str:
        """The text that the model is given, before an intervention adds its wording."""
        if not self.segments:
            return ""
        *leading, last = self.segments
        return "".join([segment.text + segment.end for segment in leading]) + last.text

    @property
    def calculations(self) -> Sequence[Sequence[str]]:
        """The calculations of each gold step, as in "3*4=12", if the generator knows them."""
        calculations = self.factors.get("calculations")
        return calculations if isinstance(calculations, list | tuple) else ()

    def with_calculations(self, calculations: Sequence[Sequence[str]]) -> "Problem":
        return attrs.evolve(self, factors={**self.factors, "calculations": calculations})

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "source_id": self.source_id,
            "question": self.question,
            "gold": self.gold,
            "gold_steps": self.gold_steps,
            "gold_follows": self.gold_follows,
            "factors": self.factors,
            "format": self.format.name,
            "choices": self.choices,
            **({"other_golds": self.other_golds} if self.other_golds else {}),
        }


@attrs.frozen
class Grade:
    """The result of grading a response. `correct` is None if there is no gold.

    Without `channels`, each step is looked up in the reply to tell whether it was thinking. `how`
    says briefly how the grade was reached, and `guess` marks a grade that is uncertain. If `how` is
    set, `correct=None` leaves the trace ungraded even though it has a gold.
    """

    steps: tuple[str, ...]
    answer: str | None
    correct: bool | None
    metrics: Mapping[str, float] = attrs.field(factory=dict)
    channels: tuple[Channel, ...] = attrs.field(default=(), kw_only=True)
    how: str = attrs.field(default="", kw_only=True)
    guess: bool = attrs.field(default=False, kw_only=True)


class AnswerFormat(Protocol):
    """How a problem is asked, answered and graded. `BaseFormat` has its optional members.

    `reasoning` says whether steps are wanted.
    """

    @property
    def name(self) -> str: ...

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        """Return the question, with the instructions for this form of answer."""

    def completion(self, problem: Problem, reasoning: bool) -> str:
        """Return the ideal response, which training uses as its target."""

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        """Split a response into steps, find its answer, and compare that with the gold."""


@attrs.frozen
class Example:
    """A problem as a training example."""

    prompt: str
    completion: str


def example_of(problem: Problem, reasoning: bool) -> Example:
    form = problem.format
    return Example(form.prompt(problem, reasoning), form.completion(problem, reasoning))
