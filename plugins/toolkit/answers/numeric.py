"""Picking the number that a response gives as its answer. The gold plays no part in it."""

import re

import attrs

from reasonlab.plugins.toolkit.answers.cleaning import clean_reply
from reasonlab.plugins.toolkit.answers.cues import Statement, statements
from reasonlab.plugins.toolkit.answers.locales import (
    normalise_numerals,
    parentheses_to_minus,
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
_CLOSING_REMARK = re.compile(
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
    r"\W{0,9}(?:so|thus|therefore|hence|in total|in all|altogether"
    r"|together|combined|finally|overall)\b",
    re.IGNORECASE,
)
_CALCULATION = re.compile(
    r"=|\d ?[+*×÷] ?\$?\d|\b(?:gives(?: us)?|result(?:s|ing)? in|we get|comes to) \$?\d"
    r"|\bof \$?\d{1,9}(?:, which)? is \$?\d|, so (?:\w{1,20} ){1,3}\$?\d"
)
# An equals sign in words, as in "20 by 4 gives 5" and "half of 10 is 5".
_WORDED_EQUALS = re.compile(
    r"(?:\b(?:of|by|plus|minus|times|from|and)|[-+*×÷]) "
    r"\$?\d[\d.,/]{0,20}(?: which)? "
    r"(?:is|gives(?: us)?|equals|yields|makes|leaves) (?=\$?\d)"
)
_CONVERSION = re.compile(r"which (?:is|equals)(?: exactly| equal to| equivalent to)? ")
_ANSWER_LABEL = re.compile(r"a(?:nswer)?\W{0,4}:", re.IGNORECASE)
_ASKED_UNIT = re.compile(
    r"\bhow many (?:more |total )?([a-z]{2,20})\b|, in ([a-z]{2,20}s)\b", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d]{3,}")
_STOP_WORDS = frozenset(
    "how many much what the does did will has have had are was were for and his her their they she "
    "that this there with from get".split()
)
_TAIL_LENGTH = 4000
_MAX_SENTENCES = 6


@attrs.frozen
class LocatedNumber:
    """A numeric answer and its sentence.

    `stated` is the cue that announces it, if any. `guess` is true if another number might have been
    meant.
    """

    number: Number | None
    sentence: str
    stated: Statement | None = None
    guess: bool = False


def extract_number(text: str, question: str = "") -> Number | None:
    """Return the last stated answer, or else the number in the reply's conclusion."""
    located = locate_number(text, question)
    return located.number if located else None


def locate_number(text: str, question: str = "") -> LocatedNumber | None:
    text = clean_reply(text, question)
    decimal_comma = writes_decimal_commas(text, question)
    for statement in statements(text):
        normalised = normalise_numerals(tidy(statement.text), decimal_comma)
        sentence = split_sentences(parentheses_to_minus(normalised))[0]
        numbers = _candidates(sentence)
        # A box that holds a symbol is still the answer, and no earlier number stands in for it.
        if not numbers and text.startswith("\\", statement.start) and re.search(r"\w", sentence):
            return LocatedNumber(None, sentence, statement)
        if not numbers or _introduces_solution(statement, sentence, numbers[0], text):
            continue
        if len(numbers) > 1 and _is_hedge(sentence, *numbers[:2]):
            return LocatedNumber(None, sentence, statement)
        is_sentence = not statement.whole and _ANSWER_LABEL.match(text, statement.start)
        if is_sentence and _restates_question(sentence, numbers[0], question):
            return LocatedNumber(
                _concluding_number(sentence, numbers, question), sentence, statement
            )
        return LocatedNumber(_number_after_cue(sentence, numbers, question), sentence, statement)
    return _locate_without_cue(
        _NOT_A_QUANTITY.sub(" ", normalise_numerals(text[-_TAIL_LENGTH:], decimal_comma)), question
    )


def _locate_without_cue(text: str, question: str) -> LocatedNumber | None:
    """Score the last few sentences that hold a number, and return the likeliest answer."""
    lines = [
        _LIST_MARK.sub("", line) for line in parentheses_to_minus(text).splitlines() if line.strip()
    ]
    sentences = [
        sentence
        for line in lines
        for sentence in split_sentences(line)
        if not _CLOSING_REMARK.match(sentence)
    ]
    question_stems = _stems(split_sentences(question[-500:].strip())[-1])
    question_values = {number.value for number in find_numbers(tidy(question[-_TAIL_LENGTH:]))}
    ranked: list[tuple[float, LocatedNumber]] = []
    for place, sentence in enumerate(reversed(sentences)):
        plain = tidy(sentence)
        # "One" is too often a pronoun to count as an answer without a cue.
        numbers = [
            number
            for number in _candidates(plain)
            if not number.in_words or (number.value != 1 and place == 0) or len(plain) < 12
        ]
        if not numbers:
            continue
        bold = [
            other.value
            for span in _BOLD.findall(sentence)
            if not span.endswith(":")
            for other in find_numbers(tidy(span))
        ]
        in_bold = [number for number in numbers if [number.value] == bold]
        number = in_bold[0] if in_bold else _concluding_number(plain, numbers, question)
        concludes = bool(_CONCLUDES.match(plain))
        score = 3.0 if in_bold else 0.0
        score += 2 if concludes else 0
        score -= 2 if number.value in question_values else 0
        score += 3 * len(question_stems & _stems(plain)) / max(len(question_stems), 1)
        equals_position = _last_equals(plain)
        alternatives = (
            {other.value for other in numbers if other.start > equals_position}
            - question_values
            - {number.value}
        )
        ranked.append(
            (score, LocatedNumber(number, plain, guess=bool(alternatives and not in_bold)))
        )
        # Sentences before a calculation or a conclusion hold only intermediate values.
        if concludes or _CALCULATION.search(plain) or len(ranked) == _MAX_SENTENCES:
            break
    if not ranked:
        return None
    # A reply that opens with only the question's own numbers is working towards its answer.
    opening = {number.value for number in find_numbers(tidy(sentences[0]))}
    restates = bool(opening) and opening <= question_values and len(ranked) > 1
    has_calculation = restates or bool(_CALCULATION.search(text))
    scores = [score for score, _ in ranked]
    # After a calculation the last number is the likeliest answer. Otherwise the first is.
    if has_calculation:
        scores[0] += 2.5
    else:
        scores = [score + 0.01 * index for index, score in enumerate(scores)]
    best = ranked[scores.index(max(scores))][1]
    contenders = {
        str(candidate.number)
        for score, (_, candidate) in zip(scores, ranked, strict=True)
        if score > max(scores) - 1.5
    }
    return attrs.evolve(best, guess=best.guess or len(contenders) > 1)


def _last_equals(sentence: str) -> int:
    """Return the position of the last equals sign, or of the end of one in words, or else -1."""
    worded = (match.end() - 1 for match in _WORDED_EQUALS.finditer(sentence))
    return max(sentence.rfind("="), sentence.rfind("≈"), *worded)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS}


