"""A trace's graph as arrays.

Its nodes are the quantities of a `Reading` and the sentences of the question and the steps.
Nothing here depends on how sentences are grouped into steps, which differs from model to model.
"""

import math
from bisect import bisect_right
from collections import Counter
from functools import lru_cache

import attrs
import numpy as np
from numpy.typing import NDArray

from reasonlab.plugins.toolkit.arithmetic import EQUALS, LETTER, NUMBER, SIGN, TIGHT, WORD, Token
from reasonlab.plugins.toolkit.graph import ERRORS, NOTES, QUESTION, Node, Reading, units

# Learning a vector for every word overfits, so only words that hint at an operation have one.
_CUES = (
    "each,every per more,greater,longer,taller,older,higher "
    "less,fewer,shorter,younger,lower than times twice,double,triple half of "
    "total,altogether,combined,together,sum left,remaining,rest,remainder difference "
    "average add,adding,adds,additional,another,extra subtract,subtracting,minus "
    "multiply,multiplying "
    "divide,dividing,divided,split,equally,evenly,among,share,shared "
    "gave,gives,give,sold,sells,lost,loses,ate,eats,used,uses,spent,spends "
    "bought,buys,got,gets,found,finds,received,receives,earns,earned cost,costs,price "
    "discount,off increase,increased,increases decrease,decreased,reduced "
    "profit,save,saves,saved ago,before after,later now,currently,current "
    "initially,originally,original,start,started both,all pair,pairs as if how "
    "second,seconds minute,minutes hour,hours day,days,daily week,weeks,weekly "
    "month,months,monthly year,years,old percent,percentage first,last other,others "
    "same,equal not,no,only,except but since,because therefore,so,thus let"
).split()
_CUE_IDS = {word: place for place, group in enumerate(_CUES) for word in group.split(",")}
BUCKETS = 1 + 3 * len(_CUES)
WORDS = 12
# A wordier trace has more nodes to suspect, and is no likelier to be wrong for that.
_USUAL_NODES = 25
# Formal mathematics rightly does much that would be suspect in a word problem.
_UNFAMILIAR = 1.0
NODE_WIDTH, EDGE_WIDTH, TRACE_WIDTH = 72, 28, 20

_KINDS = ("fact", "constant", "result", "claim", "mention", "answer")
_HOWS = ("rounded", "share", "supposed", "counted", "unsupported", "invented", "said")
_FINDINGS = (*ERRORS, *NOTES)
_EMPTY = frozenset(
    "the of to and in is for he she it his her they their that this we so has have had "
    "are was be with on at an as by will number total find need calculate first then "
    "next now therefore".split()
)
_DOUBT = frozenset(
    "however but mistake error incorrect actually impossible cannot can't doesn't wait "
    "seems contradiction misunderstanding re-evaluate reevaluate correction oversight "
    "inconsistency sense negative".split()
)
_GUESS = frozenset("assume assuming approximately round rounding rounded nearest about if".split())
# Words that call for an operation of their own, which a solution can leave out.
_CALLS = frozenset(
    "each every per more less fewer remaining rest left both back twice half older "
    "younger ago additional another also including after before again average "
    "difference profit".split()
)
_USES, _IN, _NEXT, _ABOUT, _NEGLECTS = range(5)


@attrs.frozen
class Arrays:
    """N nodes and E edges. `steps` holds each node's step, or -1 where it cannot be at fault."""

    nodes: NDArray[np.float32]  # (N, NODE_WIDTH)
    words: NDArray[np.int64]  # (N, WORDS)
    steps: NDArray[np.int64]  # (N,)
    ends: NDArray[np.int64]  # (E, 2)
    edges: NDArray[np.float32]  # (E, EDGE_WIDTH)
    trace: NDArray[np.float32]  # (TRACE_WIDTH,)
    count: int
    prior: float


@attrs.define
class _Sentence:
    place: int
    step: int
    tokens: list[Token]
    terms: set[str]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return word.removesuffix("'s").removesuffix("s").removesuffix("e")[:6]


def _terms(tokens: list[Token]) -> set[str]:
    return {_stem(t.text) for t in tokens if t.kind == WORD and t.text not in _EMPTY}


def _overlap(a: set[str], b: set[str]) -> float:
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


def _few(count: float) -> float:
    return math.log1p(max(count, 0)) / 2


