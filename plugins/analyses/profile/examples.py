"""The problems behind a profile: the one that shows a break best, and the changed answers."""

from collections.abc import Mapping
from difflib import get_close_matches
from itertools import pairwise, zip_longest
from typing import Any

from reasonlab.core import UNDETERMINED, Run, Version
from reasonlab.plugins.toolkit.probe import (
    Axis,
    AxisTest,
    Evidence,
    Pair,
    shortcut_answers,
    took_shortcut,
)
from reasonlab.plugins.toolkit.text import shortened

MAX_CHANGED = 500
"""The most changed answers of one axis that are listed. The tag `changed` has them all."""
_MAX_WORDS = 55
_WORDS_AROUND_A_CHANGE = 27
_WORDS_OF_THE_END = 20


def example_of(test: AxisTest) -> dict[str, Any] | None:
    """Return a loss that has an answer, takes the shortcut if any does, and is short."""
    if not (losses := test.losses):
        return None
    pair = min(
        losses,
        key=lambda pair: (
            pair.after.answer is None,
            not took_shortcut(pair),
            len(pair.after.question),
        ),
    )
    after, before = pair.after, pair.before
    return {
        "cell_id": after.cell_id,
        "id": after.id,
        "question": after.question,
        "excerpt": _excerpt(pair),
        "answer": after.answer,
        "gold": after.gold,
        "shortcut": shortcut_answers(pair),
        "original": before
        and {"question": before.question, "answer": before.answer, "gold": before.gold},
        "story": _story(pair),
        "test": test.name,
    }


def versions_of(example: Mapping[str, Any], run: Run) -> list[Version]:
    """Return an example's problem as it was and as it was changed, each with its answer."""
    outcome = _outcome(example["answer"], example["gold"])
    if example["shortcut"]:
        outcome += f" The shortcut's answer is {' or '.join(example['shortcut'])}."
    if original := example["original"]:
        return [
            Version(
                "Original", original["question"], _outcome(original["answer"], original["gold"])
            ),
            Version(f"Changed by {example['test']}", example["question"], outcome),
        ]
    # An intervention asks both versions within one trace.
    trace = run.trace(example["cell_id"], example["id"])
    replies = {
        str(asked["content"]): str(reply["content"])
        for asked, reply in pairwise(trace.turns)
        if (asked["role"], reply["role"]) == ("user", "assistant")
    }
    graded = [prompt for prompt, reply in replies.items() if trace.response.endswith(reply)]
    if graded and (others := get_close_matches(graded[-1], replies.keys() - graded[-1:], 1, 0)):
        last_line = shortened(replies[others[0]].strip().rpartition("\n")[2], 200)
        return [
            Version("Control", others[0], f"Its reply ends: {last_line}"),
            Version(f"Changed by {example['test']}", graded[-1], outcome),
        ]
    return [Version("Problem", example["question"], outcome)]


def _outcome(answer: str | None, gold: str | None) -> str:
    answered = f"It answered {answer}." if answer else "It gave no answer."
    return f"{answered} The {'answer' if gold == UNDETERMINED else 'right answer is'} {gold}."


def changed_pairs(axis: Axis, evidence: Evidence) -> list[tuple[str, Pair]]:
    """Return each question of a data set whose answer a test changed, with that test's name.

    It counts whatever the verdict, and at the floor too. Generated problems are left out, since
    their number says more than any one of them.
    """
    generated = {cell_id for test in evidence.decays for cell_id in test.cell_ids}
    pairs = {
        (pair.after.cell_id, pair.after.id): (test.name, pair)
        for test in reversed(axis.tests)
        for arm in test.arms
        if arm.baseline and arm.baseline.cells[0].cell_id not in generated
        for pair in arm.pairs
        if pair.shown is not None and (pair.loss or _gave_another_answer(pair))
    }
    return sorted(pairs.values(), key=lambda entry: -entry[1].loss)


def _gave_another_answer(pair: Pair) -> bool:
    """Whether two wrong answers to the same question differ."""
    before, after = pair.before, pair.after
    if before is None or before.correct or before.gold != after.gold:
        return False
    return before.answer != after.answer


def changed_answers(axis: Axis, evidence: Evidence) -> list[dict[str, Any]]:
    return [
        {
            "test": test,
            "cell_id": pair.after.cell_id,
            "id": pair.after.id,
            "source_id": pair.before.id if pair.before else pair.after.id,
            "change": _new_words(pair),
            "before": pair.before and pair.before.answer,
            "after": pair.after.answer,
            "gold": pair.after.gold,
            "loss": pair.loss,
        }
        for test, pair in changed_pairs(axis, evidence)[:MAX_CHANGED]
    ]


def _story(pair: Pair) -> str:
    after, before = pair.after, pair.before
    answered = f"It answered {after.answer}" if after.answer else "It gave no answer"
    if after.gold == UNDETERMINED:
        outcome = f"{answered}, but the answer {UNDETERMINED}."
    elif took_shortcut(pair):
        outcome = f"{answered}, as the shortcut would. The right answer is {after.gold}."
    else:
        outcome = f"{answered}. The right answer is {after.gold}."
    unchanged = f"On the other version it rightly answered {before.answer}." if before else ""
    return " ".join(filter(None, [str(after.details.get("change", "")), outcome, unchanged]))


def _new_words(pair: Pair) -> str:
    """Return the changed question from just before its first change."""
    words = pair.after.question.split()
    start = max(0, _first_change(pair) - 2)
    shown = words[start : start + _WORDS_AROUND_A_CHANGE]
    return " ".join(["…", *shown] if start else shown)


def _first_change(pair: Pair) -> int:
    old = pair.before.question.split() if pair.before else []
    pairs = enumerate(zip_longest(old, pair.after.question.split()))
    return next((index for index, (before, after) in pairs if before != after), 0)


def _excerpt(pair: Pair) -> str:
    """Return the changed question. Of a long one, keep its first change and its end."""
    words = pair.after.question.split()
    if len(words) <= _MAX_WORDS:
        return " ".join(words)
    start = max(0, _first_change(pair) - _WORDS_AROUND_A_CHANGE // 3)
    stop, end = start + _WORDS_AROUND_A_CHANGE, len(words) - _WORDS_OF_THE_END
    shown = words[min(start, end) :] if stop >= end else [*words[start:stop], "…", *words[end:]]
    return " ".join(["…", *shown] if start else shown)