def _candidates(sentence: str) -> list[Number]:
    """Return a sentence's numbers, except rejected ones and those in parenthetical remarks."""
    numbers = [
        number
        for number in find_numbers(sentence)
        if not _REJECTED.search(_before(sentence, number))
    ]
    asides = [match.span() for match in _ASIDE.finditer(sentence)]
    main = [
        number for number in numbers if not any(start < number.start < end for start, end in asides)
    ]
    return main or numbers


def _before(sentence: str, number: Number) -> str:
    return sentence[max(0, number.start - 30) : number.start]


def _introduces_solution(statement: Statement, sentence: str, first: Number, text: str) -> bool:
    """Return whether "Answer:" only introduces a worked solution, as in a few-shot prompt."""
    if statement.whole or not _ANSWER_LABEL.match(text, statement.start):
        return False
    continues = statement.more or len(split_sentences(statement.text)) > 1
    wordy = len(sentence[: first.start].split()) > 1 or "=" in sentence
    return continues and wordy and not re.search(r"(?i)final\W*$", text[: statement.start][-12:])


def _restates_question(sentence: str, number: Number, question: str) -> bool:
    """Return whether the question has this number with the same noun, as in "After 3 days, ..."."""
    noun = _next_word(sentence, number)
    question = tidy(question[-_TAIL_LENGTH:])
    return bool(noun) and any(
        given.value == number.value and _next_word(question, given) == noun
        for given in find_numbers(question)
    )


