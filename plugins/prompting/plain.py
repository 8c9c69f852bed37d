"""Ask once, with or without steps. The wording belongs to the problem's answer format."""

from random import Random

import attrs

from reasonlab.core import Completion, Conversation, Problem, Request


@attrs.frozen
class ChainOfThought:
    """Ask for the steps, then the answer."""

    name = "cot"
    asks_plainly = True

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        reply: Completion = yield Request(problem.format.prompt(problem, reasoning=True))
        return reply


@attrs.frozen
class Direct:
    """Ask for the answer alone."""

    name = "direct"
    reasoning = False

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        reply: Completion = yield Request(problem.format.prompt(problem, reasoning=False))
        return reply
