"""The level of a shift at which accuracy halves."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import attrs

from reasonlab.core import Column, Estimate, Run, Section, Table, about, within
from reasonlab.plugins.toolkit.stats import (
    Condition,
    Curve,
    conditions,
    curves,
    headline_metric,
    metric_column,
    only_counts_untouched,
)

_RESAMPLES = 1000
_LARGE_RISE = 0.3
_Side = Sequence[tuple[float, Condition]]


@attrs.frozen
class Collapse:
    """For each swept shift, the level at which accuracy falls to half of the baseline's.

    The level is found by linear interpolation, and its interval is a bootstrap over seeds and
    problems. A curve that falls and clearly rises again has no such level. A curve is marked if its
    scores only reflect the share of prompts that the shift left unchanged.
    """

    name = "collapse"
    automatic = True
    rank = 10
    share: float = attrs.field(
        default=0.5,
        validator=within(0, 0.99, open_low=True),
        metadata=about("The share of the baseline's score that marks the collapse."),
    )
    metric: str | None = attrs.field(
        default=None, metadata=about("Default: exact match of the chain if any, else accuracy.")
    )

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        metric = self.metric or headline_metric(all_conditions)
        results = [
            self._measure(curve, side, metric)
            for curve in curves(all_conditions)
            for side in _sides(curve, metric)
        ]
        if not results:
            return None
        rows = [
            [
                result["shift"],
                result["curve"] or "upwards",
                result["baseline"],
                _describe_level(result),
                " and ".join(f"{x:g}" for x in result["between"]),
            ]
            for result in results
        ]
        columns = [
            *map(Column, ("Shift", "Curve")),
            Column("Baseline", percent=True),
            *map(Column, (f"Falls to {self.share:.0%} of it at", "Between levels")),
        ]
        collapsed = sum(result["level"].value is not None for result in results)
        note = (
            "Between two levels, the line is taken as straight. Where over half the score is lost "
            "between them, the interval spans both."
        )
        not_monotone = sum(not result["monotone"] for result in results)
        only_untouched = sum(result["only_counts_untouched"] for result in results)
        caveats = [
            f"{count} of {len(results)} {caveat}."
            for count, caveat in (
                (not_monotone, "fall and rise again, so no one level marks a collapse"),
                (
                    only_untouched,
                    "only count the untouched prompts: the model fails the touched ones",
                ),
            )
            if count
        ]
        claim = f"{metric_column(metric).title} falls to {self.share:.0%} of its baseline"
        return Section(
            title="Collapse",
            data={"metric": metric, "share": self.share, "curves": results},
            finding=" ".join([_headline(results, collapsed, claim), *caveats]),
            tables=[Table("Where each curve collapses", columns, rows, note)],
        )

    def _measure(self, curve: Curve, side: _Side, metric: str) -> dict[str, Any]:
        levels = [level for level, _ in side]
        distances = [abs(level - levels[0]) for level in levels]
        pooled = [condition.pooled(metric) for _, condition in side]
        crossing = _crossing(distances, [score.value or 0.0 for score in pooled], self.share)
        draws = sorted(_crossing(distances, row, self.share) for row in _resample(side, metric))
        sign = 1 if levels[1] > levels[0] else -1
        ends = [draws[round(share * (len(draws) - 1))] for share in (0.025, 0.975)][::sign]
        value, low, high = (
            levels[0] + sign * distance if distance < math.inf else None
            for distance in (crossing, *ends)
        )
        after = next((index for index, distance in enumerate(distances) if distance >= crossing), 0)
        baseline = pooled[0].value or 0.0
        if after and (pooled[after - 1].value or 0) - (pooled[after].value or 0) > baseline / 2:
            # No level was tested during this steep fall, so the interval must span both ends.
            near, far = sorted(levels[after - 1 : after + 1])
            low = min(low, near) if low else low
            high = max(high, far) if high else high
        if not (monotone := _never_rises(pooled)):
            value, low, high, after = None, None, None, 0
        return {
            "shift": curve.x_label,
            "curve": curve.label if sign > 0 else f"{curve.label} downwards".strip(),
            "baseline": pooled[0],
            "level": Estimate(value, low, high, sum(score.n for score in pooled)),
            "between": levels[after - 1 : after + 1] if after else [],
            "furthest_tested": levels[-1],
            "monotone": monotone,
            "only_counts_untouched": only_counts_untouched(
                [c for _, c in side[1:]], baseline, metric
            ),
        }


def _headline(results: Sequence[dict[str, Any]], collapsed: int, claim: str) -> str:
    if len(results) > 1:
        return f"{claim} on {collapsed} of {len(results)} curves."
    return f"{claim} at {results[0]['shift']}: {_describe_level(results[0])}."


def _describe_level(result: dict[str, Any]) -> str:
    level: Estimate = result["level"]
    if not result["baseline"].value:
        return "nothing to fall from"
    if not result["monotone"]:
        return "not monotone"
    beyond = f"beyond {result['furthest_tested']:g}"
    if level.value is None:
        return beyond
    low, high = (beyond if end is None else f"{end:.3g}" for end in (level.low, level.high))
    caveat = ", by the untouched share alone" if result["only_counts_untouched"] else ""
    return f"{level.value:.3g} [{low}, {high}]{caveat}"


def _never_rises(scores: Sequence[Estimate]) -> bool:
    """Return whether no level scores clearly higher than a level nearer the baseline.

    A rise is clear if the intervals do not overlap. A large rise on enough problems also counts,
    because a rise in only some of the seeds widens the intervals.
    """
    return not any(
        (far.low or 0) > (1 if near.high is None else near.high)
        or (min(near.n, far.n) >= 30 and (far.value or 0) - (near.value or 0) > _LARGE_RISE)
        for near, far in combinations(scores, 2)
    )


def _sides(curve: Curve, metric: str) -> Iterator[_Side]:
    """Yield the curve from its baseline outwards, in each direction that was measured."""
    points = [(level, c) for level, c in curve.points if c.pooled(metric).value is not None]
    levels = [level for level, _ in points]
    if curve.origin in levels:
        start = levels.index(curve.origin)
        yield from (side for side in (points[start::-1], points[start:]) if len(side) > 1)


def _crossing(distances: Sequence[float], scores: Sequence[float], share: float) -> float:
    """Return the distance at which scores fall to `share` of the first score, or infinity."""
    from scipy.optimize import isotonic_regression

    # Fit a monotone curve, so that noise at a single level is not mistaken for the collapse.
    falling = [scores[0], *isotonic_regression(scores[1:], increasing=False).x.tolist()]
    target = share * scores[0]
    for i in range(1, len(falling)):
        if falling[i] <= target < falling[i - 1]:
            fraction = (falling[i - 1] - target) / (falling[i - 1] - falling[i])
            return float(distances[i - 1] + fraction * (distances[i] - distances[i - 1]))
    return math.inf


def _resample(side: _Side, metric: str) -> list[list[float]]:
    """Return each level's score in each bootstrap draw."""
    import numpy as np

    seeds = len(side[0][1].cells)
    outcomes: dict[str, list[float]] = {}
    for level, (_, condition) in enumerate(side):
        for seed, cell in enumerate(condition.cells):
            scores = condition.run.scores(cell.cell_id)
            for source, value in zip(scores.sources, scores.column(metric), strict=True):
                row = outcomes.setdefault(source, [math.inf] * (len(side) * seeds))
                row[level * seeds + seed] = math.inf if math.isnan(value) else value
    # Problems with the same outcomes are interchangeable, so only their counts are resampled.
    patterns, counts = np.unique(np.array(list(outcomes.values())), axis=0, return_counts=True)
    known = np.isfinite(patterns)
    rng = np.random.default_rng(0)
    weights = rng.multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES)
    seed_weights = rng.multinomial(seeds, [1 / seeds] * seeds, _RESAMPLES)[:, None]
    totals, sizes = (
        ((weights @ values).reshape(_RESAMPLES, len(side), seeds) * seed_weights).sum(-1)
        for values in (np.where(known, patterns, 0), known.astype(float))
    )
    draws: list[list[float]] = (totals / np.maximum(sizes, 1)).tolist()
    return draws
