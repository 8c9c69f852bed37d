"""Checking the values that a reply states against those that the generator knows.

A false flag is worse than an unchecked step, so a sentence counts only if it has a form that can
mean nothing but a statement of the value.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import attrs

from reasonlab.core import Trace, Verdict
from reasonlab.plugins.puzzles.families.vocabulary import FIRST_NAMES, GROUPS, SURNAMES, THINGS
from reasonlab.plugins.toolkit.answers import statements
from reasonlab.plugins.toolkit.backtracking import is_backtrack
from reasonlab.plugins.toolkit.names import HE, SHE
from reasonlab.plugins.toolkit.text import split_sentences, tidy

Values = Sequence[Sequence[str]]
"""The subject and the value of each step that the answer needs."""

_MAX_SENTENCE_CHARACTERS = 500
_MAX_SLIPS = 2
"""More wrong values than this for one subject are guesses, which no later value corrects."""

_PEOPLE = frozenset((*FIRST_NAMES, *SHE, *HE))
_NAME = re.compile(rf"\b([A-Z][a-z]+)(?: (?:{'|'.join(SURNAMES)}))?\b|\b[B-DF-HJ-NP-TV-Z]{{3,4}}\b")
_PERSON = re.compile(r"«([^«»]+)»")
_MARKUP = re.compile(r"\*\*|__|[`$«»{}]|\\[()\[\]]|\\(?:text\w*|mathrm|mathbf|boxed)|&(?= ?=)")
_ITALICS = re.compile(r"(?<![\w)])\*(\w[\w ]{0,40})(?<! )\*(?!\w)")
_ARROW = re.compile(r"(?<![<-])-{1,2}>|=>|[→⇒⟶]|\\(?:to|[rR]ightarrow)\b")
_LIST_MARK = re.compile(r"^(?:[-*•#>]+ |\d+[.)] |step \d+\b[:.]? ?)+", re.IGNORECASE)
_NOT_ASSERTED = re.compile(
    r"\b(?:if|unless|could|might|may|maybe|perhaps|suppos\w+|assum\w+|imagine|say|said|try"
    r"|whether|either|or|not|never|no longer|cannot|wrong|incorrect\w*|option)\b|n't|\?"
)
# The negation in "it is not affected, so ..." does not reach the conclusion.
_DENIED_REASON = re.compile(r"(?:\bnot|n't) (?:in|affected|involved)\b(?=[^,]*, so |\))")
_HYPOTHESIS = re.compile(r"\b(?:if|suppos\w+|assum\w+|imagine|say|try)\b")
_CONSEQUENCE = re.compile(r"(?:then|so|that|this|in that case)\b")
# A condition that gives somebody's amount is how many replies cite a known fact.
_CITATION = re.compile(r"if «[^«»]+» (?:has|owns) (\d+)(?: \w+)?,(?: then)? ")
_CONTRAST = re.compile(r", not \w+(?: \w+)?(?=\.?$)")
_ADVERBS = r"(?:(?:now|then|also|still|therefore|thus|actually|finally|currently|must|will) )*"
_THING = "|".join(f"{things}?" for things in THINGS)
_NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"


class Claim(NamedTuple):
    """A value that a step states. `position` is its index among the needed values, if any."""

    step: int
    subject: str
    position: int | None
    value: str
    right: bool
    reason: str
    after_backtrack: bool = False


@attrs.frozen
class Reading:
    """What a reply states. `stated` and `right` hold indices of needed values, each once."""

    confirmed: Sequence[Claim]
    errors: Sequence[Claim]
    corrected: Sequence[Claim]
    stated: frozenset[int]
    right: frozenset[int]


class _Sentence(NamedTuple):
    """A sentence in lower case and without markup, with each person's name between « and »."""

    step: int
    line: int
    text: str
    asserted: bool
    cited: str | None


def _mark_name(match: re.Match[str]) -> str:
    return f"«{match[0]}»" if match[1] is None or match[1] in _PEOPLE else match[0]


