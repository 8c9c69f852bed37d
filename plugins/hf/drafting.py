"""Guessing a reply's next tokens from earlier text, so that one step can check several.

A step with few rows spends most of its time reading the weights, and extra tokens cost it little.
Worked solutions repeat their question, themselves and each other, so n-grams predict much of them.
A guess is kept only if the model chooses the same token, so drafting changes no reply.
"""

import heapq
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import attrs

from reasonlab.plugins.hf.rows import Row

_ORDERS = (1, 2, 3, 4, 6, 10)
_MAX_DRAFT = 7
# With more rows, the search would take longer than the steps that it saves.
_MAX_ROWS = 64
# The table of all replies is emptied when it has this many contexts.
_MAX_SHARED_CONTEXTS = 100_000
_MAX_STREAK = 3

_Table = dict[tuple[int, ...], tuple[int, int]]
"""For each context, the token that last followed it, and how many times in a row (0 if it is new
there, after another token)."""
_Kind = tuple[bool, int, int, bool]
"""Whether a guess is from the row's own text, its context's length, its streak, and whether the
other table agrees."""


@attrs.define
class _RowIndex:
    table: _Table = attrs.field(factory=dict)
    length: int = 0


class Drafter:
    """Proposes the draft tokens that are likely enough to pay for themselves.

    `free_tokens` is the cost of reading the weights, as a multiple of the cost of one more token.
    The drafter learns how often each kind of guess is right from the replies that it sees.
    """

    def __init__(self, free_tokens: int) -> None:
        self._free_tokens = free_tokens
        self._shared: _Table = {}
        self._indices: WeakKeyDictionary[Row, _RowIndex] = WeakKeyDictionary()
        self._outcomes: dict[_Kind, list[int]] = {}

    def drafts(self, rows: Sequence[Row]) -> list[list[int]]:
        """Return a draft for each row, which together give the most tokens for the step's cost."""
        drafts: list[list[int]] = [[] for _ in rows]
        if len(rows) > _MAX_ROWS:
            return drafts
        guesses = [self._guesses(row, self._index(row)) for row in rows]
        # Each entry is a row's next guess, by the probability that it and all before it are right.
        queue: list[tuple[float, int, int]] = []

        def push(index: int) -> None:
            if guess := next(guesses[index], None):
                heapq.heappush(queue, (-guess[0], index, guess[1]))

        for index in range(len(rows)):
            push(index)
        # Each row costs its own token, and a part of one for reading its keys and values.
        expected, cost = float(len(rows)), self._free_tokens + 1.5 * len(rows)
        while queue and -queue[0][0] > expected / cost:
            negative_probability, index, token = heapq.heappop(queue)
            drafts[index].append(token)
            expected, cost = expected - negative_probability, cost + 1
            push(index)
        return drafts

    def _guesses(self, row: Row, own: _Table) -> Iterator[tuple[float, int]]:
        context, probability = tuple(row.tokens[-_ORDERS[-1] :]), 1.0
        room = row.prompt_length + row.limit - len(row.tokens) - 1
        for _ in range(min(_MAX_DRAFT, room)):
            rated = [(self._rate(kind), token) for kind, token in self._candidates(context, own)]
            if not rated:
                return
            rate, token = max(rated)
            probability *= rate
            yield probability, token
            context = (*context[1 - _ORDERS[-1] :], token)

    def _candidates(self, context: tuple[int, ...], own: _Table) -> list[tuple[_Kind, int]]:
        """Return the guess of the longest matching context, in the row's own text and in all."""
        matches = [
            (table is own, *match)
            for table in (own, self._shared)
            if (match := _longest_match(table, context))
        ]
        agree = len(matches) == 2 and matches[0][2] == matches[1][2]
        return [((is_own, order, streak, agree), token) for is_own, order, token, streak in matches]

    def _rate(self, kind: _Kind) -> float:
        right, total = self._outcomes.get(kind, (0, 0))
        # Until there is evidence, a longer context is taken to be more reliable.
        prior = kind[1] / (kind[1] + 3)
        return (right + 4 * prior) / (total + 4)

    def _index(self, row: Row) -> _Table:
        """Add a row's new tokens to the tables, after scoring what would have been guessed."""
        index = self._indices.setdefault(row, _RowIndex())
        if len(self._shared) > _MAX_SHARED_CONTEXTS:
            self._shared.clear()
        for position in range(max(index.length, 1), len(row.tokens)):
            context = tuple(row.tokens[max(0, position - _ORDERS[-1]) : position])
            token = row.tokens[position]
            if position >= row.prompt_length:
                for kind, guess in self._candidates(context, index.table):
                    counts = self._outcomes.setdefault(kind, [0, 0])
                    counts[0] += guess == token
                    counts[1] += 1
                _record(self._shared, context, token)
            _record(index.table, context, token)
        index.length = len(row.tokens)
        return index.table


def _longest_match(table: _Table, context: tuple[int, ...]) -> tuple[int, int, int] | None:
    """Return the length of the longest known end of a context, and its token and streak."""
    for order in reversed(_ORDERS):
        if entry := table.get(context[-order:]):
            return order, *entry
    return None


def _record(table: _Table, context: tuple[int, ...], token: int) -> None:
    for order in _ORDERS:
        if order <= len(context):
            last, streak = table.get(context[-order:], (token, 0))
            table[context[-order:]] = token, min(streak + 1, _MAX_STREAK) if last == token else 0
