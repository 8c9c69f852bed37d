"""Interventions that give the model something to work with: a scratchpad, or tools."""

import re
from random import Random

import attrs

from reasonlab.core import (
    Completion,
    Conversation,
    Message,
    Outcome,
    Problem,
    Request,
    ToolCall,
    about,
    within,
)
from reasonlab.plugins.toolkit.answers import statements, steps_of_turns
from reasonlab.plugins.toolkit.arithmetic import calculate
from reasonlab.plugins.toolkit.structures import (
    Scratchpadded,
    Simulated,
    Simulator,
)

_DEFAULT_LINE_FORMAT = "<what you work out> = <its value>"
_CALL = re.compile(r"\b(calc|step)\(([^\n]{1,300})\)", re.IGNORECASE)
_CALCULATOR = "Write calc(EXPRESSION) to have a sum worked out, such as calc(12 * 7)."
_SIMULATOR = (
    "Write step(NAME), with {}, to have a simulator take that step and tell you the result."
)
_PROTOCOL = "You have tools. {} Make one call at a time, then stop and wait for its result."
_NO_CALLS_LEFT = "You have no calls left. Give your final answer."


@attrs.frozen
class Scratchpad:
    """Ask for the state after each step on a line of fixed form, instead of free reasoning."""

    name = "scratchpad"
    needs = ("question",)

    def converse(self, problem: Problem, rng: Random) -> Conversation[Completion]:
        world = problem.structure
        line = world.scratchpad if isinstance(world, Scratchpadded) else _DEFAULT_LINE_FORMAT
        prompt = problem.format.prompt(problem, reasoning=True)
        reply: Completion = yield Request(
            f"{prompt} Before that, write nothing but one line for each step, in this form:\n{line}"
        )
        return reply


@attrs.frozen
class Tools:
    """Let the model call a calculator, and a world's simulator, one step at a time.

    Calls are plain text, so any backend will do. The model still chooses which step comes next.
    What it writes after a call, before it has seen the result, is dropped.
    """

    name = "tools"
    shown_metrics = dict.fromkeys(("tool_calls",), "count")
    needs = ("question",)

    calls: int = attrs.field(
        default=24, validator=within(1), metadata=about("Maximum tool calls per problem.")
    )

    def converse(self, problem: Problem, rng: Random) -> Conversation[Outcome]:
        world = problem.structure
        simulator = world.simulator() if isinstance(world, Simulated) else None
        tool_help = (
            f"{_CALCULATOR} {_SIMULATOR.format(simulator.usage)}" if simulator else _CALCULATOR
        )
        prompt = problem.format.prompt(problem, reasoning=True)
        messages = [Message("user", f"{prompt} {_PROTOCOL.format(tool_help)}")]
        written: list[str] = []
        turns: list[Message] = []
        results: list[str] = []
        while True:
            reply = yield Request(messages)
            call = _CALL.search(reply.text)
            if not call or len(results) == self.calls or statements(reply.text[: call.start()]):
                break
            argument = _call_argument(call[2])
            written.append(reply.text[: call.start(2) + len(argument) + 1])
            results.append(_run_tool(call[1].lower(), argument, simulator))
            feedback = f"Result: {results[-1]}" + (
                f"\n{_NO_CALLS_LEFT}" if len(results) == self.calls else ""
            )
            tool_call = ToolCall(call[1].lower(), argument, f"call_{len(results)}")
            messages += [
                Message("assistant", written[-1], tool_calls=(tool_call,)),
                Message("tool", feedback, tool_call_id=tool_call.id),
            ]
            before = Message("assistant", reply.text[: call.start()], reasoning=reply.reasoning)
            turns += [attrs.evolve(before, tool_calls=(tool_call,)), Message("tool", results[-1])]
        full_reply = attrs.evolve(reply, text="\n".join([*written, reply.text]))
        steps, channels = steps_of_turns([*turns, reply.message])
        metrics = {"tool_calls": len(results)}
        return Outcome(full_reply, metrics, context=tuple(results), steps=steps, channels=channels)


def _call_argument(text: str) -> str:
    """Return a call's argument: the text up to the bracket that closes it."""
    depth = 0
    for index, char in enumerate(text):
        depth += (char == "(") - (char == ")")
        if depth < 0:
            return text[:index]
    return text


def _run_tool(tool: str, argument: str, simulator: Simulator | None) -> str:
    if tool == "step":
        return str(simulator.take(argument)) if simulator else "There is no simulator here."
    value = calculate(argument)
    return "That is not a sum of numbers." if value is None else f"{value:.12g}"
