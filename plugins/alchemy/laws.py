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
# Curves that the paper does not predict. A law is supported only if it fits and these do not.
_RIVALS: dict[str, tuple[tuple[str, ...], Callable[..., float]]] = {
    "straight line": (("reach",), lambda d, reach: max(0.0, 1 - d / reach)),
    "power law": (("scale", "power"), lambda d, scale, power: (1 + d / scale) ** -power),
    "logistic": (("half", "steepness"), lambda d, half, k: 1 / (1 + (d / half) ** min(k, 30))),
}
# The variable that the paper states each law for.
_LAW_VARIABLES = {"exponential": "task complexity", "gaussian": "length"}
_VERDICT_PHRASES = {
    "holds": "holds on",
    "fails": "fails on",
    "untested": "has too few points to be tested on",
    "not distinguished": "fits no better than another shape on",
    "counts untouched prompts": "only counts the untouched prompts on",
}
# Scores this close to the baseline or to zero locate a drop, but say nothing about its shape.
_PLATEAU = 0.02
_Measured = Sequence[tuple[float, Estimate]]


@attrs.frozen
class Laws:
    """Fit the exponential and the Gaussian decay law to each curve, and say how well they hold.

    With d the distance from the baseline's level, the laws scale the baseline's score by
    exp(-kappa max(0, d - tau)) and by exp(-d² / 2 sigma²). The paper states the first for task
    complexity, and the second for length. Both are also fitted to every other swept shift. A law
    holds only if it fits, and a straight line, a power law and a logistic curve do not.
    """

    name = "laws"
    tolerance: float = attrs.field(
        default=0.02,
        validator=within(0, 1),
        metadata=about("A law holds if it passes this close to every point's 95% interval."),
    )

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        all_curves = [curve for curve in curves(all_conditions) if curve.origin is not None]
        all_curves += _complexity_curves(all_conditions)
        fits: list[dict[str, Any]] = []
        charts: dict[tuple[str, str], tuple[list[Point], list[Point]]] = {}
        for name, score in graded_scores(all_conditions).items():
            for curve in all_curves:
                origin = curve.origin or 0.0
                measured = [
                    (x, score(condition))
                    for x, condition in curve.points
                    if score(condition).value is not None
                ]
                baseline_scores = [estimate.value or 0.0 for x, estimate in measured if x == origin]
                if not any(baseline_scores) or len(baseline_scores) == len(measured):
                    continue
                baseline_score = fmean(baseline_scores)
                distances = [(abs(x - origin), estimate) for x, estimate in measured if x != origin]
                rivals = [self._fit(shape, baseline_score, distances) for shape in _RIVALS]
                shifted = [condition for x, condition in curve.points if x != origin]
                metric = headline_metric(all_conditions)
                baseline = next(condition for x, condition in curve.points if x == origin)
                baseline_metric = baseline.pooled(metric).value or 0
                counts_untouched = only_counts_untouched(shifted, baseline_metric, metric)
                law_fits = [
                    _compare_with_rivals(
                        self._fit(law, baseline_score, distances), rivals, counts_untouched
                    )
                    for law in _LAWS
                ]
                fits += [
                    {"measure": name, "x": curve.x_label, "curve": curve.label, **fit}
                    for fit in law_fits
                ]
                best = min(law_fits, key=lambda fit: fit["error"])
                series = f"{curve.label} ({best['law']})".strip()
                points, line = charts.setdefault((name, curve.x_label), ([], []))
                points += [
                    Point(x, estimate.value or 0.0, estimate.low, estimate.high, series)
                    for x, estimate in measured
                ]
                low, high = measured[0][0], measured[-1][0]
                for x in (low + (high - low) * step / 80 for step in range(81)):
                    decay = _LAWS[best["law"]][1](abs(x - origin), **best["parameters"])
                    line.append(Point(x, baseline_score * decay, series=series))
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

    def _fit(self, law: str, baseline_score: float, measured: _Measured) -> dict[str, Any]:
        from scipy.optimize import least_squares

        names, decay = (_LAWS | _RIVALS)[law]
        reach = max(distance for distance, _ in measured)
        values = [estimate.value or 0.0 for _, estimate in measured]

        def residuals_of(parameters: Sequence[float]) -> list[float]:
            return [
                baseline_score * decay(d, *parameters) - v
                for (d, _), v in zip(measured, values, strict=True)
            ]

        # Try several initial parameters, because the fit has local minima.
        if law == "exponential":
            starts = [[rate / reach, part * reach] for rate in (1, 10) for part in (0.01, 0.3, 0.6)]
        else:
            starts = [[part * reach, 2][: len(names)] for part in (0.1, 0.5, 2)]
        solutions = (
            least_squares(residuals_of, start, bounds=(1e-9, math.inf)) for start in starts
        )
        parameters = [float(x) for x in min(solutions, key=lambda solution: solution.cost).x]
        residuals = residuals_of(parameters)
        within_tolerance = all(
            (estimate.low or 0) - self.tolerance
            <= value + residual
            <= (estimate.high or 0) + self.tolerance
            for (_, estimate), value, residual in zip(measured, values, residuals, strict=True)
        )
        on_slope = {
            x
            for x, estimate in measured
            if _PLATEAU < (estimate.value or 0) / baseline_score < 1 - _PLATEAU
        }
        pairs = [(distance, estimate.value or 0.0) for distance, estimate in measured]
        slope = sum(d * (baseline_score - v) for d, v in pairs) / sum(d * d for d, _ in pairs)
        total_squares = sum(
            (value - fmean([baseline_score, *values])) ** 2 for value in (baseline_score, *values)
        )
        if not within_tolerance:
            verdict = "fails"
        elif len(on_slope) > len(names):
            verdict = "holds"
        else:
            # A law can always fit as many points as it has parameters.
            verdict = "untested"
        return {
            "law": law,
            "parameters": dict(zip(names, parameters, strict=True)),
            "error": math.sqrt(fmean(residual**2 for residual in residuals)),
            "straight_line_error": math.sqrt(
                fmean((baseline_score - slope * d - v) ** 2 for d, v in pairs)
            ),
            "r_squared": 1 - sum(residual**2 for residual in residuals) / total_squares
            if total_squares
            else None,
            "verdict": verdict,
        }


