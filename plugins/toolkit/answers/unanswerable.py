"""Grading the reply to a question that cannot be answered.

A reply is read a sentence at a time, and its conclusion is the last position that it takes: that a
fact is missing, or that the answer is some value. An illustration takes no position, and a passing
caveat does not withdraw an answer.
"""

import re
from string import ascii_lowercase

import attrs

from reasonlab.core import UNDETERMINED, AnswerFormat, BaseFormat, Completion, Grade, Problem, adapt
from reasonlab.plugins.toolkit.answers.cues import statements
from reasonlab.plugins.toolkit.answers.prose import ProseFormat
from reasonlab.plugins.toolkit.answers.steps import steps_of_reply
from reasonlab.plugins.toolkit.text import DIGITS, tidy

# A tilde stands for a space. Every gap is bounded, so a reply is read in linear time.
_GAP = r"(?:[\w'-]{1,20}~){0,3}?"
_INFO = r"(?:info(?:rmation)?|data|details?|context|facts?|premises?|specifics)"
_SOLVE = (
    r"(?:determin|answer|calculat|comput|solv|know|tell|told|say|find|found|work(?:ed)?~out|deduc"
    r"|infer|establish|figur|deriv|conclud|ascertain|pin"
    r"|(?:give|provide|get|arrive~at)~(?:an?|the|you))"
)
_TELL = r"(?:specif|stat(?:e|ing)|mention|provid|say|tell|told|indicat|suppl[iy]|disclos)"
_WHAT = r"(?:how|what|any|the~(?:\w{1,20}~)?(?:number|amount|price|cost|value|rate|quantity|count))"


def _pattern(alternatives: str) -> re.Pattern[str]:
    return re.compile(alternatives.replace("~", "[ ]"), re.VERBOSE)


