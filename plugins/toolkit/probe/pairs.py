"""Setting each changed problem beside its original, with the controls that a loss needs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Trace, wilson

# A model is at the floor unless it beats the best constant answer by the margin and this much more.
_HEADROOM = 0.05


@attrs.frozen
class Pair:
    """A changed problem's trace, and its `loss`: 1 if only the original was answered rightly.

    `shown` is the part of the loss that the pair proves. It is None if a reply was cut off, since
    a token limit is no failure of reasoning. `before` is None if one trace holds both replies.
    """

    before: Trace | None
    after: Trace
    loss: float
    shown: float | None


@attrs.frozen
class Standing:
    """How a model does on unchanged problems, beside the best constant answer."""

    accuracy: Estimate
    constant: float
    cut_off: float

    @classmethod
    def of(cls, traces: Sequence[Trace], metric: str | None = None) -> "Standing":
        """Measure it by the traces' grades, or by a metric that holds their originals' grades."""

        def grade(trace: Trace) -> float | None:
            return trace.metrics.get(metric) if metric else trace.correct

        graded = [trace for trace in traces if grade(trace) is not None]
        if not (questions := distinct(graded)):
            return cls(wilson(0, 0), 0.0, 0.0)
        right = sum(fmean(grade(trace) or 0 for trace in copies) for copies in questions)
        commonest = Counter(copies[0].gold for copies in questions).most_common(1)[0][1]
        return cls(
            wilson(right, len(questions)),
            max(commonest / len(questions), fmean(map(chance_of, graded))),
            fmean(trace.status == "truncated" for trace in graded),
        )

    def off_floor(self, margin: float) -> bool:
        """Whether it has enough accuracy to lose. If not, an absence of loss means nothing."""
        value, low = self.accuracy.value or 0, self.accuracy.low or 0
        return low > self.constant and value - self.constant > margin + _HEADROOM

    def surely_at_floor(self, margin: float) -> bool:
        return bool(self.accuracy.n) and (
            (self.accuracy.high or 0) - self.constant < margin + _HEADROOM
        )


def chance_of(trace: Trace) -> float:
    """Return what a guess scores on a problem with few possible answers, and otherwise 0."""
    if len(trace.choices) > 1:
        return 1 / len(trace.choices)
    chance = trace.factors.get("chance")
    if isinstance(chance, float) and 0 < chance <= 0.5:
        return chance
    return 0.5 if str(trace.gold).lower() in ("yes", "no", "true", "false") else 0.0


def question_of(trace: Trace) -> Hashable:
    """Return what identifies a question, which is the unit of evidence."""
    return trace.question, trace.context


def distinct(traces: Iterable[Trace]) -> list[list[Trace]]:
    """Group the traces that ask the same question."""
    groups: dict[Hashable, list[Trace]] = {}
    for trace in traces:
        groups.setdefault(question_of(trace), []).append(trace)
    return list(groups.values())


def in_drawn_order(traces: Iterable[Trace]) -> list[Trace]:
    """Sort traces by id. The order in which replies arrived may depend on their content."""
    return sorted(traces, key=lambda trace: (len(trace.id), trace.id))


def shifted_pairs(originals: Sequence[Trace], shifted: Sequence[Trace]) -> Iterator[Pair]:
    """Yield the pairs in which the shift changed the problem and left it answerable."""
    shifted = in_drawn_order(shifted)
    if any(trace.source_id for trace in shifted):
        by_id = {trace.id: trace for trace in originals}
        matched = [(by_id[trace.source_id], trace) for trace in shifted if trace.source_id in by_id]
    else:
        # Problems that were drawn afresh may be paired in any order that ignores the replies.
        matched = list(zip(in_drawn_order(originals), shifted, strict=False))
    for before, after in matched:
        unchanged = question_of(before) == question_of(after)
        if unchanged or not after.gold_follows or before.correct is None or after.correct is None:
            continue
        loss = float(before.correct - after.correct)
        cut_off = "truncated" in (before.status, after.status)
        yield Pair(before, after, loss, None if cut_off else loss)


def recorded_pairs(traces: Sequence[Trace]) -> Iterator[Pair]:
    """Yield the pairs of an intervention that asks both ways itself, and records the `loss`."""
    for trace in in_drawn_order(traces):
        if (loss := trace.metrics.get("loss")) is not None:
            loss = max(-1.0, min(1.0, loss))
            cut_off = trace.metrics.get("cut_off") or trace.status == "truncated"
            yield Pair(None, trace, loss, None if cut_off else loss)
