"""Where a step's numbers come from, and whether the answer is where the steps lead."""

import itertools
import re
from collections.abc import Iterator
from functools import lru_cache

from reasonlab.plugins.toolkit.answers import extract_number, statements
from reasonlab.plugins.toolkit.arithmetic import NUMBER
from reasonlab.plugins.toolkit.graph import Node, shown
from reasonlab.plugins.toolkit.rules.domain import is_outside_knowledge, misstates_a_conversion
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Check, Fault

_DROPS_THE_SIGN = frozenset(
    "loss lost lose loses debt owe owes below short deficit decrease decreased down behind fewer "
    "less more difference absolute magnitude distance negative positive ago drop fell under need "
    "needs cannot can't left change additional".split()
)
# A step that counts, lists cases or takes a root may have numbers that no arithmetic gives.
_BEYOND_SUMS = re.compile(
    r"\d!|\dC\d|[⁴-⁹]|\b(?:choose|choices|combinations?|permutations?|arrangements?|ways|factorial|digits?"
    r"|roots?|primes?|multiples?|divisors?|factors|palindromes?|possib\w+|nearest|cases?|sequence)\b",
    re.IGNORECASE,
)


def reported(kind: str) -> Check:
    """Return a check that reports the parser's findings of this kind."""

    def check(parsed: Parsed) -> Iterator[Fault]:
        for finding in parsed.reading.findings:
            node = finding.node
            if (
                finding.kind == kind
                and not _has_another_source(parsed, node)
                and _is_evidence(parsed, kind, node)
            ):
                source = node.uses[0][0].value if kind == "wrong_carry" else None
                yield Fault(node.step, finding.reason, node, node.value, source)

    return check


def _is_evidence(parsed: Parsed, kind: str, node: Node) -> bool:
    """Return whether a finding shows an error in this kind of problem."""
    if kind == "contradiction" and node.how != "invented":
        # Outside a numeric problem, "e = 5" may name a letter's place and not a variable's value.
        return node.kind != "result" or parsed.numeric
    number = node.uses[0][0] if node.kind == "answer" else node
    if number.how not in ("invented", "unsupported"):
        return _only_calculates(parsed) or parsed.closed
    step = parsed.steps[number.step]
    if parsed.numeric and (_is_miscopied(number) or misstates_a_conversion(number, step)):
        return True
    if node.kind != "answer" and is_outside_knowledge(node, step, parsed.text):
        return False
    return _only_calculates(parsed) or parsed.closed


def _only_calculates(parsed: Parsed) -> bool:
    """Return whether the question is a bare calculation or a problem in notation."""
    return not _has_words(parsed.question) or (parsed.formal and parsed.numeric)


def _is_miscopied(number: Node) -> bool:
    """Return whether a number has the digits of an unused result, in another order."""
    digits = [sorted(shown(node.value or 0)) for node in (number, *(n for n, _ in number.uses))]
    return len(digits) == 2 and digits[0] == digits[1] and len(digits[0]) > 2


def _has_another_source(parsed: Parsed, node: Node) -> bool:
    nearby = parsed.steps[max(0, node.step - 2) : node.step + 1]
    return any(map(_goes_beyond_sums, nearby)) or _only_rechecks(parsed, node)


# A long step may have thousands of findings, and must not be searched again for each.
@lru_cache(maxsize=4)
def _goes_beyond_sums(step: str) -> bool:
    return bool(_BEYOND_SUMS.search(step))


@lru_cache(maxsize=4)
def _has_words(text: str) -> bool:
    return bool(re.search(r"[A-Za-z]{2}", text))


def _only_rechecks(parsed: Parsed, node: Node) -> bool:
    """Return whether a number only rechecks a result, as in "168. Check: 140 + 28 = 168"."""
    results = parsed.worked
    users = [result for result in results if any(source is node for source, _ in result.uses)]
    return any(
        user.value == earlier.value and earlier.id < node.id
        for user in users
        for earlier in results
    )


def _words(parsed: Parsed, *steps: int) -> set[str]:
    return {token.text for step in steps for token in parsed.reading.tokens[step]}


def check_signs(parsed: Parsed) -> Iterator[Fault]:
    """Check that a result keeps its sign when it is used again, or given as the answer."""
    if any((result.value or 0) < 0 for result in parsed.worked) and parsed.numeric:
        yield from _check_operand_signs(parsed)
    yield from _check_answer_sign(parsed)


