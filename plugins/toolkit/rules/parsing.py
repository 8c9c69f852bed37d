"""What the rules need to know about a trace. Each part is computed on first use."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import attrs

from reasonlab.core import Channel, Trace
from reasonlab.plugins.toolkit.backtracking import thinks_aloud
from reasonlab.plugins.toolkit.data import timeline
from reasonlab.plugins.toolkit.formulas import Statement, find_statements
from reasonlab.plugins.toolkit.graph import Node, Reading, read
from reasonlab.plugins.toolkit.rules.domain import (
    asks_for_a_number,
    gives_enough_numbers,
    needs_outside_constants,
)
from reasonlab.plugins.toolkit.text import DIGITS, WORD_VALUES, numeral_value

_MAX_STEP_LENGTH = 100_000
_CALL = re.compile(
    r"\s*(?:Action(?: Input)?:|<tool_call>|<function_calls?>|```(?:python|py|js|javascript)\b)"
)
_RESULT = re.compile(
    r"\s*(?:Observation:|(?:Program |Code )?Output:|Tool (?:result|output):|<output>|```output"
    r"|<tool_(?:response|result)>)",
    re.IGNORECASE,
)
_FENCED = re.compile(r"```(?!math|latex)([a-z]*)\n?(.*?)(?:```|\Z)", re.DOTALL)
_MAY_BE_NOTATION = re.compile(r"[\\^(=<>+]|\$(?![\d.,]+[ .,?])|-(?<=[xyzn ]-)")
_NOTATION = re.compile(
    r"\\(?!text|\$|%)[A-Za-z]|[A-Za-z)] ?\^|\$[^$\s]{0,20}[A-Za-z][^$\s]{0,20}\$|\$[a-z] ?[-+=<>]"
    r"|\b\d+[xyzn]\b ?[-+=<>]|\b[xyzn] ?[(=<>]|\d ?\^ ?\d"
)
# Each branch starts with a literal, which lets a search skip most of a text.
_BEYOND_ARITHMETIC = re.compile(
    r"[\^√²³≡≤≥]|\\(?:d?binom|choose|pmod|equiv|lfloor|sin|cos|tan|[lg]eq?\b|pi\b)"
    r"|!(?<=\d!)(?! [A-Z]|$)|[<>](?<!<<)(?<!>>)=? ?-?\d|\((?<=[CP]\()\d"
)
_FUNCTION_WORDS = ("sqrt", " mod ", "modulo", "(mod ", "gcd", "lcm", "log(", "log_", "\\log")
_MODULUS = re.compile(rf"(?:mod(?:ulo)?|divided by)[\s${{(\\]{{0,4}}({DIGITS})")
_MAX_MODULUS = 10**10
_IN_MODULI = re.compile(r"mod(?:ulo)?\b|remainder")
_LAST_DIGITS = re.compile(r"(?:units|ones|last|tens)(?: \w+)? digit")
_BASE_NAMES = "|".join(word for word, value in WORD_VALUES.items() if value not in (0, 1, 10))
OTHER_BASE = re.compile(
    rf"\bbase[- ](?:\$?\d|\$?[a-z]\b|{_BASE_NAMES})"
    r"|binary|hexadecimal|octal|\d_\{?\d"
)
_LAST_SIDE = re.compile(r"(?:^|[=\n])([-+*/×÷·^()., \d]+)$")
_ENGLISH = frozenset(
    "the is of and how what are many to if for has was which that it with so".split()
)
# Common words of German, French, Spanish, Portuguese, Italian, Dutch and Indonesian.
_FOREIGN = frozenset(
    "der das ein eine und ist wie viele kostet wir le les un une et est combien avec pour el los "
    "las una es con por que em um uma quantos il di che sono quanti het een hoeveel zijn dan yang "
    "berapa adalah de la".split()
)
_DECIMAL_COMMA = re.compile(r"(?<![\d,])\d+,(?:\d\d?|\d{4,})(?![\d,])|\b0,\d")
_POINTED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[. \u00a0\u202f]\d{3})+(?!\d|\.\d)")
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {0x3000: " "}
# These marks carry their own space, or the numbers on either side would become one.
_FULL_WIDTH |= str.maketrans({"，": ", ", "、": ", ", "。": ". ", "！": ". ", "।": ". ", "॥": ". "})
_JAPANESE_THOUSANDS = re.compile(r"(?<=\d)，(?=\d{3}(?!\d))")
_KANA = re.compile(r"[\u3041-\u30fa]")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# The Cyrillic letter and the Japanese long vowel mark that are typed for "x" and "-".
_LOOKALIKE_SIGN = re.compile(r"(?<=\d) ?([хー]) ?(?=\d)")
_CODE = re.compile(r"```(?!output|te?xt|plain)[a-z]+|<code>|```\n.*\(")
_WRITTEN_SUM = re.compile(r"\d[ )]{0,3}[-+*/×÷x] ?[($]{0,3}\d[\d.,]{0,30}[ )]{0,3}= ?-?\$?\d")
_CALCULATOR_CALL = re.compile(
    r"""(?:\b(?:calc\w*|print)[(\[]|Input:|"expression":) ?"?([-+*/(). \d]{3,200}?)"?[)\]}]?"""
    r"\s*(?:```)?\s*$",
    re.IGNORECASE,
)
_ONE_NUMBER = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:```|</\w+>)?\s*")


def _goes_beyond_arithmetic(text: str) -> bool:
    return any(word in text for word in _FUNCTION_WORDS) or bool(_BEYOND_ARITHMETIC.search(text))


def _with_ascii_numbers(text: str) -> str:
    """Return text with its digits, signs and full-width punctuation in ASCII."""
    if text.isascii():
        return text
    if _KANA.search(text):
        text = _JAPANESE_THOUSANDS.sub(",", text)
    text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_FULL_WIDTH))
    return _LOOKALIKE_SIGN.sub(lambda sign: " * " if sign[1] == "х" else " - ", text)


def _written_sums(text: str, is_code: bool = False) -> str:
    """Return the lines that state a calculation and its result. Code may divide integers."""
    lines = (line for line in text.splitlines() if not (is_code and "/" in line))
    return "\n".join(filter(_WRITTEN_SUM.search, lines))


def _without_code(step: str) -> str:
    """Return a step with each fenced block reduced to the calculations that it states."""

    def reduced(block: re.Match[str]) -> str:
        sums = _written_sums(block[2], is_code=bool(_CODE.match(block[0])))
        return f"\n{sums}\n" if sums else "\n"

    return _FENCED.sub(reduced, step) if "```" in step else step


@attrs.frozen(slots=False)
class Parsed:
    """A trace as the rules see it."""

    trace: Trace

    @cached_property
    def channels(self) -> Sequence[Channel]:
        """The channel of each step, including tool calls and results that are written as text.

        Text that is headed like a result is one only if a call or a program comes before it.
        """
        channels = list(self.trace.channels)
        for at, step in enumerate(self.trace.steps):
            if channels[at] not in ("reply", "thinking"):
                continue
            if _RESULT.match(step) and at > self._first_call:
                channels[at] = "tool_result"
            elif _CALL.match(step):
                channels[at] = "tool_call"
        return channels

    @cached_property
    def _first_call(self) -> int:
        """The first step that calls a tool or holds a program, or else the number of steps."""
        steps = zip(self.trace.steps, self.trace.channels, strict=True)
        calls = (
            at
            for at, (step, channel) in enumerate(steps)
            if channel == "tool_call"
            or any(map(_CALL.match, step.splitlines()))
            or _CODE.search(step)
        )
        return next(calls, len(self.trace.steps))

    @cached_property
    def results(self) -> dict[int, str]:
        """What tools and programs returned, by step."""
        results = {}
        for at, step in enumerate(self.trace.steps):
            if self.channels[at] == "tool_result":
                results[at] = step[:_MAX_STEP_LENGTH]
            elif "```output" in step and at >= self._first_call:
                results[at] = "\n".join(
                    text for kind, text in _FENCED.findall(step) if kind == "output"
                )
        return results

    @cached_property
    def uses_tools(self) -> bool:
        return bool(self.results) or "tool_call" in self.channels

    @cached_property
    def english(self) -> bool:
        sample = f"{self.trace.question[-400:]} {' '.join(self.trace.steps[:2])[:400]}".lower()
        words = set(sample.split())
        english = len(words & _ENGLISH)
        if english > 2:
            return True
        accented = sum(
            char.isalpha() and not char.isascii() and char not in "πθ" for char in sample
        )
        return english >= len(words & _FOREIGN) + accented / 3

    @cached_property
    def _decimal_commas(self) -> bool:
        return any(
            _DECIMAL_COMMA.search(text[:_MAX_STEP_LENGTH])
            for text in (self.trace.question, *self.trace.steps)
        )

    @cached_property
    def question(self) -> str:
        return self._in_english_notation(self.trace.question[-_MAX_STEP_LENGTH:])

    @cached_property
    def steps(self) -> list[str]:
        """The prose of each step, without code, tool calls or tool results.

        Calculations that the model wrote out inside any of those are kept.
        """
        prose = [self._in_english_notation(self._prose(at)) for at in range(len(self.channels))]
        for at in range(1, len(prose)):
            # A step that starts with "=" continues from the last side of the previous step.
            if prose[at].lstrip()[:1] == "=" and (side := _LAST_SIDE.search(prose[at - 1][-200:])):
                prose[at] = f"{side[1]} {prose[at]}"
        return prose

    @cached_property
    def _is_react(self) -> bool:
        """Whether the results were read from ReAct text, where the model may have written them."""
        steps = zip(self.trace.steps, self.trace.channels, strict=True)
        return any(kind == "reply" and step.startswith("Final Answer:") for step, kind in steps)

    def _prose(self, at: int) -> str:
        channel = self.trace.channels[at]
        if channel == "tool_call" or (channel == "tool_result" and not self._is_react):
            return ""
        step = self.trace.steps[at][:_MAX_STEP_LENGTH]
        if not self.channels[at].startswith("tool"):
            return _without_code(step)
        # The model may have made up a call or result that is only text, so its sums are checked.
        if self.channels[at] == "tool_result" and at:
            heading = _RESULT.match(step)
            call = _CALCULATOR_CALL.search(self.trace.steps[at - 1][-300:])
            number = _ONE_NUMBER.fullmatch(step, heading.end() if heading else 0)
            if call and number and not re.search(r"//|\*\*", call[1]):
                return f"{call[1]} = {number[1]}"
        return _written_sums(step, is_code=bool(_CODE.search(step)))

    def _in_english_notation(self, text: str) -> str:
        """Return text in another language with its numbers and operators in English notation."""
        text = _with_ascii_numbers(text)
        if self.english:
            return text
        if self._decimal_commas:
            text = _POINTED_THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text)
            text = re.sub(r"(?<=\d)(?:,|\{,\})(?=\d)", ".", text)
        text = re.sub(r"(?<=\d) : (?=\d[\d.]* ?=)", " / ", text)
        # Remove accents, and replace each word in another script with a placeholder.
        text = "".join(
            c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c)[0] != "M"
        )
        return re.sub(r"(?:(?![\x00-\x7f²³½¼¾])[^\W\d_])+", " word ", text)

    @cached_property
    def deliberative(self) -> bool:
        """Whether the trace thinks aloud: it tries things out, rereads and checks itself."""
        return "thinking" in self.channels or thinks_aloud(self.text)

    @cached_property
    def formal(self) -> bool:
        """Whether this is mathematics in notation, which uses numbers that it is not given."""
        if _MAY_BE_NOTATION.search(self.question) and _NOTATION.search(self.question):
            return True
        return self._beyond_arithmetic and sum(map(_goes_beyond_arithmetic, self.steps)) > 1

    @cached_property
    def _beyond_arithmetic(self) -> bool:
        return _goes_beyond_arithmetic(self.text)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.steps)

    @cached_property
    def moduli(self) -> set[int]:
        """The numbers modulo which the trace may be working."""
        whole = f"{self.question} {self.text}"
        named = _MODULUS.findall(whole) if _IN_MODULI.search(whole) else ()
        digits = {10, 100} if _LAST_DIGITS.search(self.question) else set()
        values = map(numeral_value, named)
        return {
            int(value) for value in values if 1 < value < _MAX_MODULUS and not value % 1
        } | digits

    @cached_property
    def reading(self) -> Reading:
        trace = self.trace
        linked = (
            () if self.uses_tools or len(trace.turns) > 2 or not self.english else trace.context
        )
        given = [*self.results.values(), *(() if linked else trace.context)]
        restarts = self._requests.keys()
        return read(
            self._problem, self.steps, linked, given=given, formal=self.formal, restarts=restarts
        )

    @cached_property
    def _requests(self) -> dict[int, str]:
        """The user's messages in a conversation, by the first step that answers each."""
        if sum(turn.get("role") == "user" for turn in self.trace.turns) < 2:
            return {}
        requests, waiting = {}, []
        for turn, steps in timeline(self.trace):
            if turn.role == "user":
                waiting.append(turn.content)
            elif turn.role == "assistant":
                # A reply that holds no step is a few-shot example.
                if steps and waiting:
                    requests[steps[0]] = "\n".join(waiting)
                waiting = []
        return requests

    @cached_property
    def _problem(self) -> str:
        """The question, or in a conversation all that the user asked."""
        if not self._requests:
            return self.question
        return self._in_english_notation("\n".join(self._requests.values())[-_MAX_STEP_LENGTH:])

    @cached_property
    def numeric(self) -> bool:
        """Whether the answer is a quantity."""
        return asks_for_a_number(self._problem, self.reading)

    @cached_property
    def closed(self) -> bool:
        """Whether this is a numeric problem that gives every number that it needs."""
        return (
            self.numeric
            and gives_enough_numbers(self.reading)
            and not needs_outside_constants(self._problem, self.text)
        )

    @cached_property
    def worked(self) -> list[Node]:
        """The results of calculations that have a value, in order."""
        return [
            node for node in self.reading.nodes if node.kind == "result" and node.value is not None
        ]

    @cached_property
    def statements(self) -> list[Statement]:
        """The formulas of the question (as step -1) and the steps, if they go beyond arithmetic."""
        if not (self.formal or self._beyond_arithmetic):
            return []
        return find_statements([self.question, *self.steps], first=-1)