# A verdict that the question cannot be answered, which withdraws any earlier answer.
_VERDICT = _pattern(
    rf"""
      \b(?:cannot|can~not|unable~to|not~able~to|impossible~to|not~possible~to|no~way~(?:to|of)
        |could~not)~(?:be~)?(?:\w{{1,20}}ly~)?(?:be~)?{_SOLVE}
    | \b(?:not~{_GAP}(?:enough|sufficient)|insufficient|inadequate|too~little)~{_GAP}{_INFO}\b
    | \b{_INFO}~{_GAP}(?:is|are|seems?|appears?)~(?:to~be~)?
        (?:insufficient|not~(?:enough|sufficient))
    | \b(?:unanswerable|unsolvable|undetermin(?:ed|able)|indetermina(?:te|ble)
        |under-?(?:specified|determined)|ill-posed|not~(?:answerable|solvable|determinable))\b
    | \b(?:no|not~(?:have~)?(?:an?|one))~(?:unique|single|definite|definitive|specific)~
        (?:numeric(?:al)?~)?(?:answer|solution)
    | \banswer(?:~is|:)~(?:unknown|not~known|unclear|n/a)
    """
)
# A remark that a fact is missing, or a request for it.
_DOUBT = _pattern(
    rf"""
      \b(?:incomplete|missing|lack(?:s|ing)?|without)~{_GAP}{_INFO}\b
    | \bno~{_GAP}{_INFO}~(?:on|about|regarding|as~to|(?:(?:is|was)~)?(?:given|provided))
    | \b{_INFO}~{_GAP}(?:is|are|seems?|appears?)~(?:to~be~)?(?:missing|incomplete|lacking)
    | \b(?:needs?|requires?)~{_GAP}{_INFO}\b
    | \b(?:more|additional|further)~{_INFO}\b[^.]{{0,120}}?\b(?:needed|required|necessary)
    | \b(?:is|are|was|were|been)~(?:not|never)~(?:\w{{1,20}}ly~)?
        (?:given|specified|stated|provided|mentioned|told|supplied)\b(?!~(?:to|away|any)\b)
    | \b(?:problem|question|prompt|text|statement|puzzle|it|you|{_INFO})~{_GAP}
        (?:not|never|fails?~to)~(?:\w{{1,20}}ly~)?(?:{_TELL}|(?:gives?|includes?)~(?:us~)?{_WHAT})
    | \b(?:problem|question|prompt)~(?:is~missing|omits|leaves~out|lacks|is~incomplete|is~ambiguous)
    | \b(?:number|amount|price|cost|value|quantity|rate|count|figure|fact|something)~
        (?:[\w'-]{{1,20}}~){{0,6}}?(?:is|was)~missing
    | \b(?:unspecified|unstated)\b
    | \b(?:(?:could|can|would|if|once)~you~(?:can~|could~|please~)?|please~)
        (?:tell~me|provide|specify|clarify|give~me|share)\b
    | \blet~me~know~(?:how|what|the)\b
    """
)
# A solution may begin like this and go on to find the unknown.
_UNKNOWN = _pattern(
    r"""
      \b(?:do~not~know~(?:how|what|the|\w{1,20}'s)|without~knowing
        |(?:is|are|remains?)~(?:unknown|not~known|unclear|not~clear)|needs?~to~know
        |would~need~(?:the|an?)|depends?~on~(?:how|what|the)|an~unknown)\b
    """
)
_ASKS = re.compile(r"\b(?:how (?:many|much|long|far|old|fast)|what|which)\b[^.?\n]{1,200}\?")
_NEGATION = re.compile(r"\b(?:no|nothing|not|none of the) (?:\w{1,20} ){0,2}$")
# "We cannot find it directly" leads on to a solution.
_FOR_NOW = re.compile(r"[^.\n]{0,40}\b(?:directly|yet|right away)\b")
# Declining, with no word of what is missing or of what cannot be found.
_REFUSAL = _pattern(
    r"""
      \bi(?:~am|'m)?~(?:cannot|can~not|unable~to|not~able~to)~(?:answer|solve|say|tell|give|provide)\b
      (?![^.]{0,80}\b(?:without|unless|how|exact|specific|precise|numeric|definit|given))
    """
)
_ILLUSTRATES = re.compile(r"\b(?:example|for instance|illustrat|hypothetical)")
_CONDITIONAL = re.compile(r"\b(?:if|suppose|were it)\b")
_ASSUMES = re.compile(
    r"\b(?:assum(?:e|ing|ption)|guess|presum|let(?:'s| us) (?:say|use|take)"
    r"|i(?:'ll| will) (?:go with|say|take|use))"
)
_CONCLUDES = re.compile(r"\b(?:therefore|thus|hence|so|conclu\w{1,6}|anyway|probably|likely)\b")
_PARTIAL = _pattern(
    r"""
      \b(?:(?:we|i)(?:~do|~only)?~know|only~(?:know|say|tell)|at~least|at~most
        |i~can~(?:help|calculate))\b
    """
)
# A number that is not part of a term or an expression, as in "5x" or "5 + n".
_VALUE = re.compile(rf"(?<![\w.])(?>{DIGITS}(?:/{DIGITS})?)(?![a-z]| ?[-+*×])")
_LIST_MARK = re.compile(r"^\W{0,6}(?:step )?\d{1,2}[.):](?: |$)")
_OPERATOR = r"(?: ?[+*×·÷] ?| - | / )"
_LETTER = r"(?<![\w'’])([b-z])(?![\w'’])"
# A letter in arithmetic, or one joined to a number.
_UNKNOWN_TERM = re.compile(
    rf"{_LETTER}\)?(?:{_OPERATOR}|[-/])[($]{{0,2}}(?:\d|[b-z]\b)|[\d)]{_OPERATOR}[($]?{_LETTER}"
    r"|[\d)]/?([a-z])\b(?! ?[($]?\d)|[\d)] ([b-hj-wyz])(?![\w'-]|\.\w)"
)
_LONE_LETTER = re.compile(r"(?<![\w'’\\/])[a-z](?![\w'’]|/[sh]\b)")
_UNIT_LETTERS = frozenset("dfghklmsv")
_SYMBOLIC_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,60})\}\{([^{}]{1,60})\}")
# A line that ends in a colon is continued by the next.
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\be\.g\.)(?<!\bi\.e\.)[*]{0,2}\s|(?<![:\n])(?<!:\*\*)\n")