def _odd(value: float | None) -> bool:
    return value is not None and abs(value - round(value)) > 1e-6


class _Builder:
    def __init__(self, reading: Reading) -> None:
        self.tokens = reading.tokens
        self.nodes = [
            node for node in reading.nodes if node.kind != "sentence" and node.how != "context"
        ]
        self.places = {node.id: place for place, node in enumerate(self.nodes)}
        self.flags: dict[int, set[str]] = {}
        for finding in reading.findings:
            self.flags.setdefault(finding.node.id, set()).add(finding.kind)
        self.first_flag = min(
            (f.node.id for f in reading.findings if f.kind in ERRORS), default=math.inf
        )
        self.sentences: list[_Sentence] = []
        self._starts: dict[int, tuple[list[int], int]] = {}
        for step in range(QUESTION, len(self.tokens) - 1):
            self._split(step)
        self.facts = [node for node in self.nodes if node.kind == "fact"][:30]
        self.results = [
            node
            for node in self.nodes
            if node.kind == "result" or (node.kind == "claim" and node.uses)
        ]
        self.answer = next((node for node in self.nodes if node.kind == "answer"), None)
        self.needed = {self.answer.id, *reading.ancestors(self.answer)} if self.answer else set()
        self.near = {node.id: self._near(node.step, node.at) for node in self.nodes}
        self.ends: list[tuple[int, int]] = []
        self.edges: list[list[float]] = []

    def _split(self, step: int) -> None:
        tokens = self.tokens[step]
        starts = [
            0,
            *(
                at + 1
                for at, token in enumerate(tokens[:-4])
                if token.text in ".?!\n" and tokens[at + 1].capital
            ),
        ]
        self._starts[step] = starts, len(self.sentences)
        for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
            some = tokens[start:end]
            self.sentences.append(
                _Sentence(len(self.nodes) + len(self.sentences), step, some, _terms(some))
            )

    def sentence(self, step: int, at: int) -> _Sentence:
        starts, first = self._starts[step]
        return self.sentences[first + bisect_right(starts, at) - 1]

    def _near(self, step: int, at: int) -> set[str]:
        """The words around a number, up to the numbers on either side of it."""
        tokens, found = self.tokens[step], []
        for run in (tokens[max(0, at - 4) : at][::-1], tokens[at + 1 : at + 6]):
            for token in run:
                if token.kind == NUMBER or token.text in ".?,\n":
                    break
                found.append(token)
        return _terms(found)

    def _unit(self, step: int, at: int) -> str:
        after = self.tokens[step][at + 1]
        return _stem(after.text) if after.kind == WORD and after.text not in _EMPTY else ""

    def link(self, kind: int, source: int, target: int, *facts: float) -> None:
        self.ends.append((source, target))
        self.edges.append(
            [*(kind == other for other in range(5)), *facts, *[0.0] * (EDGE_WIDTH - 5 - len(facts))]
        )

    def quantities(self) -> list[list[float]]:
        uses = Counter(s.id for node in self.nodes if node.kind != "mention" for s, _ in node.uses)
        said = Counter(s.id for node in self.nodes if node.kind == "mention" for s, _ in node.uses)
        values = Counter(node.value for node in (*self.facts, *self.results))
        order = {node.id: at for at, node in enumerate(self.results)}
        first_odd = next((n for n in self.results if _odd(n.value) and abs(n.value or 0) > 1), None)
        roots: dict[int, int] = {}
        seen: Counter[int] = Counter()
        last_asked = self.sentences[self._starts[QUESTION][1] + len(self._starts[QUESTION][0]) - 1]
        rows = []
        for node in self.nodes:
            parts = [roots.get(source.id, 0) for source, _ in node.uses]
            roots[node.id] = 1 << node.id % 60 if node.kind == "fact" else 0
            for part in parts:
                roots[node.id] |= part
            shared = (
                sum(part.bit_count() for part in parts) - roots[node.id].bit_count() if parts else 0
            )
            sentence, value, flags = (
                self.sentence(node.step, node.at),
                node.value or 0.0,
                self.flags.get(node.id, ()),
            )
            token, at = self.tokens[node.step][node.at], order.get(node.id)
            operands = [source.value for source, _ in node.uses if source.value]
            own_units = {self._unit(s.step, s.at) for s, _ in node.uses} - {""}
            rows.append(
                [
                    *(node.kind == kind for kind in _KINDS),
                    *(node.how == how for how in _HOWS),
                    *(kind in flags for kind in _FINDINGS),
                    *(
                        len(node.how) < 12 and not node.how.isalpha() and sign in node.how
                        for sign in "+-*/^"
                    ),
                    node.verified,
                    node.id > self.first_flag,
                    node.id in self.needed,
                    uses[node.id] == 0,
                    uses[node.id] == 1,
                    uses[node.id] == 2,
                    uses[node.id] > 2,
                    said[node.id] > 0,
                    node.value is None,
                    math.log10(1 + abs(value)) / 3,
                    _odd(value),
                    _odd(value * 100),
                    value < 0,
                    node.value == 0,
                    0 < value < 1,
                    node is first_odd,
                    values[node.value] > 1,
                    bool(self.answer) and node.value == (self.answer and self.answer.value),
                    token.percent,
                    token.spelled or token.kind == WORD,
                    self.tokens[node.step][node.at + 1].text in units.UNITS,
                    at == 0,
                    at == 1,
                    at is not None and at == len(order) - 1,
                    (at or 0) / max(len(order), 1),
                    _few(len(node.uses)),
                    _few(shared),
                    _few(roots[node.id].bit_count()),
                    _few(len(own_units)),
                    bool(operands) and value > max(operands),
                    bool(operands) and value < min(operands),
                    len(set(operands)) < len(operands),
                    sentence is last_asked,
                ]
            )
            self.link(_IN, self.places[node.id], sentence.place)
            self._uses(node, sentence, roots, seen)
        return rows

    def _uses(
        self, node: Node, sentence: _Sentence, roots: dict[int, int], seen: Counter[int]
    ) -> None:
        tokens = self.tokens[node.step]
        for position, (source, at) in enumerate(node.uses[:12]):
            if source.id not in self.places:
                continue
            before = tokens[at - 1].text.replace(TIGHT, "/").replace("x", "*")
            here, there = self._near(node.step, at), self.near[source.id]
            unit, own = self._unit(node.step, at), self._unit(source.step, source.at)
            home = self.sentence(source.step, source.at).terms
            rivals = [self.near[fact.id] for fact in self.facts if fact.value != source.value]
            kin = any(
                roots.get(source.id, 0) & roots.get(other.id, 0)
                for other, _ in node.uses[:12]
                if other is not source
            )
            self.link(
                _USES,
                self.places[source.id],
                self.places[node.id],
                *(before == sign for sign in "+-*/"),
                *(not node.how.isalpha() and node.how[:1] == sign for sign in "+-*/"),
                position == 0,
                node.kind == "mention",
                bool(unit) and unit == own,
                bool(unit and own) and unit != own,
                _overlap(here, there),
                max((_overlap(here, rival) for rival in rivals), default=0) - _overlap(here, there),
                _overlap(sentence.terms, there),
                max((_overlap(sentence.terms, rival) for rival in rivals), default=0)
                - _overlap(sentence.terms, there),
                _overlap(sentence.terms, home),
                seen[source.id] > 0,
                seen[source.id] > 1,
                kin,
                tokens[at].value != source.value,
                bool(unit) and any(unit in rival for rival in rivals) and unit not in there,
            )
            seen[source.id] += node.kind != "mention"

    def prose(self) -> list[list[float]]:
        asked = [one for one in self.sentences if one.step == QUESTION][-20:]
        written = [one for one in self.sentences if one.step != QUESTION]
        given = set[str]().union(*(one.terms for one in asked))
        spoken = {token.text for one in written for token in one.tokens}
        covered = set[str]().union(*(one.terms for one in written))
        neglected: dict[int, float] = {}
        for fact in self.facts:
            if "unused_fact" in self.flags.get(fact.id, ()):
                about = self.near[fact.id] | self.sentence(QUESTION, fact.at).terms
                scored = sorted(
                    (
                        (
                            _overlap(one.terms, self.near[fact.id]) + _overlap(one.terms, about),
                            -one.place,
                        )
                        for one in written
                    ),
                    reverse=True,
                )
                for rank, (score, place) in enumerate(scored[:3]):
                    neglected[-place] = max(neglected.get(-place, 0), score)
                    self.link(_NEGLECTS, self.places[fact.id], -place, score, rank == 0)
        rows, doubts, previous = [], 0, None
        doubt_from = next(
            (one.place for one in written if not _DOUBT.isdisjoint(t.text for t in one.tokens)),
            None,
        )
        for one in self.sentences:
            words = {token.text for token in one.tokens}
            kinds = Counter(token.kind for token in one.tokens)
            doubt, question = not words.isdisjoint(_DOUBT), one.step == QUESTION
            if previous and (previous.step == QUESTION) == question:
                self.link(_NEXT, previous.place, one.place)
            if not question and asked:
                best = max(asked, key=lambda other: _overlap(one.terms, other.terms))
                if score := _overlap(one.terms, best.terms):
                    lost = _CALLS.intersection(t.text for t in best.tokens) - words
                    self.link(_ABOUT, best.place, one.place, score, _few(len(lost)))
            rows.append(
                [0.0] * (NODE_WIDTH - 13)
                + [
                    question,
                    not question,
                    not kinds[NUMBER],
                    kinds[EQUALS] > 0,
                    kinds[LETTER] > 1 and kinds[SIGN] > 0,
                    doubt,
                    not question and doubts > 0,
                    not question and doubt_from is not None and 0 < doubt_from - one.place < 4,
                    not words.isdisjoint(_GUESS),
                    len(one.terms - (covered if question else given))
                    / max(len(one.terms), 1)
                    * question,
                    _few(len(_CALLS & words - spoken)),
                    neglected.get(one.place, 0),
                    one is (asked[-1] if question else written[-1]),
                ]
            )
            doubts += doubt and not question
            previous = one
        return rows

    def words(self) -> list[list[int]]:
        """The cues of each sentence, and those just before and just after each quantity."""

        def cues(tokens: list[Token], where: int) -> list[int]:
            return [1 + 3 * _CUE_IDS[t.text] + where for t in tokens if t.text in _CUE_IDS]

        rows = []
        for node in self.nodes:
            tokens = self.tokens[node.step]
            after = tokens[node.at + (node.kind != "fact") : node.at + 5]
            rows.append(cues(tokens[max(0, node.at - 3) : node.at], 0) + cues(after, 1))
        rows += [list(dict.fromkeys(cues(one.tokens, 2)))[:WORDS] for one in self.sentences]
        return [row + [0] * (WORDS - len(row)) for row in rows]

    def trace(self) -> list[float]:
        value = self.answer.value if self.answer else None
        kinds = Counter(kind for flags in self.flags.values() for kind in flags)
        worked = len({node.value for node in self.results})
        words = Counter(
            t.text for one in self.sentences if one.step != QUESTION for t in one.tokens
        )
        asked = {t.text for t in self.tokens[QUESTION]}
        return [
            value is None,
            _odd(value),
            (value or 0) < 0,
            value == 0,
            any(fact.value == value for fact in self.facts),
            _few(len(self.facts)),
            _few(worked),
            _few(worked) - _few(len(self.facts)),
            _few(len(self._starts[QUESTION][0])),
            _few(kinds["unused_fact"]),
            _few(kinds["dead_end"]),
            self.first_flag < math.inf,
            any(_odd(node.value) and abs(node.value or 0) > 1 for node in self.results),
            any(_odd((node.value or 0) * 100) for node in self.results),
            any((node.value or 0) < 0 for node in self.results),
            any(_odd(fact.value) for fact in self.facts),
            _few(sum(words[word] for word in _DOUBT - asked)),
            _few(sum(words[word] for word in _GUESS - asked)),
            _few(sum(node.how in ("supposed", "unsupported", "invented") for node in self.nodes)),
            _few(len(_CALLS & asked)),
        ]


def arrays_of(reading: Reading) -> Arrays:
    builder = _Builder(reading)
    rows = [row + [0.0] * (NODE_WIDTH - len(row)) for row in builder.quantities()] + builder.prose()
    steps = [node.step for node in builder.nodes] + [one.step for one in builder.sentences]
    return Arrays(
        np.array(rows, np.float32),
        np.array(builder.words(), np.int64),
        np.array(steps, np.int64),
        np.array(builder.ends, np.int64).reshape(-1, 2),
        np.array(builder.edges, np.float32).reshape(-1, EDGE_WIDTH),
        np.array(builder.trace(), np.float32),
        len(reading.tokens) - 1,
        -math.log(max(1, len(rows) / _USUAL_NODES)) - _UNFAMILIAR * reading.formal,
    )
