"""Telling whether a reply commits to one answer.

A run's grader looks for the answer that a reply most likely means. A reward must be stricter, or
training would teach a model to offer several and let the grader choose. The rules here do not
depend on which answer is right.
"""

import re

from reasonlab.core.api.bases import BaseFormat, adapt
from reasonlab.core.api.problems import UNDETERMINED, Grade, Problem
from reasonlab.core.api.thinking import spoken
from reasonlab.plugins.toolkit.answers import (
    Answer,
    ChoiceFormat,
    MathFormat,
    NumberFormat,
    ProseFormat,
    UnanswerableFormat,
    WordFormat,
    statements,
    truth_of,
)
from reasonlab.plugins.toolkit.text import DIGITS, find_numbers, split_sentences, tidy

_MAX_STATEMENTS = 50
"""`statements` finds no more than this, so a reply with as many may hide another answer."""
_MAX_BARE_WORDS = 6
"""A sentence as short as this that mentions a value is taken to offer it."""
_TRUTH_WORDS = ("yes", "no", "true", "false")
_CALCULATION = re.compile(
    rf"(?<![\d.]){DIGITS}(?:[ )]{{0,3}}[-+*/×÷x][ ($]{{0,3}}{DIGITS}){{1,20}}"
    rf"[ )]{{0,3}}= ?[-$]?{DIGITS}"
)
# Anywhere in a reply, these make its answer a guess.
_DOUBT = re.compile(
    r"\b(?:(?:cannot|can't|can not|impossible to|unable to) (?:be )?(?:determin|answer)"
    r"(?!\w{0,3} (?:\w{1,20} ){0,3}(?:directly|yet)\b)"
    r"|(?:not enough|insufficient|missing) information|(?:fact|information) is missing"
    r"|not sure|unsure|(?:i|i'll|i'd|i will|i would|to|my|best|just a) guess)",
    re.IGNORECASE,
)
# These do so only from the answer's own sentence on, since working may consider and reject.
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|guess|alternatively|otherwise|either"
    r"|(?:might|could|may) (?:also )?be)\b|\bor\W{1,4}\d|\d\W{1,4}or\b"
    r"|\bor\W{1,4}(?:boxed|answer>)",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(r"\b(?:or|but|though|although|however|if)\b", re.IGNORECASE)
_SUPPOSITION = re.compile(r"\b(?:if|suppos\w+|assum\w+|example|instance)\b", re.IGNORECASE)
_LIST_MARK = re.compile(r"^\W{0,6}(?:Step )?\d{1,2}[.):]\W{0,3} (?=\S)")
_QUANTITY = re.compile(
    rf"(?<![\d.])({DIGITS})[ -](?!(?:and|or|is|are)\b)([a-z]{{2,3}})", re.IGNORECASE
)
_WITHIN_CLAUSE = re.compile(r"\b(?!(?:and|or|also|then|not|is|be)\b)[a-z]{1,20} \$?$")
_PLAIN_ANSWER = re.compile(rf"The answer is (?:{DIGITS}|[A-Z])\.?")
# "A" and "I" are ordinary words before most others.
_LABEL = re.compile(r"\b(?![AI](?: (?!(?:or|and|is)\b)[a-z]|['’]))[A-Z]\b")


class _Unread(ProseFormat):
    """Finds no answer, which saves time where only an abstention is looked for."""

    name = "unread"

    def read(self, problem: Problem, said: str) -> Answer:
        return Answer(None, None)


_ABSTENTION = UnanswerableFormat(_Unread())
_ANY_PROBLEM = Problem(id="", segments=(), format=_ABSTENTION, gold=UNDETERMINED)


