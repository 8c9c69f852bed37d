"""How a trace is formatted for a reward model. Each layout matches its models' training data."""

from collections.abc import Sequence

from reasonlab.core import Message

SEPARATOR = "<extra_0>"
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
