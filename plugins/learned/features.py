"""Converting a trace's graph to the arrays that the graph network reads.

The nodes are the quantities of a `Reading`, and the sentences of the question and of the steps.
No feature depends on how sentences are grouped into steps, because that differs between models.
Stored weights depend on the order and the meaning of every feature.
"""

import math
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from heapq import nlargest

import attrs
import numpy as np
from numpy.typing import NDArray

from reasonlab.plugins.toolkit.arithmetic import EQUALS, LETTER, NUMBER, SIGN, TIGHT, WORD, Token
from reasonlab.plugins.toolkit.graph import ERRORS, NOTES, QUESTION, Node, Reading
from reasonlab.plugins.toolkit.text import UNITS

# An embedding for every word overfits, so only words that hint at an operation have one.
# Words joined by commas share an embedding. Stored weights are indexed by this list's order.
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
_CUE_IDS = {word: index for index, group in enumerate(_CUES) for word in group.split(",")}
BUCKETS = 1 + 3 * len(_CUES)
WORDS = 12
# A longer trace has more nodes to suspect, so a prior corrects for nodes beyond this number.
_USUAL_NODES = 25
# Formal mathematics often does what would be suspect in a word problem, so its odds are lowered.
_FORMAL_DISCOUNT = 1.0
NODE_WIDTH, EDGE_WIDTH, TRACE_WIDTH = 72, 28, 20

_KINDS = ("fact", "constant", "result", "claim", "mention", "answer")
_HOWS = ("rounded", "share", "supposed", "counted", "unsupported", "invented", "said")
_FINDINGS = (*ERRORS, *NOTES)
_STOP_WORDS = frozenset(
    "the of to and in is for he she it his her they their that this we so has have had "
    "are was be with on at an as by will number total find need calculate first then "
    "next now therefore".split()
)
_DOUBT_WORDS = frozenset(
    "however but mistake error incorrect actually impossible cannot can't doesn't wait "
    "seems contradiction misunderstanding re-evaluate reevaluate correction oversight "
    "inconsistency sense negative".split()
)
_GUESS_WORDS = frozenset(
    "assume assuming approximately round rounding rounded nearest about if".split()
)
# Words that imply an extra operation, which a solution may leave out.
_OPERATION_WORDS = frozenset(
    "each every per more less fewer remaining rest left both back twice half older "
    "younger ago additional another also including after before again average "
    "difference profit".split()
)
# The kinds of edge: operand to result, quantity to its sentence, sentence to the next sentence,
# question sentence to a step's sentence about it, and unused fact to a sentence that should use it.
_USES, _IN, _NEXT, _ABOUT, _NEGLECTS = range(5)


@attrs.frozen
class Arrays:
    """A graph of N nodes and E edges. `steps` has each node's step, or -1 for the question."""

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
    index: int
    step: int
    tokens: list[Token]
    terms: set[str]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return word.removesuffix("'s").removesuffix("s").removesuffix("e")[:6]


def _terms(tokens: list[Token]) -> set[str]:
    return {
        _stem(token.text)
        for token in tokens
        if token.kind == WORD and token.text not in _STOP_WORDS
    }


def _overlap(a: set[str], b: set[str]) -> float:
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


def _log_count(count: float) -> float:
    return math.log1p(max(count, 0)) / 2


def _is_fractional(value: float | None) -> bool:
    return value is not None and abs(value - round(value)) > 1e-6


