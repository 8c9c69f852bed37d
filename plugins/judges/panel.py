"""Several judges, by majority."""

from collections import Counter
from statistics import median_low
from typing import Any

import attrs

from reasonlab.core import BaseScorer, Conversation, Judge, Trace, Verdict, about, adapt, together
from reasonlab.plugins.judges.rubric import Mark, verdict_of


def _at_least_two(_: Any, field: Any, judges: tuple[Judge, ...]) -> None:
    if len(judges) < 2:
        raise ValueError(f"{field.name} needs at least two, as in judges=[[llm:[A]],[llm:[B]]]")


@attrs.frozen
class Panel:
    """Score each step by the majority of several judges, or by the lower median if there is none.

    More than half of them must give a verdict. The analysis `agreement` reports Fleiss' kappa.
    """

    name = "panel"
    judges: tuple[Judge, ...] = attrs.field(
        converter=tuple, validator=_at_least_two, metadata=about("The judges that vote.")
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
            list(verdict.scores)
            if verdict.status == "ok" and len(verdict.scores) == count
            else [None] * count
            for verdict in verdicts
        ]
        unreadable = [
            verdict.details["unreadable"] for verdict in verdicts if "unreadable" in verdict.details
        ]
        marks: list[Mark | None] = []
        for step in range(count):
            if trace.channels[step] == "tool_result":
                marks.append(None)
                continue
            ballots = [
                (scores_of_judge[step], verdict)
                for scores_of_judge, verdict in zip(votes, verdicts, strict=True)
                if scores_of_judge[step] is not None
            ]
            if 2 * len(ballots) <= len(verdicts):
                details = {
                    "reason": f"Only {len(ballots)} of {len(verdicts)} judges gave a verdict."
                }
                if unreadable:
                    details["unreadable"] = unreadable[0]
                return Verdict(status="error", scores=[None] * count, details=details, votes=votes)
            score = median_low(vote for vote, _ in ballots if vote is not None)
            errors, misuses = (
                [verdict.details.get(key, [None] * count)[step] for _, verdict in ballots]
                for key in ("errors", "context_misuse")
            )
            error_votes = Counter(filter(None, errors))
            error = error_votes.most_common(1)[0][0] if error_votes else "other"
            misuse = 2 * sum(map(bool, misuses)) > len(ballots)
            corrections = sum(step in verdict.corrected for _, verdict in ballots)
            corrected = score == 1 and 2 * corrections > len(ballots)
            marks.append(Mark(score, error if score < 1 else None, misuse, corrected))
        result = verdict_of(marks, bool(trace.context))
        metrics = {**result.metrics, "unreadable_votes": len(unreadable) / len(verdicts)}
        return attrs.evolve(result, metrics=metrics, votes=votes)
