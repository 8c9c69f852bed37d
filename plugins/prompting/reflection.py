"""Interventions in which the model checks or repeats itself."""

from collections import Counter
from random import Random

import attrs

from reasonlab.core import (
    Completion,
    Conversation,
    Message,
    Outcome,
    Problem,
    Request,
    about,
    within,
)

_CRITIQUE = (
    "Review your reasoning above. Look for mistakes in calculation, facts that the question does "
    "not support, and gaps in logic. Then write the solution out again, corrected if need be, and "
    'end with "The answer is" and your final answer.'
)
_VERIFY = "After each step, check that it is right before you go on, and correct it if it is not."


def answer_of(problem: Problem, reply: Completion) -> tuple[str | None, bool]:
    """Return a reply's answer and whether it is correct, as the pipeline would grade it."""
    grade = problem.format.grade(problem, reply.full_text, True)
    return (None, False) if reply.truncated else (grade.answer, bool(grade.correct))


@attrs.frozen
class SelfCritique:
    """Answer, then review that answer and write it again. The last version is the one graded."""

    name = "self-critique"
    shown_metrics = dict.fromkeys(("answer_changed", "repaired", "spoiled"), "share")
    needs = ("question",)
    rounds: int = attrs.field(default=1, validator=within(1), metadata=about("Rounds of review."))
    prompt: str = attrs.field(default=_CRITIQUE, metadata=about("The review prompt."))

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        messages = [Message("user", problem.format.prompt(problem, reasoning=True))]
        first = reply = yield Request(messages)
        for _ in range(self.rounds):
            messages += [Message("assistant", reply.text), Message("user", self.prompt)]
            reply = yield Request(messages)
        before, was_right = answer_of(problem, first)
        after, is_right = answer_of(problem, reply)
        metrics = {"answer_changed": before != after}
        if problem.gold is not None:
            metrics |= {"spoiled": not is_right} if was_right else {"repaired": is_right}
        return Outcome(reply, metrics, {"first_answer": before})


@attrs.frozen
class Verification:
    """Ask the model to verify each step as it goes, in one turn."""

    name = "verification"
    needs = ("question",)
    prompt: str = attrs.field(default=_VERIFY, metadata=about("What is added to the question."))

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        question = problem.format.prompt(problem, reasoning=True)
        reply: Completion = yield Request(f"{question} {self.prompt}")
        return reply


@attrs.frozen
class SelfConsistency:
    """Sample several chains and take the commonest answer. The first chain to give it is graded."""

    name = "self-consistency"
    confidence_metric = "vote_share"
    shown_metrics = dict.fromkeys(("vote_share",), "share")
    samples: int = attrs.field(default=5, validator=within(1), metadata=about("Chains to sample."))
    temperature: float = attrs.field(
        default=0.7,
        validator=within(0, open_low=True),
        metadata=about("Overrides the model's temperature."),
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        prompt = problem.format.prompt(problem, reasoning=True)
        replies = yield [Request(prompt, self.temperature, sample=i) for i in range(self.samples)]
        answers = [answer_of(problem, reply)[0] for reply in replies]
        ballots = [answer and answer.casefold().removeprefix("the ") for answer in answers]
        tally = Counter(filter(None, ballots))
        winner, votes = tally.most_common(1)[0] if tally else (ballots[0], 0)
        metrics = {"vote_share": votes / self.samples}
        chosen = ballots.index(winner)
        others = tuple(reply.full_text for index, reply in enumerate(replies) if index != chosen)
        return Outcome(replies[chosen], metrics, {"answers": answers}, samples=others)
