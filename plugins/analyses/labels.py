"""The true share of flawed traces, from a scorer and a person's labels on a sample."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import BaseAnalysis, CellRecord, Column, Run, Section, Table, wilson
from reasonlab.plugins.toolkit.stats import Stratum, corrected_rate

_PERCENT = Column("", percent=True)
_MIN_LABELS = 30
_COLUMNS = {
    "flagged": "Flagged",
    "any_error": "Truly have a wrong step",
    "rwr": "Right answers that do",
    "false_alarms": "False alarms",
    "misses": "Misses",
}

_Row = tuple[str, bool, bool | None]
"""A trace's verdict, whether its answer is right, and whether it is labelled flawed, or None."""


@attrs.frozen
class Labels(BaseAnalysis):
    """The true share of traces, and of right answers, with a wrong step.

    It needs labels on a random sample, from `reasonlab label` or `--labels`. They correct
    the scorer's flags for its false alarms and misses.
    """

    name = "labels"
    automatic = True
    rank = 6

    def analyse(self, run: Run) -> Section | None:
        if not (run.scorers and (labels := run.labels)):
            return None
        by_cell = {
            scorer: {cell.cell_id: Counter(_rows(run, cell, scorer, labels)) for cell in run.cells}
            for scorer in run.scorers
        }
        overall = {
            scorer: _measure(sum(cells.values(), Counter())) for scorer, cells in by_cell.items()
        }
        cell_metrics: dict[str, dict[str, Any]] = {}
        for scorer, cells in by_cell.items():
            for cell_id, rows in cells.items():
                if (rates := _measure(rows))["any_error"].n:
                    corrected = {
                        f"{scorer}.{name}_corrected": rates[name] for name in ("any_error", "rwr")
                    }
                    cell_metrics.setdefault(cell_id, {}).update(corrected)
        columns = [Column("Scorer"), *(Column(title, percent=True) for title in _COLUMNS.values())]
        models: dict[str, list[str]] = {}
        for cell in run.cells:
            models.setdefault(cell.labels["model"], []).append(cell.cell_id)
        by_model = {
            model: {
                scorer: _measure(sum((cells[cell_id] for cell_id in ids), Counter()))
                for scorer, cells in by_cell.items()
            }
            for model, ids in models.items()
        }
        several_models = len(models) > 1
        if several_models:
            columns.insert(0, Column("Model"))
        body = [
            [*([model] if several_models else []), scorer, *(rates[key] for key in _COLUMNS)]
            for model, scorers in by_model.items()
            for scorer, rates in scorers.items()
        ]
        note = "The intervals hold only if the labelled traces were chosen at random."
        findings = [
            f"{model}: {_finding(scorers)}" if several_models else _finding(scorers)
            for model, scorers in by_model.items()
        ]
        warnings = []
        if len(labels) < _MIN_LABELS:
            warnings.append(f"With only {len(labels)} labels, the corrected rates are very wide.")
        return Section(
            title="Rates corrected by labels",
            data={"labels": len(labels), "scorers": overall, "models": by_model},
            finding="\n".join(findings),
            warnings=warnings,
            tables=[Table("Corrected rates", columns, body, note)],
            cell_metrics=cell_metrics,
        )


def _rows(
    run: Run, cell: CellRecord, scorer: str, labels: Mapping[tuple[str, str], int | None]
) -> Iterator[_Row]:
    scores = run.scores(cell.cell_id)
    columns = map(scores.column, (f"{scorer}.any_error", "accuracy", "steps"))
    for trace_id, flagged, right, steps in zip(scores.rows, *columns, strict=True):
        if steps > 0:
            verdict = "flagged" if flagged == 1 else "passed" if flagged == 0 else "unchecked"
            key = (cell.cell_id, trace_id)
            labelled_flawed = (labels[key] is not None) if key in labels else None
            yield verdict, right == 1, labelled_flawed


def _strata(rows: Mapping[_Row, int]) -> Sequence[Stratum]:
    def count(verdict: str, *labels: bool | None) -> int:
        return sum(
            n
            for (row_verdict, _, label), n in rows.items()
            if row_verdict == verdict and label in labels
        )

    return [
        Stratum(
            count(verdict, True, False, None), count(verdict, True, False), count(verdict, True)
        )
        for verdict in ("flagged", "passed", "unchecked")
    ]


def _measure(rows: Mapping[_Row, int]) -> dict[str, Any]:
    flagged, *others = strata = _strata(rows)
    flawed, labelled = sum(s.flawed for s in strata), sum(s.labelled for s in strata)
    return {
        "flagged": wilson(flagged.size, flagged.size + others[0].size),
        "any_error": corrected_rate(strata),
        "rwr": corrected_rate(_strata({row: n for row, n in rows.items() if row[1]})),
        "false_alarms": wilson(flagged.labelled - flagged.flawed, labelled - flawed),
        "misses": wilson(flawed - flagged.flawed, flawed),
    }


def _finding(overall: Mapping[str, Mapping[str, Any]]) -> str:
    # Always use the first scorer: choosing the narrowest interval would bias the estimate.
    scorer, rates = next(iter(overall.items()))
    text = (
        f"From {rates['any_error'].n:,} labels and {scorer}'s flags, "
        f"{' '.join(_PERCENT.show(rates['any_error']))} of traces have a wrong step"
    )
    if rates["rwr"].n:
        text += f", as do {' '.join(_PERCENT.show(rates['rwr']))} of right answers"
    return f"{text}."
