"""Reading a whole trace into its graph."""

import re
from collections.abc import Collection, Sequence

from reasonlab.plugins.toolkit.answers import extract_number, statements
from reasonlab.plugins.toolkit.arithmetic import NUMBER, WORD, evaluate, find_chains, tokenise
from reasonlab.plugins.toolkit.graph.context import link_to_context
from reasonlab.plugins.toolkit.graph.equalities import rounds_to
from reasonlab.plugins.toolkit.graph.grounding import Grounding
from reasonlab.plugins.toolkit.graph.records import QUESTION, Node, Reading, shown
from reasonlab.plugins.toolkit.graph.working import Working
from reasonlab.plugins.toolkit.text import close

_FORMAL = re.compile(
    r"\\[A-Za-z(\[]|\^|\$[^$\s]{0,20}[A-Za-z][^$\s]{0,20}\$|\$\d+\$|\b(?:how many (?:\w+ )?ways|"
    r"probability|integers?|digits?|divisors?|prime)\b"
)
_MAX_STEP_LENGTH = 100_000
_CALLS_FOR_A_VALUE = frozenset(
    "what what's is the value of compute calculate evaluate simplify work out find result".split()
)


def read(
    question: str,
    steps: Sequence[str],
    context: Sequence[str] = (),
    *,
    given: Sequence[str] = (),
    formal: bool | None = None,
    restarts: Collection[int] = (),
) -> Reading:
    """Return the graph of a trace: its quantities, their dependencies, and anything suspect.

    The numbers in `context` and in `given` count as known, and claims are linked to `context`.
    `formal` says whether this is mathematics that uses numbers which its question does not give.
    It defaults to the heuristic that the trained verifiers were fitted with. `restarts` are the
    steps that answer a new message, where a variable may take a new meaning.
    """
    steps = [step[:_MAX_STEP_LENGTH] for step in steps]
    formal = bool(_FORMAL.search(question)) if formal is None else formal
    texts = [*steps, question[-_MAX_STEP_LENGTH:]]
    reading = Reading(list(map(tokenise, texts)), formal, texts=texts)
    grounding = Grounding(reading, strict=not formal)
    # A question with no quantities is answered from knowledge, so new numbers are not invented.
    grounding.strict &= bool(grounding.required) and not _lists_options(question)
    for passage in (*context, *given):
        grounding.add_context(passage)
    target = _question_value(reading)
    grounding.strict &= target is None
    working = Working(grounding, formal)
    for step in range(len(steps)):
        if step in restarts:
            working.system.forget([*working.system.known, *working.system.origin])
        working.read(step)
        if target is not None and step == 0:
            _check_rewriting(reading, working, target)
    answer = _add_answer(reading, grounding, steps, target) if steps else None
    if context:
        link_to_context(reading, steps, context)
    _check_structure(reading, grounding, answer)
    reading.findings.sort(key=lambda finding: (finding.node.step, finding.node.id))
    return reading


def _lists_options(question: str) -> bool:
    return bool(re.search(r"^\(?A[.)] .*\n\(?B[.)] ", question, re.MULTILINE))


def _question_value(reading: Reading) -> float | None:
    """Return the value of a question that is just an arithmetic expression, or else None."""
    tokens = reading.tokens[QUESTION]
    if any(token.kind == WORD and token.text not in _CALLS_FOR_A_VALUE for token in tokens):
        return None
    chains = list(find_chains(tokens))
    if len(chains) != 1 or len(chains[0]) != 1 or (side := chains[0][0]).cut or side.lone:
        return None
    whole = all(
        token.kind == WORD or token.text in "=?.:\n"
        for token in (*tokens[: side.start], *tokens[side.end :])
    )
    value = evaluate(side.items, {})
    return (
        value
        if whole and isinstance(value, float) and side.end - side.start == len(side.items)
        else None
    )


def _check_rewriting(reading: Reading, working: Working, target: float) -> None:
    """Check that a first step which restates the expression with variables keeps its value."""
    for side in working.bare_expressions[:1]:
        value = evaluate(side.items, working.system.known)
        if isinstance(value, float) and not side.cut:
            node = reading.add("result", 0, side.start, value, str(side))
            node.verified = node.used = close(value, target)
            if not node.verified:
                reading.flag(
                    "contradiction",
                    node,
                    f"{side} comes to {shown(value)}, and the question to {shown(target)}.",
                )


