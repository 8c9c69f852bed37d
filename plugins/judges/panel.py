"""Several judges, by majority."""

from collections import Counter
from statistics import median_low
from typing import Any

import attrs

from reasonlab.core import BaseScorer, Conversation, Judge, Trace, Verdict, about, adapt, together
from reasonlab.plugins.judges.rubric import Mark, verdict_of


def _several(_: Any, field: Any, judges: tuple[Judge, ...]) -> None:
    if len(judges) < 2:
        raise ValueError(f"{field.name} needs at least two, as in judges=[[llm:[A]],[llm:[B]]]")


@attrs.frozen
class Panel:
    """Score each step by the majority of several judges; without a majority, by the lower median.

    More than half of them must give a verdict. The analysis `agreement` reports Fleiss' kappa.
    """

    name = "panel"
    judges: tuple[Judge, ...] = attrs.field(
        converter=tuple, validator=_several, metadata=about("The members.")
    )

    @property
    def reads_gold(self) -> bool:
        return any(adapt(judge, BaseScorer).reads_gold for judge in self.judges)

    def score(self, trace: Trace) -> Conversation[Verdict]:
        if set(trace.channels) <= {"tool_result"}:
            return Verdict(status="unchecked")
        count = len(trace.steps)
        verdicts: list[Verdict] = yield from together(
            [judge.score(trace.as_seen_by(judge)) for judge in self.judges]
        )
        votes = [
            list(v.scores) if v.status == "ok" and len(v.scores) == count else [None] * count
            for v in verdicts
        ]
        marks: list[Mark | None] = []
        for step in range(count):
            if trace.channels[step] == "tool_result":
                marks.append(None)
                continue
            cast = [
                (row[step], v)
                for row, v in zip(votes, verdicts, strict=True)
                if row[step] is not None
            ]
            if 2 * len(cast) <= len(verdicts):
                return Verdict(status="error", scores=[None] * count, votes=votes)
            score = median_low(vote for vote, _ in cast if vote is not None)
            errors, misuses = (
                [v.details.get(key, [None] * count)[step] for _, v in cast]
                for key in ("errors", "context_misuse")
            )
            error = next(iter(Counter(filter(None, errors)).most_common(1)), ("other",))[0]
            marks.append(
                Mark(score, error if score < 1 else None, 2 * sum(map(bool, misuses)) > len(cast))
            )
        told = Counter(step for verdict in verdicts for step in verdict.corrected)
        corrected = sorted(step for step, times in told.items() if 2 * times > len(verdicts))
        return attrs.evolve(verdict_of(marks, bool(trace.context), corrected), votes=votes)
