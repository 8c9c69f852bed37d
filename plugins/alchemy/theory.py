"""The paper's theory, computed for each condition and set beside what was measured."""

import math
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Point, Run, Section, Table, about, within
from reasonlab.plugins.alchemy.discrepancy import measure
from reasonlab.plugins.toolkit.stats import conditions

_MEASURES = {
    "total_variation": "Total variation",
    "complexity": "Task complexity",
    "alignment": "Format alignment",
}


def _weight(of: str) -> Any:
    help = f"Task complexity's weight for {of}."
    return attrs.field(default=1.0, validator=within(0), metadata=about(help))


@attrs.frozen
class Theory:
    """Total variation and the risk bound, task complexity and format alignment, on `alchemy` runs.

    The risk is the share of wrong chains. Its bound is the training risk, plus twice the total
    variation, plus Hoeffding's term. For a loss between 0 and 1 the factor of two is not needed,
    which gives the tight bound.
    """

    name = "theory"
    delta: float = attrs.field(
        default=0.05,
        validator=within(0, 1, open_low=True),
        metadata=about("The chance that the bound is allowed to fail."),
    )
    alpha: float = _weight("each atom that is new to its position")
    beta: float = _weight("each new transformation")
    gamma: float = _weight("a new composition")

    def analyse(self, run: Run) -> Section | None:
        rows: list[dict[str, Any]] = []
        for condition in conditions(run):
            distance = measure(condition, (self.alpha, self.beta, self.gamma))
            match = condition.pooled("exact_match")
            if distance is None or match.value is None:
                continue
            records = [cell.training[-1] for cell in condition.cells if cell.training]
            checked = sum(record["checked"] for record in records)
            trained = 1 - sum(r["accuracy"] * r["checked"] for r in records) / checked
            slack = trained + math.sqrt(math.log(1 / self.delta) / (2 * checked))
            tight = slack + distance.total_variation
            rows.append(
                {
                    "label": condition.label,
                    **attrs.asdict(distance),
                    "training_risk": trained,
                    "risk": match.complement(),
                    "bound": tight + distance.total_variation,
                    "tight_bound": tight,
                    "holds": (match.complement().low or 0) <= tight,
                    "edit_distance": condition.pooled("edit_distance").value,
                }
            )
        if not rows:
            return None
        correlations = {name: _rank_correlation(rows, name) for name in _MEASURES}
        shifted = [row for row in rows if row["total_variation"] > 1e-9]
        keys = ("label", *_MEASURES, "risk", "bound", "tight_bound")
        titles = ("Condition", *_MEASURES.values(), "Risk", "Bound", "Tight bound")
        note = (
            ""
            if all(row["exact"] for row in rows)
            else "With noise in training, total variation is an upper bound."
        )
        tracked = [[title, correlations[name]] for name, title in _MEASURES.items()]
        return Section(
            title="Theory",
            data={"conditions": rows, "rank_correlation_with_edit_distance": correlations},
            finding=f"The risk bound holds in {sum(row['holds'] for row in rows)} of {len(rows)} "
            f"conditions. In {sum(row['bound'] >= 1 for row in shifted)} of the {len(shifted)} "
            "shifted ones it is 1 or more, and so rules nothing out.",
            tables=[
                Table(
                    "Distance from training",
                    list(map(Column, titles)),
                    [[r[k] for k in keys] for r in rows],
                    note,
                ),
                Table(
                    "How well each measure tracks edit distance",
                    [Column("Measure"), Column("Spearman's ρ")],
                    tracked,
                ),
            ],
            charts=[_chart(rows)],
        )


def _rank_correlation(rows: list[dict[str, Any]], name: str) -> float | None:
    from scipy.stats import spearmanr

    x, y = ([round(row[key], 9) for row in rows] for key in (name, "edit_distance"))
    return float(spearmanr(x, y).statistic) if len(set(x)) > 1 < len(set(y)) else None


def _chart(rows: list[dict[str, Any]]) -> Chart:
    points = [Point(row["total_variation"], *attrs.astuple(row["risk"])[:3]) for row in rows]
    slack = max(row["tight_bound"] - row["total_variation"] for row in rows)
    bound = [Point(x, min(1.0, x + slack)) for x in (0.0, max(0.0, 1 - slack), 1.0)]
    title = "Risk against total variation, under the tight bound"
    return Chart(title, "line", points, "total variation", "risk", percent=True, fits=bound)
