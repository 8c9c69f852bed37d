"""Estimating what a probe would spend, without calling a model."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from reasonlab.cli.workflows.probe.families import Family, axis_of
from reasonlab.cli.workflows.probe.search import depth_for, nearest
from reasonlab.cli.workflows.probe.source import ProbeSource, Selection, Supply
from reasonlab.cli.workflows.probe.spending import TYPICAL_CALLS, Cost, Costs
from reasonlab.core.api.cells import Cell
from reasonlab.plugins.toolkit.probe import questions_needed

# The tokens depend on the horizon, which is not yet known.
_HORIZONS = (5, 20, 100, 1000)
_TYPICAL_HORIZON = 20


def estimate(
    families: Sequence[Family], source: ProbeSource, costs: Costs, calls: int, tokens: int
) -> dict[str, Any]:
    """Return the tests, the limits, and each model's tokens at several horizons."""
    models = list(dict.fromkeys(family.plain.labels["model"] for family in families))
    by_model = {
        model: [family for family in families if family.plain.labels["model"] == model]
        for model in models
    }
    calls_each = min(calls // len(models), _calls_to_ask_all(by_model[models[0]], source, costs))
    shares = int(calls_each), tokens // len(models)
    return {
        "tests": [test for family in by_model[models[0]] for test in _tests(family, source, costs)],
        "questions_needed": questions_needed(
            source.design["request"]["margin"], len(source.design["axes"]), source.design["tests"]
        ),
        "calls": calls,
        "token_budget": tokens,
        "models": [_model(model, own, costs, *shares) for model, own in by_model.items()],
    }


def _tests(family: Family, source: ProbeSource, costs: Costs) -> list[dict[str, Any]]:
    """Return a family's tests. Of a data set, each has the number of questions that it reaches."""
    supply = source.supply(family.plain)
    rows = [
        (
            axis,
            cell.labels["shift" if cell.shifts else "intervention"],
            costs[cell].calls,
            _reach(cell, supply),
        )
        for cell in family.tests
        if (axis := axis_of(cell)) and (costs[cell].calls or supply.size)
    ]
    varied = Counter(
        shift
        for variants in supply.variants.values()
        for shift in {problem.factors["variant"]["shift"] for problem in variants}
    )
    traits = source.spec().get("variant_shifts", {})
    calls = costs[family.plain].calls
    rows += [(traits[shift]["axis"], shift, calls, reach) for shift, reach in varied.items()]
    if family.depths and "depth" in source.design["axes"]:
        depths = f"depths {family.depths[0]} to {family.depths[-1]}"
        rows.insert(0, ("depth", depths, costs[family.plain].calls, supply.size))
    return [
        {
            "axis": axis,
            "test": test,
            "generator": family.plain.labels["generator"],
            "calls_per_problem": calls,
            "reaches": reach,
            "questions": supply.size,
        }
        for axis, test, calls, reach in rows
    ]


def _calls_to_ask_all(families: Sequence[Family], source: ProbeSource, costs: Costs) -> float:
    """Return the calls that every question and edit would take, which only a data set limits."""
    total = 0
    for family in families:
        supply = source.supply(family.plain)
        if supply.size is None or family.depths or len(family.levels) > 1:
            return math.inf
        unedited = supply.size + sum(map(len, supply.variants.values()))
        total += unedited * costs[family.plain].calls
        total += sum((_reach(cell, supply) or 0) * costs[cell].calls for cell in family.tests)
    return total


def _reach(cell: Cell, supply: Supply) -> int | None:
    return len(Selection(cell, supply).grow(supply.size)) if supply.size else None


def _model(
    model: str, families: Sequence[Family], costs: Costs, calls: int, tokens: int
) -> dict[str, Any]:
    def mean_cost(horizon: int) -> list[Cost]:
        scaled = [family for family in families if family.depths]
        cells = [family.cell(nearest(family.depths, depth_for(horizon))) for family in scaled]
        return [costs[cell] for cell in cells or [family.plain for family in families]]

    def per_call(horizon: int, name: str) -> float:
        return fmean((getattr(cost, name) or 0) / max(1, cost.calls) for cost in mean_cost(horizon))

    scales = any(family.depths for family in families)
    return {
        "model": model,
        "calls": calls,
        "prompt_tokens": min(tokens, round(calls * per_call(_TYPICAL_HORIZON, "prompt_tokens"))),
        "most_completion_tokens": min(tokens, round(calls * per_call(1, "max_reply_tokens")))
        or None,
        "tokens_by_horizon": {
            str(horizon): min(
                tokens, round(min(calls, TYPICAL_CALLS) * per_call(horizon, "tokens") / 1000) * 1000
            )
            for horizon in (_HORIZONS if scales else ())
        },
    }
