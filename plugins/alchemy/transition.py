"""How much diversity the training data needs for a model to generalise."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import (
    Chart,
    Column,
    Estimate,
    Point,
    Run,
    Section,
    Table,
    about,
    wilson,
    within,
)
from reasonlab.plugins.toolkit.stats import (
    Condition,
    baseline_of,
    conditions,
    controls_of,
    headline_metric,
)

_NOUNS = {"chain": "compositions", "length": "lengths", "depth": "depths"}
_NOTE = (
    "Transition: the number of values seen in training at which half the seeds generalise. Its "
    "interval runs from the last level at which significantly fewer than half do, to the first at "
    "which significantly more do. An end is left open if no level shows that."
)


@attrs.frozen
class Transition:
    """Report each seed's score, and how many seeds generalise, across a sweep of `diversity`.

    These models tend to get everything or nothing right, so the seed is the unit of analysis, and
    it takes at least five seeds to bound a transition. It also counts the seeds that learned
    their training task.
    """

    name = "transition"
    rank = -1

    threshold: float = attrs.field(
        default=0.9,
        validator=within(0, 1, open_low=True),
        metadata=about("A seed generalises if it scores at least this."),
    )
    alone: bool = attrs.field(default=False, metadata=about("Leave out the automatic analyses."))

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        metric = headline_metric(all_conditions)
        families: dict[str, list[Condition]] = {}
        for condition in all_conditions:
            options = dict(condition.axes["generator"]["options"])
            if options.pop("diversity", None) and condition.shifts and condition.by_seed(metric):
                other_settings = condition.key("generator", "train") + json.dumps(
                    [options, _uses_reasoning(condition)]
                )
                families.setdefault(other_settings, []).append(condition)
        curves = [self._curve(family, all_conditions, metric) for family in families.values()]
        if not curves:
            return None
        return Section(
            title="Diversity and generalisation",
            data={"metric": metric, "threshold": self.threshold, "curves": curves},
            finding=" ".join(_findings(curves, self.threshold)),
            tables=[_overview(curves), _seeds(curves)],
            charts=_charts(curves),
        )

    def _curve(
        self, family: Sequence[Condition], all_conditions: Sequence[Condition], metric: str
    ) -> dict[str, Any]:
        levels: list[dict[str, Any]] = []
        for condition in sorted(family, key=_diversity):
            scores, baseline = condition.by_seed(metric), baseline_of(condition, all_conditions)
            controls = controls_of(condition, metric)
            levels.append(
                {
                    "seen": _diversity(condition),
                    "scores": scores,
                    "generalise": self._share(scores),
                    "learned": self._share(baseline.by_seed(metric) if baseline else []),
                    "best_constant": controls.constant if controls else None,
                }
            )
        first = family[0]
        return {
            "varied": _NOUNS[first.axes["generator"]["options"].get("varied", "chain")],
            "test": first.labels["shift"],
            "model": first.labels["model"],
            "steps": _uses_reasoning(first),
            "levels": levels,
            "transition": transition([(level["seen"], level["generalise"]) for level in levels]),
        }

    def _share(self, scores: Sequence[float]) -> Estimate:
        return wilson(sum(score >= self.threshold for score in scores), len(scores))


def _diversity(condition: Condition) -> int:
    return int(condition.axes["generator"]["options"]["diversity"])


def _uses_reasoning(condition: Condition) -> bool:
    return condition.cells[0].reasoning


def transition(shares: Sequence[tuple[int, Estimate]]) -> Estimate:
    """Return the level at which an isotonic fit to the shares crosses one half, if it does."""
    from scipy.optimize import isotonic_regression

    levels, seeds = [level for level, _ in shares], sum(share.n for _, share in shares)
    rising = isotonic_regression([share.value or 0.0 for _, share in shares]).x.tolist()
    crossing = next((i for i, share in enumerate(rising) if share >= 0.5), len(levels))
    value = None
    if 0 < crossing < len(levels):
        fraction = (0.5 - rising[crossing - 1]) / (rising[crossing] - rising[crossing - 1])
        value = levels[crossing - 1] + fraction * (levels[crossing] - levels[crossing - 1])
    elif crossing == 0:
        value = float(levels[0])
    below = [level for level, share in shares[:crossing] if (share.high or 1) < 0.5]
    above = [level for level, share in shares[crossing:] if (share.low or 0) > 0.5]
    return Estimate(value, max(below, default=None), min(above, default=None), seeds)


def _name(curve: dict[str, Any]) -> str:
    return f"{curve['model']}, {'with steps' if curve['steps'] else 'answers alone'}"


def _count(share: Estimate) -> int:
    return round((share.value or 0) * share.n)


def _describe_transition(curve: dict[str, Any]) -> str:
    point: Estimate = curve["transition"]
    if point.value is None:
        return f"not by {curve['levels'][-1]['seen']}"
    low, high = ("…" if end is None else f"{end:g}" for end in (point.low, point.high))
    return f"{point.value:.3g} [{low}, {high}]"


def _findings(curves: Sequence[dict[str, Any]], threshold: float) -> list[str]:
    findings = [f"A seed generalises if it scores at least {threshold:.0%} on the held-out test."]
    for varied, test in dict.fromkeys((curve["varied"], curve["test"]) for curve in curves):
        matching = [curve for curve in curves if (curve["varied"], curve["test"]) == (varied, test)]
        crossing = [curve for curve in matching if curve["transition"].value is not None]
        if not crossing:
            findings.append(f"On {varied} ({test}), fewer than half the seeds generalise.")
            continue
        best = min(crossing, key=lambda curve: curve["transition"].value)
        findings.append(
            f"On {varied} ({test}), half the seeds generalise in {len(crossing)} of "
            f"{len(matching)} settings, at the earliest after {_describe_transition(best)} "
            f"{varied} ({_name(best)})."
        )
    return findings


def _overview(curves: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [
            curve["varied"],
            curve["test"],
            _name(curve),
            " ".join(str(level["seen"]) for level in curve["levels"]),
            *(
                " ".join(str(_count(level[key])) for level in curve["levels"])
                for key in ("generalise", "learned")
            ),
            _describe_transition(curve),
        ]
        for curve in curves
    ]
    titles = ("Varied", "Test", "Model", "Seen", "Seeds that generalise", "That learned")
    seeds = max(level["generalise"].n for curve in curves for level in curve["levels"])
    columns = list(map(Column, (*titles, "Transition")))
    return Table("Overview", columns, rows, f"Counts are out of {seeds} seeds. {_NOTE}")


def _seeds(curves: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [
            curve["varied"],
            curve["test"],
            _name(curve),
            level["seen"],
            " ".join(f"{score:.0%}" for score in level["scores"]),
            level["generalise"],
            level["learned"],
            level["best_constant"],
        ]
        for curve in curves
        for level in curve["levels"]
    ]
    shares = ("Generalise", "Learned their training task", "Best constant answer")
    columns = [
        *map(Column, ("Varied", "Test", "Model", "Seen", "Each seed's score")),
        *(Column(title, percent=True) for title in shares),
    ]
    return Table("Every seed", columns, rows)


def _charts(curves: Sequence[dict[str, Any]]) -> list[Chart]:
    points_by_chart: dict[tuple[str, str], list[Point]] = {}
    for curve in curves:
        # The bar spans the seeds, from the worst to the best.
        points_by_chart.setdefault((curve["varied"], curve["test"]), []).extend(
            Point(level["seen"], fmean(scores), min(scores), max(scores), _name(curve))
            for level in curve["levels"]
            if (scores := level["scores"])
        )
    return [
        Chart(
            f"Score on other {varied} ({test}): the mean and range of the seeds",
            "line",
            points,
            f"{varied} seen in training",
            "score",
            percent=True,
        )
        for (varied, test), points in points_by_chart.items()
    ]
