"""Checking each step against the generator's gold steps."""

from collections.abc import Sequence
from typing import Any

import attrs

from reasonlab.core import (
    BaseIntervention,
    Cell,
    Imitable,
    StepChecker,
    Trace,
    Verdict,
    adapt,
    configured,
)


@attrs.frozen
class Exact:
    """Check each step against the problem's generator.

    For a generated world, problem family or story, it checks the values that the reply states, and
    reports how much it could check. For a chain with fixed wording, it compares the steps with the
    gold steps. When a trained model fails on a chain, it also says whether the output is what a
    training task would have given. Other prose, and answers without steps, are left unchecked.
    """

    name = "exact"
    single_core = True
    reads_gold = True

    def for_cell(self, cell: Cell) -> "_Bound":
        sources = (source for stage in cell.train for source in stage.mix)
        generators = (configured(source.generator, source.shifts) for source in sources)
        return _Bound(
            cell.generator if isinstance(cell.generator, StepChecker) else None,
            tuple(generator for generator in generators if isinstance(generator, Imitable)),
            adapt(cell.intervention, BaseIntervention).reasoning,
        )

    def score(self, trace: Trace) -> Verdict:
        return _Bound().score(trace)


@attrs.frozen
class _Bound:
    """`Exact`, bound to the generator and the training tasks of a cell."""

    name = Exact.name
    reads_gold = True
    checker: StepChecker | None = None
    trained_on: tuple[Imitable, ...] = ()
    reasoning: bool = True

    def score(self, trace: Trace) -> Verdict:
        if self.checker and (verdict := self.checker.check_steps(trace)):
            return verdict
        if trace.prose or not (self.reasoning and trace.gold_steps and trace.steps):
            return Verdict(status="unchecked", scores=[None] * len(trace.steps))
        scores = _compare(trace.steps, trace.gold_steps, answered=trace.answer is not None)
        if all(scores):
            return Verdict(scores=scores, score=1.0)
        first = scores.index(0)
        metrics: dict[str, float] = {}
        details: dict[str, Any] = {
            "expected": trace.gold_steps[min(first, len(trace.gold_steps) - 1)]
        }
        if self.trained_on:
            imitations = {
                name: steps
                for generator in self.trained_on
                for name, steps in generator.imitations(trace).items()
            }
            details["imitates"] = [
                name for name, steps in imitations.items() if steps == trace.steps
            ]
            details["answer_imitates"] = [
                name for name, steps in imitations.items() if steps[-1] == trace.answer
            ]
            metrics["failure_is_a_seen_chain"] = bool(details["imitates"])
            metrics["failure_has_a_seen_answer"] = bool(details["answer_imitates"])
        score = sum(scores) / len(scores)
        return Verdict(
            scores=scores, score=score, first_error=first, metrics=metrics, details=details
        )


def _compare(steps: Sequence[str], gold: Sequence[str], answered: bool) -> list[float]:
    """Score steps by position. The last is correct only if it does not end the chain early."""
    scores = [float(at < len(gold) - 1 and step == gold[at]) for at, step in enumerate(steps[:-1])]
    complete = len(steps) >= len(gold) or not all(scores)
    return [*scores, float(answered and complete and steps[-1] == gold[-1])]