class _Builder:
    def __init__(self, reading: Reading) -> None:
        self.tokens = reading.tokens
        self.nodes = [
            node for node in reading.nodes if node.kind != "sentence" and node.how != "context"
        ]
        self.node_index = {node.id: index for index, node in enumerate(self.nodes)}
        self.flags: dict[int, set[str]] = {}
        for finding in reading.findings:
            self.flags.setdefault(finding.node.id, set()).add(finding.kind)
        self.first_error_id = min(
            (finding.node.id for finding in reading.findings if finding.kind in ERRORS),
            default=math.inf,
        )
        self.sentences: list[_Sentence] = []
        self._starts: dict[int, tuple[list[int], int]] = {}
        for step in range(QUESTION, len(self.tokens) - 1):
            self._split_sentences(step)
        self._question_sentences = [
            sentence for sentence in self.sentences if sentence.step == QUESTION
        ]
        self.facts = [node for node in self.nodes if node.kind == "fact"][:30]
        self.results = [
            node
            for node in self.nodes
            if node.kind == "result" or (node.kind == "claim" and node.uses)
        ]
        self.answer = next((node for node in self.nodes if node.kind == "answer"), None)
        self.answer_ancestors = (
            {self.answer.id, *reading.ancestors(self.answer)} if self.answer else set()
        )
        self.nearby_terms = {node.id: self._nearby_terms(node.step, node.at) for node in self.nodes}
        self.ends: list[tuple[int, int]] = []
        self.edges: list[list[float]] = []

    def _split_sentences(self, step: int) -> None:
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
            sentence_tokens = tokens[start:end]
            self.sentences.append(
                _Sentence(
                    len(self.nodes) + len(self.sentences),
                    step,
                    sentence_tokens,
                    _terms(sentence_tokens),
                )
            )

    def sentence(self, step: int, at: int) -> _Sentence:
        starts, first = self._starts[step]
        return self.sentences[first + bisect_right(starts, at) - 1]

    def _nearby_terms(self, step: int, at: int) -> set[str]:
        """Return the terms around a number, stopping at punctuation or at another number."""
        tokens, nearby = self.tokens[step], []
        for run in (tokens[max(0, at - 4) : at][::-1], tokens[at + 1 : at + 6]):
            for token in run:
                if token.kind == NUMBER or token.text in ".?,\n":
                    break
                nearby.append(token)
        return _terms(nearby)

    def _unit(self, step: int, at: int) -> str:
        after = self.tokens[step][at + 1]
        return _stem(after.text) if after.kind == WORD and after.text not in _STOP_WORDS else ""

    def link(self, kind: int, source: int, target: int, *features: float) -> None:
        self.ends.append((source, target))
        self.edges.append(
            [
                *(kind == other for other in range(5)),
                *features,
                *[0.0] * (EDGE_WIDTH - 5 - len(features)),
            ]
        )

    def quantity_features(self) -> list[list[float]]:
        uses = Counter(
            source.id for node in self.nodes if node.kind != "mention" for source, _ in node.uses
        )
        mentions = Counter(
            source.id for node in self.nodes if node.kind == "mention" for source, _ in node.uses
        )
        values = Counter(node.value for node in (*self.facts, *self.results))
        order = {node.id: at for at, node in enumerate(self.results)}
        first_fractional = next(
            (
                node
                for node in self.results
                if _is_fractional(node.value) and abs(node.value or 0) > 1
            ),
            None,
        )
        # For each node, a bit mask of the question's facts that it is derived from.
        fact_masks: dict[int, int] = {}
        use_counts: Counter[int] = Counter()
        final_question = self._question_sentences[-1]
        rows = []
        for node in self.nodes:
            operand_masks = [fact_masks.get(source.id, 0) for source, _ in node.uses]
            fact_masks[node.id] = 1 << node.id % 60 if node.kind == "fact" else 0
            for mask in operand_masks:
                fact_masks[node.id] |= mask
            shared_facts = 0
            if operand_masks:
                total_facts = sum(mask.bit_count() for mask in operand_masks)
                shared_facts = total_facts - fact_masks[node.id].bit_count()
            sentence = self.sentence(node.step, node.at)
            value = node.value or 0.0
            flags = self.flags.get(node.id, ())
            token, rank = self.tokens[node.step][node.at], order.get(node.id)
            operands = [source.value for source, _ in node.uses if source.value]
            operand_units = {self._unit(source.step, source.at) for source, _ in node.uses} - {""}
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
                    node.id > self.first_error_id,
                    node.id in self.answer_ancestors,
                    uses[node.id] == 0,
                    uses[node.id] == 1,
                    uses[node.id] == 2,
                    uses[node.id] > 2,
                    mentions[node.id] > 0,
                    node.value is None,
                    math.log10(1 + abs(value)) / 3,
                    _is_fractional(value),
                    _is_fractional(value * 100),
                    value < 0,
                    node.value == 0,
                    0 < value < 1,
                    node is first_fractional,
                    values[node.value] > 1,
                    self.answer is not None and node.value == self.answer.value,
                    token.percent,
                    token.spelled or token.kind == WORD,
                    self.tokens[node.step][node.at + 1].text in UNITS,
                    rank == 0,
                    rank == 1,
                    rank is not None and rank == len(order) - 1,
                    (rank or 0) / max(len(order), 1),
                    _log_count(len(node.uses)),
                    _log_count(shared_facts),
                    _log_count(fact_masks[node.id].bit_count()),
                    _log_count(len(operand_units)),
                    bool(operands) and value > max(operands),
                    bool(operands) and value < min(operands),
                    len(set(operands)) < len(operands),
                    sentence is final_question,
                ]
            )
            self.link(_IN, self.node_index[node.id], sentence.index)
            self._link_operands(node, sentence, fact_masks, use_counts)
        return rows

    def _link_operands(
        self, node: Node, sentence: _Sentence, fact_masks: dict[int, int], use_counts: Counter[int]
    ) -> None:
        tokens = self.tokens[node.step]
        for position, (source, at) in enumerate(node.uses[:12]):
            if source.id not in self.node_index:
                continue
            before = tokens[at - 1].text.replace(TIGHT, "/").replace("x", "*")
            use_terms = self._nearby_terms(node.step, at)
            source_terms = self.nearby_terms[source.id]
            unit, source_unit = self._unit(node.step, at), self._unit(source.step, source.at)
            source_sentence_terms = self.sentence(source.step, source.at).terms
            rivals = [
                self.nearby_terms[fact.id] for fact in self.facts if fact.value != source.value
            ]
            shares_facts = any(
                fact_masks.get(source.id, 0) & fact_masks.get(other.id, 0)
                for other, _ in node.uses[:12]
                if other is not source
            )
            self.link(
                _USES,
                self.node_index[source.id],
                self.node_index[node.id],
                *(before == sign for sign in "+-*/"),
                *(not node.how.isalpha() and node.how[:1] == sign for sign in "+-*/"),
                position == 0,
                node.kind == "mention",
                bool(unit) and unit == source_unit,
                bool(unit and source_unit) and unit != source_unit,
                _overlap(use_terms, source_terms),
                max((_overlap(use_terms, rival) for rival in rivals), default=0)
                - _overlap(use_terms, source_terms),
                _overlap(sentence.terms, source_terms),
                max((_overlap(sentence.terms, rival) for rival in rivals), default=0)
                - _overlap(sentence.terms, source_terms),
                _overlap(sentence.terms, source_sentence_terms),
                use_counts[source.id] > 0,
                use_counts[source.id] > 1,
                shares_facts,
                tokens[at].value != source.value,
                bool(unit) and any(unit in rival for rival in rivals) and unit not in source_terms,
            )
            if node.kind != "mention":
                use_counts[source.id] += 1

    def sentence_features(self) -> list[list[float]]:
        question_sentences = self._question_sentences[-20:]
        step_sentences = [sentence for sentence in self.sentences if sentence.step != QUESTION]
        step_words = {token.text for sentence in step_sentences for token in sentence.tokens}
        step_terms = set[str]().union(*(sentence.terms for sentence in step_sentences))
        neglected: dict[int, float] = {}
        for fact in self.facts:
            if "unused_fact" in self.flags.get(fact.id, ()):
                fact_terms = self.nearby_terms[fact.id]
                context = fact_terms | self.sentence(QUESTION, fact.at).terms
                scores = {
                    sentence.index: _overlap(sentence.terms, fact_terms)
                    + _overlap(sentence.terms, context)
                    for sentence in step_sentences
                }
                for rank, index in enumerate(nlargest(3, scores, key=scores.__getitem__)):
                    neglected[index] = max(neglected.get(index, 0), scores[index])
                    self.link(_NEGLECTS, self.node_index[fact.id], index, scores[index], rank == 0)
        rows, doubts, previous = [], 0, None
        first_doubt = next(
            (
                sentence.index
                for sentence in step_sentences
                if not _DOUBT_WORDS.isdisjoint(token.text for token in sentence.tokens)
            ),
            None,
        )
        for sentence in self.sentences:
            words = {token.text for token in sentence.tokens}
            kinds = Counter(token.kind for token in sentence.tokens)
            has_doubt, in_question = not words.isdisjoint(_DOUBT_WORDS), sentence.step == QUESTION
            if previous and (previous.step == QUESTION) == in_question:
                self.link(_NEXT, previous.index, sentence.index)
            if not in_question and question_sentences:
                best = max(
                    question_sentences, key=lambda other: _overlap(sentence.terms, other.terms)
                )
                if score := _overlap(sentence.terms, best.terms):
                    dropped_words = (
                        _OPERATION_WORDS.intersection(token.text for token in best.tokens) - words
                    )
                    self.link(
                        _ABOUT, best.index, sentence.index, score, _log_count(len(dropped_words))
                    )
            uncovered = len(sentence.terms - step_terms) / max(len(sentence.terms), 1)
            rows.append(
                [0.0] * (NODE_WIDTH - 13)
                + [
                    in_question,
                    not in_question,
                    not kinds[NUMBER],
                    kinds[EQUALS] > 0,
                    kinds[LETTER] > 1 and kinds[SIGN] > 0,
                    has_doubt,
                    not in_question and doubts > 0,
                    not in_question
                    and first_doubt is not None
                    and 0 < first_doubt - sentence.index < 4,
                    not words.isdisjoint(_GUESS_WORDS),
                    uncovered if in_question else 0.0,
                    _log_count(len(_OPERATION_WORDS & words - step_words)),
                    neglected.get(sentence.index, 0),
                    sentence is (question_sentences[-1] if in_question else step_sentences[-1]),
                ]
            )
            if has_doubt and not in_question:
                doubts += 1
            previous = sentence
        return rows

    def words(self) -> list[list[int]]:
        """Return the ids of the cue words around each quantity, and then in each sentence."""

        def cues(tokens: list[Token], where: int) -> list[int]:
            return [
                1 + 3 * _CUE_IDS[token.text] + where for token in tokens if token.text in _CUE_IDS
            ]

        rows = []
        for node in self.nodes:
            tokens = self.tokens[node.step]
            start = node.at if node.kind == "fact" else node.at + 1
            before, after = tokens[max(0, node.at - 3) : node.at], tokens[start : node.at + 5]
            rows.append(cues(before, 0) + cues(after, 1))
        rows += [
            list(dict.fromkeys(cues(sentence.tokens, 2)))[:WORDS] for sentence in self.sentences
        ]
        return [row + [0] * (WORDS - len(row)) for row in rows]

    def trace(self) -> list[float]:
        value = self.answer.value if self.answer else None
        kinds = Counter(kind for flags in self.flags.values() for kind in flags)
        result_count = len({node.value for node in self.results})
        words = Counter(
            token.text
            for sentence in self.sentences
            if sentence.step != QUESTION
            for token in sentence.tokens
        )
        question_words = {token.text for token in self.tokens[QUESTION]}
        return [
            value is None,
            _is_fractional(value),
            (value or 0) < 0,
            value == 0,
            any(fact.value == value for fact in self.facts),
            _log_count(len(self.facts)),
            _log_count(result_count),
            _log_count(result_count) - _log_count(len(self.facts)),
            _log_count(len(self._question_sentences)),
            _log_count(kinds["unused_fact"]),
            _log_count(kinds["dead_end"]),
            self.first_error_id < math.inf,
            any(_is_fractional(node.value) and abs(node.value or 0) > 1 for node in self.results),
            any(_is_fractional((node.value or 0) * 100) for node in self.results),
            any((node.value or 0) < 0 for node in self.results),
            any(_is_fractional(fact.value) for fact in self.facts),
            _log_count(sum(words[word] for word in _DOUBT_WORDS - question_words)),
            _log_count(sum(words[word] for word in _GUESS_WORDS - question_words)),
            _log_count(
                sum(node.how in ("supposed", "unsupported", "invented") for node in self.nodes)
            ),
            _log_count(len(_OPERATION_WORDS & question_words)),
        ]


def arrays_of(reading: Reading) -> Arrays:
    builder = _Builder(reading)
    rows = [row + [0.0] * (NODE_WIDTH - len(row)) for row in builder.quantity_features()]
    rows += builder.sentence_features()
    steps = [node.step for node in builder.nodes]
    steps += [sentence.step for sentence in builder.sentences]
    return Arrays(
        np.array(rows, np.float32),
        np.array(builder.words(), np.int64),
        np.array(steps, np.int64),
        np.array(builder.ends, np.int64).reshape(-1, 2),
        np.array(builder.edges, np.float32).reshape(-1, EDGE_WIDTH),
        np.array(builder.trace(), np.float32),
        len(reading.tokens) - 1,
        -math.log(max(1, len(rows) / _USUAL_NODES)) - (_FORMAL_DISCOUNT if reading.formal else 0),
    )