def commits(problem: Problem, response: str, grade: Grade) -> bool:
    """Return whether a response, which got this grade, gives one answer and stands by it."""
    if grade.answer is None or grade.guess:
        return False
    if isinstance(problem.format, UnanswerableFormat):
        return grade.answer == UNDETERMINED and _only_abstains(problem, spoken(response))
    if not isinstance(problem.format, ProseFormat):
        cue = adapt(problem.format, BaseFormat).cue
        return not cue or response.count(cue) <= 1
    reply = spoken(response).replace("’", "'")
    stated = statements(reply)
    if len(stated) >= _MAX_STATEMENTS or _DOUBT.search(reply):
        return False
    start = stated[0].start if stated else _start_of_conclusion(problem, reply)
    sentence_start = max(reply.rfind(end, 0, start) + 1 for end in (". ", "? ", "! ", "\n"))
    ending = reply[sentence_start:]
    if _hedges(problem, ending if stated else reply):
        return False
    # An expression in an unknown reads as an abstention, but may be what a problem asks for.
    if not isinstance(problem.format, MathFormat) and any(map(_abstains, _sentences(ending))):
        return False
    if not stated and _repeats_with_another_number(reply, reply[start:]):
        return False
    answers = _stated_answers(reply) if len(stated) > 1 else []
    if not _has_candidates(problem):
        return _agree(problem, answers, grade) and _offers_nothing_more(
            problem, reply[start:], grade
        )
    answers = [answer for answer in answers if _mentions(problem, answer)]
    offering = _without_calculations("\n".join([*answers, reply[start:]]))
    if len(offered := _mentions(problem, offering)) > 1:
        offered = _mentions(problem, _without_background(offering, problem.question, grade))
    return len(offered) <= 1 and _agree(problem, answers, grade)


def _sentences(text: str) -> list[str]:
    lines = filter(str.strip, text.splitlines())
    return [sentence for line in lines for sentence in split_sentences(line) if sentence]


def _without_calculations(text: str) -> str:
    return _CALCULATION.sub(" ", tidy(text)) if "=" in text else text


def _without_background(text: str, question: str, grade: Grade) -> str:
    """Remove the question's own quantities from a sentence such as "She has 20 after 5 days"."""
    given = set(_QUANTITY.findall(question))

    def kept(quantity: re.Match[str]) -> str:
        before = text[max(0, quantity.start() - 30) : quantity.start()]
        is_background = quantity.groups() in given and _WITHIN_CLAUSE.search(before)
        return quantity[2] if is_background and quantity[1] != grade.answer else quantity[0]

    return _QUANTITY.sub(kept, text)


def _possible_words(problem: Problem) -> tuple[str, ...]:
    if isinstance(problem.format, WordFormat):
        return problem.format.words
    is_yes_or_no = problem.format.name == "text" and truth_of(problem.gold or "") is not None
    return _TRUTH_WORDS if is_yes_or_no else ()


def _has_candidates(problem: Problem) -> bool:
    """Return whether `_mentions` finds every answer that a text could be offering."""
    if isinstance(problem.format, ChoiceFormat):
        return "," not in (problem.gold or "")
    return isinstance(problem.format, NumberFormat) or bool(_possible_words(problem))


def _mentions(problem: Problem, text: str) -> set[object]:
    """Return the possible answers that a text mentions: options, words, or else numbers."""
    if problem.choices:
        labels = set(_LABEL.findall(text)) & problem.choices.keys()
        return {*labels, *(key for key, option in problem.choices.items() if _has(text, option))}
    if words := _possible_words(problem):
        found = (word for word in words if _has(text, word))
        return {word if truth_of(word) is None else truth_of(word) for word in found}
    return _numbers(text)


def _has(text: str, phrase: str) -> bool:
    pattern = rf"(?<![\w.]){re.escape(phrase)}(?!\w|\.\d)"
    return phrase.lower() in text.lower() and bool(re.search(pattern, text, re.IGNORECASE))


def _numbers(text: str) -> set[object]:
    # "One" is too often a pronoun.
    numbers = find_numbers(tidy(text))
    return {number.value for number in numbers if not (number.in_words and number.value == 1)}


def _hedges(problem: Problem, text: str) -> bool:
    golds = " ".join([*problem.golds, *problem.choices.values()]).lower()
    return any(hedge[0].lower() not in golds for hedge in _HEDGE.finditer(text))


