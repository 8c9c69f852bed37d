"""Checking the equalities of each step, and entering their results."""

from itertools import pairwise

from reasonlab.plugins.toolkit.arithmetic import (
    EQUALS,
    LETTER,
    NUMBER,
    SIGN,
    STOP,
    TIGHT,
    WORD,
    Side,
    Token,
    Value,
    combine,
    evaluate,
    find_chains,
)
from reasonlab.plugins.toolkit.graph.algebra import System, variables_in
from reasonlab.plugins.toolkit.graph.equalities import (
    CONNECTIVES,
    ROUNDING,
    Agreement,
    close,
    compare,
    rounds_to,
)
from reasonlab.plugins.toolkit.graph.grounding import Grounding
from reasonlab.plugins.toolkit.graph.records import Mismatch, Node, shown

# After one of these, an equation sets its variables afresh and does not follow from the last.
_AFRESH = (
    frozenset(
        "let if for when or try trying suppose assume assuming case at set setting test "
        "check now".split()
    )
    | ROUNDING
)
_DOUBTING = frozenset(
    "not incorrect wrong false mistake error impossible contradiction isn't doesn't cannot".split()
)
_COMPARISONS = {">": 1, "greater": 1, "larger": 1, "bigger": 1, "<": -1, "less": -1, "smaller": -1}
_LONGEST_NAME = 5


