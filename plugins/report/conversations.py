"""What the page shows of a trace's turns: everything that the model was told."""

from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core import Trace, visible
from reasonlab.plugins.report.maths import Typesetter
from reasonlab.plugins.toolkit.data import timeline


def conversation_fields(record: Mapping[str, Any], typesetter: Typesetter) -> dict[str, Any]:
    """Return one of three fields, or none if the model saw only the question.

    `around` is the text before and after the question in a single prompt. `turns` has a recorded
    chat as [role, text, steps], where a turn that holds steps has no text. `calls` has the turns of
    several calls as [role, text], where the graded reply has no text.
    """
    turns, question = record["turns"], record["question"]
    if not turns:
        return {}
    if [turn.get("role") for turn in turns] in (["user"], ["user", "assistant"]):
        before, found, after = str(turns[0].get("content") or "").partition(question)
        if found and question and not turns[-1].get("tool_calls"):
            around = [typesetter.rich(text) for text in (before, after)]
            return {"around": around} if before.strip() or after.strip() else {}
    if record["usage"].get("calls"):
        return {"calls": _calls(turns, record["response"], typesetter)}
    return {
        "turns": [
            [turn.role, "" if steps else typesetter.rich(_text_of(turn.to_json())), steps]
            for turn, steps in timeline(Trace.from_json(record))
        ]
    }


def _calls(turns: Sequence[Mapping[str, Any]], response: str, typesetter: Typesetter) -> list[Any]:
    texts = list(map(_text_of, turns))
    graded = [
        i for i, turn in enumerate(turns) if turn["role"] == "assistant" and texts[i] == response
    ]
    return [
        [visible(turn["role"]), None if [index] == graded[-1:] else typesetter.rich(texts[index])]
        for index, turn in enumerate(turns)
    ]


def _text_of(turn: Mapping[str, Any]) -> str:
    text = str(turn.get("content") or "")
    if thinking := turn.get("reasoning"):
        text = f"<think>{thinking}</think>\n{text}"
    calls = (f"{call['name']}({call['arguments']})" for call in turn.get("tool_calls", ()))
    return "\n".join([text, *(call for call in calls if call not in text)])