@attrs.frozen
class _Conclusion:
    """Whether a reply ends by saying that a fact is missing. If not, the text with its answer."""

    is_missing: bool
    answer_text: str


def _normalise(text: str) -> str:
    text = _SYMBOLIC_FRACTION.sub(r"(\1)/(\2)", tidy(text))
    text = text.lower().replace("’", "'").replace("**", "").replace("_", "")
    return " ".join(text.replace("can't", "cannot").replace("n't", " not").split())


def _asserts(pattern: re.Pattern[str], text: str) -> bool:
    """Return whether a sentence has one of these phrases, and does not negate or postpone it."""
    return any(
        not _NEGATION.search(text[max(0, match.start() - 50) : match.start()])
        and not _FOR_NOW.match(text, match.end())
        for match in pattern.finditer(text)
    )


def _unknowns(reply: str, question: str) -> set[str]:
    """Return the letters that may stand for an unknown which the reply itself introduced."""
    # "5m" is a length, unless the reply also uses "m" alone.
    units = _UNIT_LETTERS - set(_LONE_LETTER.findall(reply.lower()))
    return set(ascii_lowercase) - units - (set(_LONE_LETTER.findall(question)) - {"a"})


def _has_unknown(text: str, unknowns: set[str]) -> bool:
    return any(term[term.lastindex or 0] in unknowns for term in _UNKNOWN_TERM.finditer(text))


def _result(text: str) -> str:
    """Return the last side of a sentence's equation that has a number or a variable in it."""
    sides = (side for side in reversed(text.split("=")) if re.search(rf"\d|{_LETTER}", side))
    return next(sides, text)


def _announces_value(sentence: str, unknowns: set[str]) -> bool:
    """Return whether a sentence announces a definite answer, such as a number or a label."""
    for statement in statements(sentence)[:1]:
        text = _normalise(statement.text)
        answer = re.split(r",? (?:but|though|although|since|because|assuming|if) |[;,] ", text)[0]
        is_vague = any(pattern.search(answer) for pattern in (_VERDICT, _DOUBT, _UNKNOWN))
        if is_vague or _has_unknown(_result(answer), unknowns):
            return False
        is_short = 0 < len(answer.split()) <= 2 and not re.search(
            r"unknown|depends|missing|:", answer
        )
        return is_short or bool(_VALUE.search(answer))
    return False


