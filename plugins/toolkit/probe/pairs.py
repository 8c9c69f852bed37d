"""Setting each changed problem beside its original, with the controls that a loss needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

import attrs

from reasonlab.core import Estimate, Trace, wilson
from reasonlab.plugins.toolkit.stats.conditions import Condition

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
        """By the traces' own grades, or by a metric that holds the grade of their originals."""
        grades = [(t, t.metrics.get(metric) if metric else t.correct) for t in traces]
        known = [(trace, right) for trace, right in grades if right is not None]
        if not known:
            return cls(wilson(0, 0), 0.0, 0.0)
        commonest = Counter(trace.gold for trace, _ in known).most_common(1)[0][1]
        guessing = fmean(
            1 / len(trace.choices) if trace.choices else _chance(trace) for trace, _ in known
        )
        return cls(
            wilson(sum(right for _, right in known), len(known)),
            max(commonest / len(known), guessing),
            fmean(trace.status == "truncated" for trace, _ in known),
        )

    def off_floor(self, margin: float) -> bool:
        """Whether it has enough accuracy to lose. If not, no loss means nothing."""
        value, low = self.accuracy.value or 0, self.accuracy.low or 0
        return low > self.constant and value - self.constant > margin + _HEADROOM

    def surely_at_floor(self, margin: float) -> bool:
        return bool(self.accuracy.n) and (
            (self.accuracy.high or 0) - self.constant < margin + _HEADROOM
        )


def _chance(trace: Trace) -> float:
    chance = trace.factors.get("chance")
    return chance if isinstance(chance, float) and 0 < chance <= 0.5 else 0.0


class TraceReader:
    """Parses each trace once, however often a growing run is read."""

    def __init__(self) -> None:
        self._parsed: dict[int, Trace] = {}

    def __call__(self, condition: Condition) -> list[Trace]:
        """A condition's traces, less the failed calls. A problem that seeds share comes once."""
        traces: dict[str, Trace] = {}
        for cell in condition.cells:
            scores = condition.run.scores(cell.cell_id)
            for id, offset in zip(scores.rows, scores.offsets, strict=True):
                if offset not in self._parsed:
                    whole = condition.run.trace(cell.cell_id, id)
                    self._parsed[offset] = attrs.evolve(
                        whole, turns=(), steps=(), response="", logprobs=(), verdicts={}
                    )
                if self._parsed[offset].status != "error":
                    traces.setdefault(id, self._parsed[offset])
        return list(traces.values())


def shifted_pairs(originals: Sequence[Trace], shifted: Sequence[Trace]) -> Iterator[Pair]:
    """The pairs in which the shift changed the problem and left it answerable."""
    if any(trace.source_id for trace in shifted):
        by_id = {trace.id: trace for trace in originals}
        both = [(by_id[t.source_id], t) for t in shifted if t.source_id in by_id]
    else:
        # Problems that were drawn afresh may be paired in any order that ignores the replies.
        ordered = (sorted(some, key=lambda t: (len(t.id), t.id)) for some in (originals, shifted))
        both = list(zip(*ordered, strict=False))
    seen = set()
    for before, after in sorted(both, key=lambda pair: (len(pair[1].id), pair[1].id)):
        unchanged = after.question == before.question and after.context == before.context
        if unchanged or not after.gold_follows or before.correct is None or after.correct is None:
            continue
        loss = float(before.correct - after.correct)
        shown: float | None = loss
        if "truncated" in (before.status, after.status):
            shown = None
        elif (before.question, before.context) in seen:
            # One lucky reply to an original must not count against each of its variants. Giving
            # its answer again does.
            shown = float(loss > 0 and after.answer == before.answer)
        seen.add((before.question, before.context))
        yield Pair(before, after, loss, shown)


def recorded_pairs(traces: Sequence[Trace]) -> Iterator[Pair]:
    """The pairs of an intervention that asks both ways itself, and records the `loss`."""
    for trace in traces:
        if (loss := trace.metrics.get("loss")) is not None:
            loss, cut = max(-1.0, min(1.0, loss)), trace.metrics.get("cut_off")
            yield Pair(None, trace, loss, None if cut or trace.status == "truncated" else loss)
