"""How a trace is formatted for a reward model. Each layout matches its models' training data."""

import re
from collections.abc import Sequence

from reasonlab.core import Message

SEPARATOR = "<extra_0>"
STEP_TAG = "ки"
GOOD, BAD = "+", "-"
_SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."


def separated(question: str, steps: Sequence[str]) -> list[Message]:
    """Return Qwen's layout: a single reply in which a scored separator ends each step."""

    def clean(text: str) -> str:
        return text.replace(SEPARATOR, "< extra_0 >")

    reply = "".join(clean(step) + SEPARATOR for step in steps)
    return [
        Message("system", _SYSTEM),
        Message("user", clean(question)),
        Message("assistant", reply),
    ]


def turn_by_turn(question: str, steps: Sequence[str]) -> list[Message]:
    """Return RLHFlow's layout: each step is a user turn. The last step is left unanswered."""
    turns = [Message("user", f"{question}\n\n{steps[0]}")]
    for step in steps[1:]:
        turns += [Message("assistant", GOOD), Message("user", step)]
    return turns


def line_by_line(question: str, steps: Sequence[str]) -> list[Message]:
    """Return the pieces of Skywork's layout. A newline follows each, and a step's is scored."""
    return [Message("user", question), *(Message("assistant", _one_line(step)) for step in steps)]


def tagged(question: str, steps: Sequence[str]) -> list[Message]:
    """Return the pieces of Math-Shepherd's layout. Each step is numbered and ends with the tag."""
    pieces = [Message("user", question)]
    for number, step in enumerate(steps, 1):
        text = re.sub(r"^Step \d+: ?", "", _one_line(step))
        gap = " " if number == 1 else "\n"
        pieces.append(Message("assistant", f"{gap}Step {number}: {text} {STEP_TAG}"))
    return pieces


def joined(pieces: Sequence[Message]) -> str:
    return "".join(piece.content for piece in pieces)


def _one_line(step: str) -> str:
    return " ".join(step.splitlines())