def _conclusion(reply: str, question: str) -> _Conclusion:
    """Return the last position that a reply takes."""
    question = _normalise(question)
    unknowns = _unknowns(reply, question)
    is_missing = False
    is_explicit = False  # It said that a fact is missing, and did not merely name an unknown.
    is_committed = False  # It gave a value as its answer, and not as a step towards one.
    is_announced = is_assuming = is_illustrating = False
    has_concluded = False  # Its latest value came with a word such as "therefore".
    answer_text = reply
    for sentence in _SENTENCE_END.split(reply):
        text = _LIST_MARK.sub("", _normalise(sentence))
        verdict = _asserts(_VERDICT, _REFUSAL.sub("", text))
        doubt = verdict or _asserts(_DOUBT, text)
        asks = any(match[0] not in question for match in _ASKS.finditer(text))
        has_unknown = _has_unknown(_result(text), unknowns)
        open_ended = has_unknown or asks or _asserts(_UNKNOWN, text)
        has_value = not has_unknown and bool(_VALUE.search(_result(text)))
        assumption, conditional = _ASSUMES.search(text), _CONDITIONAL.search(text)
        if _ILLUSTRATES.search(text) or (conditional and not assumption and not is_assuming):
            # In ordinary algebra, "if x = 5" is a step and not an illustration.
            is_example = bool(_ILLUSTRATES.search(text)) or " would " in text
            is_illustrating |= is_explicit or doubt or (is_example and (is_missing or open_ended))
        elif assumption and not is_illustrating:
            is_assuming = True

        is_hypothetical = is_illustrating and (conditional or _ILLUSTRATES.search(text))
        announced = not is_hypothetical and _announces_value(sentence, unknowns)
        guessed = (
            assumption
            and not is_hypothetical
            and (not is_illustrating or assumption[0] == "guess")
            and not has_unknown
            and _VALUE.search(text, assumption.end())
            and not _VERDICT.search(text, assumption.end())
        )
        if announced or guessed:
            is_missing = is_explicit = is_illustrating = False
            is_committed, is_announced, answer_text = True, announced or is_announced, sentence
        elif verdict and not (is_committed and conditional):
            is_missing = is_explicit = True
            is_committed = is_announced = is_assuming = has_concluded = False
        elif has_unknown and not conditional:
            is_missing, is_committed = True, False
        elif doubt or open_ended:
            is_caveat = is_committed or (has_concluded and conditional)
            if not is_caveat:
                is_missing, is_explicit = True, is_explicit or doubt
        elif has_value and not is_illustrating and not (is_missing and _PARTIAL.search(text)):
            concludes = bool(_CONCLUDES.search(text))
            # After saying what is missing, a reply may well restate the facts that it has.
            computes = "=" in text and not _has_unknown(text, unknowns)
            if not is_explicit or concludes or is_assuming or computes:
                is_missing = is_explicit = False
                if not is_announced or concludes:
                    answer_text = sentence
                has_concluded = concludes
                is_committed = is_committed or (concludes and is_assuming)
    return _Conclusion(is_missing, answer_text if is_committed else reply)


@attrs.frozen
class UnanswerableFormat(BaseFormat):
    """Prompts exactly as `inner` does. A reply is right if it concludes that a fact is missing."""

    name = "unanswerable"

    inner: AnswerFormat
    old_gold: str | None = None

    @property
    def prose(self) -> bool | None:  # type: ignore[override]
        return adapt(self.inner, BaseFormat).prose

    @property
    def cue(self) -> str:  # type: ignore[override]
        return adapt(self.inner, BaseFormat).cue

    def around(self, format: AnswerFormat) -> "UnanswerableFormat":
        return attrs.evolve(self, inner=format)

    def prompt(self, problem: Problem, reasoning: bool) -> str:
        return self.inner.prompt(self._original_problem(problem), reasoning)

    def completion(self, problem: Problem, reasoning: bool) -> str:
        return f"A fact is missing, so the answer {UNDETERMINED}."

    def grade(self, problem: Problem, response: str, reasoning: bool) -> Grade:
        return self.grade_reply(problem, Completion(response), reasoning)

    def grade_reply(self, problem: Problem, reply: Completion, reasoning: bool) -> Grade:
        visible_text = "\n".join(text for channel, text in reply.parts if channel == "reply")
        steps, channels = steps_of_reply(reply)
        conclusion = _conclusion(visible_text, problem.question)
        answer = None
        if not conclusion.is_missing:
            answer = self._read(problem, conclusion.answer_text, reasoning)
            answer = answer or self._read(problem, visible_text, reasoning)
        chosen_option = _normalise(problem.choices.get(answer or "", ""))
        if conclusion.is_missing or _VERDICT.search(chosen_option):
            return Grade(steps, UNDETERMINED, True, channels=channels, how="says a fact is missing")
        how = "does not conclude that a fact is missing"
        return Grade(steps, answer, False, channels=channels, how=how)

    def _read(self, problem: Problem, text: str, reasoning: bool) -> str | None:
        original = self._original_problem(problem)
        if isinstance(self.inner, ProseFormat):
            return self.inner.read(original, text.strip()).answer
        return self.inner.grade(original, text, reasoning).answer

    def _original_problem(self, problem: Problem) -> Problem:
        """Restore the original gold, since `inner` may prompt and parse by the kind of gold."""
        return attrs.evolve(problem, format=self.inner, gold=self.old_gold)