def _abstains(sentence: str) -> bool:
    """Return whether a sentence, taken alone, says that a fact is missing."""
    if _PLAIN_ANSWER.fullmatch(sentence):
        return False  # This is the usual sentence, and the grader is slow.
    return bool(_ABSTENTION.grade(_ANY_PROBLEM, sentence, True).correct)


def _start_of_conclusion(problem: Problem, reply: str) -> int:
    """Return where the last sentence that mentions a possible answer starts."""
    sentences = reversed(_sentences(reply))
    last = next((sentence for sentence in sentences if _mentions(problem, sentence)), reply)
    return max(reply.rfind(last), 0)


def _repeats_with_another_number(reply: str, conclusion: str) -> bool:
    """Return whether the conclusion is the last of a series, as in "So 35. So 36. So 37."."""
    last = _sentences(conclusion)[0].strip(" .")
    shape = re.sub(DIGITS, "#", last)
    others = {sentence.strip(" .") for sentence in _sentences(reply)} - {last}
    return any(re.sub(DIGITS, "#", other) == shape for other in others)


def _stated_answers(reply: str) -> list[str]:
    """Return each answer that a reply announces, as a reply of its own."""
    answers = []
    for statement in statements(reply):
        text = statement.text
        if inner := statements(text):
            text = text[: inner[-1].start]
        if not any(map(str.isalnum, text)):
            continue
        announced = _sentences(f"The answer is {text}")[0]
        answers.append(f"\\boxed{{{text}}}" if statement.whole else announced)
    return list(dict.fromkeys(answers))


def _agree(problem: Problem, answers: list[str], grade: Grade) -> bool:
    """Return whether each of these is the graded answer, though perhaps in another form."""
    grades = (problem.format.grade(problem, answer, True) for answer in answers)
    return all(
        other.answer == grade.answer or (other.correct and grade.correct) for other in grades
    )


def _offers_nothing_more(problem: Problem, ending: str, grade: Grade) -> bool:
    """Check the end of a reply whose answer is text, an expression, a date or several labels."""
    # The grader passes a text that only contains the gold, as a list of guesses would.
    if grade.correct and grade.metrics.get("exact_match") == 0:
        return False
    answer, *later = _sentences(ending) or [""]
    rest = _without_calculations("\n".join(later))
    alternative = answer if " or " not in f"{problem.gold} {grade.answer}" else ""
    if re.search(r"\bor\b", f"{alternative}\n{rest}", re.IGNORECASE):
        return False
    return _mentions(problem, rest) <= _mentions(problem, answer)


def _only_abstains(problem: Problem, reply: str) -> bool:
    """Return whether a reply which concludes that a fact is missing offers no value as well."""
    if len(stated := statements(reply)) >= _MAX_STATEMENTS:
        return False
    if stated and not all(map(_abstains, _stated_answers(reply))):
        return False
    if not _mentions(problem, reply):
        return True
    sentences = _sentences(reply)
    if any(_HEDGE.search(sentence) and _mentions(problem, sentence) for sentence in sentences):
        return False
    abstaining = [at for at, sentence in enumerate(sentences) if _abstains(sentence)] or [0]
    # A reply may work out what it can before it concludes, and may cite what it knows after.
    known = _numbers("\n".join([problem.question, *sentences[: abstaining[-1]]]))
    given = _numbers(problem.question)
    for at in range(abstaining[0], len(sentences)):
        sentence = _LIST_MARK.sub("", sentences[at])
        if not (mentioned := _mentions(problem, sentence)):
            continue
        words = sentence.split()
        is_alternative = _ALTERNATIVE.search(sentence) and _mentions(problem, " ".join(words[-2:]))
        is_supposed = _SUPPOSITION.search(sentence) and not mentioned <= given
        is_bare = len(words) <= _MAX_BARE_WORDS and not re.search("[=:]", sentence)
        is_new = at > abstaining[-1] and not mentioned <= known
        if is_alternative or is_supposed or is_new or (is_bare and at not in abstaining):
            return False
    return True