def _check_operand_signs(parsed: Parsed) -> Iterator[Fault]:
    tokens = parsed.reading.tokens
    for node in parsed.worked:
        for source, at in node.uses:
            value = source.value or 0
            if source.kind != "result" or value >= 0 or at >= len(tokens[node.step]):
                continue
            token, before = tokens[node.step][at], tokens[node.step][at - 1]
            bare = token.kind == NUMBER and token.value == -value and before.text != "-"
            others = (n for n in parsed.reading.nodes[: node.id] if n.kind in ("fact", "result"))
            if (
                bare
                and all(n.value != -value for n in others)
                and _DROPS_THE_SIGN.isdisjoint(_words(parsed, source.step, node.step))
            ):
                yield Fault(
                    node.step,
                    f"It takes {token.text}, but step {source.step + 1} found {shown(value)}.",
                    node,
                    -value,
                    value,
                )


def _check_answer_sign(parsed: Parsed) -> Iterator[Fault]:
    results, last = parsed.worked, len(parsed.steps) - 1
    value = (results[-1].value or 0) if results else 0
    if not value or not (value < 0 or "-" in _words(parsed, last)):
        return
    answer = (
        extract_number(parsed.steps[last][-600:]) if statements(parsed.steps[last][-600:]) else None
    )
    if not answer or float(answer.value) != -value or any(n.value == -value for n in results):
        return
    words = _words(parsed, -1, *range(results[-1].step, last + 1)) - {"left", "more", "less"}
    if _DROPS_THE_SIGN.isdisjoint(words) and parsed.numeric:
        reason = f"The answer is {answer}, but the steps arrive at {shown(value)}."
        yield Fault(last, reason, None, -value, value)


def check_stale_values(parsed: Parsed) -> Iterator[Fault]:
    """Check that a running total continues from its latest value.

    For example, "20 - 5 = 15. 20 + 3 = 23" does not.
    """
    reading = parsed.reading
    answer = next((node for node in reversed(reading.nodes) if node.kind == "answer"), None)
    dead = {finding.node.id for finding in reading.findings if finding.kind == "dead_end"}
    if answer is None or not dead:
        return
    needed, results = reading.ancestors(answer), parsed.worked
    for update, later in itertools.pairwise(results):
        running = all(node.how in ("+", "-") and len(node.uses) == 2 for node in (update, later))
        if (
            not running
            or update.id not in dead
            or later.id not in needed
            or later.step == update.step
        ):
            continue
        (old, _), (change, _) = update.uses
        spent = change.kind == "fact" and change.id not in needed
        if (
            later.uses[0][0] is old
            and spent
            and later.uses[1][0].kind == "fact"
            and change.at < later.uses[1][0].at
            and parsed.closed
        ):
            stale, latest = shown(old.value or 0), shown(update.value or 0)
            reason = f"It goes on from {stale}, but step {update.step + 1} had made that {latest}."
            yield Fault(later.step, reason, later, old.value, update.value)


def check_last_result(parsed: Parsed) -> Iterator[Fault]:
    """Check that a bare answer is not an intermediate value of the steps."""
    reading, last = parsed.reading, len(parsed.steps) - 1
    answer = next((node for node in reversed(reading.nodes) if node.kind == "answer"), None)
    results = parsed.worked
    if answer is None or not results or results[-1].value == answer.value:
        return
    if sum(token.kind == NUMBER for token in reading.tokens[last]) != 1:
        return
    final, source = results[-1], answer.uses[0][0]
    if (
        final.step == last
        or final.value == answer.value
        or source.id not in reading.ancestors(final)
    ):
        return
    checks = {"check", "verify", "confirm", "checking", "matches", "correct", "indeed"}
    # A result that the question gives is a check of the answer, and not a step beyond it.
    in_question = any(node.kind == "fact" and node.value == final.value for node in reading.nodes)
    restated = any(
        node.kind == "mention" and node.uses[0][0] is source
        for node in reading.nodes[final.id :]
        if node.step < last
    )
    if (
        statements(parsed.steps[last][-600:])
        and not (in_question or restated)
        and checks.isdisjoint(_words(parsed, *range(max(source.step, 0), last + 1)))
        and parsed.closed
    ):
        reason = f"The answer is {answer.text}, but the steps go on to {shown(final.value or 0)}."
        yield Fault(last, reason, answer, answer.value, final.value)
