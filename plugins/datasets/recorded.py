"""Grading a reply that a file already holds. `reasonlab audit` uses both components."""

from collections.abc import Sequence
from random import Random

import attrs

from reasonlab.core import Completion, Conversation, InputError, Outcome, Problem, Request


@attrs.frozen
class Recorded:
    """Take the reply that is recorded with the problem, and ask no model."""

    name = "recorded"
    asks_model = False

    def check_problems(self, sample: Sequence[Problem]) -> None:
        if any(problem.recorded is None for problem in sample):
            raise InputError(
                "Intervention 'recorded' needs problems that come with replies. Use `reasonlab "
                "audit FILE`, or --generator file:FILE,replies=require."
            )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        yield from ()
        return problem.recorded or Outcome(Completion(error="no reply is recorded"))


@attrs.frozen
class NoModel:
    """No model at all, for the intervention `recorded`."""

    name = "none"

    def complete(self, requests: Sequence[Request]) -> Sequence[Completion]:
        raise InputError("Model 'none' cannot answer. Use it with --intervention recorded.")
