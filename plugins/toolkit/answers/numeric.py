"""Picking the number that a response gives as its answer. The gold plays no part in it."""

import re

import attrs

from reasonlab.plugins.toolkit.answers.cleaning import own_part
from reasonlab.plugins.toolkit.answers.cues import Statement, statements
from reasonlab.plugins.toolkit.answers.locales import (
    as_an_accountant,
    in_english,
    writes_decimal_commas,
)
from reasonlab.plugins.toolkit.text.numbers import Number, find_numbers, tidy
from reasonlab.plugins.toolkit.text.sentences import split_sentences

_ASIDE = re.compile(r"(?<=[\w%]) \((?![^()]{0,200}\) *[-+*/×÷=])[^()]{0,200}\)")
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
_LIST_MARK = re.compile(r"^\s*+(?:#++ *+)?\d++[.)] ++(?=\S)")
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_NOT_A_QUANTITY = re.compile(
    r"https?://\S{1,200}|\+?\b(?:\d{1,2}[-.])?\(?\d{3}\)?[-. ]\d{3}[-.]\d{4}\b|\b\d{4}-\d\d-\d\d\b"
    r"|\b\d\d?/\d\d?/\d{4}\b|\b24/7\b|(?<=[a-z.])\[\d{1,2}\]|\b(?:[Ss]ection|[Pp]olicy|[Aa]rticle"
    r"|[Ee]xt\.?) \d[\d.]{0,8}"
)
_CONCLUDES = re.compile(
    r"\W{0,9}(?:so|thus|therefore|hence|in total|in all|altogether|finally|overall)\b",
    re.IGNORECASE,
)
_WORKING = re.compile(
    r"=|\d ?[+*×÷] ?\$?\d|\b(?:gives us|result(?:s|ing)? in|we get|comes to) \$?\d"
)
_WORD = re.compile(r"[^\W\d]{3,}")
_EMPTY_WORDS = frozenset(
    "how many much what the does did will has have had are was were for and his her their they she "
    "that this there with from get".split()
)
_TAIL = 4000
_LAST_SENTENCES = 6


@attrs.frozen
class Found:
    """An answer, and the sentence that it stands in. It is `stated` if a cue announces it, and a
    `guess` if another number might have been meant."""

    number: Number | None
    sentence: str
    stated: Statement | None = None
    guess: bool = False


def extract_number(text: str, question: str = "") -> Number | None:
    """The last stated answer; without one, the number that its conclusion is about."""
    found = locate_number(text, question)
    return found.number if found else None


def locate_number(text: str, question: str = "") -> Found | None:
    text = own_part(text, question)
    comma = writes_decimal_commas(text, question)
    for statement in statements(text):
        said = in_english(tidy(statement.text), comma)
        sentence = split_sentences(as_an_accountant(said))[0]
        numbers = _candidates(sentence)
        if not numbers or _opens_the_working(statement, sentence, numbers[0], text):
            continue
        if len(numbers) > 1 and _is_hedge(sentence, *numbers[:2]):
            return Found(None, sentence, statement)
        return Found(_stated(sentence, numbers, question), sentence, statement)
    return _unannounced(_NOT_A_QUANTITY.sub(" ", in_english(text[-_TAIL:], comma)), question)


def _unannounced(text: str, question: str) -> Found | None:
    lines = [
        _LIST_MARK.sub("", line) for line in as_an_accountant(text).splitlines() if line.strip()
    ]
    sentences = [s for line in lines for s in split_sentences(line) if not _CONDITIONAL.match(s)]
    asked = _stems(split_sentences(question[-500:].strip())[-1])
    given = {number.value for number in find_numbers(tidy(question[-_TAIL:]))}
    ranked: list[tuple[float, Found]] = []
    for place, sentence in enumerate(reversed(sentences)):
        plain = tidy(sentence)
        # "One" is too often a pronoun to count as an answer that nothing announces.
        numbers = [
            number
            for number in _candidates(plain)
            if not number.in_words or (number.value != 1 and place == 0) or len(plain) < 12
        ]
        if not numbers:
            continue
        bold = [
            n.value
            for span in _BOLD.findall(sentence)
            if not span.endswith(":")
            for n in find_numbers(tidy(span))
        ]
        stressed = [number for number in numbers if [number.value] == bold]
        number = stressed[0] if stressed else _concluded(plain, numbers, question)
        concludes = bool(_CONCLUDES.match(plain))
        merit = 3.0 * bool(stressed) + 2 * concludes - 2 * (number.value in given)
        merit += 3 * len(asked & _stems(plain)) / max(len(asked), 1)
        result = max(plain.rfind("="), plain.rfind("≈"))
        rivals = {n.value for n in numbers if n.start > result} - given - {number.value}
        ranked.append((merit, Found(number, plain, guess=bool(rivals and not stressed))))
        # What comes before a sum or a conclusion only leads up to it.
        if concludes or _WORKING.search(plain) or len(ranked) == _LAST_SENTENCES:
            break
    if not ranked:
        return None
    worked = bool(_WORKING.search(text))
    # After working, the last number is the likeliest. Without any, the first is.
    merits = [
        merit + (2.5 * (at == 0) if worked else 0.01 * at) for at, (merit, _) in enumerate(ranked)
    ]
    best = ranked[merits.index(max(merits))][1]
    close = (
        one for merit, (_, one) in zip(merits, ranked, strict=True) if merit > max(merits) - 1.5
    )
    return attrs.evolve(best, guess=best.guess or len({str(one.number) for one in close}) > 1)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in _WORD.findall(text.lower()) if word not in _EMPTY_WORDS}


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
    """Whether it offers "4 or 5" or "4, 5", as against one value in two forms, "1/4 or 25%"."""
    between = _HEDGE.fullmatch(sentence[first.end : second.start])
    if (
        re.fullmatch(r"[-\d. /$]+(?:(?:, |,? and )[-\d. /$]+)+", sentence)
        and first.value != second.value
    ):
        return True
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
