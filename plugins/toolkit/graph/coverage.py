"""How much of some traces a scorer checked, which every report of a pass must state."""

from collections.abc import Iterable, Sequence

import attrs

from reasonlab.core import CellRecord, Run, Trace, Verdict, counted


@attrs.frozen
class Coverage:
    """Counts of what a scorer checked, which can be added up over traces.

    `steps` are the model's own, so they include tool calls but not tool results. `thin_passes`
    counts the traces that passed with fewer than half of their steps checked.
    """

    traces: int = 0
    traces_checked: int = 0
    steps: int = 0
    steps_checked: int = 0
    calls: int = 0
    calls_checked: int = 0
    passes: int = 0
    thin_passes: int = 0

    @classmethod
    def of(cls, trace: Trace, verdict: Verdict) -> "Coverage":
        return cls._count(trace.channels, verdict.status, verdict.scores, verdict.first_error)

    @classmethod
    def by_scorer(cls, run: Run, cells: Iterable[CellRecord]) -> dict[str, "Coverage"]:
        """Return how much of these cells' traces each of the run's scorers checked."""
        totals = dict.fromkeys(run.scorers, cls())
        for cell in cells if totals else ():
            for row in run.records(cell.cell_id, list(run.scores(cell.cell_id).rows)):
                channels = row.get("channels") or ["reply"] * len(row["steps"])
                for label in totals:
                    verdict = row["verdicts"].get(label, {})
                    totals[label] += cls._count(
                        channels,
                        verdict.get("status"),
                        verdict.get("scores", ()),
                        verdict.get("first_error"),
                    )
        return totals

    @classmethod
    def _count(
        cls,
        channels: Sequence[str],
        status: str | None,
        scores: Sequence[float | None],
        first_error: int | None,
    ) -> "Coverage":
        ok = status == "ok"
        checked = [
            channel
            for channel, score in zip(channels, scores, strict=False)
            if ok and score is not None and channel != "tool_result"
        ]
        steps = len(channels) - channels.count("tool_result")
        passed = ok and first_error is None
        return cls(
            traces=1,
            traces_checked=int(ok),
            steps=steps,
            steps_checked=len(checked),
            calls=channels.count("tool_call"),
            calls_checked=checked.count("tool_call"),
            passes=int(passed),
            thin_passes=int(passed and 2 * len(checked) < steps),
        )

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(*map(sum, zip(attrs.astuple(self), attrs.astuple(other), strict=True)))

    def __str__(self) -> str:
        """Return a phrase such as "3 of 8 steps (37%) and 1 of 2 tool calls (50%)"."""
        parts = [_part(self.steps_checked, self.steps, "step")]
        if self.traces > 1:
            parts.insert(0, _part(self.traces_checked, self.traces, "trace"))
        if self.calls:
            parts.append(_part(self.calls_checked, self.calls, "tool call"))
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _part(checked: int, total: int, noun: str) -> str:
    # Rounded down, so that 100% means all.
    share = f" ({100 * checked // total}%)" if total else ""
    return f"{checked:,} of {counted(total, noun)}{share}"
