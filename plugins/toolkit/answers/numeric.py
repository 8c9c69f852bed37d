"""Picking the number that a response gives as its answer. The gold plays no part in it."""

import re

from reasonlab.plugins.toolkit.answers.cues import Statement, own_part, statements
from reasonlab.plugins.toolkit.answers.numbers import Number, find_numbers, tidy
from reasonlab.plugins.toolkit.answers.steps import split_sentences

_ASIDE = re.compile(r"(?<=[\w%]) \((?![^()]*\) *[-+*/×÷=])[^()]*\)")
_REASON = re.compile(r"\b(?:because|since|as there|which|given that)\b|;", re.IGNORECASE)
_REJECTED = re.compile(r"(?:\bnot|n't|instead of|rather than|\bstep|\boption)\s*$", re.IGNORECASE)
_SUM = re.compile(r"[^=≈,]{0,25}?(?:[-+*/×÷x^] ?[$(]*\d|\bof \$?\d)[^=≈]*[=≈]| ?[=≈]")
_HEDGE = re.compile(r"\s*(?:\w+\s+)?or\s+(?:maybe |perhaps |possibly )?")
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|for|after|over|on|per|every|within|during|from|across|among|by|with|at|out of|of"
    r"|all|these|those|the|her|his|their|each)(?: the| all)?(?: first| next| last)? *$",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"\b(?:total|profit|sum|cost|average|speed|loss|price|rate) of *$", re.IGNORECASE
)
_CONDITIONAL = re.compile(
    r"\s*(?:if you|let me know|note\b|i hope|feel free|check:)", re.IGNORECASE
)
_LIST_MARK = re.compile(r"^\s*(?:#+ *)?\d+[.)] +(?=\S)")
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_TAIL = 4000


def extract_number(text: str, question: str = "") -> Number | None:
    """The last stated answer; without one, the number that the last sentence with any is about."""
    text = own_part(text)
    for statement in statements(text):
        sentence = split_sentences(tidy(statement.text))[0]
        numbers = _candidates(sentence)
        if not numbers or _opens_the_working(statement, sentence, numbers[0], text):
            continue
        if len(numbers) > 1 and _is_hedge(sentence, *numbers[:2]):
            return None
        return _stated(sentence, numbers, question)
    lines = [_LIST_MARK.sub("", line) for line in text[-_TAIL:].splitlines()]
    sentences = [s for line in lines for s in split_sentences(line) if not _CONDITIONAL.match(s)]
    for place, sentence in enumerate(reversed(sentences)):
        plain = tidy(sentence)
        # "One" is too often a pronoun to count as an answer that nothing announces.
        numbers = [
            number
            for number in _candidates(plain)
            if not number.in_words or (number.value != 1 and place == 0) or len(plain) < 12
        ]
        if numbers:
            bold = [n for span in _BOLD.findall(sentence) for n in find_numbers(tidy(span))]
            return bold[0] if len(bold) == 1 else _concluded(plain, numbers, question)
    return None


def _candidates(sentence: str) -> list[Number]:
    """The numbers of a sentence, less those in asides and those named only to be rejected."""
    numbers = [n for n in find_numbers(sentence) if not _REJECTED.search(_before(sentence, n))]
    asides = [match.span() for match in _ASIDE.finditer(sentence)]
    main = [n for n in numbers if not any(start < n.start < end for start, end in asides)]
    return main or numbers


def _before(sentence: str, number: Number) -> str:
    return sentence[max(0, number.start - 30) : number.start]


def _opens_the_working(statement: Statement, sentence: str, first: Number, text: str) -> bool:
    """Whether "Answer:" only heads a worked solution, as in a question-and-answer prompt."""
    if statement.whole or not re.match(r"(?i)a(nswer)?\W*:", text[statement.start :][:12]):
        return False
    continues = statement.more or len(split_sentences(statement.text)) > 1
    wordy = len(sentence[: first.start].split()) > 1 or "=" in sentence
    return continues and wordy and not re.search(r"(?i)final\W*$", text[: statement.start][-12:])


def _is_hedge(sentence: str, first: Number, second: Number) -> bool:
    """Whether it offers "4 or 5", as against one value in two forms, "1/4 or 25%"."""
    between = _HEDGE.fullmatch(sentence[first.end : second.start])
    shares = [n.value / 100 if n.percent else n.value for n in (first, second)]
    two_units = bool(between and not between[0].strip().startswith("or"))
    return bool(between) and not two_units and abs(shares[0] - shares[1]) > abs(shares[0]) / 100


def _stated(sentence: str, numbers: list[Number], question: str) -> Number:
    """The number that follows a cue; if it begins a sum, the sum's result."""
    chosen = numbers[0]
    if len(sentence[: chosen.start].split()) > 2:
        return _concluded(sentence, numbers, question)
    while (working := _SUM.match(sentence, chosen.end)) and not _REASON.search(working[0]):
        result = next((n for n in numbers if n.start >= working.end()), None)
        if result is None or (sentence[chosen.end : working.end()].strip() == "≈"):
            break
        # In "18 = 3 x 6" the working comes second.
        if re.match(r" ?[-+*×÷x] ?\$?\d[^=≈]*$", sentence[result.end :]):
            break
        chosen = result
    return chosen


def _concluded(sentence: str, numbers: list[Number], question: str) -> Number:
    """The number that a sentence arrives at, rather than one that sets its scene."""
    reason = _REASON.search(sentence, numbers[0].end)
    if reason and "=" not in sentence[reason.end() :]:
        numbers = [number for number in numbers if number.start < reason.start()]
    equals = max(sentence.rfind("="), sentence.rfind("≈"))
    numbers = [number for number in numbers if number.start > equals] or numbers
    if len(numbers) == 1:
        return numbers[0]
    given = {number.value for number in find_numbers(tidy(question))}

    def merit(number: Number) -> tuple[bool, bool, bool, int]:
        before = _before(sentence, number).rstrip("$")
        scene = bool(_CIRCUMSTANCE.search(before)) and not _TOTAL.search(before)
        repeated = number.value in given and not before.rstrip().endswith(("=", "≈"))
        return not repeated, not number.in_words, not scene, number.start

    return max(numbers, key=merit)
