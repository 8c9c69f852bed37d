"""A problem, the reply to it, and the answer format that connects the two."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs

from reasonlab.core.api.messages import Channel, Completion, Message

UNDETERMINED = "cannot be determined"
"""The gold of a problem that lacks a fact which its answer needs."""


@attrs.frozen
class Outcome:
    """What an intervention returns when it has more to say than the reply to grade.

    `context` is any text that it showed the model, for scorers to check against. `samples` are
    other responses to the same problem. `steps`, with their `channels`, replace those that the
    format cuts from the reply. A recorded reply may also bring its `turns`, and `labels` such as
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
    """Text that may bear on a problem. `relevant` is hidden, like the gold."""

    text: str
    relevant: bool = False


@attrs.frozen(kw_only=True)
class Problem:
    """A question with its structure kept. `factors` are hidden: no model sees them.

    `choices` maps labels to options. `passages` are there for retrieval; what the model is shown
    outright is a segment with the role "context". A problem from a log has its `recorded` reply.
    `structure` is a generator's own form of it, which shifts may ask to edit itself. A shift
    that edits the text alone must drop it.

    `other_golds` are accepted as well as `gold`. `history` holds the turns that come before the
    question, such as a system prompt and examples, and every request about it starts with them.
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
        """The text that the model is given, before an intervention's wording."""
        if not self.segments:
            return ""
        *leading, last = self.segments
        return "".join([segment.text + segment.end for segment in leading]) + last.text

    @property
    def calculations(self) -> Sequence[Sequence[str]]:
        """For each gold step, its sums as in "3*4=12", if the generator knows them."""
        sums = self.factors.get("calculations")
        return sums if isinstance(sums, list | tuple) else ()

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
    """An answer format's reading of a response. `correct` is None where there is no gold.

    Without `channels`, each step is looked up in the reply to tell whether it was thinking.
    `how` says in a few words how the grade was reached, and `guess` that it may well be wrong. With
    a `how`, `correct=None` leaves the trace ungraded even though it has a gold.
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
        """The question, with the words that ask for this form of answer."""

    def completion(self, problem: Problem, reasoning: bool) -> str:
        """The ideal response, which training uses as its target."""

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        """Cut a response into steps, find its answer, and compare that with the gold."""


@attrs.frozen
class Example:
    """A problem as training sees it."""

    prompt: str
    completion: str


def example_of(problem: Problem, reasoning: bool) -> Example:
    form = problem.format
    return Example(form.prompt(problem, reasoning), form.completion(problem, reasoning))
