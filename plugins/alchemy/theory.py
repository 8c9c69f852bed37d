"""The paper's theoretical quantities, computed for each condition and compared with the results."""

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


def _weight(term: str) -> Any:
    description = f"The weight in task complexity of {term}."
    return attrs.field(default=1.0, validator=within(0), metadata=about(description))


@attrs.frozen
class Theory:
    """Compute total variation, the risk bound, task complexity and format alignment on `alchemy`.

    The risk is the share of wrong chains. Its bound is the training risk, plus twice the total
    variation, plus Hoeffding's term. For a loss between 0 and 1 the factor of two is not needed,
    which gives the tight bound.
    """

    name = "theory"
    delta: float = attrs.field(
        default=0.05,
        validator=within(0, 1, open_low=True),
        metadata=about("The probability with which the bound may fail."),
    )
    alpha: float = _weight("each atom that is new to its position")
    beta: float = _weight("each new transformation")
    gamma: float = _weight("a new composition")

    def analyse(self, run: Run) -> Section | None:
        rows: list[dict[str, Any]] = []
        for condition in conditions(run):
            distance = measure(condition, (self.alpha, self.beta, self.gamma))
            exact_match = condition.pooled("exact_match")
            if distance is None or exact_match.value is None:
                continue
            records = [cell.training[-1] for cell in condition.cells if cell.training]
            checked = sum(record["checked"] for record in records)
            correct = sum(record["accuracy"] * record["checked"] for record in records)
            training_risk = 1 - correct / checked
            slack = training_risk + math.sqrt(math.log(1 / self.delta) / (2 * checked))
            tight_bound = slack + distance.total_variation
            rows.append(
                {
                    "label": condition.label,
                    **attrs.asdict(distance),
                    "training_risk": training_risk,
                    "risk": exact_match.complement(),
                    "bound": tight_bound + distance.total_variation,
                    "tight_bound": tight_bound,
                    "holds": (exact_match.complement().low or 0) <= tight_bound,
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
        correlation_rows = [[title, correlations[name]] for name, title in _MEASURES.items()]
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
                    [[row[key] for key in keys] for row in rows],
                    note,
                ),
                Table(
                    "How well each measure tracks edit distance",
                    [Column("Measure"), Column("Spearman's ρ")],
                    correlation_rows,
                ),
            ],
            charts=[_chart(rows)],
        )


def _rank_correlation(rows: list[dict[str, Any]], name: str) -> float | None:
    from scipy.stats import spearmanr

    x, y = ([round(row[key], 9) for row in rows] for key in (name, "edit_distance"))
    if len(set(x)) < 2 or len(set(y)) < 2:
        return None
    return float(spearmanr(x, y).statistic)


def _chart(rows: list[dict[str, Any]]) -> Chart:
    points = [Point(row["total_variation"], *attrs.astuple(row["risk"])[:3]) for row in rows]
    slack = max(row["tight_bound"] - row["total_variation"] for row in rows)
    bound = [Point(x, min(1.0, x + slack)) for x in (0.0, max(0.0, 1 - slack), 1.0)]
    title = "Risk against total variation, under the tight bound"
    return Chart(title, "line", points, "total variation", "risk", percent=True, fits=bound)
