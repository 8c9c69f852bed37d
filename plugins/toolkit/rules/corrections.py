"""Whether a trace corrects its own mistake."""

import re

from reasonlab.plugins.toolkit.arithmetic import CLOCK, NUMBER, tokenise
from reasonlab.plugins.toolkit.formulas import Side, find_statements
from reasonlab.plugins.toolkit.graph import read
from reasonlab.plugins.toolkit.rules.comparing import identical, share_a_solution
from reasonlab.plugins.toolkit.rules.parsing import Parsed
from reasonlab.plugins.toolkit.rules.rule import Fault
from reasonlab.plugins.toolkit.text import DIGITS, split_sentences

# Words by which a writer says that something was wrong.
_RETRACTION = re.compile(
    r"\b(?:wait[,.!]? (?:wait, )?(?:no\b|hold on|that's not|that can't)|no[,.!] wait|oops|sorry"
    r"|correction|I mean[t,]?|scratch that|my (?:mistake|bad|error)|messed up|should have been"
    r"|I (?:made|had) an? (?:\w+ )?(?:mistake|error)|mis(?:calculat|count|read|comput|add)\w+"
    r"|(?:that|this|which|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    rf"|(?:is|be) \$?-?{DIGITS}\.?(?: \w+)?,? not \$?-?\d)",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\b(?:if|whether|maybe|perhaps|sure|didn't|haven't|don't think|unless)\b[^.]{0,25}$",
    re.IGNORECASE,
)
# The next sentence stops to reconsider.
_PAUSE = re.compile(
    r"[^.?\n]{0,25}[.?,\n]\s*(?:but )?(?:wait|actually|no,|hold on|hmm|or rather)[,.]?"
    r"((?:[^.?\n]|\.\d){0,80})",
    re.IGNORECASE,
)
# Distances after the mistake, in characters.
_AT_ONCE, _SOON, _LATER = 40, 300, 60_000
_MAX_EQUATIONS = 4


def is_corrected(parsed: Parsed, fault: Fault) -> bool:
    """Return whether the trace says that the step was wrong, fixes it, and stops relying on it.

    A fix is the right value, or a redone step that checks out. An apology with no fix is not a
    correction. Nor is a silent switch to the right value, since the trace never noticed.
    """
    text = parsed.steps[fault.step]
    following = [text[len(text) if fault.offset is None else fault.offset :]]
    size = 0
    for step in parsed.steps[fault.step + 1 :]:
        following.append(step)
        if (size := size + len(step)) > _LATER:
            break
    rest = "\n".join(following)
    retractions = [
        match.start()
        for match in _RETRACTION.finditer(rest)
        if not _UNSURE.search(rest, max(0, match.start() - 40), match.start())
    ]
    if fault.right is None or fault.wrong is None:
        fixed = any(_is_redone(parsed, fault, rest, at) for at in retractions if at < _SOON)
    else:
        fixed = _gives_the_right_value(following, retractions, fault.wrong, fault.right) or any(
            _is_redone(parsed, fault, rest, at) for at in retractions if at < _AT_ONCE
        )
    return fixed and not _answer_relies_on(parsed, fault)


def _gives_the_right_value(
    following: list[str], retractions: list[int], wrong: float, right: float
) -> bool:
    """Return whether the text after a mistake retracts it, and states the right value."""
    rest = "\n".join(following)
    at_once = any(start < _AT_ONCE for start in retractions)
    ending = following[-1][-300:] if len(following) > 2 else ""
    if _mentions(ending, wrong) and not _mentions(ending, right):
        # The answer still has the wrong value, so only an immediate fix counts.
        return at_once and _mentions(rest[:_SOON], right)
    if (pause := _PAUSE.match(rest)) and _mentions(pause[1], right):
        return True
    for start in retractions:
        around = rest[max(0, start - _SOON // 2) : start + _SOON]
        if (start < _SOON // 2 or _mentions(around, wrong)) and _mentions(around, right):
            return True
    return at_once and _mentions(rest[: 4 * _SOON], right)


def _is_redone(parsed: Parsed, fault: Fault, rest: str, retraction: int) -> bool:
    """Return whether the text after a retraction does the step again, with another outcome."""
    after = rest[retraction : retraction + 2 * _SOON]
    if parsed.channels[fault.step] == "tool_call":
        calls = zip(parsed.trace.steps, parsed.channels, strict=True)
        later = [step for step, channel in list(calls)[fault.step + 1 :] if channel == "tool_call"]
        return bool(later) and later[0] != parsed.trace.steps[fault.step]
    if _replaces_an_equation(parsed, fault, after):
        return True
    text = parsed.steps[fault.step][: fault.offset]
    if fault.wrong is None and _states_another_outcome(text, after):
        return True
    operands = _values(fault.node.text if fault.node and fault.node.uses else text) - {fault.wrong}
    redone = read("", [after])
    return any(
        node.kind == "result"
        and node.verified
        and node.value != fault.wrong
        and fault.wrong not in (used := {source.value for source, _ in node.uses})
        and not used.isdisjoint(operands)
        for node in redone.nodes
    )


def _states_another_outcome(claim: str, after: str) -> bool:
    """Return whether a retraction's own sentence has a new number, or denies the claim's."""
    sentence = split_sentences(after.partition("\n")[0])[0]
    values = _values(sentence)
    return bool(values - _values(claim) or (values and re.search(r"\d is not\b", sentence)))


def _replaces_an_equation(parsed: Parsed, fault: Fault, after: str) -> bool:
    """Return whether `after` has an equation in the same variables that rules out the faulty one.

    If that equation is wrong as well, the rules report it as a fault of its own.
    """
    faulty = _equations(parsed.steps[fault.step][: fault.offset])[-1:]
    return any(
        old[0].names | old[1].names == new[0].names | new[1].names
        and (
            identical(old[1], new[1]) is False
            if old[0].key == new[0].key
            else share_a_solution(old, new) is False
        )
        for old in faulty
        for new in _equations(after)[:_MAX_EQUATIONS]
    )


def _equations(text: str) -> list[tuple[Side, Side]]:
    pairs = ((found.sides[0], found.sides[-1]) for found in find_statements([text]))
    return [(a, b) for a, b in pairs if a is not b and a.tree and b.tree and a.names | b.names]


def _answer_relies_on(parsed: Parsed, fault: Fault) -> bool:
    """Return whether written calculations lead from the wrong value to the final answer."""
    nodes = parsed.reading.nodes
    if fault.node is None or fault.wrong is None or fault.node.value != fault.wrong:
        return False
    # A value that also has a sound source may have been taken from there.
    if any(n.value == fault.wrong and (n.verified or n.kind == "fact") for n in nodes):
        return False
    reached = {fault.node.id}
    for node in nodes[fault.node.id :]:
        # A result is also linked to an earlier one of the same value, which is not an operand.
        if node.kind == "result" and any(
            source.id in reached and source.value != node.value for source, _ in node.uses
        ):
            reached.add(node.id)
    answer = next((node for node in reversed(nodes) if node.kind == "answer"), None)
    if answer is None or answer.uses[0][0].id not in reached:
        return False
    # A trace that ends on "it is 15, not 14" mentions the wrong value without answering with it.
    return fault.right is None or not _mentions(parsed.steps[answer.step][-100:], fault.right)


def _values(text: str) -> set[float]:
    return {token.value for token in tokenise(text) if token.kind in (NUMBER, CLOCK)}


def _mentions(text: str, value: float) -> bool:
    return any(
        abs(abs(value) - token.value) <= (token.grain if token.grain < 1 else 0) + 1e-9
        for token in tokenise(text)
        if token.kind == NUMBER
    )