def _sentences(steps: Sequence[str]) -> Iterator[_Sentence]:
    lines = ((at, line) for at, step in enumerate(steps) for line in step.splitlines())
    supposing = False
    for number, (step, line) in enumerate(lines):
        line = _ARROW.sub(" → ", line.replace("’", "'"))
        line = _MARKUP.sub("", tidy(line) if "\\" in line else line)
        line = _ITALICS.sub(r"\1", line) if "*" in line else line
        line = _LIST_MARK.sub("", " ".join(line.split()))
        for sentence in split_sentences(line):
            if not sentence or len(sentence) > _MAX_SENTENCE_CHARACTERS:
                continue
            text = _CONTRAST.sub("", _NAME.sub(_mark_name, sentence).lower())
            if citation := _CITATION.match(text):
                text = text[citation.end() :]
            supposing = bool(_HYPOTHESIS.search(text) or (supposing and _CONSEQUENCE.match(text)))
            asserted = not (supposing or _NOT_ASSERTED.search(_DENIED_REASON.sub("", text)))
            if "would" in text and not citation:
                asserted = False
            yield _Sentence(step, number, text, asserted, citation[1] if citation else None)


class _Amounts:
    """Reads people's amounts, in `arithmetic` and `story`."""

    _CLAUSE_BREAK = re.compile(
        r"[,;] (?!plus|minus|less|times|multiplied|divided|\d+\b[^=]*$)| → |: (?=«)"
        r"|(?<=than )«[^«»]+»: |\b(?:so|then|therefore|thus|hence|because|since|means(?: that)?) "
        r"(?!has|have)"
        r"|\b(?:and|but|while) (?=(?:«[^«»]+»|she|he) (?:now )?(?:has|owns|=))"
    )
    _STATEMENT = re.compile(
        r"(?:(?:now|finally|and|but|we (?:know|find|get|have)(?: that)?) )*"
        r"(?:(?:the )?(?:total )?number of \w+ (?:that )?)?(?:«(?P<who>[^«»]+)»|she|he)"
        rf"(?:'s(?: (?:{_THING}|number|of|count|amount|total|final|new)){{1,4}})? ?{_ADVERBS}"
        r"(?:(?:has|owns)(?: now)?(?: is| =|:)?|has got|had|(?:would )?have|ends up with"
        r"|is left with|is|equals|=|:) ?(?:(?:a total of|exactly|only) )?(?P<rest>.*)"
    )
    _AMOUNT = re.compile(
        rf"({_NUMBER})(?: (?:{_THING}))?"
        r"(?: (?:left|now|remaining|total|in (?:total|all|the end|(?:her|his) collection)))?"
        r"(?: \((?:\d|given|since|because)[^()]*\))?[ .!✓]*"
    )
    _CALCULATION = re.compile(r"[=( ]*(?:\d|«[^«»]+»[^=]*[-+*/×÷])[^=]*=")
    _SPOKEN_EQUALS = re.compile(r"([-+*/×÷x] \d+),? which (?:is|equals|gives) ")
    _TABLE_ROW = re.compile(r"^\| («[^«»]+») \|(?: [^|]*[-+*/×÷][^|]*\|)? ([^|]+) \|$")
    _LEAD_IN = re.compile(r"^(?:which|that|this) (?:is|gives|makes)(?: us)? |^[^=]*: ")
    _COMPARISON = re.compile(
        r"«[^«»]+» (?:has|owns|has got) (?:half|twice|as many|\d+ (?:\w+ )?(?:more|fewer|times))"
    )
    _SEVERAL = re.compile(r"\b(?:total|together|combined|both|they|sum|difference|check|verify)\b")
    _CHANGED = re.compile(r"\b(?:now|left|after\w*|remaining|end)\b")
    _PREMISE = re.compile(r"\bfor (?:each|every)\b")

    def __init__(self, values: Values, gold_steps: Sequence[str]) -> None:
        self._values = values
        self._indices: dict[str, list[int]] = defaultdict(list)
        self._operands: dict[str, set[str]] = defaultdict(set)
        for index, (who, _) in enumerate(values):
            self._indices[who.lower()].append(index)
        for (who, _), line in zip(values, gold_steps, strict=False):
            self._operands[who.lower()].update(re.findall(r"\d+", line.partition("=")[0]))
        change = re.match(r"(.+) now has (\d+)", gold_steps[-1]) if gold_steps else None
        self._before_change = (change[1].lower(), change[2]) if change else None
        self._seen: set[int] = set()
        self._topic: str | None = None
        self._awaits_calculation = self._topic_is_alone = False

    def read(self, sentence: _Sentence) -> Iterator[Claim]:
        if not sentence.asserted or self._PREMISE.search(sentence.text):
            self._topic = None
            return
        several = self._SEVERAL.search(sentence.text.replace("a total of", ""))
        text = self._TABLE_ROW.sub(r"\1: \2", self._SPOKEN_EQUALS.sub(r"\1 = ", sentence.text))
        for clause in self._CLAUSE_BREAK.split(text):
            clause = clause.strip()
            statement = self._STATEMENT.fullmatch(clause)
            rest = statement["rest"] if statement else self._LEAD_IN.sub("", clause)
            value = self._result(rest) if statement or "=" in rest else None
            if value is None:
                self._follow_topic(clause, bool(several))
                continue
            named = statement["who"] if statement else None
            who = named or self._topic
            if who not in self._indices:
                continue
            operands = self._operands[who]
            if sentence.cited and sentence.cited not in operands:
                continue
            if not named:
                # Without a name, a result may belong to the person it is calculated from.
                is_own = any(value == self._values[index][1] for index in self._indices[who])
                inputs = re.findall(r"\d+", rest.rpartition("=")[0])
                is_awaited = self._awaits_calculation and not operands.isdisjoint(inputs)
                is_clear = statement and (self._topic_is_alone or f"«{who}»" in sentence.text)
                if several or not (is_clear or is_awaited) or (value in operands and not is_own):
                    continue
            if who == self._topic:
                self._awaits_calculation = False
            elif not self._awaits_calculation:
                self._topic = None
            yield from self._compare(sentence, who, value)

    def _result(self, text: str) -> str | None:
        """Return the lone number that a statement gives, or that its calculation ends in."""
        if "=" in text and not self._AMOUNT.fullmatch(text):
            first, _, _ = text.partition("=")
            is_words = self._CALCULATION.match(text) is None or "than" in first
            if is_words or text.count("(") != text.count(")") or " and " in text:
                return None
            text = text.rpartition("=")[2]
        elif text.startswith("-"):
            return None  # A change, not an amount.
        amount = self._AMOUNT.fullmatch(text.strip())
        return re.sub(r"\.0+$", "", amount[1]) if amount else None

    def _follow_topic(self, clause: str, several: bool) -> None:
        """Note whose amount a heading or a premise announces."""
        people = _PERSON.findall(clause)
        if several:
            self._topic = None
        elif self._COMPARISON.match(clause) or (len(people) == 1 and not re.search(r"\d", clause)):
            self._topic, self._awaits_calculation = people[0], True
            self._topic_is_alone = len(people) == 1
        elif people and set(people) != {self._topic}:
            self._topic = None

    def _compare(self, sentence: _Sentence, who: str, value: str) -> Iterator[Claim]:
        indices = self._indices[who]
        matching = [index for index in indices if self._values[index][1] == value]
        if not matching and (who, value) == self._before_change:
            return
        is_later = indices[0] in self._seen or self._CHANGED.search(sentence.text)
        index = matching[0] if matching else indices[-1 if is_later else 0]
        self._seen.add(index)
        name, expected = self._values[index]
        reason = f"{name} has {expected}, not {value}."
        yield Claim(sentence.step, f"{name} {index}", index, value, bool(matching), reason)