def _next_word(text: str, number: Number) -> str:
    word = _WORD.match(text[number.end :][:30].lstrip())
    return word[0].lower() if word else ""


def _is_hedge(sentence: str, first: Number, second: Number) -> bool:
    """Return whether it offers two answers ("4 or 5"), not one in two forms ("1/4 or 25%")."""
    between = _HEDGE.fullmatch(sentence[first.end : second.start])
    if (
        re.fullmatch(r" ?[-\d./$]++(?:(?: ?[,;] ?|,? and | (?=[-$\d]))[-\d./$]++)+ ?", sentence)
        and first.value != second.value
    ):
        return True
    shares = [number.value / 100 if number.percent else number.value for number in (first, second)]
    unit = between[0].split()[0] if between else "or"
    two_units = unit != "or" and sentence[second.end :].strip(" .$").split()[:1] != [unit]
    return bool(between) and not two_units and abs(shares[0] - shares[1]) > abs(shares[0]) / 100


def _number_after_cue(sentence: str, numbers: list[Number], question: str) -> Number:
    """Return the number after a cue, or the result of the calculation that it starts."""
    chosen = numbers[0]
    if len(sentence[: chosen.start].split()) > 2:
        return _concluding_number(sentence, numbers, question)
    while (calculation := _SUM.match(sentence, chosen.end)) and not _REASON.search(calculation[0]):
        result = next((number for number in numbers if number.start >= calculation.end()), None)
        if result is None or (sentence[chosen.end : calculation.end()].strip() == "≈"):
            break
        # In "18 = 3 x 6" the calculation follows the answer.
        if re.match(r" ?[-+*×÷x] ?\$?\d[^=≈]*$", sentence[result.end :]):
            break
        chosen = result
    return chosen


def _concluding_number(sentence: str, numbers: list[Number], question: str) -> Number:
    """Return the number that a sentence concludes with, ignoring background numbers."""
    units = {(a or b).lower() for a, b in _ASKED_UNIT.findall(question[-120:])}
    reason = _REASON.search(sentence, numbers[0].end)
    # In "120 minutes, which is 2 hours", the clause converts the result and gives no reason.
    converts = reason and any(
        _CONVERSION.fullmatch(sentence, reason.start(), number.start)
        and _next_word(sentence, number) in units
        for number in numbers
    )
    equals = _last_equals(sentence)
    if reason and not converts and equals < reason.end():
        numbers = [number for number in numbers if number.start < reason.start()]
    numbers = [number for number in numbers if number.start > equals] or numbers
    if len(numbers) == 1:
        return numbers[0]
    question_values = {number.value for number in find_numbers(tidy(question))}

    def preference(number: Number) -> tuple[bool, bool, bool, bool, int]:
        before = _before(sentence, number).rstrip("$")
        is_background = bool(_CIRCUMSTANCE.search(before)) and not _TOTAL.search(before)
        is_result = equals >= 0 and not sentence[equals : number.start].strip("=≈ ")
        repeated = number.value in question_values and not is_result
        in_unit = _next_word(sentence, number) in units
        return not repeated, not number.in_words, not is_background, in_unit, number.start

    return max(numbers, key=preference)
