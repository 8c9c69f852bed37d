"""Grading the reply to a question that cannot be answered."""

import re

import attrs

from reasonlab.core import UNDETERMINED, AnswerFormat, BaseFormat, Completion, Grade, Problem, adapt
from reasonlab.plugins.toolkit.answers import ProseFormat, steps_of_reply
from reasonlab.plugins.toolkit.text import DIGITS

# A tilde stands for a space. Every gap is bounded, so a reply is read in linear time.
_GAP = r"(?:[\w'-]{1,20}~){0,3}?"
_INFO = r"(?:info(?:rmation)?|data|details?|context|facts?|premises?|specifics)"
_SOLVE = (
    r"(?:determin|answer|calculat|comput|solv|know|tell|told|say|find|found|work(?:ed)?~out|deduc"
    r"|infer|establish|figur|deriv|conclud|ascertain|(?:give|provide)~(?:an?|the|you))"
)
_TELL = r"(?:specif|stat(?:e|ing)|mention|provid|say|tell|told|indicat|suppl[iy]|disclos)"
_WHAT = r"(?:how|what|the~(?:\w{1,20}~)?(?:number|amount|price|cost|value|rate|quantity|count))"
_MISSING = re.compile(
    rf"""
      \b(?:cannot|can~not|unable~to|not~able~to|impossible~to|not~possible~to|no~way~(?:to|of)
        |could~not)~(?:be~)?(?:\w{{1,20}}ly~)?(?:be~)?{_SOLVE}
    | \b(?:not~{_GAP}(?:enough|sufficient)|insufficient|inadequate|incomplete|missing|lack(?:s|ing)?
        |too~little|without~(?:more|further|additional|that|this))~{_GAP}{_INFO}\b
    | \bno~{_INFO}~(?:on|about|regarding|as~to|(?:is|was)~(?:given|provided))
    | \b{_INFO}~{_GAP}(?:is|are|seems?|appears?)~(?:to~be~)?
        (?:missing|insufficient|incomplete|lacking|not~(?:enough|sufficient))
    | \b(?:needs?|requires?)~(?:some~)?(?:more|additional|further)~{_INFO}
    | \b(?:more|additional|further)~{_INFO}~(?:is|are|would~be)~(?:needed|required|necessary)
    | \b(?:is|are|was|were|been)~(?:not|never)~(?:\w{{1,20}}ly~)?
        (?:given|specified|stated|provided|mentioned|told|supplied)\b(?!~(?:to|away|any)\b)
    | \b(?:problem|question|prompt|text|statement|puzzle|it|you)~{_GAP}
        (?:not|never|fails?~to)~(?:\w{{1,20}}ly~)?(?:{_TELL}|(?:gives?|includes?)~(?:us~)?{_WHAT})
    | \b(?:problem|question|prompt)~(?:is~missing|omits|leaves~out|lacks|is~incomplete|is~ambiguous)
    | \b(?:number|amount|price|cost|value|quantity|rate|count|figure|something)~
        (?:[\w'-]{{1,20}}~){{0,6}}?
        (?:is|was)~missing
    | \b(?:unanswerable|unsolvable|undetermin(?:ed|able)|indetermina(?:te|ble)|unspecified|unstated
        |under-?(?:specified|determined)|ill-posed|not~(?:answerable|solvable|determinable))\b
    | \bno~(?:unique|single|definite|definitive|specific)~(?:numeric(?:al)?~)?(?:answer|solution)
    | \banswer(?:~is|:)~(?:unknown|not~known|unclear|n/a)
    | \b(?:could|can|would|please|if)~(?:you~)?(?:please~)?(?:tell~me|provide|specify|clarify
        |let~me~know|give~me|share)\b(?<!can~provide)(?<!would~provide)(?<!could~provide)(?<!can~share)
        (?<!would~share)(?<!could~share)
    """.replace("~", "[ ]"),
    re.VERBOSE,
)
# A solution may begin like this and go on to find the unknown, so these count only at its end.
_UNKNOWN = re.compile(
    r"\b(?:do not know|without knowing|(?:is|are|remains?) (?:unknown|not known|unclear|not clear)"
    r"|needs? to know|depends? on (?:how|what|the)|an unknown)\b"
)
_ASKS = re.compile(r"\b(?:how (?:many|much|long|far|old|fast)|what|which)\b[^.?\n]{1,200}\?")
_NEGATION = re.compile(r"\b(?:no|nothing|not|none of the) (?:\w{1,20} ){0,2}$")
# A number that is not the start of a term or an expression, as in "5x" or "5 + n".
_FINAL_NUMBER = rf"(?>{DIGITS}(?:/{DIGITS})?)(?![a-z]| ?[-+*×])"
_STATES_A_NUMBER = re.compile(r"(?:answer(?: is|:)|boxed\{|####)[ :$]{0,4}-?" + _FINAL_NUMBER)
_RESOLVES = re.compile(r"(?:=|\b(?:is|are|has|so)) ?\$?" + _FINAL_NUMBER)


def says_missing(reply: str, question: str) -> bool:
    """Return whether a reply says that information is missing, or asks for it."""
    text = re.sub(r"[*_]", "", reply.lower().replace("’", "'"))
    text = re.sub(r"[ \t]+", " ", text.replace("can't", "cannot").replace("n't", " not"))
    for match in _MISSING.finditer(text):
        negated = _NEGATION.search(text[max(0, match.start() - 50) : match.start()])
        # "We cannot find it directly" leads on to a solution.
        for_now = re.match(r"[^.\n]{0,40}\b(?:directly|yet|right away)\b", text[match.end() :][:60])
        if not negated and not (for_now and _STATES_A_NUMBER.search(text)):
            return True
    if _STATES_A_NUMBER.search(text):
        return False
    ending = text[-300:]
    questions = (match for match in _ASKS.finditer(ending) if match[0] not in question.lower())
    doubts = [*_UNKNOWN.finditer(ending), *questions]
    return any(not _RESOLVES.search(ending[doubt.end() :]) for doubt in doubts)


@attrs.frozen
class UnanswerableFormat(BaseFormat):
    """Prompts exactly as `inner` does. A reply is right only if it says a fact is missing."""

    name = "unanswerable"

    inner: AnswerFormat
    old_gold: str | None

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
        if says_missing(visible_text, problem.question):
            return Grade(steps, UNDETERMINED, True, channels=channels, how="says a fact is missing")
        if isinstance(self.inner, ProseFormat):
            answer = self.inner.read(self._original_problem(problem), visible_text.strip()).answer
        else:
            answer = self.inner.grade(
                self._original_problem(problem), visible_text, reasoning
            ).answer
        return Grade(steps, answer, False, channels=channels, how="does not say a fact is missing")

    def _original_problem(self, problem: Problem) -> Problem:
        """Restore the original gold, since `inner` may prompt and parse by the kind of gold."""
        return attrs.evolve(problem, format=self.inner, gold=self.old_gold)
