from random import Random

import attrs
from reasonlab.core import Completion, Conversation, Message, Problem, Request, about, hookimpl


@attrs.frozen
class OldinterventionIntervention:
    """Doubt the first answer, and grade the second."""

    name = "oldintervention"

    doubt: str = attrs.field(default="Are you sure? Answer again.", metadata=about("What is said."))

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        asked = Message("user", problem.format.prompt(problem, reasoning=True))
        first = yield Request([asked])
        doubted = [asked, Message("assistant", first.text), Message("user", self.doubt)]
        return (yield Request(doubted))


REASONLAB_API = 1


@hookimpl
def reasonlab_interventions() -> list[type]:
    return [OldinterventionIntervention]