class _Places:
    """Reads where the item is, in `tracking`. A time is a day, and 0 is the start."""

    GOLD = re.compile(r", the (\w+) moves from (\w+) (\d+) to ")
    _AFTERWARDS = 10**9
    _TIME = re.compile(
        r"(?P<span>\bdays \d|\bday \d+ ?(?:[-–]|to|through|and) ?(?:day )?\d+\b(?! (?:and|→|↔)))"
        r"|(?P<before>(?:before|start of|beginning of) )?\bday (?P<day>\d{1,6})\b"
        r"|(?P<start>\b(?:initial|original|start|begin|at first|outset))"
        r"|(?P<end>\b(?:(?:at|in) the end\b(?! of (?:the )?day)|ends up|final\b"
        r"|after (?:all|the (?:swaps|exchanges))\b))"
        r"|(?P<vague>\b(?:afterwards|next day|later"
        r"|(?:first|second|third|\w+th|last) (?:day|swap|exchange|switch))\b)"
    )
    _TIME_LINK = re.compile(r" (?:(?:on|after|at the|at the end of|by the end of) )?")
    _RESULT = re.compile(r"\b(?:now|after|moves|moved|goes|end of)\b|→")

    def __init__(self, values: Values, item: str, box: str, start: str) -> None:
        self._item, self._box = item, box
        self._path = [start, *(value for _, value in values)]
        self._visited = set(self._path)
        self._days = [int(when[4:]) if when[0] == "d" else self._AFTERWARDS for when, _ in values]
        item, box = (rf"«?\b{re.escape(word.lower())}\b»?" for word in (item, box))
        place = rf"(?:the )?(?:{box} )?(?:number |#)?"
        self._statement = re.compile(
            rf"(?:{item}|(?P<pronoun>\bit))(?: \([^()]*\)|, which was in {place}\d+,)? ?{_ADVERBS}"
            rf"(?:(?:is |has |gets |be )?{_ADVERBS}(?:mov\w+|goes|transferred|swapped)"
            rf"(?: from {place}\d+)? (?:in)?to|(?:is |be |remains |stays |ends up )?{_ADVERBS}"
            rf"(?:located )?(?:back )?(?:in|at)|(?:at the end |in the end )is|:|→)"
            rf" {place}(?:\d+ → {place})?(?P<a>\d+)\b(?! ?(?:→|and {place}\d+\W*$))"
            rf"|{box} (?P<b>\d+)(?::| {_ADVERBS}(?:contains?|holds?|has)) (?:the )?{item}(?!')"
        )
        self._mentions_item = re.compile(item)
        self._move = re.compile(rf"(?:^|: ){place}(\d+) → {place}(\d+)\.?$")
        self._time: int | None = None
        self._time_line = self._time_step = -1
        self._is_final = self._item_is_topic = False
        self._moves_made = 0
        self._in_order = True
        self.conclusion: Claim | None = None
        """The starting place given under a heading about the end, if no other place follows."""

    def read(self, sentence: _Sentence) -> Iterator[Claim]:
        text = sentence.text
        if self._is_final and sentence.step != self._time_step:
            self._time, self._is_final = None, False
        times = list(self._TIME.finditer(text))
        # A day is more exact than a word such as "final".
        if any(time["day"] for time in times):
            times = [time for time in times if not (time["end"] or time["vague"])]
        found = list(self._statement.finditer(text)) if sentence.asserted else []
        for match in found:
            is_item = self._item_is_topic and not text.startswith(self._box.lower())
            if match["pronoun"] and not (is_item or self._mentions_item.search(text)):
                continue
            earlier = [time for time in times if time.start() < match.end()]
            later = times[len(earlier) :]
            is_attached = later and self._TIME_LINK.fullmatch(text, match.end(), later[0].start())
            if is_attached or earlier:
                self._set_time(later[0] if is_attached else earlier[-1], sentence)
            elif later:
                self._time = None
            is_result = self._RESULT.search(text, 0, later[0].end() if is_attached else match.end())
            yield from self._compare(sentence, match["a"] or match["b"], bool(is_result))
        if times:
            self._set_time(times[-1], sentence)
        if not found and sentence.asserted and (move := self._move.search(text)):
            # An arrow may only restate a swap, so it counts if it starts where the item is.
            before = bisect_right(self._days, self._time - 1) if self._time else self._moves_made
            if move[1] == self._path[before]:
                yield from self._compare(sentence, move[2], is_result=True)
        self._item_is_topic = bool(found)

    def _place_after(self, time: int) -> str:
        return self._path[bisect_right(self._days, time)]

    def _set_time(self, time: re.Match[str], sentence: _Sentence) -> None:
        self._time_line, self._time_step = sentence.line, sentence.step
        self._is_final = bool(time["end"])
        if time["day"]:
            self._time = max(0, int(time["day"]) - bool(time["before"]))
        else:
            self._time = self._AFTERWARDS if time["end"] else None

    def _compare(self, sentence: _Sentence, value: str, is_result: bool) -> Iterator[Claim]:
        path, time = self._path, self._time
        self.conclusion, may_be_recap = None, False
        is_inherited = sentence.line != self._time_line
        # A reply may list all the days first, and then follow the item without naming them.
        is_next = path[self._moves_made + 1 : self._moves_made + 2] == [value]
        if time is None or (is_inherited and is_next and value != self._place_after(time)):
            yield from self._compare_in_order(sentence, value)
            return
        moves, last = bisect_right(self._days, time), len(self._days)
        if value != path[moves]:
            if self._days[-1] == self._AFTERWARDS and moves >= last - 1 and value in path[-2:]:
                # Words such as "at the end" may mean before or after the remark.
                moves = last if value == path[-1] else last - 1
            else:
                if value == self._place_after(time - 1) and not (is_result or self._is_final):
                    return
                may_be_recap = is_inherited and value in (path[0], path[-1])
        is_move = moves > 0 and (self._days[moves - 1] == time or self._is_final or moves == last)
        right = value == path[moves]
        when = "At the end" if self._is_final else f"After day {time}"
        reason = f"{when}, the {self._item} is in {self._box} {path[moves]}, not {value}."
        subject, position = (f"move {moves}", moves - 1) if is_move else (f"day {time}", None)
        claim = Claim(sentence.step, subject, position, value, right, reason)
        if may_be_recap:
            self.conclusion = claim if self._is_final else None
            return
        self._moves_made = moves
        if moves or not right:
            yield claim

    def _compare_in_order(self, sentence: _Sentence, value: str) -> Iterator[Claim]:
        """Follow places that are given without a day, for as long as they keep to the path."""
        moves = self._moves_made
        if value not in self._visited:
            self._in_order = False
            reason = f"The {self._item} is never in {self._box} {value}."
            yield Claim(sentence.step, "", None, value, False, reason)
        elif self._in_order and self._path[moves + 1 : moves + 2] == [value]:
            self._moves_made += 1
            yield Claim(sentence.step, f"move {moves + 1}", moves, value, True, "")
        elif value != self._path[moves]:
            self._in_order = False


