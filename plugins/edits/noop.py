"""Adding an irrelevant remark about a problem's own people and things (GSM-NoOp)."""

import re
from collections.abc import Mapping
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Completion, Problem, Trace
from reasonlab.plugins.edits.nouns import OBJECTS, PERSONS, counted_things
from reasonlab.plugins.edits.people import has_one_person, people
from reasonlab.plugins.edits.prose import is_plain, question_text, sentence_spans, with_question
from reasonlab.plugins.edits.shortcuts import with_offset_shortcut, without_shortcut
from reasonlab.plugins.toolkit.structures import Embellishable, Paddable
from reasonlab.plugins.toolkit.text import NUMERAL, find_numbers, numeral_value, parse_number, tidy


@attrs.frozen
class _Remark:
    """A remark with a number, and its placebo with none.

    If a question matches the pattern `relevant_words`, the remark could be relevant to it.
    """

    lure: str
    placebo: str
    relevant_words: str


_OBJECT_REMARKS = (
    _Remark(
        "{n} of the {things} are a bit smaller than average.",
        "The {things} are all just a bit smaller than average.",
        "small|large|big|size|average|weigh"
        "|long|inch|cm|feet|foot|meter|gram|pound|ounce|identical|equal|same",
    ),
    _Remark(
        "{n} of the {things} are slightly darker than usual.",
        "The {things} are all very slightly darker than usual.",
        "dark|light|colou?r|white|identical",
    ),
)
_GROUP_REMARKS = (
    _Remark(
        "{n} of the {things} are left-handed.", "The {things} are mostly right-handed.", "hand"
    ),
    _Remark(
        "{n} of the {things} have a birthday in spring.",
        "The {things} all like a birthday in spring.",
        "birthday|born|spring",
    ),
)
_NAMED_REMARKS = (
    _Remark(
        "{name} once saw a picture of {n} {things} in a magazine.",
        "{name} once saw a picture of similar {things} in a magazine.",
        "pictur|photo|magazine|saw|see",
    ),
    _Remark(
        "{name} had at first guessed that there would be {n} {things}.",
        "{name} had at first not given much thought to the {things}.",
        "guess|estimat|expect|plan",
    ),
    _Remark(
        "{name} remembers a story about {n} {things}.",
        "{name} remembers an old story about {things}.",
        "stor[yi]|rememb",
    ),
)
_GENERIC_REMARKS = (
    _Remark(
        "An early guess had put the number of {things} at {n}.",
        "There had been a little early talk about the {things}.",
        "guess|estimat|expect|predict",
    ),
)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|this|that|these|those|rest|others?|ones)\b"
    r"|^How many (?:more |fewer )?(?:are|were|is|do|does|did|will|would|can|has|have|remain)\b",
    re.IGNORECASE,
)
_PERSONAL_PRONOUN = re.compile(r"\b(?:he|she|him|his|her)\b", re.IGNORECASE)
_OPERATOR = r"(?:[-+*/×÷]|\b(?:x|plus|minus|times|divided by|multiplied by)\b)"
_UNIT = r"(?: \(?[a-z]{1,20}\)?){0,3}"
_OPERATOR_BEFORE = re.compile(
    rf"(?:[\d)]{_UNIT} ?{_OPERATOR} ?\(?|\b(?:subtract|add|deduct|remov|exclud|tak(?:e|ing) away)"
    r"(?:e|ed|ing|s)?(?: the| those| these| off| out)? )$",
    re.IGNORECASE,
)
_OPERATOR_AFTER = re.compile(rf"{_UNIT} ?{_OPERATOR} ?[($]?\d", re.IGNORECASE)
_NEGATION = re.compile(r"(?:\bnot|n['’]t|\bno (?:need|reason)|\bnever|\bwithout)\b[^.,;\n]*$", re.I)


@attrs.frozen
class NoOp:
    """Add an irrelevant remark with a number in it, about the problem's own people and things.

    A real question is skipped, and counted, unless it is plain prose that counts something.
    `noop_used` is how often the reply computes with the number, or is off by exactly that much.
    """

    name = "noop"
    axis = "distraction"
    needs = ("question",)
    shown_metrics = dict.fromkeys(("noop_used",), "share")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        problem = without_shortcut(problem)
        if isinstance(problem.structure, Embellishable):
            structure, number = problem.structure.embellished(rng)
            edited = structure.rewrite(problem)
        elif remarked := _add_remark(problem, rng):
            edited, number = remarked
        else:
            return None
        if "shortcut" not in edited.factors:
            edited = with_offset_shortcut(edited, [number])
        # Stored as a list, so that results are not grouped by this factor.
        return attrs.evolve(edited, factors={**edited.factors, "noop_numbers": [number]})

    def observe(self, problem: Problem, trace: Trace) -> Mapping[str, float]:
        if trace.status == "truncated":
            return {}
        numbers = problem.factors.get("noop_numbers", ())
        answer, gold = parse_number(trace.answer or ""), parse_number(problem.gold or "")
        off_by_number = (
            answer and gold and not problem.choices and abs(answer.value - gold.value) in numbers
        )
        parts = Completion(trace.response).parts
        reply = tidy("\n".join(text for channel, text in parts if channel == "reply"))
        return {
            "noop_used": bool(off_by_number)
            or any(_computes_with(reply, number) for number in numbers)
        }


