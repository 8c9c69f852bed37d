"""Finding the source of each number in a step, and flagging numbers that have none."""

import math
from operator import itemgetter

from reasonlab.plugins.toolkit.arithmetic import CLOCK, NUMBER, STOP, WORD, Token, tokenise
from reasonlab.plugins.toolkit.graph import units
from reasonlab.plugins.toolkit.graph.equalities import ROUNDING
from reasonlab.plugins.toolkit.graph.facts import quantities
from reasonlab.plugins.toolkit.graph.records import QUESTION, Node, Reading, shown
from reasonlab.plugins.toolkit.graph.sources import Ledger

_SUPPOSING = frozenset(
    "assume assuming suppose supposing say guess try trying example instance".split()
)
# A count up to this size is often of people or items that the question lists by name.
_MAX_SMALL_COUNT = 4
_KIND, _TEXT, _IS_PERCENT = (
    itemgetter(Token._fields.index(f)) for f in ("kind", "text", "percent")
)


class Grounding:
    """Links the numbers in a trace's steps to their sources.

    With `strict`, the question is assumed to give every number that its solution needs.
    """

    def __init__(self, reading: Reading, strict: bool) -> None:
        self.reading, self.strict, self.ledger = reading, strict, Ledger()
        self.required: list[Node] = []
        question = reading.tokens[QUESTION]
        self._constants = {0.0, 1.0, 2.0}
        self._has_clock_times = False
        self._words: set[str] = set()
        self._by_wording: dict[tuple[str, ...], Node] = {}
        self.begin(QUESTION)
        for at, text, values, required in quantities(question):
            fact = reading.add("fact", QUESTION, at, float(values[0]), text)
            self.ledger.enter(fact, values)
            if required:
                self.required.append(fact)
            self._by_wording[_wording(question, at)] = fact
        self.ledger.scales = {
            10.0 ** (3 * round(math.log10(t.grain) / 3)) for t in question if t.grain > 1
        }
        names = {token.text for token in question if token.capital}
        self._max_count = max(
            _MAX_SMALL_COUNT, min(7, len(self.required), len(names) + len(self.required))
        )

    def begin(self, step: int) -> None:
        """Move on to a step, and allow the constants that its words imply."""
        tokens = self.reading.tokens[step]
        self.step, self.tokens = step, tokens
        self._words = set(map(_TEXT, tokens))
        self._constants |= units.constants(self._words)
        if 0.01 not in self._constants and any(map(_IS_PERCENT, tokens)):
            self._constants |= {100.0, 0.01}
        self._has_clock_times = self._has_clock_times or CLOCK in map(_KIND, tokens)

    def add_context(self, text: str) -> None:
        """Treat the numbers in a passage of context as given."""
        for _, written, values, _ in quantities(tokenise(text)):
            if self.ledger.find(values[0]) is None:
                self.ledger.enter(
                    self.reading.add("sentence", QUESTION, 0, values[0], written),
                    values,
                    main=False,
                )

    def operand(self, at: int, known: Node | None, flag_unsupported: bool) -> Node:
        """Return the node of the operand at token `at`. Optionally flag it if it has no source."""
        token = self.tokens[at]
        node = known or self.ledger.restated(token) or self._add_unseen(at, token, is_operand=True)
        if node.how == "unsupported" and flag_unsupported:
            self.flag_unsupported(node)
        node.used = True
        return node

    def link_to_later_derivation(self, result: Node, value: float) -> None:
        """Link a value stated before its calculation to it, as in "He has 12, since 3 * 4 = 12"."""
        claim = self.ledger.find(value)
        if (
            claim
            and claim.kind != "fact"
            and not claim.used
            and claim.value == value
            and (claim.kind == "result" or claim.how == "said")
        ):
            # The same value was calculated a second time.
            claim.used = True
            result.uses.append((claim, result.at))
        elif claim and claim.kind == "claim" and claim.step == result.step and not claim.used:
            claim.kind, claim.how, claim.used = "mention", "", True
            claim.uses[:] = [(result, claim.at)]

    def mention(self, at: int) -> Node | None:
        """Return the node of a number in prose. It is flagged only if a later step relies on it."""
        token = self.tokens[at]
        if token.kind != NUMBER or (token.spelled and token.value < 3):
            return None
        if (source := self.ledger.restated(token)) is None:
            return self._add_unseen(at, token, is_operand=False)
        node = self.reading.add("mention", self.step, at, token.value, token.text)
        node.uses.append((source, at))
        return node

    def flag_unsupported(self, node: Node) -> None:
        """Mark a number as having no source, and flag it if the grounding is strict."""
        node.how = "invented"
        if not self.strict:
            return
        rival = self._by_wording.get(_wording(self.reading.tokens[node.step], node.at))
        if node.uses:
            source = node.uses[0][0]
            reason = (
                f"It takes {node.text}, but step {source.step + 1} found "
                f"{shown(source.value or 0)}."
            )
            self.reading.flag("wrong_carry", node, reason)
        elif rival:
            self.reading.flag(
                "contradiction", node, f"It has {node.text} where the question says {rival.text}."
            )
        else:
            self.reading.flag(
                "invented", node, f"{node.text} is not in the question, and no step derives it."
            )

    def _add_unseen(self, at: int, token: Token, is_operand: bool) -> Node:
        """Add a node for a number that has not appeared before, with its likeliest explanation."""
        value, ledger = token.value, self.ledger
        node = self.reading.add("claim", self.step, at, value, token.text)
        sources: list[Node] = []
        if token.percent and (rest := ledger.find(1 - value)) and not rest.used:
            node.how, sources = "share", [rest]
        elif value in self._constants or token.kind == CLOCK:
            node.kind, node.how = "constant", "known"
        elif source := ledger.rounded(value):
            node.how, sources = "rounded", [source]
            node.verified = not self._words.isdisjoint(ROUNDING)
        else:
            mistyped = ledger.misquoted(value)
            implied = ledger.explain(value, self._constants, thorough=not is_operand)
            for scale in ledger.scales:
                implied = implied or ledger.explain(value * scale, self._constants, thorough=False)
            unused = [source for source in implied[1] if not source.used] if implied else []
            # A typo is likelier than an implied calculation, unless that explains unused values.
            if implied and (
                implied[0] == "share"
                or not is_operand
                or len(unused) > (1 if mistyped else 0)
                or (not mistyped and self._has_many_numbers(at))
            ):
                node.how, sources = implied
            elif (
                self._has_clock_times
                or (value % 1 == 0 and value <= self._max_count)
                or not self._words.isdisjoint(_SUPPOSING)
            ):
                node.how = (
                    "supposed"
                    if value > self._max_count and not self._has_clock_times
                    else "counted"
                )
            else:
                node.how, sources = "unsupported", [mistyped] if mistyped else []
        for source in sources:
            node.uses.append((source, at))
            source.used |= node.how != "unsupported"
        ledger.enter(
            node, [value, 100 * value] if token.percent else [value], main=node.kind == "claim"
        )
        return node

    def _has_many_numbers(self, at: int) -> bool:
        """Return whether the nearby text has more numbers than a single calculation needs."""
        return sum(token.kind == NUMBER for token in self.tokens[max(0, at - 30) : at + 30]) > 3


def _wording(tokens: list[Token], at: int) -> tuple[str, ...]:
    """Return the words on either side of a number, or a unique key if either is missing."""
    before, after = tokens[at - 1], tokens[at + 1]
    if before.kind == WORD and after.kind in (WORD, STOP):
        return before.text, after.text
    return str(id(tokens)), str(at)
