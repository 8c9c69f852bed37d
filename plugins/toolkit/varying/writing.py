"""The conversation in which an editor writes a question's variants, and they are checked."""

from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import UNDETERMINED, Conversation, Problem, Request, together
from reasonlab.plugins.toolkit.varying.checks import check_text, tokens
from reasonlab.plugins.toolkit.varying.edits import Edit
from reasonlab.plugins.toolkit.varying.questions import Question
from reasonlab.plugins.toolkit.varying.reasons import Dropped, Reason, complete_text
from reasonlab.plugins.toolkit.varying.solving import (
    confirm,
    is_old_answer,
    read_gold,
    solution_requests,
)


@attrs.define
class Variant:
    """An edit of `original`, as far as it got. It is dropped if it has a `reason`."""

    original: Problem
    edit: Edit
    question: Question | None = None
    golds: tuple[str, ...] = ()
    shortcuts: tuple[str, ...] = ()
    reason: Reason | None = None
    detail: str = ""

    @staticmethod
    def identity(original: Problem, question: Question) -> object:
        """Return a key that is equal for rows which ask the same thing."""
        return tuple(turn.content for turn in original.history), tokens(question.shown)


def write_variants(
    problem: Problem, edits: Sequence[Edit], solutions: int
) -> Conversation[list[Variant]]:
    """Return a variant for each edit, whether it is kept or dropped."""
    if not _has_definite_gold(problem):
        return [Variant(problem, edit, reason=Reason.NO_GOLD) for edit in edits]
    question = Question.of(problem)
    try:
        yield from confirm(
            problem, question, str(problem.gold), solutions, Reason.ORIGINAL_UNSOLVED
        )
    except Dropped as drop:
        return [Variant(problem, edit, reason=drop.reason, detail=drop.detail) for edit in edits]
    conversations: list[Any] = [_write(problem, question, edit, solutions) for edit in edits]
    variants: list[Variant] = yield from together(conversations)
    return variants


def planned_requests(problem: Problem, edits: Sequence[Edit], solutions: int) -> list[Request]:
    """Return stand-ins for the requests that `write_variants` makes if it drops nothing."""
    if not _has_definite_gold(problem):
        return []
    question = Question.of(problem)
    editing = [Request(edit.prompt(problem, question)) for edit in edits]
    return editing + solution_requests(problem, question, solutions) * (len(edits) + 1)


def _has_definite_gold(problem: Problem) -> bool:
    return problem.gold is not None and problem.gold.lower() != UNDETERMINED


def _write(problem: Problem, old: Question, edit: Edit, solutions: int) -> Conversation[Variant]:
    variant = Variant(problem, edit)
    reply = yield Request(edit.prompt(problem, old))
    try:
        fields = edit.read(complete_text(reply), old)
        if "remark" in fields:
            written, new = fields["remark"], old.with_remark(fields["remark"])
        elif "old" in fields:
            written, new = fields["new"], old.with_replacement(fields["old"], fields["new"])
        else:
            written, new = fields["question"], old.with_stem(fields["question"])
        variant.question = new
        answer = fields.get("answer") or fields.get("mistake", "")
        variant.golds, variant.shortcuts = _golds_and_shortcuts(problem, new, edit, answer)
        gold = variant.golds[0]
        check_text(edit, problem, old, new, written, gold)
        if edit.gold == "new" and is_old_answer(problem, gold):
            raise Dropped(Reason.UNCHANGED_ANSWER)
        yield from confirm(problem, new, gold, solutions, Reason.SOLUTIONS_DISAGREE)
    except Dropped as drop:
        variant.reason, variant.detail = drop.reason, drop.detail
    return variant


def _golds_and_shortcuts(
    problem: Problem, question: Question, edit: Edit, answer: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """`answer` is the editor's: the new gold, or the mistake that an irrelevant remark invites."""
    if edit.gold == "undetermined":
        return (UNDETERMINED,), ()
    proposed = read_gold(problem, question, answer)
    if edit.gold == "same":
        return problem.golds, (
            (proposed,) if proposed and not is_old_answer(problem, proposed) else ()
        )
    if proposed is None:
        raise Dropped(Reason.UNREADABLE, f"Not an answer of the original's kind: {answer}")
    return (proposed,), problem.golds