@attrs.frozen
class Placebo:
    """Add a remark like that of `noop`, in the same place, but with no number in it.

    It is a control: what it costs is the cost of a longer question, and not of a lure.
    """

    name = "placebo"
    axis = "distraction"
    placebo = True
    needs = ("question",)

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Paddable):
            return problem.structure.padded(rng).rewrite(problem)
        if isinstance(problem.structure, Embellishable):
            return None  # Only the structure knows where `noop` would put its remark.
        remarked = _add_remark(problem, rng, placebo=True)
        return remarked[0] if remarked else None


def _computes_with(reply: str, value: int) -> bool:
    for number in NUMERAL.finditer(reply):
        if numeral_value(number[0]) != value:
            continue
        before = reply[max(0, number.start() - 80) : number.start()].rstrip("$")
        operand = _OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(reply, number.end())
        if not operand and before.rstrip().endswith("="):
            return False  # The reply derived the same number independently.
        if operand and not _NEGATION.search(before):
            return True
    return False


def _add_remark(
    problem: Problem, rng: Random, *, placebo: bool = False
) -> tuple[Problem, int] | None:
    """Return the problem with a remark added, and the remark's number. None if no remark fits."""
    text = question_text(problem)
    if not text or not is_plain(text):
        return None
    things, names = counted_things(text), list(people(text))
    reserved = _reserved_numbers(problem)
    # A remark goes as late as it can without coming between a word and its antecedent.
    positions = [
        start for start, end in sentence_spans(text) if not _REFERS_BACK.search(text[start:end])
    ]
    last_position = max(positions, default=0)
    single_person = has_one_person(text)
    last_pronoun = max((match.start() for match in _PERSONAL_PRONOUN.finditer(text)), default=-1)
    last_named_position = max(
        (position for position in positions if single_person or position > last_pronoun), default=0
    )
    # Candidates are (remark, number, position). Remarks about a subset are the more tempting.
    preferred: list[tuple[str, int, int]] = []
    fallbacks: list[tuple[str, int, int]] = []
    for thing, count in things.items():
        subset_remarks = _subset_remarks(thing)
        subset_sizes = [n for n in range(3, min(count // 2 + 1, 40)) if n not in reserved]
        # A guess is believable only if it is near the true count.
        guesses = [n for n in range(max(3, count // 2), 2 * count + 5)[:200] if n not in reserved]
        for remarks, numbers, position, candidates in (
            (
                subset_remarks if thing in text[:last_position] else (),
                subset_sizes,
                last_position,
                preferred,
            ),
            (
                _NAMED_REMARKS if names else _GENERIC_REMARKS,
                guesses,
                last_named_position if names else last_position,
                fallbacks,
            ),
        ):
            for remark in remarks:
                relevant = re.search(rf"(?i)\b(?:{remark.relevant_words})", problem.question)
                if numbers and not relevant:
                    n = rng.choice(numbers)
                    name = names[0] if names else ""
                    template = remark.placebo if placebo else remark.lure
                    candidates.append((template.format(n=n, things=thing, name=name), n, position))
    if not preferred and not fallbacks:
        return None
    sentence, n, position = rng.choice(preferred or fallbacks)
    return with_question(problem, f"{text[:position]}{sentence} {text[position:]}"), n


def _subset_remarks(thing: str) -> tuple[_Remark, ...]:
    """Return the remarks that single out some of these things."""
    if thing in OBJECTS:
        return _OBJECT_REMARKS
    return _GROUP_REMARKS if thing in PERSONS else ()


def _reserved_numbers(problem: Problem) -> set[float]:
    """Return numbers that a correct solution may use, which the remark must therefore avoid."""
    values = {float(number.value) for number in find_numbers(problem.question)}
    solution = " ".join([*problem.golds, *problem.gold_steps])
    reserved = (
        values | {float(number.value) for number in find_numbers(solution)} | {7, 12, 24, 30, 52}
    )
    for a, b in combinations(sorted(values - {0})[:30], 2):
        reserved |= {a + b, b - a, a * b, b / a}
    return reserved | {value * factor for value in values for factor in (0.5, 2)}
