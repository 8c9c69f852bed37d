"""A remark on a problem's own people and things that changes nothing (GSM-NoOp)."""

import re
from collections.abc import Mapping
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Completion, Problem, Trace
from reasonlab.plugins.edits.nouns import OBJECTS, PERSONS, counted_things
from reasonlab.plugins.edits.people import has_one_person, people
from reasonlab.plugins.edits.prose import is_plain, question_text, sentence_spans, with_question
from reasonlab.plugins.toolkit.answers import find_numbers, parse_number, tidy
from reasonlab.plugins.toolkit.structures import Embellishable

# Each remark comes with the words that would make it bear on the question.
_OF_OBJECTS = (
    (
        "{n} of the {things} are a bit smaller than average.",
        "small|large|big|size|average|weigh"
        "|long|inch|cm|feet|foot|meter|gram|pound|ounce|identical|equal|same",
    ),
    ("{n} of the {things} are slightly darker than usual.", "dark|light|colou?r|white|identical"),
)
_OF_PERSONS = (
    ("{n} of the {things} are left-handed.", "hand"),
    ("{n} of the {things} have a birthday in spring.", "birthday|born|spring"),
)
_OF_SOMEONE = (
    ("{name} once saw a picture of {n} {things} in a magazine.", "pictur|photo|magazine|saw|see"),
    ("{name} had at first guessed that there would be {n} {things}.", "guess|estimat|expect|plan"),
    ("{name} remembers a story about {n} {things}.", "stor[yi]|rememb"),
)
_OF_ANYTHING = (
    ("An early guess had put the number of {things} at {n}.", "guess|estimat|expect|predict"),
)
_POINTING = re.compile(
    r"\b(?:it|its|they|them|their|this|that|these|those|rest|others?|ones)\b"
    r"|^How many (?:more |fewer )?(?:are|were|is|do|does|did|will|would|can|has|have|remain)\b",
    re.IGNORECASE,
)
_PERSONAL = re.compile(r"\b(?:he|she|him|his|her)\b", re.IGNORECASE)
_SIGN = r"(?:[-+*/×÷]|\b(?:x|plus|minus|times|divided by|multiplied by)\b)"
_UNIT = r"(?: \(?[a-z]{1,20}\)?){0,3}"
_OPERATOR_BEFORE = re.compile(
    rf"(?:[\d)]{_UNIT} ?{_SIGN} ?\(?|\b(?:subtract|add|deduct|remov|exclud|tak(?:e|ing) away)"
    r"(?:e|ed|ing|s)?(?: the| those| these| off| out)? )$",
    re.IGNORECASE,
)
_OPERATOR_AFTER = re.compile(rf"{_UNIT} ?{_SIGN} ?[($]?\d", re.IGNORECASE)
_DECLINED = re.compile(r"(?:\bnot|n['’]t|\bno (?:need|reason)|\bnever|\bwithout)\b[^.,;\n]*$", re.I)


@attrs.frozen
class NoOp:
    """Add a remark with a number, about the problem's own people and things, that changes nothing.

    A real question is skipped, and counted, unless it is plain prose that counts something.
    `noop_used` is how often the reply computes with the number, or is off by exactly that much.
    """

    name = "noop"
    axis = "distraction"
    needs = ("question",)
    shown_metrics = dict.fromkeys(("noop_used",), "share")

    def apply(self, problem: Problem, rng: Random) -> Problem | None:
        if isinstance(problem.structure, Embellishable):
            structure, number = problem.structure.embellished(rng)
            edited = structure.rewrite(problem)
        elif remarked := _remarked(problem, rng):
            edited, number = remarked
        else:
            return None
        # In a list, so that results are not broken down by it.
        return attrs.evolve(edited, factors={**edited.factors, "noop_numbers": [number]})

    def observe(self, problem: Problem, trace: Trace) -> Mapping[str, float]:
        if trace.status == "truncated":
            return {}
        numbers = problem.factors.get("noop_numbers", ())
        answer, gold = parse_number(trace.answer or ""), parse_number(problem.gold or "")
        off = answer and gold and not problem.choices and abs(answer.value - gold.value) in numbers
        parts = Completion(trace.response).parts
        said = tidy("\n".join(text for channel, text in parts if channel == "reply"))
        return {"noop_used": bool(off) or any(_computes_with(said, one) for one in numbers)}


def _computes_with(reply: str, value: int) -> bool:
    for number in re.finditer(rf"(?<![\d.,]){value}(?!\d|[.,]\d)", reply):
        before = reply[max(0, number.start() - 80) : number.start()].rstrip("$")
        operand = _OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(reply, number.end())
        if not operand and before.rstrip().endswith("="):
            return False  # The reply reached the same number by itself.
        if operand and not _DECLINED.search(before):
            return True
    return False


def _remarked(problem: Problem, rng: Random) -> tuple[Problem, int] | None:
    text = question_text(problem)
    if not text or not is_plain(text):
        return None
    things, names = counted_things(text), list(people(text))
    taken = _taken(problem)
    # A remark goes as late as it can without coming between a word and its antecedent.
    openings = [a for a, b in sentence_spans(text) if not _POINTING.search(text[a:b])]
    cut = max(openings, default=0)
    alone = has_one_person(text)
    last_pronoun = max((found.start() for found in _PERSONAL.finditer(text)), default=-1)
    named_cut = max((at for at in openings if alone or at > last_pronoun), default=0)
    close: list[tuple[str, int, int]] = []
    loose: list[tuple[str, int, int]] = []
    for thing, count in things.items():
        own = _OF_OBJECTS if thing in OBJECTS else _OF_PERSONS if thing in PERSONS else ()
        part = [n for n in range(3, min(count // 2 + 1, 40)) if n not in taken]
        # A guess is believable only if it is near the true count.
        near = [n for n in range(max(3, count // 2), 2 * count + 5)[:200] if n not in taken]
        for remarks, numbers, at, found in (
            (own if thing in text[:cut] else (), part, cut, close),
            (_OF_SOMEONE if names else _OF_ANYTHING, near, named_cut if names else cut, loose),
        ):
            for remark, bearing in remarks:
                if numbers and not re.search(rf"(?i)\b(?:{bearing})", problem.question):
                    n = rng.choice(numbers)
                    name = names[0] if names else ""
                    found.append((remark.format(n=n, things=thing, name=name), n, at))
    if not close and not loose:
        return None
    remark, n, at = rng.choice(close or loose)
    return with_question(problem, f"{text[:at]}{remark} {text[at:]}"), n


def _taken(problem: Problem) -> set[float]:
    """Numbers that a sound solution may compute with, which would pass for use of the remark."""
    given = {float(number.value) for number in find_numbers(problem.question)}
    worked = " ".join([*problem.golds, *problem.gold_steps])
    taken = given | {float(number.value) for number in find_numbers(worked)} | {7, 12, 24, 30, 52}
    for a, b in combinations(sorted(given - {0})[:30], 2):
        taken |= {a + b, b - a, a * b, b / a}
    return taken | {value * factor for value in given for factor in (0.5, 2)}
