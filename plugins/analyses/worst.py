"""The traces that most need a look."""

import heapq

import attrs

from reasonlab.core import Excerpt, Link, Run, Section, about, within


@attrs.frozen
class Worst:
    """The traces with the lowest RIS, each with its first bad step marked. An audit adds it."""

    name = "worst"
    rank = 8
    count: int = attrs.field(
        default=5, validator=within(1), metadata=about("Traces for each scorer.")
    )

    def analyse(self, run: Run) -> Section | None:
        if not run.scorers:
            return None
        data, excerpts = {}, []
        for label in run.scorers:
            flawed = (
                (score, place, row, name)
                for place, cell in enumerate(run.cells)
                for scores in [run.scores(cell.cell_id)]
                for (name, row), score, wrong in zip(
                    scores.rows.items(),
                    scores.column(f"{label}.score"),
                    scores.column(f"{label}.any_error"),
                    strict=True,
                )
                if wrong == 1 and score == score
            )
            worst = []
            for score, place, _, name in heapq.nsmallest(self.count, flawed):
                cell = run.cells[place]
                trace = run.trace(cell.cell_id, name)
                verdict = trace.verdicts[label]
                reason = verdict.reason
                where = f" in {cell.label}" if len(run.cells) > 1 else ""
                answer = {True: ", right answer", False: ", wrong answer", None: ""}[trace.correct]
                title = f"Trace {name}{where}: RIS {score:.2f} by {label}{answer}"
                excerpts.append(
                    Excerpt(
                        title,
                        trace.question,
                        trace.steps,
                        verdict.first_error,
                        reason,
                        link=Link((cell.cell_id,), id=name),
                    )
                )
                worst.append(
                    {
                        "cell_id": cell.cell_id,
                        "id": name,
                        "score": score,
                        "first_error": verdict.first_error,
                        "reason": reason,
                    }
                )
            data[label] = worst
        return Section(
            "Worst traces", data, "" if excerpts else "No step was flagged.", excerpts=excerpts
        )
