"""A base for interventions that put several problems to a model through another intervention."""

from collections.abc import Generator, Mapping, Sequence
from random import Random
from typing import Any

import attrs

from reasonlab.core import (
    BaseIntervention,
    Completion,
    Conversation,
    InputError,
    Intervention,
    Outcome,
    Problem,
    Request,
    about,
    adapt,
    together,
)

__all__ = ["AsksThrough", "InnerNeeds", "with_measurements"]

# An inner intervention may number samples of its own, so a repeat's numbers start far above them.
_SAMPLES_PER_REPEAT = 1_000_000


class InnerNeeds:
    """A `needs` member that adds the inner intervention's roles. The class has only its own."""

    def __init__(self, *roles: str) -> None:
        self._roles = roles

    def __get__(self, instance: "AsksThrough | None", owner: type) -> tuple[str, ...]:
        inner_roles = instance.inner.needs if instance else ()
        return tuple(dict.fromkeys((*self._roles, *inner_roles)))


@attrs.frozen
class AsksThrough:
    """Gives an intervention the option `through`."""

    needs = InnerNeeds()

    through: Intervention | None = attrs.field(
        default=None,
        kw_only=True,
        metadata=about(
            "The intervention that puts each problem to the model. Default: as `cot` does.",
            added=True,
        ),
    )

    @property
    def inner(self) -> BaseIntervention:
        """The optional members of `through`, which are the defaults if it is not set."""
        return adapt(self.through or BaseIntervention(), BaseIntervention)

    @property
    def reasoning(self) -> bool:
        return self.inner.reasoning

    @property
    def confidence_metric(self) -> str:
        return self.inner.confidence_metric

    def check_problems(self, sample: Sequence[Problem]) -> None:
        # The engine itself runs `check()` on nested components.
        if self.through and not self.inner.asks_model:
            raise InputError(
                f"The option `through` cannot be {self.through.name!r}, which does not ask the "
                "model. Use one that does, such as cot or direct."
            )
        if self.through and isinstance(self.inner.axis, str):
            raise InputError(
                f"The option `through` cannot be {self.through.name!r}, which is a test of its "
                "own. Use a way of prompting, such as cot or direct."
            )
        self.inner.check_problems(sample)

    def ask(
        self, problems: Sequence[Problem], rng: Random, *, repeats: bool = False
    ) -> Conversation[list[Outcome]]:
        """Ask the problems in shared batches. With `repeats`, each gets samples of its own."""
        # All get the same random draws, so that only the problems differ.
        seed = rng.getrandbits(64)
        conversations: list[Any] = []
        for index, problem in enumerate(problems):
            repeat = index if repeats else 0
            if self.through is None:
                conversations.append(_ask_plainly(problem, repeat))
            else:
                conversation = self.through.converse(problem, Random(seed))
                conversations.append(_resampled(conversation, repeat * _SAMPLES_PER_REPEAT))
        results: list[Any] = yield from together(conversations)
        return [result if isinstance(result, Outcome) else Outcome(result) for result in results]

    def answer_of(self, problem: Problem, outcome: Outcome) -> tuple[str | None, bool]:
        """Return an outcome's answer and whether it is correct. A truncated reply has none."""
        grade = problem.format.grade(problem, outcome.reply.full_text, self.reasoning)
        return (None, False) if outcome.reply.truncated else (grade.answer, bool(grade.correct))


def with_measurements(
    outcome: Outcome, metrics: Mapping[str, float], details: Mapping[str, Any] | None = None
) -> Outcome:
    """Return the inner intervention's outcome, with more metrics and details."""
    return attrs.evolve(
        outcome,
        metrics={**outcome.metrics, **metrics},
        details={**outcome.details, **(details or {})},
    )


def _ask_plainly(problem: Problem, sample: int) -> Conversation[Completion | Outcome]:
    reply: Completion = yield Request(problem.format.prompt(problem, reasoning=True), sample=sample)
    return reply


def _resampled(
    conversation: Conversation[Completion | Outcome], offset: int
) -> Conversation[Completion | Outcome]:
    """Run a conversation with `offset` added to the sample number of each request."""
    # `together` yields only lists, and accepts a result in place of a conversation.
    batches: Generator[Any, Any, list[Any]] = together([conversation])
    replies = None
    while True:
        try:
            requests = batches.send(replies)
        except StopIteration as stop:
            result: Completion | Outcome = stop.value[0]
            return result
        replies = yield [
            attrs.evolve(request, sample=request.sample + offset) for request in requests
        ]
