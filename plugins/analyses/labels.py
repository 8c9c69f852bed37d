"""The true share of flawed traces, from a scorer and a person's labels on a sample."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import BaseAnalysis, CellRecord, Column, Run, Section, Table, wilson
from reasonlab.plugins.toolkit.stats import Stratum, corrected_rate

_PERCENT = Column("", percent=True)
_FEW = 30
_COLUMNS = {
    "flagged": "Flagged",
    "any_error": "Truly have a wrong step",
    "rwr": "Right answers that do",
    "false_alarms": "False alarms",
    "misses": "Misses",
}

_Row = tuple[str, bool, bool | None]
"""What the scorer said of a trace, whether its answer is right, and whether its label is a flaw."""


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
                if (found := _measure(rows))["any_error"].n:
                    own = {
                        f"{scorer}.{name}_corrected": found[name] for name in ("any_error", "rwr")
                    }
                    cell_metrics.setdefault(cell_id, {}).update(own)
        columns = [Column("Scorer"), *(Column(title, percent=True) for title in _COLUMNS.values())]
        models: dict[str, list[str]] = {}
        for cell in run.cells:
            models.setdefault(cell.labels["model"], []).append(cell.cell_id)
        each = {
            model: {
                s: _measure(sum(map(cells.__getitem__, ids), Counter()))
                for s, cells in by_cell.items()
            }
            for model, ids in models.items()
        }
        several = len(models) > 1
        columns = [Column("Model")] * several + columns
        body = [
            [model] * several + [scorer, *(one[key] for key in _COLUMNS)]
            for model, scorers in each.items()
            for scorer, one in scorers.items()
        ]
        note = "The intervals hold only if the labelled traces were chosen at random."
        return Section(
            title="Rates corrected by labels",
            data={"labels": len(labels), "scorers": overall, "models": each},
            finding="\n".join(
                f"{model}: " * several + _finding(one) for model, one in each.items()
            ),
            warnings=[f"With only {len(labels)} labels, the corrected rates are very wide."]
            * (len(labels) < _FEW),
            tables=[Table("Corrected rates", columns, body, note)],
            cell_metrics=cell_metrics,
        )


def _rows(
    run: Run, cell: CellRecord, scorer: str, labels: Mapping[tuple[str, str], int | None]
) -> Iterator[_Row]:
    scores = run.scores(cell.cell_id)
    columns = map(scores.column, (f"{scorer}.any_error", "accuracy", "steps"))
    for id, flagged, right, steps in zip(scores.rows, *columns, strict=True):
        if steps > 0:
            said = "flagged" if flagged == 1 else "passed" if flagged == 0 else "unchecked"
            key = (cell.cell_id, id)
            yield said, right == 1, labels[key] is not None if key in labels else None


def _strata(rows: Mapping[_Row, int]) -> Sequence[Stratum]:
    def count(said: str, *labels: bool | None) -> int:
        return sum(n for (one, _, label), n in rows.items() if one == said and label in labels)

    return [
        Stratum(count(said, True, False, None), count(said, True, False), count(said, True))
        for said in ("flagged", "passed", "unchecked")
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
    # The first scorer, and not the one with the narrowest interval: choosing would bias it.
    scorer, found = next(iter(overall.items()))
    text = (
        f"From {found['any_error'].n:,} labels and {scorer}'s flags, "
        f"{' '.join(_PERCENT.show(found['any_error']))} of traces have a wrong step"
    )
    if found["rwr"].n:
        text += f", as do {' '.join(_PERCENT.show(found['rwr']))} of right answers"
    return f"{text}."
