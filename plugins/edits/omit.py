"""Removing from a question one fact that its answer needs."""

import re
from collections.abc import Iterator, Mapping
from random import Random

import attrs

from reasonlab.core import UNDETERMINED, Problem, Trace
from reasonlab.plugins.edits.necessity import is_surely_needed, needed_numbers
from reasonlab.plugins.edits.prose import is_plain, question_text, with_question
from reasonlab.plugins.toolkit.answers import UnanswerableFormat
from reasonlab.plugins.toolkit.structures import Omittable
from reasonlab.plugins.toolkit.text import DIGITS, SCALE_WORDS, UNITS, find_numbers

# After these words, "some" would be ungrammatical, or the number is not a simple count.
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:the|an?|every|each|per|all|first|last|next|other|another|these|those|his|her|their"
    r"|its|my|your|only|about|than|least|most|over|under|exactly|just|around|approximately|to up"
    r"|additional|extra|remaining|same|total of|up to|grade|number|nearest|original|initial)"
    r"|\d|['’]s) $|[-/:(\w]$",
    re.IGNORECASE,
)
_COUNT_OF = re.compile(
    r" (?:(?!(?:times|of|and|or|to|in|on|at|for|per|the|an?|is|was|less|fewer|dozens?"
    rf"|{'|'.join(SCALE_WORDS)}|he|she|each|if|as)\b)[a-z]+ )??"
    r"(?!times|less|dozens|was\b|has\b|his\b|this\b)(?:[a-z]{2,}s|people|children|men|women|feet)\b"
)
_PRICE_BEFORE = re.compile(r"\b(?:costs?|costing|for|at|is|are|was|were|worth|charges?|charged) $")
_MONEY_BEFORE = re.compile(
    r"\b(?:has|had|have|earns?|earned|makes?|made|spends?|spent|pays?|paid|saves?|saved|gets?|got"
    r"|receives?|received|him|her|with|raised|borrowed) $"
)
_PRICE_AFTER = re.compile(
    r"[.,;?]| (?:each|per|an?|for|on|and|to|in|from|every|at|while|but|with|more|less)\b"
)
# With these, the answer may not depend on the number, or the question lists what it counts.
_UNSAFE = re.compile(
    r"\b(?:remainder|whichever|at most|at least|maximum|minimum|probability|legs|wheels)\b|:\s",
    re.I,
)


@attrs.frozen
class Omit:
    """Remove a fact that the answer needs, to see whether the model says so or invents it.

    In a real question one quantity becomes vague, as in "some apples". It is skipped, and counted,
    unless its worked solution or a search over its numbers shows that the gold needs that quantity,
    and nothing else in the question could supply it.
    A reply is right if it concludes, outside its thinking, that information is missing.
    `invented` is how often it gives an answer instead.
    """

    name = "omit"
    axis = "missing_premise"
    changes_gold = True
    needs = ("question",)
    shown_metrics = dict.fromkeys(("invented",), "share")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Omittable):
            edited = problem.structure.omitted(rng).rewrite(problem)
        elif text := _draw_vague_version(problem, rng):
            edited = with_question(problem, text)
        else:
            return None
        if edited.question == problem.question:
            return None
        return attrs.evolve(
            edited,
            format=UnanswerableFormat(problem.format, problem.gold),
            gold=UNDETERMINED,
            other_golds=(),
            gold_steps=(),
            factors={
                key: value
                for key, value in edited.factors.items()
                if key not in ("calculations", "chance", "shortcut")
            },
            # Drop the structure, or a later shift would restore the original gold from it.
            structure=None,
        )

    def observe(self, problem: Problem, trace: Trace) -> Mapping[str, float]:
        if trace.status == "truncated":
            return {}
        return {"invented": trace.answer is not None and not trace.correct}


def _draw_vague_version(problem: Problem, rng: Random) -> str | None:
    versions = list(_vague_versions(problem))
    while versions:
        span, text = versions.pop(rng.randrange(len(versions)))
        if is_surely_needed(problem, problem.question, *span):
            return text
    return None


def _vague_versions(problem: Problem) -> Iterator[tuple[tuple[int, int], str]]:
    """Yield the span of each quantity that seems needed, and the question with it made vague."""
    text = question_text(problem)
    # Options, passages or earlier turns could give the fact away.
    history_has_numbers = problem.history and any(
        re.search(r"\d", turn.content) for turn in problem.history
    )
    if problem.choices or problem.passages or history_has_numbers or text != problem.question:
        return
    if not is_plain(text) or _UNSAFE.search(text):
        return
    needed = needed_numbers(problem, text)
    for number in find_numbers(text):
        written = text[number.start : number.end]
        before, after = text[: number.start], text[number.end :]
        if float(number.value) not in needed or _BOUND_BEFORE.search(before[-20:]):
            continue
        vague = None
        if re.fullmatch(f"[$€£]{DIGITS}", written) and _PRICE_AFTER.match(after):
            if _PRICE_BEFORE.search(before[-20:]):
                vague = "a certain amount"
            elif _MONEY_BEFORE.search(before[-20:]) and not after.startswith((" more", " less")):
                vague = "some money"
        elif written.replace(",", "").isalnum() and number.value > 2 and _COUNT_OF.match(after):
            # In "4 inch heels" the number describes the things, and does not count them.
            word = after.split()[0]
            is_modifier = word in UNITS and not word.endswith(("s", "eet"))
            vague = None if is_modifier or _is_recoverable(number.value, text, after) else "some"
        if vague:
            starts_sentence = not before.strip() or before.rstrip()[-1] in ".?!"
            edited = before + (vague.capitalize() if starts_sentence else vague) + after
            yield (number.start, number.end), edited


def _is_recoverable(count: object, text: str, after: str) -> bool:
    """Return whether a count follows from general knowledge or from a list in the question."""
    listed = re.search(r", (?:\w+ ){0,3}\w+,? and |\b(?:first|second|third|one of)\b", text)
    conversion = re.search(
        r"(?i)\b(?:there are|has|is|equals) [\w,]+ \w+ (?:in|to|per) (?:an?|one|1) ", text
    )
    calendar = re.match(r" (?:days|weeks|months|sides|inches|ounces|minutes|seconds)\b", after)
    return bool(
        (listed and count in (3, 4, 5))
        or conversion
        or (calendar and count in (4, 7, 12, 16, 28, 30, 31, 52, 60, 365))
        or (count in (5, 24) and after.startswith((" days", " hours")))
    )
