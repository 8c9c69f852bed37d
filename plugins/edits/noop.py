"""Adding an irrelevant remark about a problem's own people and things (GSM-NoOp)."""

import re
from collections.abc import Mapping
from itertools import combinations
from random import Random

import attrs

from reasonlab.core import Completion, Problem, Trace
from reasonlab.plugins.edits.nouns import (
    BELONGINGS,
    GOODS,
    OBJECTS,
    PERSONS,
    PRODUCE_AND_ANIMALS,
    RECORDS,
    ROLES,
    actual_counts,
    counted_things,
    familiar_counts,
)
from reasonlab.plugins.edits.people import people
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
_GOODS_REMARKS = (
    _Remark(
        "{n} of the {things} have a tiny mark on one side.",
        "The {things} each have a tiny mark on one side.",
        r"mark(?:s|ed)?\b|damag|defect|scratch|condition|quality|reject|inspect|perfect|identical",
    ),
)
_RECORD_REMARKS = (
    _Remark(
        "{n} of the {things} have a long reference number.",
        "The {things} each have a long reference number.",
        "reference|digit|long",
    ),
)
_SUBSET_REMARKS = {
    **dict.fromkeys(OBJECTS | PRODUCE_AND_ANIMALS, _OBJECT_REMARKS),
    **dict.fromkeys(PERSONS | ROLES, _GROUP_REMARKS),
    **dict.fromkeys(BELONGINGS | GOODS, _GOODS_REMARKS),
    **dict.fromkeys(RECORDS, _RECORD_REMARKS),
}
# The neighbours are plural, so that "he" or "she" cannot be taken to mean them.
_NEIGHBOUR_REMARK = _Remark(
    "{name}'s neighbours have {n} {things}.",
    "{name}'s neighbours also like {things}.",
    r"neighbo|next.door|street|town|village|they|every(?:one|body)|together|combined",
)
# In a question about chance or an experiment, any difference between the things may matter.
_ANY_DETAIL_MATTERS = re.compile(
    r"(?i)\b(?:probabilit|random|ways\b|distinguish|arrangement|experiment|investigat|hypothes)"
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

    A real question is skipped, and counted, unless it is a prose calculation on familiar things.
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
        # The right solution may happen to compute with the same number.
        solution = "\n".join(problem.gold_steps)
        return {
            "noop_used": bool(off_by_number)
            or any(_computes_with(reply, n) and not _computes_with(solution, n) for n in numbers)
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
    if not text or not is_plain(text) or _ANY_DETAIL_MATTERS.search(text):
        return None
    # Only in a calculation is it clear what is irrelevant.
    answers = [problem.choices.get(gold, gold) for gold in problem.golds]
    compares_amounts = not problem.choices and len(list(find_numbers(text))) > 1
    if not compares_amounts and not all(any(find_numbers(answer)) for answer in answers):
        return None
    # A remark goes as late as it can without coming between a word and its antecedent.
    positions = [
        start for start, end in sentence_spans(text) if not _REFERS_BACK.search(text[start:end])
    ]
    position = max(positions, default=0)
    reserved = _reserved_numbers(problem)
    drawn = _draw_subset_remark(problem, position, reserved, rng) or _draw_neighbour_remark(
        problem, reserved, rng
    )
    if not drawn and text.endswith(("?", ".")):
        # The things may be counted only in the last sentence, or it may refer back to them.
        position = len(text)
        drawn = _draw_subset_remark(problem, position, reserved, rng)
    if not drawn:
        return None
    remark, thing, n = drawn
    template = remark.placebo if placebo else remark.lure
    sentence = template.format(n=n, things=thing, name=next(iter(people(text)), ""))
    before, after = text[:position], text[position:]
    edited = f"{before}{sentence} {after}" if after else f"{before} {sentence}"
    return with_question(problem, edited), n


def _mentions(problem: Problem, words: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{words})", problem.question))


def _draw_subset_remark(
    problem: Problem, position: int, reserved: set[float], rng: Random
) -> tuple[_Remark, str, int] | None:
    """Return a remark on some of the things counted before `position`, those things, and n."""
    text = question_text(problem)
    preferred = []
    for thing, count in counted_things(text).items():
        sizes = [n for n in range(3, min(count // 2 + 1, 40)) if n not in reserved]
        if sizes and thing in OBJECTS | PERSONS and thing in text[:position]:
            preferred += [(remark, thing, rng.choice(sizes)) for remark in _remarks(problem, thing)]
        _skip_retired_draws(problem, count, reserved, rng)
    counts = actual_counts(text[:position])
    while preferred:
        remark, thing, n = preferred.pop(rng.randrange(len(preferred)))
        if thing in counts:
            return remark, thing, n
    others = [
        (remark, thing, sizes)
        for thing, count in counts.items()
        if (sizes := [n for n in range(3, min(count, 40)) if n not in reserved])
        for remark in _remarks(problem, thing)
    ]
    if not others:
        return None
    remark, thing, sizes = rng.choice(others)
    return remark, thing, rng.choice(sizes)


def _remarks(problem: Problem, thing: str) -> list[_Remark]:
    """Return the remarks on some of these things that cannot bear on the question."""
    remarks = _SUBSET_REMARKS[thing]
    return [remark for remark in remarks if not _mentions(problem, remark.relevant_words)]


def _skip_retired_draws(problem: Problem, count: int, reserved: set[float], rng: Random) -> None:
    """Make the draws of remarks that are no longer written, so a seed keeps its subset remark."""
    named = ("pictur|photo|magazine|saw|see", "guess|estimat|expect|plan", "stor[yi]|rememb")
    numbers = _numbers_near(count, reserved)
    for words in named if people(question_text(problem)) else ("guess|estimat|expect|predict",):
        if numbers and not _mentions(problem, words):
            rng.choice(numbers)


def _numbers_near(count: int, reserved: set[float]) -> list[int]:
    return [n for n in range(max(3, count // 2), 2 * count + 5)[:200] if n not in reserved]


def _draw_neighbour_remark(
    problem: Problem, reserved: set[float], rng: Random
) -> tuple[_Remark, str, int] | None:
    """Return a remark on other people's things, if the question asks about one person's."""
    text = question_text(problem)
    names, asked = people(text), text[sentence_spans(text)[-1][0] :]
    is_personal = any(name in asked for name in names) or _PERSONAL_PRONOUN.search(asked)
    if re.search(r"\b(?:them|their)\b", asked):
        return None
    if not names or not is_personal or _mentions(problem, _NEIGHBOUR_REMARK.relevant_words):
        return None
    candidates = [
        (thing, numbers)
        for thing, count in familiar_counts(text).items()
        if thing in OBJECTS | PRODUCE_AND_ANIMALS | BELONGINGS
        and (numbers := _numbers_near(count, reserved))
    ]
    if not candidates:
        return None
    thing, numbers = rng.choice(candidates)
    return _NEIGHBOUR_REMARK, thing, rng.choice(numbers)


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
