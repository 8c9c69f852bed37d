"""Fitting the paper's two decay laws to measured curves."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
    counted,
    within,
)
from reasonlab.plugins.alchemy.discrepancy import measure
from reasonlab.plugins.toolkit.stats import (
    Condition,
    Curve,
    conditions,
    curves,
    graded_scores,
    headline_metric,
    only_counts_untouched,
)

_LAWS: dict[str, tuple[tuple[str, ...], Callable[..., float]]] = {
    "exponential": (("kappa", "tau"), lambda d, kappa, tau: math.exp(-kappa * max(0.0, d - tau))),
    "gaussian": (("sigma",), lambda d, sigma: math.exp(-((d / sigma) ** 2) / 2)),
}
# Shapes that no theory here predicts. A law that fits no better than one of them shows nothing.
_RIVALS: dict[str, tuple[tuple[str, ...], Callable[..., float]]] = {
    "straight line": (("reach",), lambda d, reach: max(0.0, 1 - d / reach)),
    "power law": (("scale", "power"), lambda d, scale, power: (1 + d / scale) ** -power),
    "logistic": (("half", "steepness"), lambda d, half, k: 1 / (1 + (d / half) ** min(k, 30))),
}
# What the paper states each law of.
_ABOUT = {"exponential": "task complexity", "gaussian": "length"}
_SAID = {
    "holds": "holds on",
    "fails": "fails on",
    "untested": "has too few points to be tested on",
    "not distinguished": "fits no better than another shape on",
    "counts untouched prompts": "only counts the untouched prompts on",
}
# Scores this close to the baseline or to nothing say where a fall is, but not what shape it has.
_PLATEAU = 0.02
_Measured = Sequence[tuple[float, Estimate]]


@attrs.frozen
class Laws:
    """Fit the exponential and the Gaussian decay law to each curve, and say how well they hold.

    With d the distance from the baseline's level, the laws scale the baseline's score by
    exp(-kappa max(0, d - tau)) and by exp(-d² / 2 sigma²). The paper states the first of task
    complexity, and the second of length. Both are also fitted to every other swept shift. A law
    holds only if it fits, and a straight line, a power law and a logistic curve do not.
    """

    name = "laws"
    tolerance: float = attrs.field(
        default=0.02,
        validator=within(0, 1),
        metadata=about("A law holds if it passes this close to every point's 95% interval."),
    )

    def analyse(self, run: Run) -> Section | None:
        found = conditions(run)
        every = [curve for curve in curves(found) if curve.origin is not None]
        every += _complexity_curves(found)
        fits: list[dict[str, Any]] = []
        charts: dict[tuple[str, str], tuple[list[Point], list[Point]]] = {}
        for name, score in graded_scores(found).items():
            for curve in every:
                origin = curve.origin or 0.0
                measured = [(x, score(c)) for x, c in curve.points if score(c).value is not None]
                tops = [one.value or 0.0 for x, one in measured if x == origin]
                if not any(tops) or len(tops) == len(measured):
                    continue
                top = fmean(tops)
                distances = [(abs(x - origin), one) for x, one in measured if x != origin]
                rivals = [self._fit(shape, top, distances) for shape in _RIVALS]
                shifted = [c for x, c in curve.points if x != origin]
                metric = headline_metric(found)
                base = next(c for x, c in curve.points if x == origin).pooled(metric).value or 0
                counting = only_counts_untouched(shifted, base, metric)
                both = [_judged(self._fit(law, top, distances), rivals, counting) for law in _LAWS]
                fits += [
                    {"measure": name, "x": curve.x_label, "curve": curve.label, **f} for f in both
                ]
                best = min(both, key=lambda fit: fit["error"])
                series = f"{curve.label} ({best['law']})".strip()
                points, line = charts.setdefault((name, curve.x_label), ([], []))
                points += [Point(x, e.value or 0.0, e.low, e.high, series) for x, e in measured]
                low, high = measured[0][0], measured[-1][0]
                for x in (low + (high - low) * step / 80 for step in range(81)):
                    fall = _LAWS[best["law"]][1](abs(x - origin), **best["parameters"])
                    line.append(Point(x, top * fall, series=series))
        if not fits:
            return None
        return Section(
            title="Decay laws",
            data={"fits": fits},
            finding=" ".join(_finding(law, fits, fits[0]["measure"]) for law in _LAWS),
            tables=[_table(fits)],
            brief=len(fits) > 12,
            charts=[
                Chart(
                    f"{name.capitalize()} against {x}, with the closer law",
                    "line",
                    points,
                    x,
                    name,
                    fits=line,
                )
                for (name, x), (points, line) in charts.items()
            ],
        )

    def _fit(self, law: str, top: float, measured: _Measured) -> dict[str, Any]:
        from scipy.optimize import least_squares

        names, fall = (_LAWS | _RIVALS)[law]
        reach = max(distance for distance, _ in measured)
        values = [one.value or 0.0 for _, one in measured]

        def misses(parameters: Sequence[float]) -> list[float]:
            return [
                top * fall(d, *parameters) - v for (d, _), v in zip(measured, values, strict=True)
            ]

        starts = (
            [[rate / reach, part * reach] for rate in (1, 10) for part in (0.01, 0.3, 0.6)]
            if law == "exponential"
            else [[part * reach, 2][: len(names)] for part in (0.1, 0.5, 2)]
        )
        solutions = (least_squares(misses, start, bounds=(1e-9, math.inf)) for start in starts)
        parameters = [float(x) for x in min(solutions, key=lambda solution: solution.cost).x]
        off = misses(parameters)
        inside = all(
            (one.low or 0) - self.tolerance <= value + miss <= (one.high or 0) + self.tolerance
            for (_, one), value, miss in zip(measured, values, off, strict=True)
        )
        sloping = {x for x, one in measured if _PLATEAU < (one.value or 0) / top < 1 - _PLATEAU}
        pairs = [(distance, one.value or 0.0) for distance, one in measured]
        slope = sum(d * (top - v) for d, v in pairs) / sum(d * d for d, _ in pairs)
        spread = sum((value - fmean([top, *values])) ** 2 for value in (top, *values))
        return {
            "law": law,
            "parameters": dict(zip(names, parameters, strict=True)),
            "error": math.sqrt(fmean(miss**2 for miss in off)),
            "straight_line_error": math.sqrt(fmean((top - slope * d - v) ** 2 for d, v in pairs)),
            "r_squared": 1 - sum(miss**2 for miss in off) / spread if spread else None,
            # A law can always be bent through as many points as it has parameters.
            "verdict": ("holds" if len(sloping) > len(names) else "untested")
            if inside
            else "fails",
        }


def _judged(
    fit: dict[str, Any], rivals: Sequence[dict[str, Any]], counting: bool
) -> dict[str, Any]:
    """A law's fit, with the rival shapes that fit too."""
    fitting = [one["law"] for one in rivals if one["verdict"] != "fails"]
    verdict = fit["verdict"]
    if verdict == "holds" and counting:
        verdict = "counts untouched prompts"
    elif verdict == "holds" and fitting:
        verdict = "not distinguished"
    errors = {one["law"]: one["error"] for one in rivals}
    return fit | {"verdict": verdict, "rivals_that_fit": fitting, "rival_errors": errors}


