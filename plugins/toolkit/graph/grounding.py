"""Giving each number of a step its source, and flagging those that have none."""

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
# A count this small is often of people or items that the question names one by one.
_SMALL = 4
_KIND, _TEXT, _IS_PERCENT = (
    itemgetter(Token._fields.index(f)) for f in ("kind", "text", "percent")
)


class Grounding:
    """With `strict`, a question is taken to give all that its solution needs."""

    def __init__(self, reading: Reading, strict: bool) -> None:
        self.reading, self.strict, self.ledger = reading, strict, Ledger()
        self.required: list[Node] = []
        asked = reading.tokens[QUESTION]
        self._constants = {0.0, 1.0, 2.0}
        self._clocks = False
        self._words: set[str] = set()
        self._by_wording: dict[tuple[str, ...], Node] = {}
        self.begin(QUESTION)
        for at, text, values, required in quantities(asked):
            fact = reading.add("fact", QUESTION, at, float(values[0]), text)
            self.ledger.enter(fact, values)
            self.required += [fact] * required
            self._by_wording[_wording(asked, at)] = fact
        self.ledger.scales = {
            10.0 ** (3 * round(math.log10(t.grain) / 3)) for t in asked if t.grain > 1
        }
        names = {token.text for token in asked if token.capital}
        self._countable = max(_SMALL, min(7, len(self.required), len(names) + len(self.required)))

    def begin(self, step: int) -> None:
        tokens = self.reading.tokens[step]
        self.step, self.tokens = step, tokens
        self._words = set(map(_TEXT, tokens))
        self._constants |= units.constants(self._words)
        if 0.01 not in self._constants and any(map(_IS_PERCENT, tokens)):
            self._constants |= {100.0, 0.01}
        self._clocks = self._clocks or CLOCK in map(_KIND, tokens)

    def admit(self, text: str) -> None:
        """Count the numbers of a passage of context as given."""
        for _, written, values, _ in quantities(tokenise(text)):
            if self.ledger.find(values[0]) is None:
                self.ledger.enter(
                    self.reading.add("sentence", QUESTION, 0, values[0], written),
                    values,
                    main=False,
                )

    def operand(self, at: int, known: Node | None, blame: bool) -> Node:
        """The node behind a number that is worked with."""
        token = self.tokens[at]
        node = known or self.ledger.restated(token) or self._new(at, token, worked=True)
        if node.how == "unsupported" and blame:
            self.blame(node)
        node.used = True
        return node

    def vindicate(self, result: Node, value: float) -> None:
        """A value that was announced before its working, as in "He has 12, since 3 * 4 = 12"."""
        claim = self.ledger.find(value)
        if (
            claim
            and claim.kind != "fact"
            and not claim.used
            and claim.value == value
            and (claim.kind == "result" or claim.how == "said")
        ):
            # The same value, worked out again.
            claim.used = True
            result.uses.append((claim, result.at))
        elif claim and claim.kind == "claim" and claim.step == result.step and not claim.used:
            claim.kind, claim.how, claim.used = "mention", "", True
            claim.uses[:] = [(result, claim.at)]

    def mention(self, at: int) -> Node | None:
        """The node of a number that stands in prose. It is blamed only once it is relied on."""
        token = self.tokens[at]
        if token.kind != NUMBER or (token.spelled and token.value < 3):
            return None
        if (source := self.ledger.restated(token)) is None:
            return self._new(at, token, worked=False)
        node = self.reading.add("mention", self.step, at, token.value, token.text)
        node.uses.append((source, at))
        return node

    def blame(self, node: Node) -> None:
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

    def _new(self, at: int, token: Token, worked: bool) -> Node:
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
            slip = ledger.misquoted(value)
            found = ledger.explain(value, self._constants, thorough=not worked)
            for scale in ledger.scales:
                found = found or ledger.explain(value * scale, self._constants, thorough=False)
            fresh = [source for source in found[1] if not source.used] if found else []
            # A slip of the pen is likelier than an unwritten sum, unless the sum is sorely wanted.
            if found and (
                found[0] == "share"
                or not worked
                or len(fresh) > bool(slip)
                or (not slip and self._is_said(at))
            ):
                node.how, sources = found
            elif (
                self._clocks
                or (value % 1 == 0 and value <= self._countable)
                or not self._words.isdisjoint(_SUPPOSING)
            ):
                node.how = "supposed" if value > self._countable and not self._clocks else "counted"
            else:
                node.how, sources = "unsupported", [slip] if slip else []
        for source in sources:
            node.uses.append((source, at))
            source.used |= node.how != "unsupported"
        ledger.enter(
            node, [value, 100 * value] if token.percent else [value], main=node.kind == "claim"
        )
        return node

    def _is_said(self, at: int) -> bool:
        """Whether the step has more numbers to it than one sum, as when two are run together."""
        return sum(token.kind == NUMBER for token in self.tokens[max(0, at - 30) : at + 30]) > 3


def _wording(tokens: list[Token], at: int) -> tuple[str, ...]:
    """The words on either side of a number. Without both, a key that nothing else has."""
    before, after = tokens[at - 1], tokens[at + 1]
    if before.kind == WORD and after.kind in (WORD, STOP):
        return before.text, after.text
    return str(id(tokens)), str(at)