def _compare_with_rivals(
    fit: dict[str, Any], rivals: Sequence[dict[str, Any]], counts_untouched: bool
) -> dict[str, Any]:
    """Return a law's fit, with its verdict revised in the light of the rival curves' fits."""
    fitting = [rival["law"] for rival in rivals if rival["verdict"] != "fails"]
    verdict = fit["verdict"]
    if verdict == "holds" and counts_untouched:
        verdict = "counts untouched prompts"
    elif verdict == "holds" and fitting:
        verdict = "not distinguished"
    errors = {rival["law"]: rival["error"] for rival in rivals}
    return fit | {"verdict": verdict, "rivals_that_fit": fitting, "rival_errors": errors}


def _complexity_curves(all_conditions: Sequence[Condition]) -> Iterator[Curve]:
    """Yield a curve over task complexity for each model, from conditions that differ in task."""
    groups: dict[str, list[tuple[float, Condition]]] = {}
    for condition in all_conditions:
        only_task_shifts = all(shift["name"] in ("task", "element") for shift in condition.shifts)
        if only_task_shifts and (distance := measure(condition)):
            groups.setdefault(condition.key("shift"), []).append((distance.complexity, condition))
    for points in groups.values():
        if len({level for level, _ in points}) > 2:
            label = points[0][1].labels["train"] if len(groups) > 1 else ""
            yield Curve(
                "shift", "task", "complexity", label, sorted(points, key=lambda p: p[0]), 0.0
            )


def _finding(law: str, fits: list[dict[str, Any]], measure: str) -> str:
    """Summarise a law's verdicts, counting each curve once, on the headline measure."""
    variable = _LAW_VARIABLES[law]
    law_fits = [fit for fit in fits if fit["law"] == law and fit["measure"] == measure]
    predicted = [fit for fit in law_fits if fit["x"] == variable]
    verdicts = Counter(fit["verdict"] for fit in predicted or law_fits)
    summary = ", and ".join(
        f"{_VERDICT_PHRASES[verdict]} {count}" for verdict, count in verdicts.most_common()
    )
    if predicted:
        return f"Of {counted(len(predicted), 'curve')} of {variable}, the {law} law {summary}."
    return (
        f"Of {counted(len(law_fits), 'curve')}, the {law} law {summary}. The paper states it only "
        f"for {variable}."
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
