"""The models and the sorts of variant that one file may mix, and a mean over which misleads."""

import math
from collections import defaultdict
from collections.abc import Mapping

import attrs

from reasonlab.core import Estimate, estimate
from reasonlab.plugins.toolkit.stats import Condition


@attrs.frozen(eq=False)
class Group:
    """One model's replies to the originals, or to one sort of variant.

    `model` is None unless a column names it, and `variant` is None for the originals. `ids` holds
    the ids of the traces in each cell.
    """

    condition: Condition
    model: str | None
    variant: str | None
    ids: Mapping[str, set[str]]

    @property
    def model_label(self) -> str:
        return self.condition.labels["model"] if self.model is None else self.model

    def pooled(self, metric: str) -> Estimate:
        run = self.condition.run
        if len(self.condition.cells) == 1:
            # Reading only its own rows keeps a file of many models quick.
            ((cell_id, own),) = self.ids.items()
            scores = run.scores(cell_id)
            column = scores.column(metric)
            return estimate(column[scores.rows[trace_id]] for trace_id in own)
        ids = {id(run.scores(cell_id)): own for cell_id, own in self.ids.items()}
        return self.condition.pool(
            lambda scores: (
                value if trace_id in ids.get(id(scores), ()) else math.nan
                for trace_id, value in zip(scores.rows, scores.column(metric), strict=True)
            )
        )

    def count(self, status: str) -> int:
        return sum(
            scores.statuses[scores.rows[trace_id]] == status
            for cell_id, ids in self.ids.items()
            for scores in [self.condition.run.scores(cell_id)]
            for trace_id in ids
        )


def groups_of(condition: Condition) -> list[Group]:
    """Split a condition by recorded model and by variant. Each model's originals come first."""
    run, recorded = condition.run, not condition.traits.asks_model
    ids: dict[tuple[str | None, str | None], dict[str, set[str]]] = {}
    for cell in condition.cells:
        scores = run.scores(cell.cell_id)
        # A variant has a shift or an axis, so most files need not be read again.
        may_vary = [
            trace_id
            for trace_id, factors in zip(scores.rows, scores.factors, strict=True)
            if condition.traits.shows_factors
            and any(name in ("shift", "axis") for name, _ in factors)
        ]
        variants = {
            record["id"]: variant["shift"]
            for record in run.records(cell.cell_id, may_vary)
            if isinstance(variant := record["factors"].get("variant"), dict) and "of" in variant
        }
        for trace_id, factors in zip(scores.rows, scores.factors, strict=True):
            key = dict(factors).get("model") if recorded else None, variants.get(trace_id)
            ids.setdefault(key, defaultdict(set))[cell.cell_id].add(trace_id)
    order = sorted(ids, key=lambda key: (key[0] or "", key[1] or ""))
    return [Group(condition, *key, ids[key]) for key in order]
