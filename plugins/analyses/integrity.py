"""Whether the steps are sound, and how many right answers rest on flawed steps."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import attrs

from reasonlab.core import (
    Chart,
    Column,
    ErrorRates,
    Estimate,
    Link,
    Run,
    Scores,
    Section,
    Table,
    about,
    counted,
    estimate,
    wilson,
    within,
)
from reasonlab.plugins.toolkit.graph import Coverage
from reasonlab.plugins.toolkit.stats import Condition, conditions, curves, for_each_model, point

_THRESHOLDS = (0.7, 0.75, 0.8, 0.85, 0.9)
_STANDARD_METRICS = ("checked", "failed", "any_error", "score", "min_score", "error_position")
_PERCENT = Column("", percent=True)


@attrs.frozen
class Integrity:
    """The Reasoning Integrity Score (RIS), and the flawed and right-for-wrong-reasons rates.

    RIS is a trace's mean step score, and a trace is flawed if it is below the threshold. The
    RWR rate is the share of right answers that are flawed. A mean hides one error in a long
    trace, and padding raises it, so the share flagged and the weakest step are reported too.
    """

    name = "integrity"
    automatic = True
    rank = 5
    threshold: float = attrs.field(
        default=0.8, validator=within(0, 1), metadata=about("A trace with a lower RIS is flawed.")
    )
    score: Literal["mean", "min"] = attrs.field(
        default="mean",
        metadata=about(
            "`min` takes a trace's weakest step as its RIS, which padding cannot raise.", added=True
        ),
    )

    def _column(self, label: str) -> str:
        return f"{label}.score" if self.score == "mean" else f"{label}.min_score"

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        coverage = {c: Coverage.by_scorer(run, c.cells) for c in all_conditions}
        results = {
            label: {
                c: self._measure(c, label, coverage[c][label])
                for c in all_conditions
                if c.pooled(f"{label}.checked").n
            }
            for label in run.scorers
        }
        if not (results := {label: rows for label, rows in results.items() if rows}):
            return None
        titles = {
            scorer: f"{scorer} (reads the gold)" if reads_gold else scorer
            for scorer, reads_gold in run.scorers.items()
        }
        rows = [
            (titles[scorer], row)
            for scorer, by_condition in results.items()
            for row in by_condition.values()
        ]
        findings = [
            self._findings(titles[scorer], rows, run.error_rates.get(scorer))
            for scorer, rows in results.items()
        ]
        checked_any = any(row["any_error"].n for _, row in rows)
        if checked_any and not (
            run.labels or any(condition.pooled("labelled_wrong").n for condition in all_conditions)
        ):
            findings.append("A flag is not a proven error: `reasonlab label` gives the true rates.")
        return Section(
            title="Integrity",
            data={
                "threshold": self.threshold,
                "scorers": {
                    scorer: {
                        "reads_gold": run.scorers[scorer],
                        "conditions": list(by_condition.values()),
                    }
                    for scorer, by_condition in results.items()
                },
            },
            finding="\n".join(findings),
            warnings=list(_coverage_warnings(results)),
            tags=self._tags(run),
            tables=list(_tables(rows, self.threshold)),
            brief=not checked_any,
            charts=[
                chart
                for scorer, by_condition in results.items()
                for chart in _charts(scorer, titles[scorer], all_conditions, by_condition)
            ],
        )

    def _tags(self, run: Run) -> dict[str, list[tuple[str, str]]]:
        """Tag what any scorer finds flawed, and with several scorers what each one does."""
        choices = {"": list(run.scorers)}
        if len(run.scorers) > 1:
            choices |= {f":{label}": [label] for label in run.scorers}
        return {
            f"{tag}{suffix}": self._flawed(run, labels, only_right=tag == "rwr")
            for tag in ("flawed", "rwr")
            for suffix, labels in choices.items()
        }

    def _flawed(self, run: Run, labels: Sequence[str], only_right: bool) -> list[tuple[str, str]]:
        """Return the traces that these scorers find flawed, by the rule that the rates use."""
        keys = []
        for cell in run.cells:
            scores = run.scores(cell.cell_id)
            columns = [
                _below(scores, self._column(label), self.threshold, only_right) for label in labels
            ]
            rows = zip(scores.rows, *columns, strict=True)
            keys += [(cell.cell_id, trace_id) for trace_id, *flawed in rows if 1 in flawed]
        return keys

    def _measure(self, condition: Condition, label: str, coverage: Coverage) -> dict[str, Any]:
        def flawed(threshold: float, only_right: bool) -> Estimate:
            return condition.pool(
                lambda scores: _below(scores, self._column(label), threshold, only_right)
            )

        scored = [condition.run.scores(cell.cell_id) for cell in condition.cells]
        positions = [
            position
            for scores in scored
            for position in scores.column(f"{label}.error_position")
            if not math.isnan(position)
        ]
        thirds = Counter(min(int(3 * position), 2) for position in positions)
        scorer_metrics = [name for name in condition.metric_names if name.startswith(f"{label}.")]
        return {
            "label": condition.label,
            "cell_ids": [cell.cell_id for cell in condition.cells],
            "checked": condition.pooled(f"{label}.checked"),
            "coverage": attrs.asdict(coverage),
            "failed": condition.pooled(f"{label}.failed"),
            "steps": condition.pooled("steps"),
            "ris": condition.pooled(self._column(label)),
            "weakest_step": condition.pooled(f"{label}.min_score"),
            "flawed": flawed(self.threshold, False),
            "any_error": condition.pooled(f"{label}.any_error"),
            "rwr": flawed(self.threshold, True),
            "right_with_any_error": condition.pool(
                lambda scores: (
                    wrong if right == 1 else math.nan
                    for wrong, right in zip(
                        scores.column(f"{label}.any_error"), scores.column("accuracy"), strict=True
                    )
                )
            ),
            "sweep": [
                {
                    "threshold": threshold,
                    "flawed": flawed(threshold, False),
                    "rwr": flawed(threshold, True),
                }
                for threshold in _THRESHOLDS
            ],
            "first_error_position": estimate(positions),
            "first_error_by_third": [wilson(thirds[third], len(positions)) for third in range(3)],
            "metrics": {
                name: condition.pooled(full_name)
                for full_name in scorer_metrics
                if (name := full_name.removeprefix(f"{label}.")) not in _STANDARD_METRICS
            },
        }

    def _findings(
        self, scorer: str, rows: dict[Condition, dict[str, Any]], rates: ErrorRates | None
    ) -> str:
        text = for_each_model(rows, lambda group: self._finding(scorer, [rows[c] for c in group]))
        coverage = _total_coverage(rows.values())
        if rates is None or not coverage.traces_checked:
            return text
        caveat = " Its rates on traces with tool calls may differ." if coverage.calls else ""
        return (
            f"{text} On {rates.measured_on}, {scorer} flagged {rates.false_alarms:.0%} of the "
            f"clean traces and missed {rates.misses:.0%} of those with an error.{caveat}"
        )

    def _finding(self, scorer: str, rows: Sequence[dict[str, Any]]) -> str:
        if not (checked := sum(row["any_error"].n for row in rows)):
            return f"{scorer} checked no trace."
        text = (
            f"{scorer} flagged a step in {_PERCENT.show(_share(rows, 'any_error'))[0]} of the "
            f"{counted(checked, 'trace')} that it checked"
        )
        if right := sum(row["rwr"].n for row in rows):
            share = _PERCENT.show(_share(rows, "rwr"))[0]
            text += f", and {share} of {right:,} right answers have RIS below {self.threshold:g}"
        coverage = _total_coverage(rows)
        text += f". It checked {coverage}"
        if coverage.thin_passes:
            text += (
                f". In {coverage.thin_passes:,} of the {counted(coverage.passes, 'trace')} that it "
                "passed, it checked fewer than half of the steps"
            )
        return f"{text}."


def _total_coverage(rows: Iterable[dict[str, Any]]) -> Coverage:
    return sum((Coverage(**row["coverage"]) for row in rows), Coverage())


def _checked_share(row: dict[str, Any], unit: str) -> float | None:
    counts = row["coverage"]
    return counts[f"{unit}_checked"] / counts[unit] if counts[unit] else None


def _coverage_warnings(results: dict[str, dict[Condition, dict[str, Any]]]) -> Iterator[str]:
    for label, rows in results.items():
        checked, failed = _share(rows.values(), "checked"), _share(rows.values(), "failed")
        if checked < 0.5:
            failures = f", and failed on {failed:.0%}" if failed else ""
            share = (
                "none" if not checked else "under 1%" if checked < 0.01 else f"only {checked:.0%}"
            )
            yield f"{label!r} could check {share} of the traces{failures}."
        coverage = _total_coverage(rows.values())
        if 2 * coverage.thin_passes > coverage.passes:
            yield f"{label!r} checked under half of the steps in most of the traces that it passed."


def _below(scores: Scores, column: str, threshold: float, only_right: bool) -> Iterator[float]:
    """Yield, for each trace, 1 if its RIS is below the threshold, 0 if not, or NaN if left out."""
    for ris, right in zip(scores.column(column), scores.column("accuracy"), strict=True):
        if math.isnan(ris) or (only_right and right != 1):
            yield math.nan
        else:
            # The tolerance keeps a mean such as 2.4 / 3 from falling below a threshold of 0.8.
            yield float(ris < threshold - 1e-9)


def _share(rows: Any, key: str) -> float:
    total = sum(row[key].n for row in rows)
    return float(sum((row[key].value or 0) * row[key].n for row in rows) / max(total, 1))


def _tables(rows: Sequence[tuple[str, dict[str, Any]]], threshold: float) -> Iterator[Table]:
    def table(title: str, columns: Sequence[Column], values: Any, note: str = "") -> Table:
        headers = [Column("Condition"), *columns]
        body = [[row["label"], *values(row)] for _, row in rows]
        if len({scorer for scorer, _ in rows}) > 1:
            headers.insert(0, Column("Scorer"))
            body = [[scorer, *line] for (scorer, _), line in zip(rows, body, strict=True)]
        links = [Link(tuple(row["cell_ids"])) for _, row in rows]
        return Table(title, headers, body, note, links=links)

    def percents(*titles: str) -> list[Column]:
        return [Column(title, percent=True) for title in titles]

    units = {"steps": "Steps checked"}
    if any(row["coverage"]["calls"] for _, row in rows):
        units["calls"] = "Tool calls checked"
    yield table(
        "Steps",
        [
            *percents("Checked", *units.values(), "Flagged", f"RIS < {threshold:g}", "RWR"),
            Column("RIS"),
            Column("Weakest step"),
            Column("Steps"),
        ],
        lambda row: [
            row["checked"].value,
            *(_checked_share(row, unit) for unit in units),
            *(row[key] for key in ("any_error", "flawed", "rwr", "ris")),
            row["weakest_step"].value,
            f"{row['steps'].value:.1f}",
        ],
        "Rates are over the checked traces, and RIS is over their checked steps. One wrong step in "
        "a long trace gets it flagged, but may leave its RIS high.",
    )
    yield table(
        "RWR at other thresholds",
        percents(*(f"RIS < {threshold:g}" for threshold in _THRESHOLDS), "Flagged"),
        lambda row: [*(entry["rwr"] for entry in row["sweep"]), row["right_with_any_error"]],
    )
    yield table(
        "Where the first error falls",
        [Column("Mean place"), *percents("First third", "Middle third", "Last third")],
        lambda row: [row["first_error_position"], *row["first_error_by_third"]],
        "A step's place is its midpoint, on a scale from 0 to 1.",
    )
    if names := list(dict.fromkeys(name for _, row in rows for name in row["metrics"])):
        titles = [Column(name.replace("_", " ").capitalize()) for name in names]
        yield table(
            "Kinds of error", titles, lambda row: [row["metrics"].get(name) for name in names]
        )


def _charts(
    label: str, scorer: str, conditions: Sequence[Condition], rows: dict[Condition, Any]
) -> Iterator[Chart]:
    all_curves = curves(conditions)
    for x_label in dict.fromkeys(curve.x_label for curve in all_curves):
        for key, title in (("rwr", "RWR rate"), ("ris", "RIS")):
            points = [
                mark
                for curve in all_curves
                for level, condition in curve.points
                if curve.x_label == x_label and condition in rows
                for mark in point(level, rows[condition][key], curve.label)
            ]
            yield Chart(
                f"{title} against {x_label}, by {scorer}",
                "line",
                points,
                x_label,
                title,
                key == "rwr",
            )
    if not all_curves:
        bars = [
            mark
            for key, name, tag in (("any_error", "flagged", "flagged"), ("rwr", "RWR", "rwr"))
            for condition, row in rows.items()
            for link in [attrs.evolve(condition.link, tag=tag, scorer=label)]
            for mark in point(row["label"], row[key], name, link)
        ]
        yield Chart(f"Integrity, by {scorer}", "bar", bars, percent=True)
