"""How a trace is put to a reward model. Each layout is the one that its models were trained on."""

from collections.abc import Sequence

from reasonlab.core import Message

SEPARATOR = "<extra_0>"
GOOD, BAD = "+", "-"
_SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."


def separated(question: str, steps: Sequence[str]) -> list[Message]:
    """Qwen's: one reply in which a separator ends each step, and the model scores each
    separator."""

    def clean(text: str) -> str:
        return text.replace(SEPARATOR, "< extra_0 >")

    reply = "".join(clean(step) + SEPARATOR for step in steps)
    return [
        Message("system", _SYSTEM),
        Message("user", clean(question)),
        Message("assistant", reply),
    ]


def turn_by_turn(question: str, steps: Sequence[str]) -> list[Message]:
    """RLHFlow's: each step is a user's turn that the model answers. This ends with the last
    step."""
    turns = [Message("user", f"{question}\n\n{steps[0]}")]
    for step in steps[1:]:
        turns += [Message("assistant", GOOD), Message("user", step)]
    return turns
