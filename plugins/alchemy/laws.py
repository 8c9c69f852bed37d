"""Fitting the paper's two decay laws to measured curves."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Estimate, Point, Run, Section, Table, about, within
from reasonlab.plugins.alchemy.discrepancy import measure
from reasonlab.plugins.toolkit.stats import Condition, Curve, conditions, curves, graded_scores

_LAWS: dict[str, tuple[tuple[str, ...], Callable[..., float]]] = {
    "exponential": (("kappa", "tau"), lambda d, kappa, tau: math.exp(-kappa * max(0.0, d - tau))),
    "gaussian": (("sigma",), lambda d, sigma: math.exp(-((d / sigma) ** 2) / 2)),
}
# Scores this close to the baseline or to nothing say where a fall is, but not what shape it has.
_PLATEAU = 0.02
_Measured = Sequence[tuple[float, Estimate]]


@attrs.frozen
class Laws:
    """Fit the exponential and the Gaussian decay law to each curve, and say how well they hold.

    With d the distance from the baseline's level, the laws scale the baseline's score by
    exp(-kappa max(0, d - tau)) and by exp(-d² / 2 sigma²). The curves are the swept shifts and,
    for models trained on `alchemy`, task complexity.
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
                both = [self._fit(law, top, distances) for law in _LAWS]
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
            finding=" ".join(_finding(law, fits) for law in _LAWS),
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

        names, fall = _LAWS[law]
        reach = max(distance for distance, _ in measured)
        values = [one.value or 0.0 for _, one in measured]

        def misses(parameters: Sequence[float]) -> list[float]:
            return [
                top * fall(d, *parameters) - v for (d, _), v in zip(measured, values, strict=True)
            ]

        starts = (
            [[rate / reach, part * reach] for rate in (1, 10) for part in (0.01, 0.3, 0.6)]
            if law == "exponential"
            else [[part * reach] for part in (0.1, 0.5, 2)]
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


def _finding(law: str, fits: list[dict[str, Any]]) -> str:
    verdicts = [fit["verdict"] for fit in fits if fit["law"] == law]
    holds, fails, untested = map(verdicts.count, ("holds", "fails", "untested"))
    return (
        f"The {law} law holds on {holds} curve(s), fails on {fails}, and is untested on {untested}."
    )


def _table(fits: list[dict[str, Any]]) -> Table:
    rows = [
        [
            *(fit[key] for key in ("measure", "x", "curve", "law")),
            ", ".join(f"{name} {round(value, 4):.3g}" for name, value in fit["parameters"].items()),
            *(fit[key] for key in ("error", "straight_line_error", "r_squared", "verdict")),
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
        "A line's",
        "R²",
        "Verdict",
    )
    note = "Untested: the law fits, but too few points lie on the slope for that to mean anything."
    return Table("Fits", list(map(Column, titles)), rows, note)