class Working:
    """`formal` mathematics takes cases and reuses letters, so its equations may rightly clash."""

    def __init__(self, grounding: Grounding, formal: bool) -> None:
        self._formal = formal
        self._grounding, self._reading = grounding, grounding.reading
        self._variables = variables_in(self._reading.tokens)
        self._names: dict[tuple[str, ...], float] = {}
        self.system = System()
        self.loose_ends: list[Side] = []
        """The last step's expressions that have variables and no equals sign."""

    def read(self, step: int) -> None:
        self._step, self._tokens = step, self._reading.tokens[step]
        self._grounding.begin(step)
        self.loose_ends = []
        if self._names:
            self._substitute_names()
        last: Side | None = None
        for chain in find_chains(self._tokens, self._variables):
            if len(chain) > 1 or not chain[0].lone:
                self._chain(chain)
            elif chain[0].leaves:
                node = self._grounding.mention(chain[0].leaves[0])
                if node and last and last.lone and last.leaves:
                    self._comparison(last, chain[0], node)
            elif self._tokens[chain[0].start - 1].text == "let":
                self.system.forget([chain[0].items[-1].text])
            if self._tokens[chain[0].start - 1].kind == EQUALS:
                self._name(chain)
            last = chain[-1]

    def _name(self, chain: list[Side]) -> None:
        """Remember "Total cost = ... = 12", so that a later sum can use the words."""
        end = start = chain[0].start - 1
        while (
            self._tokens[start - 1].kind == WORD
            and self._tokens[start - 1].text not in CONNECTIVES
            and end - start < _LONGEST_NAME
        ):
            start -= 1
        value = evaluate(chain[-1].items, self.system.known)
        if (
            start < end
            and self._tokens[start - 1].kind != SIGN
            and isinstance(value, float)
            and not chain[-1].cut
        ):
            self._names[tuple(token.text for token in self._tokens[start:end])] = value

    def _substitute_names(self) -> None:
        tokens, kept, at = self._tokens, [], 0
        while at < len(tokens):
            end = at
            while tokens[end].kind == WORD:
                end += 1
            before = tokens[at - 1]
            operand = (
                end > at
                and before.kind in (SIGN, EQUALS)
                and SIGN in (before.kind, tokens[end].kind)
                and before.text != "/"
            )
            name = tuple(token.text for token in tokens[at:end]) if operand else ()
            if name in self._names:
                kept.append(Token(NUMBER, " ".join(name), self._names[name], 1.0))
            else:
                kept += tokens[at : max(end, at + 1)]
            at = max(end, at + 1)
        tokens[:] = kept

    def _comparison(self, left: Side, right: Side, node: Node) -> None:
        between = [token.text for token in self._tokens[left.end : right.start]]
        said = (
            between[0]
            if len(between) == 1
            else between[1]
            if between[::2] == ["is", "than"] and len(between) == 3
            else ""
        )
        a, b = (evaluate(side.items, {}) for side in (left, right))
        plain = (
            left.end == left.start + 1
            and self._tokens[left.start - 1].kind in (STOP, WORD)
            and self._tokens[right.start + 1].kind in (STOP, WORD)
        )
        if said in _COMPARISONS and plain and isinstance(a, float) and isinstance(b, float):
            node.verified = (a - b) * _COMPARISONS[said] > 0
            if not node.verified and not self._doubted(left, right):
                self._reading.flag(
                    "contradiction",
                    node,
                    f"{left} is not {'more' if _COMPARISONS[said] > 0 else 'less'} than {right}.",
                )

    def _chain(self, chain: list[Side]) -> None:
        symbolic = any(side.symbolic for side in chain)
        if symbolic:
            chain = self._prepared(chain)
        known = self.system.known
        while len(chain) > 1 and self._is_label(*chain[:2]):
            self._grounding.mention(chain[0].leaves[0])
            chain = chain[1:]
        if len(chain) == 1 and chain[0].lone:
            for at in chain[0].leaves:
                self._grounding.mention(at)
            return
        if len(chain) == 1:
            side = chain[0]
            if side.symbolic:
                self.loose_ends.append(side)
            self._enter(self._open(side, blame=False), side, evaluate(side.items, known), "said")
            return
        node: Node | None = None
        values = [evaluate(side.items, known) for side in chain]
        for place, (left, right) in enumerate(pairwise(chain)):
            a, b = (
                (evaluate(side.items, self.system.known) for side in (left, right))
                if symbolic
                else values[place : place + 2]
            )
            agreement = self._agreement(left, right, a, b)
            if node is None:
                # In "12 = 3 * 4" and "x = 3 * 4", the working is on the right.
                worked = (
                    right if left.lone and not right.lone and (agreement != "running") else left
                )
                node = self._open(worked, blame=not symbolic and agreement != "unknown")
                self._depend(node, left, right)
                node.verified = agreement in ("equal", "running")
            if agreement == "unequal":
                node.verified = False
                self._flag(node, left, right, a, b)
            elif agreement == "unknown" and symbolic:
                self._learn(node, left, right)
                # A new equation is a premise, and draws on the numbers of both its sides.
                for at in (left if node.at == right.start else right).leaves:
                    node.uses.append((self._grounding.operand(at, None, blame=False), at))
            if agreement == "running" or (
                agreement == "unknown" and left.lone and not right.lone and place and not symbolic
            ):
                self._enter(node, left, a, "")
                node = self._open(right, blame=agreement == "running")
                node.verified = place + 2 < len(chain)
            elif not right.lone:
                self._grounding.ledger.enter(
                    node, (self._tokens[at].value for at in right.leaves), main=False
                )
                node.verified |= agreement == "equal" and not self._is_flagged(node)
            else:
                node.verified |= agreement == "equal" and not self._is_flagged(node)
        if node is not None:
            self._enter(node, chain[-1], evaluate(chain[-1].items, self.system.known), "")
            for side in chain:
                self.system.origin |= (
                    {item.text: node for item in side.items if item.kind == LETTER}
                    if symbolic
                    else {}
                )

    def _is_label(self, left: Side, right: Side) -> bool:
        """Whether a number only ends a label, as in "Legs on the 40 tables = 160"."""
        if not (left.lone and left.leaves) or right.symbolic:
            return False
        a, b = evaluate(left.items, {}), evaluate(right.items, {})
        return (a == b and right.lone) or self._agreement(left, right, a, b) in (
            "unknown",
            "running",
        )

    def _is_flagged(self, node: Node) -> bool:
        return bool(self._reading.findings) and self._reading.findings[-1].node is node

    def _prepared(self, chain: list[Side]) -> list[Side]:
        """A chain less a letter that only ends a label, with any redefined variable forgotten."""
        first, tokens = chain[0], self._tokens
        before = tokens[first.start - 1]
        if not (first.lone and first.symbolic and len(chain) > 1):
            return chain
        name = next(item.text for item in first.items if item.kind == LETTER)
        clause = {token.text for token in tokens[max(0, first.start - 8) : first.start]}
        if not clause.isdisjoint(_AFRESH) or any(item.text == name for item in chain[1].items):
            self.system.forget([name])
            return (
                chain
                if all(item.text != name for item in chain[1].items) or before.kind == WORD
                else chain[1:]
            )
        return (
            chain[1:]
            if first.cut or (before.kind == WORD and before.text not in CONNECTIVES)
            else chain
        )

    def _agreement(self, left: Side, right: Side, a: Value, b: Value) -> Agreement:
        if not (left.symbolic or right.symbolic):
            numeric = isinstance(a, float) and isinstance(b, float)
            found = compare(self._tokens, left, right, a, b, {}) if numeric else "unknown"  # type: ignore[arg-type]
        else:
            gap = combine("-", a, b)
            if not isinstance(gap, float) or left.cut or right.cut:
                return "equal" if gap == 0 else "unknown"
            size = max(
                abs(v if isinstance(v, float) else v.get("", 0.0)) for v in (a, b) if v is not None
            )
            grain = right.items[-1].grain if right.lone else 0.0
            rounded = (
                isinstance(a, float)
                and isinstance(b, float)
                and not close(a, round(a))
                and (rounds_to(a, b, grain) or close(a * 100, b) or close(a, b * 100))
            )
            decimals = (
                any(0 < item.grain < 0.1 for item in (*left.items, *right.items))
                or right.link == "≈"
            )
            loose = combine(
                "-",
                evaluate(left.items, self.system.known, True),
                evaluate(right.items, self.system.known, True),
            )
            found = (
                "equal"
                if rounded or loose == 0 or abs(gap) <= size * (5e-3 if decimals else 1e-9) + 1e-9
                else "unequal"
            )
            if found == "unequal" and self._formal:
                self.system.forget(i.text for i in (*left.items, *right.items) if i.kind == LETTER)
                return "unknown"
        return "unknown" if found == "unequal" and self._doubted(left, right) else found

    def _doubted(self, left: Side, right: Side) -> bool:
        """Whether the step itself says that this equality fails."""
        after = self._tokens[right.end : right.end + 5]
        return after[0].text == "?" or (
            after[0].text != "." and any(token.text in _DOUBTING for token in after)
        )

    def _flag(self, node: Node, left: Side, right: Side, a: Value, b: Value) -> None:
        if left.symbolic or right.symbolic:
            values = ", ".join(
                f"{name} is {shown(value)}"
                for name in dict.fromkeys(
                    i.text for i in (*left.items, *right.items) if i.kind == LETTER
                )
                if isinstance(value := self.system.known.get(name), float)
            )
            self._reading.flag(
                "contradiction",
                node,
                f"{left} = {right} does not follow from the equations before it"
                + (f", by which {values}." if values else "."),
            )
            self.system.forget(
                i.text
                for i in (*left.items, *right.items)
                if i.kind == LETTER and not right.symbolic and left.lone
            )
            self._learn(node, left, right)
        elif isinstance(a, float) and isinstance(b, float):
            tail = str(right) if right.lone else f"{right}, which is {shown(b)}"
            self._reading.flag(
                "arithmetic",
                node,
                f"{left} is not {tail}." if left.lone else f"{left} is {shown(a)}, not {tail}.",
                Mismatch(left, right, a, b),
            )

    def _learn(self, node: Node, left: Side, right: Side) -> None:
        if left.cut or right.cut:
            return
        a, b = (evaluate(side.items, self.system.known) for side in (left, right))
        if isinstance(gap := combine("-", a, b), dict):
            if broken := self.system.assume(gap, left.items[0].text if left.lone else ""):
                self._reading.flag(
                    "contradiction",
                    node,
                    f"{left} = {right} does not satisfy {broken[0]} = {broken[1]}.",
                )
        elif gap is None and self._grounding.strict:
            self.system.wait(left, right)

    def _open(self, side: Side, blame: bool) -> Node:
        """A node for the working in `side`, resting on the sources of its numbers."""
        ledger, found = self._grounding.ledger, {}
        # Known numbers come first: a value that is in use here cannot also explain another.
        for at in side.leaves:
            if source := ledger.restated(self._tokens[at]):
                source.used, found[at] = True, source
        sources = [(self._grounding.operand(at, found.get(at), blame), at) for at in side.leaves]
        signs = "".join(item.text for item in side.items[1:] if item.kind == SIGN).replace(
            TIGHT, "/"
        )
        node = self._reading.add("result", self._step, side.start, None, str(side), signs)
        node.uses += sources
        self._depend(node, side)
        return node

    def _depend(self, node: Node, *sides: Side) -> None:
        for side in sides if self.system.origin else ():
            for item in side.items:
                if item.kind == LETTER and (source := self.system.origin.get(item.text)):
                    source.used = True
                    node.uses.append((source, side.start))

    def _enter(self, node: Node, side: Side, value: Value, how: str) -> None:
        if how:
            node.kind = "claim"
        else:
            node.text = f"{node.text} = {side}" if node.at != side.start else node.text
        node.at = side.leaves[-1] if side.leaves else side.start
        values = [self._tokens[at].value for at in side.leaves] if not how else []
        if isinstance(value, float):
            node.value = value
            values += [value, 100 * value] if side.items[-1].percent else [value]
            if not how:
                self._grounding.vindicate(node, value)
        self._grounding.ledger.enter(node, values)