def _add_answer(
    reading: Reading, grounding: Grounding, steps: Sequence[str], target: float | None
) -> Node | None:
    """Add and return the node of the final answer, and flag it if the steps do not reach it."""
    last = len(steps) - 1
    candidates = [node for node in reading.nodes if node.step == last and node.value is not None]
    if not candidates:
        return None
    ending = steps[last][-600:]
    # A single number is the answer. Extract it only to compare it with the question's value.
    must_extract = len(candidates) > 1 or (target is not None and statements(ending))
    number = extract_number(ending) if must_extract else None
    if number is not None and abs(number.value) < 1e100:
        value = float(number.value)
        candidates = [
            node
            for node in candidates
            if any(close(abs(node.value or 0), abs(value) / scale) for scale in (1, 100))
        ] or candidates
    stated = candidates[-1]
    source = stated.uses[0][0] if stated.kind == "mention" else stated
    answer = reading.add("answer", last, stated.at, stated.value, shown(stated.value or 0))
    answer.uses.append((source, stated.at))
    results = [node for node in reading.nodes if node.kind == "result" and node.value is not None]
    if target is not None and number is not None:
        answer.verified = rounds_to(target, float(number.value), 10.0**-number.places)
        if not answer.verified:
            reading.flag(
                "final_answer", answer, f"The question comes to {shown(target)}, not {number}."
            )
    elif source.kind == "result" or source.how == "rounded":
        answer.verified = source.verified or source.how == "rounded"
    elif (
        results
        and not results[-1].used
        and source.step == last
        and source.how in ("unsupported", "counted", "known")
        and (grounding.strict or source.uses)
    ):
        bare = sum(token.kind == NUMBER for token in reading.tokens[last]) == 1
        if source.how == "unsupported" or (bare and statements(ending)):
            reason = (
                f"The answer is {answer.text}, but the steps arrive at "
                f"{shown(results[-1].value or 0)}."
            )
            reading.flag("final_answer", answer, reason)
    elif (
        grounding.strict
        and source.step == last
        and results
        and _reuses_an_operand(reading, source, results[-1])
        and statements(ending)
    ):
        reason = (
            f"The answer is {answer.text}, but the steps arrive at {shown(results[-1].value or 0)}."
        )
        reading.flag("final_answer", answer, reason)
    elif source.how == "unsupported" and results:
        grounding.flag_unsupported(source)
    source.used = True
    return answer


def _reuses_an_operand(reading: Reading, claim: Node, result: Node) -> bool:
    """Return whether a bare answer follows from the last result only by reusing an operand."""
    operands = {
        source.id for node in reading.nodes if node.kind == "result" for source, _ in node.uses
    }
    others = [source for source, _ in claim.uses if source is not result]
    bare = sum(token.kind == NUMBER for token in reading.tokens[claim.step]) == 1
    return (
        bare
        and claim.how in tuple("+-*/")
        and bool(others)
        and all(source.id in operands for source in others)
    )


def _check_structure(reading: Reading, grounding: Grounding, answer: Node | None) -> None:
    """Flag circular reasoning, dead ends and unused facts."""
    if answer is None:
        return
    nodes, needed = reading.nodes, reading.ancestors(answer)
    final = answer.uses[0][0]
    for node in nodes:
        if node.id not in needed:
            if node.kind == "result" and node.value is not None and not node.used:
                reading.flag("dead_end", node, f"Nothing uses {shown(node.value)}.")
        elif (
            (node.how == "supposed" or (node.how == "invented" and grounding.strict))
            and node is not final
            and node.value == answer.value
        ):
            reading.findings[:] = [
                finding for finding in reading.findings if finding.node is not node
            ]
            reading.flag(
                "circular",
                node,
                f"The answer {node.text} is assumed here, and then derived from itself.",
            )
    for fact in grounding.required:
        if not fact.used:
            reading.flag("unused_fact", fact, f"The question's {fact.text} is never used.")