class _Memberships:
    """Reads the groups and the number of the person asked about, in `deduction`."""

    GOLD = re.compile(r" is assigned to (\w+) \d+\.$")
    _GROUP = re.compile(
        rf"\b(?:(?!the |in |of |to |and )([a-z]+) )?«?(\w+)»? (?:{'|'.join(GROUPS)})\b"
    )

    def __init__(
        self, values: Values, gold_steps: Sequence[str], question: str, place: str
    ) -> None:
        self._name, self._number = values[-1]
        self._who, self._place, self._last = self._name.lower(), place, len(values) - 1
        self._indices = {
            self._groups(group.lower())[0]: index for index, (_, group) in enumerate(values[:-1])
        }
        start = self._groups(gold_steps[0].lower())[0]
        self._known, self._allowed = self._read_rules(question.lower(), start)
        self._statement = re.compile(
            rf"(?:«(?P<who>[^«»]+)»|\b(?:she|he))(?:,? (?:who|being|as) [^,]+,)? {_ADVERBS}(?:"
            rf"(?:(?:is|be) {_ADVERBS}(?:in|a member of|(?:a )?part of)|belongs? to|has joined)"
            rf" (?:the )?(?P<group>(?:[\w«»]+ ){{1,2}}?(?:{'|'.join(GROUPS)}))\b"
            rf"|(?:(?:is|be) {_ADVERBS}(?:assigned(?: to)?|in|at|given)|gets?|has|have"
            rf"|ends up (?:with|in)) {place} (?:number )?(?P<number>\d+))"
            rf"|«(?P<owner>[^«»]+)»(?:'s {place}(?: number)?| is assigned to| has) is {_ADVERBS}"
            rf"(?:{place} |number )?(?P<owned>\d+)"
        )
        self._topic: str | None = None

    def _groups(self, text: str) -> list[str]:
        return [f"{town} {word}".strip() for town, word in self._GROUP.findall(text)]

    def _read_rules(self, question: str, start: str) -> tuple[set[str], set[str]]:
        """Return all groups, and the groups and number that were the person's at first."""
        links: dict[str, list[str]] = defaultdict(list)
        first: list[str] = []
        person = re.compile(rf"\b{re.escape(self._who)}\b")
        for fact in re.split(r"[.\n]", question):
            groups = self._groups(fact)
            if not person.search(fact):
                for group in groups:
                    links[group] += [*groups, *re.findall(r"\d+", fact)]
            elif len(groups) == 1 and not first:
                first = groups
        allowed, pending = {start}, [group for group in first if group != start]
        while pending:
            if (group := pending.pop()) not in allowed:
                allowed.add(group)
                pending += links.get(group, [])
        return set(links), allowed

    def read(self, sentence: _Sentence) -> Iterator[Claim]:
        text, asserted = sentence.text, sentence.asserted
        if asserted and text.startswith((f"«{self._who}» → ", f"«{self._who}»: ")):
            for link in re.split(" → |: ", text.rstrip("."))[1:]:
                if self._GROUP.fullmatch(link.removeprefix("the ")):
                    yield from self._compare_group(sentence.step, link)
                elif number := re.fullmatch(rf"{self._place} (\d+)", link):
                    yield from self._compare_number(sentence.step, number[1])
        for match in self._statement.finditer(text) if asserted else ():
            who = match["who"] or match["owner"] or self._last_person(text[: match.start()])
            if who == self._who and match["group"]:
                yield from self._compare_group(sentence.step, match["group"])
            elif who == self._who:
                yield from self._compare_number(sentence.step, match["number"] or match["owned"])
        self._topic = self._last_person(text)

    def _last_person(self, text: str) -> str | None:
        """Return whom a pronoun would mean, unless it could be somebody without a name."""
        if re.search(r"friend|cousin|neighbor|uncle|classmate|someone|person", text):
            return None
        people = re.findall(rf"«([^«»]+)»(?! (?:{'|'.join(GROUPS)}))", text)
        return people[-1] if people else self._topic

    def _compare_group(self, step: int, text: str) -> Iterator[Claim]:
        for group in self._groups(text):
            if (index := self._indices.get(group)) is not None:
                yield Claim(step, group, index, group, True, "")
            elif group in self._known and group not in self._allowed:
                shown = _PERSON.sub(lambda name: name[1].upper(), text.removeprefix("the "))
                yield Claim(step, "", None, group, False, f"{self._name} is not in the {shown}.")

    def _compare_number(self, step: int, value: str) -> Iterator[Claim]:
        if value not in self._allowed:
            reason = f"{self._name} has {self._place} {self._number}, not {value}."
            yield Claim(step, self._place, self._last, value, value == self._number, reason)


