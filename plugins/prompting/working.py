"""Interventions that give the model something to work with: a scratchpad, or tools."""

import re
from random import Random
from typing import Any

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
from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.arithmetic import calculate

_ANY_LINE = "<what you work out> = <its value>"
_CALL = re.compile(r"\b(calc|step)\(([^\n]{1,300})\)", re.IGNORECASE)
_CALCULATOR = "Write calc(EXPRESSION) to have a sum worked out, such as calc(12 * 7)."
_SIMULATOR = (
    "Write step(NAME), with {}, to have a simulator take that step and tell you the result."
)
_PROTOCOL = "You have tools. {} Make one call at a time, then stop and wait for its result."
_LAST = "You have no calls left. Give your final answer."


@attrs.frozen
class Scratchpad:
    """Ask for the state after each step on a line of fixed form, instead of free reasoning."""

    name = "scratchpad"
    needs = ("question",)

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        line = getattr(problem.structure, "scratchpad", _ANY_LINE)
        asked = problem.format.prompt(problem, reasoning=True)
        reply: Completion = yield Request(
            f"{asked} Before that, write nothing but one line for each step, in this form:\n{line}"
        )
        return reply


@attrs.frozen
class Tools:
    """Let the model call a calculator, and a world's simulator, one step at a time.

    Calls are plain text, so any backend will do. The model still chooses which step comes next.
    What it writes after a call, before it has seen the result, is dropped.
    """

    name = "tools"
    needs = ("question",)

    calls: int = attrs.field(
        default=24, validator=within(1), metadata=about("Most calls for one problem.")
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        world = problem.structure
        simulator = world.simulator() if hasattr(world, "simulator") else None
        offer = f"{_CALCULATOR} {_SIMULATOR.format(simulator.usage)}" if simulator else _CALCULATOR
        asked = problem.format.prompt(problem, reasoning=True)
        messages = [Message("user", f"{asked} {_PROTOCOL.format(offer)}")]
        written: list[str] = []
        results: list[str] = []
        while True:
            reply = yield Request(messages)
            call = _CALL.search(reply.text)
            if not call or len(results) == self.calls or statements(reply.text[: call.start()]):
                break
            argument = _balanced(call[2])
            written.append(reply.text[: call.start(2) + len(argument) + 1])
            results.append(_result(call[1].lower(), argument, simulator))
            said = f"Result: {results[-1]}" + (f"\n{_LAST}" if len(results) == self.calls else "")
            messages += [Message("assistant", written[-1]), Message("user", said)]
        whole = attrs.evolve(reply, text="\n".join([*written, reply.text]))
        return Outcome(whole, {"tool_calls": len(results)}, context=tuple(results))


def _balanced(text: str) -> str:
    """A call's argument: the text up to the bracket that closes it."""
    depth = 0
    for at, char in enumerate(text):
        depth += (char == "(") - (char == ")")
        if depth < 0:
            return text[:at]
    return text


def _result(tool: str, argument: str, simulator: Any) -> str:
    if tool == "step":
        return str(simulator.take(argument)) if simulator else "There is no simulator here."
    value = calculate(argument)
    return "That is not a sum of numbers." if value is None else f"{value:.12g}"
