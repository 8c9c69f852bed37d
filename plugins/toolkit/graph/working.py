"""Checking the equalities of each step, and recording their results."""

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
    compare,
    rounds_to,
)
from reasonlab.plugins.toolkit.graph.grounding import Grounding
from reasonlab.plugins.toolkit.graph.records import Mismatch, Node, shown
from reasonlab.plugins.toolkit.text import close

# After one of these, an equation sets its variables afresh and does not follow from the last.
_REDEFINING = (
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
_MAX_NAME_WORDS = 5


def _letters(*sides: Side) -> list[str]:
    return [item.text for side in sides for item in side.items if item.kind == LETTER]


class Working:
    """Checks the calculations and equations of a trace, a step at a time.

    `formal` mathematics splits into cases and reuses letters, so its equations may conflict.
    """

    def __init__(self, grounding: Grounding, formal: bool) -> None:
        self._formal = formal
        self._grounding, self._reading = grounding, grounding.reading
        self._variables = variables_in(self._reading.tokens)
        self._names: dict[tuple[str, ...], float] = {}
        self.system = System()
        self.bare_expressions: list[Side] = []
        """The last step's expressions that have variables and no equals sign."""

    def read(self, step: int) -> None:
        self._step, self._tokens = step, self._reading.tokens[step]
        self._grounding.begin(step)
        self.bare_expressions = []
        if self._names:
            self._substitute_names()
        last: Side | None = None
        for chain in find_chains(self._tokens, self._variables):
            if len(chain) > 1 or not chain[0].lone:
                self._check_chain(chain)
            elif chain[0].leaves:
                node = self._grounding.mention(chain[0].leaves[0])
                if node and last and last.lone and last.leaves:
                    self._check_comparison(last, chain[0], node)
            elif self._tokens[chain[0].start - 1].text == "let":
                self.system.forget([chain[0].items[-1].text])
            if self._tokens[chain[0].start - 1].kind == EQUALS:
                self._remember_name(chain)
            last = chain[-1]

    def _remember_name(self, chain: list[Side]) -> None:
        """Remember a name such as "Total cost = ... = 12", which later calculations may use."""
        end = start = chain[0].start - 1
        while (
            self._tokens[start - 1].kind == WORD
            and self._tokens[start - 1].text not in CONNECTIVES
            and end - start < _MAX_NAME_WORDS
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
        """Replace each remembered name that is used as an operand with its value."""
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

    def _check_comparison(self, left: Side, right: Side, node: Node) -> None:
        """Check a comparison of two numbers, such as "5 > 3" or "5 is less than 8"."""
        between = [token.text for token in self._tokens[left.end : right.start]]
        if len(between) == 1:
            relation = between[0]
        elif len(between) == 3 and between[::2] == ["is", "than"]:
            relation = between[1]
        else:
            relation = ""
        a, b = (evaluate(side.items, {}) for side in (left, right))
        plain = (
            left.end == left.start + 1
            and self._tokens[left.start - 1].kind in (STOP, WORD)
            and self._tokens[right.start + 1].kind in (STOP, WORD)
        )
        if relation in _COMPARISONS and plain and isinstance(a, float) and isinstance(b, float):
            node.verified = (a - b) * _COMPARISONS[relation] > 0
            if not node.verified and not self._is_doubted(left, right):
                direction = "more" if _COMPARISONS[relation] > 0 else "less"
                reason = f"{left} is not {direction} than {right}."
                self._reading.flag("contradiction", node, reason)

    def _check_chain(self, chain: list[Side]) -> None:
        """Check each equality in a chain such as "a = b = c", and record its result."""
        symbolic = any(side.symbolic for side in chain)
        if symbolic:
            chain = self._prepare_symbolic(chain)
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
                self.bare_expressions.append(side)
            claim = self._add_result(side, flag_unsupported=False)
            self._record(claim, side, evaluate(side.items, known), is_claim=True)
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
                # In "12 = 3 * 4" and "x = 3 * 4", the calculation is on the right.
                calculation = (
                    right if left.lone and not right.lone and (agreement != "running") else left
                )
                node = self._add_result(
                    calculation, flag_unsupported=not symbolic and agreement != "unknown"
                )
                self._link_variables(node, left, right)
                node.verified = agreement in ("equal", "running")
            if agreement == "unequal":
                node.verified = False
                self._flag(node, left, right, a, b)
            elif agreement == "unknown" and symbolic:
                self._add_equation(node, left, right)
                # A new equation is a premise, and draws on the numbers of both its sides.
                for at in (left if node.at == right.start else right).leaves:
                    node.uses.append(
                        (self._grounding.operand(at, None, flag_unsupported=False), at)
                    )
            if agreement == "running" or (
                agreement == "unknown" and left.lone and not right.lone and place and not symbolic
            ):
                self._record(node, left, a)
                node = self._add_result(right, flag_unsupported=agreement == "running")
                node.verified = place + 2 < len(chain)
            else:
                if not right.lone:
                    self._grounding.ledger.enter(
                        node, (self._tokens[at].value for at in right.leaves), main=False
                    )
                node.verified |= agreement == "equal" and not self._is_flagged(node)
        if node is not None:
            self._record(node, chain[-1], evaluate(chain[-1].items, self.system.known))
            if symbolic:
                self.system.origin |= dict.fromkeys(_letters(*chain), node)

    def _is_label(self, left: Side, right: Side) -> bool:
        """Return whether a number is part of a label, as in "Legs on the 40 tables = 160"."""
        if not (left.lone and left.leaves) or right.symbolic:
            return False
        a, b = evaluate(left.items, {}), evaluate(right.items, {})
        return (a == b and right.lone) or self._agreement(left, right, a, b) in (
            "unknown",
            "running",
        )

    def _is_flagged(self, node: Node) -> bool:
        return bool(self._reading.findings) and self._reading.findings[-1].node is node

    def _prepare_symbolic(self, chain: list[Side]) -> list[Side]:
        """Return the chain without a letter that is part of a label. Forget redefined variables."""
        first, tokens = chain[0], self._tokens
        before = tokens[first.start - 1]
        if not (first.lone and first.symbolic and len(chain) > 1):
            return chain
        name = next(item.text for item in first.items if item.kind == LETTER)
        clause = {token.text for token in tokens[max(0, first.start - 8) : first.start]}
        if not clause.isdisjoint(_REDEFINING) or any(item.text == name for item in chain[1].items):
            self.system.forget([name])
            if before.kind == WORD or all(item.text != name for item in chain[1].items):
                return chain
            return chain[1:]
        ends_label = first.cut or (before.kind == WORD and before.text not in CONNECTIVES)
        return chain[1:] if ends_label else chain

    def _agreement(self, left: Side, right: Side, a: Value, b: Value) -> Agreement:
        if not (left.symbolic or right.symbolic):
            if not (isinstance(a, float) and isinstance(b, float)):
                return "unknown"
            agreement = compare(self._tokens, left, right, a, b, {})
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
            agreement = (
                "equal"
                if rounded or loose == 0 or abs(gap) <= size * (5e-3 if decimals else 1e-9) + 1e-9
                else "unequal"
            )
            if agreement == "unequal" and self._formal:
                self.system.forget(_letters(left, right))
                return "unknown"
        return "unknown" if agreement == "unequal" and self._is_doubted(left, right) else agreement

    def _is_doubted(self, left: Side, right: Side) -> bool:
        """Return whether the step itself questions or denies this equality."""
        after = self._tokens[right.end : right.end + 5]
        return after[0].text == "?" or (
            after[0].text != "." and any(token.text in _DOUBTING for token in after)
        )

    def _flag(self, node: Node, left: Side, right: Side, a: Value, b: Value) -> None:
        if left.symbolic or right.symbolic:
            values = ", ".join(
                f"{name} is {shown(value)}"
                for name in dict.fromkeys(_letters(left, right))
                if isinstance(value := self.system.known.get(name), float)
            )
            self._reading.flag(
                "contradiction",
                node,
                f"{left} = {right} does not follow from the equations before it"
                + (f", by which {values}." if values else "."),
            )
            if left.lone and not right.symbolic:
                self.system.forget(_letters(left, right))
            self._add_equation(node, left, right)
        elif isinstance(a, float) and isinstance(b, float):
            tail = str(right) if right.lone else f"{right}, which is {shown(b)}"
            self._reading.flag(
                "arithmetic",
                node,
                f"{left} is not {tail}." if left.lone else f"{left} is {shown(a)}, not {tail}.",
                Mismatch(left, right, a, b),
            )

    def _add_equation(self, node: Node, left: Side, right: Side) -> None:
        """Add an equation to the system, and flag it if it contradicts a deferred equation."""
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
            self.system.defer(left, right)

    def _add_result(self, side: Side, flag_unsupported: bool) -> Node:
        """Add and return a node for the calculation in `side`, linked to its numbers' sources."""
        ledger, restated = self._grounding.ledger, {}
        # Mark known numbers as used first, so that they cannot also explain an unknown number.
        for at in side.leaves:
            if source := ledger.restated(self._tokens[at]):
                source.used, restated[at] = True, source
        sources = [
            (self._grounding.operand(at, restated.get(at), flag_unsupported), at)
            for at in side.leaves
        ]
        signs = "".join(item.text for item in side.items[1:] if item.kind == SIGN).replace(
            TIGHT, "/"
        )
        node = self._reading.add("result", self._step, side.start, None, str(side), signs)
        node.uses += sources
        self._link_variables(node, side)
        return node

    def _link_variables(self, node: Node, *sides: Side) -> None:
        """Link a node to the latest equation about each variable in these sides."""
        if not self.system.origin:
            return
        for side in sides:
            for item in side.items:
                if item.kind == LETTER and (source := self.system.origin.get(item.text)):
                    source.used = True
                    node.uses.append((source, side.start))

    def _record(self, node: Node, side: Side, value: Value, is_claim: bool = False) -> None:
        """Give a node its value and add it to the ledger. A claim has no stated result."""
        if is_claim:
            node.kind = "claim"
        elif node.at != side.start:
            node.text = f"{node.text} = {side}"
        node.at = side.leaves[-1] if side.leaves else side.start
        values = [] if is_claim else [self._tokens[at].value for at in side.leaves]
        if isinstance(value, float):
            node.value = value
            values += [value, 100 * value] if side.items[-1].percent else [value]
            if not is_claim:
                self._grounding.link_to_later_derivation(node, value)
        self._grounding.ledger.enter(node, values)
