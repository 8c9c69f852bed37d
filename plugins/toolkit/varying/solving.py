"""Checking a gold against independent solutions."""

import attrs

from reasonlab.core import (
    UNDETERMINED,
    Completion,
    Conversation,
    Message,
    Problem,
    Request,
    Segment,
)
from reasonlab.plugins.toolkit.answers import (
    OpenFormat,
    UnanswerableFormat,
    as_number,
    extract_number,
    format_for,
    labels_in,
    truth_of,
)
from reasonlab.plugins.toolkit.varying.questions import Question
from reasonlab.plugins.toolkit.varying.reasons import Dropped, Reason, complete_text

# Each solution is asked for in other words, or a greedy model would only repeat itself.
_APPROACHES = (
    "Solve the question below.",
    "First list the facts that the question below gives, and say which of them it needs. Then "
    "solve it.",
    "First say what the question below asks for, and work back to what that depends on. Then "
    "solve it.",
    "Solve the question below, and check each step against its text before you conclude.",
)
MAX_SOLUTIONS = len(_APPROACHES)
_IF_UNANSWERABLE = (
    "If a fact that the answer needs is not given and is not common knowledge, do not assume it: "
    f'end with "The answer {UNDETERMINED}."'
)


def solution_requests(original: Problem, question: Question, count: int) -> list[Request]:
    """Return requests that show only `question`. Their wording does not depend on its gold."""
    prompt = original.format.prompt(_asking(original, question), True)
    return [
        Request(
            (*original.history, Message("user", f"{approach}\n\n{prompt} {_IF_UNANSWERABLE}")),
            sample=sample,
        )
        for sample, approach in enumerate(_APPROACHES[:count])
    ]


def confirm(
    original: Problem, question: Question, gold: str, count: int, otherwise: Reason
) -> Conversation[None]:
    """Raise `Dropped` unless every one of `count` solutions of `question` reaches `gold`."""
    replies: list[Completion] = yield solution_requests(original, question, count)
    problem = _with_gold(_asking(original, question), gold)
    failed_first = sorted(replies, key=lambda reply: reply.error is None)
    for text in [complete_text(reply) for reply in failed_first]:
        if not _reaches_gold(problem, text):
            raise Dropped(otherwise, f"A solution ends: {text[-200:]}")


def read_gold(original: Problem, question: Question, answer: str) -> str | None:
    """Return an answer as a gold of the original's kind, or None if it is not one."""
    answer = answer.strip("*` ").removesuffix(".")
    # An editor may show its working. Independent solutions still have to confirm the result.
    if original.format.name == "number" and "=" in answer:
        answer = str(extract_number(answer) or "")
    if not answer or "\n" in answer or answer.lower() == "none" or _declines(original, answer):
        return None
    if original.choices:
        return _read_labels(original, answer)
    kinds = {original.format.name, format_for([answer], question.text).name}
    if len(kinds) > 1 and kinds != {"number", "math"}:
        return None
    if truth_of(str(original.gold)) is not None and truth_of(answer) is None:
        return None
    return (as_number(answer) or answer) if kinds == {"number"} else answer


def is_old_answer(original: Problem, gold: str) -> bool:
    """Return whether the original's grader would accept this answer."""
    grade = original.format.grade(original, f"The answer is {gold}", True)
    return gold in original.golds or bool(grade.correct)


def _read_labels(original: Problem, answer: str) -> str | None:
    labels = labels_in(answer, original.choices) or [
        label
        for label, option in original.choices.items()
        for prefix in ("", f"{label}. ", f"{label}) ", f"({label}) ", f"{label}: ")
        if answer.casefold() == (prefix + option.removesuffix(".")).casefold()
    ]
    # The prompt says whether several options are right, and must stay the same.
    if not labels or (len(labels) > 1) != ("," in str(original.gold)):
        return None
    return ", ".join(labels)


def _asking(original: Problem, question: Question) -> Problem:
    return attrs.evolve(original, segments=(Segment("question", question.shown),))


def _with_gold(problem: Problem, gold: str) -> Problem:
    """Give a problem the gold, and the format that the generator `file` will choose for it."""
    if gold == problem.gold:
        return problem
    answer_format = problem.format
    if gold == UNDETERMINED:
        answer_format = UnanswerableFormat(answer_format, problem.gold)
    elif not problem.choices:
        answer_format = format_for([gold], problem.question)
    return attrs.evolve(problem, gold=gold, other_golds=(), format=answer_format)


def _declines(problem: Problem, text: str) -> bool:
    """Return whether a text concludes that a fact is missing."""
    return bool(UnanswerableFormat(OpenFormat()).grade(problem, text, True).correct)


def _reaches_gold(problem: Problem, text: str) -> bool:
    grade = problem.format.grade(problem, text, True)
    if not grade.correct or grade.guess:
        return False
    # A solution that gives up may still mention the gold on its way.
    gold = str(problem.gold)
    return not _declines(problem, text) or _declines(problem, problem.choices.get(gold, gold))