def _complexity_curves(found: Sequence[Condition]) -> Iterator[Curve]:
    """For each model, its conditions by task complexity, if they differ in their task alone."""
    groups: dict[str, list[tuple[float, Condition]]] = {}
    for condition in found:
        own = all(shift["name"] in ("task", "element") for shift in condition.shifts)
        if own and (distance := measure(condition)):
            groups.setdefault(condition.key("shift"), []).append((distance.complexity, condition))
    for points in groups.values():
        if len({level for level, _ in points}) > 2:
            label = points[0][1].labels["train"] if len(groups) > 1 else ""
            yield Curve(
                "shift", "task", "complexity", label, sorted(points, key=lambda p: p[0]), 0.0
            )


def _finding(law: str, fits: list[dict[str, Any]], measure: str) -> str:
    """Each curve counts once, by the headline measure."""
    own = [fit for fit in fits if fit["law"] == law and fit["measure"] == measure]
    about = [fit for fit in own if fit["x"] == _ABOUT[law]]
    verdicts = Counter(fit["verdict"] for fit in about or own)
    said = ", and ".join(f"{_SAID[verdict]} {count}" for verdict, count in verdicts.most_common())
    if about:
        return f"Of {counted(len(about), 'curve')} of {_ABOUT[law]}, the {law} law {said}."
    return (
        f"Of {counted(len(own), 'curve')}, the {law} law {said}. The paper states it only of "
        f"{_ABOUT[law]}."
    )


def _table(fits: list[dict[str, Any]]) -> Table:
    rows = [
        [
            *(fit[key] for key in ("measure", "x", "curve", "law")),
            ", ".join(f"{name} {round(value, 4):.3g}" for name, value in fit["parameters"].items()),
            fit["error"],
            min(fit["rival_errors"].values()),
            ", ".join(fit["rivals_that_fit"]),
            fit["r_squared"],
            fit["verdict"],
        ]
        for fit in fits
    ]
    titles = (
        "Measure",
        "Against",
        "Curve",
        "Law",
        "Parameters",
        "RMS error",
        "Best rival's error",
        "Rivals that fit",
        "R²",
        "Verdict",
    )
    note = (
        "Untested: the law fits, but too few points lie on the slope for that to mean anything. "
        "Not distinguished: it fits, and so does another shape."
    )
    return Table("Fits", list(map(Column, titles)), rows, note)