def _reader(
    values: Values, gold_steps: Sequence[str], question: str
) -> _Amounts | _Places | _Memberships:
    if gold_steps and (move := _Places.GOLD.search(gold_steps[0])):
        return _Places(values, *move.groups())
    if gold_steps and (ending := _Memberships.GOLD.search(gold_steps[-1])):
        return _Memberships(values, gold_steps, question, ending[1])
    return _Amounts(values, gold_steps)


def read_claims(
    steps: Sequence[str], values: Values, gold_steps: Sequence[str] = (), question: str = ""
) -> Reading:
    """Compare what the steps state with the needed values.

    `gold_steps` tell the family and what is given, and are optional for people's amounts.
    `question` tells the other groups in `deduction`. Only a subject's last value can be right, so
    listing values or repeating steps earns no more than one guess does.
    """
    reader = _reader(values, gold_steps, question)
    claims: list[Claim] = []
    backtracked = False
    for sentence in _sentences(steps):
        backtracked = backtracked or is_backtrack(sentence.text)
        for claim in reader.read(sentence):
            claims.append(claim._replace(after_backtrack=True) if backtracked else claim)
            backtracked = False
    if isinstance(reader, _Places) and reader.conclusion:
        claims.append(reader.conclusion)
    return _settle(claims)


def _settle(claims: Sequence[Claim]) -> Reading:
    """Tell errors from slips that are corrected, and find the values that end up right."""
    last = {claim.subject: claim for claim in claims}
    wrong_values: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        if not claim.right:
            wrong_values[claim.subject].add(claim.value)
    guessed = {subject for subject, wrong in wrong_values.items() if len(wrong) > _MAX_SLIPS}
    settled = {subject for subject, claim in last.items() if claim.right} - guessed
    # A wrong value with no subject of its own is withdrawn by backtracking to a right one.
    restart = max((at for at, c in enumerate(claims) if c.right and c.after_backtrack), default=-1)
    errors, corrected, right = [], [], set()
    is_lost = follows_slip = False
    for at, claim in enumerate(claims):
        if claim.right:
            if claim.position is not None and claim.subject in settled and not is_lost:
                right.add(claim.position)
            continue
        is_withdrawn = at < restart and (claim.position is None or follows_slip)
        if claim.subject in settled or (is_withdrawn and claim.subject not in guessed):
            corrected.append(claim)
            follows_slip = True
        else:
            errors.append(claim)
            # After such an error, a right value cannot be told from one in a list of them all.
            is_lost = is_lost or not claim.subject
    stated = frozenset(claim.position for claim in claims if claim.position is not None)
    confirmed = [claim for claim in claims if claim.right]
    return Reading(confirmed, errors, corrected, stated, frozenset(right))


