"""How much diversity in training it takes to generalise."""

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
    "Transition: the number seen in training at which half the seeds generalise. Its interval "
    "runs from the last level at which significantly fewer than half do, to the first at which "
    "significantly more do. An open end means that no level showed it."
)


@attrs.frozen
class Transition:
    """For a sweep of a generator's `diversity`: each seed's score, and how many seeds generalise.

    Such models mostly get all or nothing, so the seed is the unit, and five are the fewest that can
    bound a transition. A seed that never learned its training task is counted beside them.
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
        found = conditions(run)
        metric = headline_metric(found)
        families: dict[str, list[Condition]] = {}
        for condition in found:
            options = dict(condition.axes["generator"]["options"])
            if options.pop("diversity", None) and condition.shifts and condition.by_seed(metric):
                rest = condition.key("generator", "train") + json.dumps(
                    [options, _steps(condition)]
                )
                families.setdefault(rest, []).append(condition)
        curves = [self._curve(some, found, metric) for some in families.values()]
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
        self, family: Sequence[Condition], found: Sequence[Condition], metric: str
    ) -> dict[str, Any]:
        levels: list[dict[str, Any]] = []
        for condition in sorted(family, key=_diversity):
            scores, base = condition.by_seed(metric), baseline_of(condition, found)
            controls = controls_of(condition, metric)
            levels.append(
                {
                    "seen": _diversity(condition),
                    "scores": scores,
                    "generalise": self._share(scores),
                    "learned": self._share(base.by_seed(metric) if base else []),
                    "best_constant": controls.constant if controls else None,
                }
            )
        first = family[0]
        return {
            "varied": _NOUNS[first.axes["generator"]["options"].get("varied", "chain")],
            "test": first.labels["shift"],
            "model": first.labels["model"],
            "steps": _steps(first),
            "levels": levels,
            "transition": transition([(one["seen"], one["generalise"]) for one in levels]),
        }

    def _share(self, scores: Sequence[float]) -> Estimate:
        return wilson(sum(score >= self.threshold for score in scores), len(scores))


def _diversity(condition: Condition) -> int:
    return int(condition.axes["generator"]["options"]["diversity"])


def _steps(condition: Condition) -> bool:
    return condition.cells[0].reasoning


def transition(shares: Sequence[tuple[int, Estimate]]) -> Estimate:
    """Where a rising fit to the shares crosses one half. It has no value if they never do."""
    from sklearn.isotonic import isotonic_regression

    levels, seeds = [level for level, _ in shares], sum(share.n for _, share in shares)
    rising = isotonic_regression([share.value or 0.0 for _, share in shares]).tolist()
    at = next((at for at, share in enumerate(rising) if share >= 0.5), len(levels))
    value = None
    if 0 < at < len(levels):
        part = (0.5 - rising[at - 1]) / (rising[at] - rising[at - 1])
        value = levels[at - 1] + part * (levels[at] - levels[at - 1])
    elif not at:
        value = float(levels[0])
    below = [level for level, share in shares[:at] if (share.high or 1) < 0.5]
    above = [level for level, share in shares[at:] if (share.low or 0) > 0.5]
    return Estimate(value, max(below, default=None), min(above, default=None), seeds)


def _name(curve: dict[str, Any]) -> str:
    return f"{curve['model']}, {'with steps' if curve['steps'] else 'answers alone'}"


def _count(share: Estimate) -> int:
    return round((share.value or 0) * share.n)


def _described(curve: dict[str, Any]) -> str:
    point: Estimate = curve["transition"]
    if point.value is None:
        return f"not by {curve['levels'][-1]['seen']}"
    low, high = ("…" if end is None else f"{end:g}" for end in (point.low, point.high))
    return f"{point.value:.3g} [{low}, {high}]"


def _findings(curves: Sequence[dict[str, Any]], threshold: float) -> list[str]:
    findings = [f"A seed generalises if it scores {threshold:.0%} on what training left out."]
    for varied, test in dict.fromkeys((one["varied"], one["test"]) for one in curves):
        own = [one for one in curves if (one["varied"], one["test"]) == (varied, test)]
        crossing = [one for one in own if one["transition"].value is not None]
        if not crossing:
            findings.append(f"On {varied} ({test}), half the seeds never do.")
            continue
        best = min(crossing, key=lambda one: one["transition"].value)
        findings.append(
            f"On {varied} ({test}), half the seeds do in {len(crossing)} of {len(own)} settings, "
            f"soonest after {_described(best)} {varied} ({_name(best)})."
        )
    return findings


def _overview(curves: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [
            curve["varied"],
            curve["test"],
            _name(curve),
            " ".join(str(one["seen"]) for one in curve["levels"]),
            *(
                " ".join(str(_count(one[key])) for one in curve["levels"])
                for key in ("generalise", "learned")
            ),
            _described(curve),
        ]
        for curve in curves
    ]
    titles = ("Varied", "Test", "Model", "Seen", "Seeds that generalise", "That learned")
    seeds = max(one["generalise"].n for curve in curves for one in curve["levels"])
    columns = list(map(Column, (*titles, "Transition")))
    return Table("The map", columns, rows, f"Counts are of {seeds} seeds. {_NOTE}")


def _seeds(curves: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [
            curve["varied"],
            curve["test"],
            _name(curve),
            one["seen"],
            " ".join(f"{score:.0%}" for score in one["scores"]),
            one["generalise"],
            one["learned"],
            one["best_constant"],
        ]
        for curve in curves
        for one in curve["levels"]
    ]
    shares = ("Generalise", "Learned their training task", "Best constant answer")
    columns = [
        *map(Column, ("Varied", "Test", "Model", "Seen", "Each seed's score")),
        *(Column(title, percent=True) for title in shares),
    ]
    return Table("Every seed", columns, rows)


def _charts(curves: Sequence[dict[str, Any]]) -> list[Chart]:
    marks: dict[tuple[str, str], list[Point]] = {}
    for curve in curves:
        # The bar spans the seeds, from the worst to the best.
        marks.setdefault((curve["varied"], curve["test"]), []).extend(
            Point(one["seen"], fmean(scores), min(scores), max(scores), _name(curve))
            for one in curve["levels"]
            if (scores := one["scores"])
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
        for (varied, test), points in marks.items()
    ]
