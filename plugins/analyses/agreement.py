"""Whether a judge or a verifier can be trusted."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs

from reasonlab.core import Column, Run, Section, Table
from reasonlab.plugins.toolkit.stats import TITLES, detection, fleiss_kappa

_NOTE = (
    "First-error F1 is the harmonic mean of the next two columns. Precision and recall are of "
    "flagging a trace that has an error, at any step. A trace on which a scorer abstained counts "
    "as not flagged. One on which it failed is left out."
)


@attrs.frozen
class Agreement:
    """How well each scorer finds the labelled first errors, and how well a panel agrees."""

    name = "agreement"
    automatic = True
    rank = 6

    def analyse(self, run: Run) -> Section | None:
        labelled = any(run.scores(c.cell_id).metrics.get("labelled_wrong") for c in run.cells)
        # Any judge may be a panel. That shows only in its verdicts, which then hold votes.
        has_judge = bool(run.spec["judge"])
        if not run.scorers or not (labelled or has_judge):
            return None
        pairs: dict[str, Counter[Any]] = {label: Counter() for label in run.scorers}
        no_verdict: Counter[str] = Counter()
        votes: dict[str, list[Any]] = {}
        cells = [run.scores(cell.cell_id) for cell in run.cells]
        for labelled_error, verdicts in (row for cell in cells for row in cell.first_errors if row):
            for label, first_error, status in verdicts:
                no_verdict[label] += status != "ok"
                if status != "error":
                    pairs[label][labelled_error, first_error] += 1
        for trace in run.traces() if any(cell.has_votes for cell in cells) else ():
            for label, verdict in trace.verdicts.items():
                steps = zip(*verdict.votes, strict=True)
                if complete_steps := [step for step in steps if None not in step]:
                    votes.setdefault(label, []).extend(complete_steps)
        scorers = {
            label: {
                "reads_gold": run.scorers[label],
                **detection(pair_counts.elements()),
                "no_verdict": no_verdict[label],
            }
            for label, pair_counts in pairs.items()
            if pair_counts
        }
        kappas = {
            label: {"fleiss_kappa": fleiss_kappa(steps), "steps": len(steps)}
            for label, steps in votes.items()
        }
        if not (scorers or kappas):
            return None
        return Section(
            title="Agreement",
            data={"scorers": scorers, "panels": kappas},
            finding="\n".join(_findings(scorers, kappas)),
            warnings=[
                f"{label!r} is not shown to beat chance on these labels: do not rely on its rates."
                for label, result in scorers.items()
                if result["kappa"].low is not None
                and result["kappa"].low <= 0
                and result["on_clean"].n
                and result["on_erroneous"].n
            ],
            tables=list(_tables(scorers, kappas)),
        )


def _findings(scorers: dict[str, Any], kappas: dict[str, Any]) -> Iterator[str]:
    f1_scores = {
        label: result["first_error_f1"]
        for label, result in scorers.items()
        if result["first_error_f1"].value is not None
    }
    # A scorer that reads the gold has an advantage, and competes only with others that do.
    comparable = {
        label: f1 for label, f1 in f1_scores.items() if not scorers[label]["reads_gold"]
    } or f1_scores
    if len(comparable) > 1:
        best, second, *_ = sorted(comparable, key=lambda label: -comparable[label].value)
        overlap = comparable[best].low <= comparable[second].high
        caveat = ", though their intervals overlap" if overlap else ""
        yield (
            f"{best} did best against the labels, with a first-error F1 of "
            f"{comparable[best].value:.1%} to {comparable[second].value:.1%} for {second}{caveat}."
        )
    for label, result in scorers.items():
        counts, parts = result["counts"], []
        if wrong := result["on_erroneous"].n:
            parts.append(
                f"finds the first wrong step in {counts['exact']:,} of {wrong:,} traces that have "
                "one"
            )
        if clean := result["on_clean"].n:
            parts.append(f"flags {clean - counts['clean']:,} of {clean:,} clean traces")
        unchecked = result["no_verdict"]
        caveat = (
            f" It gave no verdict on {unchecked:,} of the labelled traces." if unchecked else ""
        )
        yield f"{label} {' and '.join(parts)}.{caveat}"
    for label, result in kappas.items():
        if result["fleiss_kappa"] is not None:
            yield f"The judges of {label} have a Fleiss' kappa of {result['fleiss_kappa']:.2f}."


def _tables(scorers: dict[str, Any], kappas: dict[str, Any]) -> Iterator[Table]:
    if scorers:
        columns = [
            Column("Scorer"),
            *(Column(title, percent=True) for title in TITLES.values()),
            Column("No verdict"),
        ]
        rows = [
            [
                f"{label} (reads the gold)" if result["reads_gold"] else label,
                *(result[key] for key in TITLES),
                result["no_verdict"],
            ]
            for label, result in sorted(scorers.items(), key=lambda item: item[1]["reads_gold"])
        ]
        yield Table("Against the labels", columns, rows, _NOTE)
    if kappas:
        rows = [
            [label, result["steps"], result["fleiss_kappa"]] for label, result in kappas.items()
        ]
        yield Table(
            "Among the judges", [Column("Panel"), Column("Steps"), Column("Fleiss' kappa")], rows
        )