def _needed_values(trace: Trace) -> Values:
    """Return the needed values, or none if an edit has left them out of date."""
    lines = (re.fullmatch(r"(.+) has .+ = (\d+) \w+\.", line) for line in trace.gold_steps)
    values: Values = trace.factors.get("values") or [line.groups() for line in lines if line]
    gold = trace.choices.get(trace.gold or "", trace.gold)
    return values if values and trace.gold_steps and values[-1][1] == gold else ()


def check_values(trace: Trace) -> Verdict:
    """Return a verdict on the values that a trace states, for a family or a story."""
    scores: list[float | None] = [None] * len(trace.steps)
    if not (values := _needed_values(trace)):
        return Verdict(status="unchecked", scores=scores)
    steps = [
        step if channel in ("thinking", "reply") else ""
        for step, channel in zip(trace.steps, trace.channels, strict=True)
    ]
    reading = read_claims(steps, values, trace.gold_steps, trace.question)
    if not (reading.confirmed or reading.errors):
        return Verdict(status="unchecked", scores=scores)
    errors = [(claim.step, claim.reason) for claim in reading.errors]
    if trace.answer is not None and trace.correct is False and statements(steps[-1]):
        errors.append((len(steps) - 1, f"The answer is {trace.gold}, not {trace.answer}."))
    for claim in reading.confirmed:
        scores[claim.step] = 1.0
    for claim in reading.corrected:
        scores[claim.step] = None
    for step, _ in errors:
        scores[step] = 0.0
    details: dict[str, object] = {"reason": errors[0][1]} if errors else {}
    if reading.corrected:
        details["corrected"] = sorted({claim.step for claim in reading.corrected})
    checked = [score for score in scores if score is not None]
    return Verdict(
        scores=scores,
        score=fmean(checked) if checked else 1.0,
        first_error=errors[0][0] if errors else None,
        metrics={
            "values_stated": len(reading.stated) / len(values),
            "values_right": len(reading.right) / len(values),
            "steps_checked": len(checked) / len(scores),
        },
        details=details,
    )
