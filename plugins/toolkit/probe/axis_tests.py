"""One test of an axis: the loss that it measures, its verdict, and the controls beside it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import count
from statistics import fmean
from typing import Literal

import attrs

from reasonlab.core import Estimate, Trace, estimate, wilson
from reasonlab.plugins.toolkit.probe.likelihood import PairedCounts, UnpairedCounts, critical_value
from reasonlab.plugins.toolkit.probe.pairs import (
    Pair,
    Standing,
    distinct,
    in_drawn_order,
    question_of,
)
from reasonlab.plugins.toolkit.stats import ALPHA, Condition

Judgement = Literal["holds", "breaks", "undecided", "not_applicable"]

NO_EFFECT = Estimate(None, None, None, 0)
MAX_UNANSWERED = 0.2
"""With a greater share of empty, refused and failed calls, the rest cannot rule a loss out."""
_MIN_QUESTIONS = 5
# If an edit skips more than this share, the originals that it changed are not like the others.
_MAX_SKIPPED = 0.03
_MIN_PAIRS_OF_A_SUSPECT = 12


@attrs.frozen
class Arm:
    """One test on one generator. `standing` is on the unchanged problems, which are `originals`.

    `unanswered` counts the empty, refused and failed calls, which are in no pair.
    """

    condition: Condition
    baseline: Condition | None
    traces: Sequence[Trace]
    pairs: Sequence[Pair]
    standing: Standing
    originals: Sequence[Trace] = attrs.field(default=(), kw_only=True)
    unanswered: int = attrs.field(default=0, kw_only=True)

    @property
    def depth(self) -> int | None:
        """The depth that its shift sets, if it sets one."""
        shifts = self.condition.shifts
        level = shifts[0]["options"].get("depth") if len(shifts) == 1 else None
        return level if isinstance(level, int) and self.condition.shift_axes == {"depth"} else None


@attrs.frozen(slots=False)
class AxisTest:
    """A shift or an intervention, pooled over the generators on which the model is off the floor.

    Its lower bound errs with probability `alpha_low`, and its upper one with `alpha_high`. If it is
    `sequential`, that holds although it was looked at after every round.
    """

    name: str
    axis: str
    arms: Sequence[Arm]
    margin: float
    alpha_low: float
    alpha_high: float
    sequential: bool = attrs.field(default=True, kw_only=True)

    @cached_property
    def counted(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.standing.off_floor(self.margin)]

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for arm in self.counted for pair in arm.pairs]

    @property
    def traces(self) -> list[Trace]:
        return [trace for arm in self.counted for trace in arm.traces]

    @property
    def losses(self) -> list[Pair]:
        """The pairs that show a loss."""
        return [pair for pair in self.pairs if (pair.shown or 0) > 0]

    @property
    def is_placebo(self) -> bool:
        """Whether it is a control that only makes the prompt as long as the other tests do."""
        return any(shift.placebo for arm in self.arms for shift in arm.condition.traits.shifts)

    @cached_property
    def describes_only(self) -> bool:
        """Whether it gives no verdict: a placebo, or an intervention that records no loss."""
        traces = [trace for arm in self.arms for trace in arm.traces]
        recorded = any("loss" in trace.metrics or "control" in trace.metrics for trace in traces)
        silent = bool(traces) and not self.arms[0].condition.shifts and not recorded
        return silent or self.is_placebo

    @property
    def applies(self) -> bool:
        """False once it is known to change no problem."""
        cells = [cell for arm in self.arms for cell in arm.condition.cells]
        untried = not any(cell.planned for cell in cells)
        return untried or any(cell.planned > cell.skipped for cell in cells)

    @cached_property
    def effect(self) -> Estimate:
        """The loss of accuracy. Its `n` counts distinct questions."""
        z_low = critical_value(self.alpha_low, self.sequential)
        return self.interval(z_low, critical_value(self.alpha_high, self.sequential))

    def interval(self, z_low: float, z_high: float) -> Estimate:
        """Return the loss with bounds at these critical values.

        Truncated replies are not evidence of a loss, but count as wrong when one is ruled out.
        """
        complete = self._counts(with_truncated=False)
        if not complete.n:
            return NO_EFFECT
        value, low = complete.value, complete.bound(-z_low)
        high = max(complete.bound(z_high), self._counts(with_truncated=True).bound(z_high))
        return Estimate(value, min(low, value), max(high, value), round(complete.n))

    @property
    def verdict(self) -> Judgement:
        value, low, high, n = attrs.astuple(self.effect)
        if value is None:
            return "undecided" if self.applies else "not_applicable"
        if n < _MIN_QUESTIONS:
            return "undecided"
        if high < self.margin:
            return "undecided" if self.too_many_unanswered or self.suspects else "holds"
        return "breaks" if low > 0 and value >= self.margin / 2 else "undecided"

    @cached_property
    def suspects(self) -> list[Arm]:
        """The arms that seem to lose more than the margin, which pooling them could hide."""
        return [
            arm
            for arm in self.counted
            if len(self.counted) > 1 and len(arm.pairs) >= _MIN_PAIRS_OF_A_SUSPECT
            if self._mean_loss(arm) > self.margin
        ]

    def _mean_loss(self, arm: Arm) -> float:
        return fmean(pair.shown or 0 for pair in arm.pairs)

    @property
    def cut_off(self) -> float | None:
        return fmean(pair.shown is None for pair in self.pairs) if self.pairs else None

    @property
    def unanswered(self) -> float:
        """The share of its problems that got an empty reply, a refusal or a failed call."""
        missing = sum(arm.unanswered for arm in self.arms)
        return missing / (missing + sum(len(arm.traces) for arm in self.arms)) if missing else 0.0

    @property
    def too_many_unanswered(self) -> bool:
        return self.unanswered > MAX_UNANSWERED

    @property
    def usable(self) -> float | None:
        """The share of the problems tried that it changed and left answerable."""
        cells = [cell for arm in self.counted for cell in arm.condition.cells[:1]]
        tried = len(self.traces) + sum(cell.skipped for cell in cells)
        return len(self.pairs) / tried if tried else None

    @property
    def depth(self) -> int | None:
        return self.arms[0].depth if self.arms else None

    def metric(self, name: str) -> Estimate:
        return estimate(trace.metrics[name] for trace in self.traces if name in trace.metrics)

    @property
    def changed_accuracy(self) -> Estimate:
        """The accuracy on the changed questions, from their complete replies."""
        complete = [pair.after for pair in self.pairs if pair.shown is not None]
        right, wrong = right_and_wrong(complete)
        return wilson(right, round(right + wrong))

    @property
    def shown_metrics(self) -> dict[str, Estimate]:
        """The shares that its shift or intervention records and asks to have shown."""
        declared = self.arms[0].condition.traits.shown_metrics if self.arms else {}
        shares = {name: self.metric(name) for name, kind in declared.items() if kind == "share"}
        return {name: share for name, share in shares.items() if share.n}

    def _counts(self, with_truncated: bool) -> PairedCounts | UnpairedCounts:
        pairs = [pair for pair in self.pairs if with_truncated or pair.shown is not None]
        questions: dict[Hashable, list[Pair]] = {}
        for pair in pairs:
            questions.setdefault(question_of(pair.before or pair.after), []).append(pair)
        if self.axis == "recital" and len(questions) < len(pairs) and pairs[0].before:
            # Each new version of a well-known problem is a question of its own. The problem itself
            # still counts once, however often it was asked.
            before = right_and_wrong([pair.before for pair in pairs if pair.before])
            return UnpairedCounts(*before, *right_and_wrong([pair.after for pair in pairs]))
        counts: Counter[str] = Counter()
        for versions in questions.values():
            for pair in versions:
                was_right = pair.before.correct if pair.before else pair.after.correct
                shares = {
                    "lost" if pair.loss > 0 else "gained": abs(pair.loss),
                    "kept" if was_right else "failed": 1 - abs(pair.loss),
                }
                counts.update({name: share / len(versions) for name, share in shares.items()})
        extra = [
            trace
            for trace in self._unpaired_originals
            if with_truncated or trace.status != "truncated"
        ]
        right, wrong = right_and_wrong(extra)
        return PairedCounts(**counts, extra_right=right, extra_wrong=wrong)

    @cached_property
    def _unpaired_originals(self) -> list[Trace]:
        """Other originals that are like the paired ones, with the generators in the same mix."""
        arms = [arm for arm in self.counted if arm.pairs]
        spare = []
        for arm in arms:
            cell = arm.condition.cells[0]
            if cell.skipped > _MAX_SKIPPED * cell.planned or not arm.condition.shifts:
                return []
            paired = {question_of(pair.before) for pair in arm.pairs if pair.before}
            spare.append(
                [
                    trace
                    for trace in in_drawn_order(arm.originals)
                    if question_of(trace) not in paired and trace.correct is not None
                ]
            )
        both = list(zip(arms, spare, strict=True))
        ratio = min((len(traces) / len(arm.pairs) for arm, traces in both), default=0)
        return [trace for arm, traces in both for trace in traces[: int(ratio * len(arm.pairs))]]


@attrs.frozen(slots=False)
class ReversedTest(AxisTest):
    """The loss in the other direction, for an edit that changes nothing but names.

    A model that gains from such an edit depends on names just as much as one that loses.
    """

    @property
    def losses(self) -> list[Pair]:
        gains = (pair for pair in self.pairs if pair.before and (pair.shown or 0) < 0)
        return [Pair(pair.after, pair.before, 1.0, 1.0) for pair in gains if pair.before]

    def _mean_loss(self, arm: Arm) -> float:
        return -super()._mean_loss(arm)

    def interval(self, z_low: float, z_high: float) -> Estimate:
        complete = self._counts(with_truncated=False)
        if not complete.n:
            return NO_EFFECT
        value, low, high = -complete.value, -complete.bound(z_low), -complete.bound(-z_high)
        return Estimate(value or 0.0, min(low, value), max(high, value), round(complete.n))


def questions_needed(margin: float, axes: int, tests: int) -> dict[str, int]:
    """Return the fewest questions on which a test "holds" and "breaks", if all are asked at once.

    That takes a model that never errs, and one that fails every changed question.
    """
    z_low, z_high = (critical_value(ALPHA / max(2, number)) for number in (tests, axes))
    return {
        "holds": next(
            n for n in count(_MIN_QUESTIONS) if PairedCounts(kept=n).bound(z_high) < margin
        ),
        "breaks": next(n for n in count(_MIN_QUESTIONS) if PairedCounts(lost=n).bound(-z_low) > 0),
    }


def right_and_wrong(traces: Sequence[Trace]) -> tuple[float, float]:
    """Count each distinct question once, by its share of right answers."""
    grades = [fmean(bool(trace.correct) for trace in copies) for copies in distinct(traces)]
    return sum(grades), len(grades) - sum(grades)
