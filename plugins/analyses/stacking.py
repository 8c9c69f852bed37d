"""How shifts combine: each stack against its members alone."""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Point, Run, Section, Table
from reasonlab.plugins.toolkit.stats import (
    Condition,
    baseline_of,
    by_model,
    conditions,
    controls_of,
    graded_scores,
    headline_metric,
    only_counts_untouched,
)

_RULES: dict[str, Callable[[Sequence[float]], float]] = {
    "multiply": math.prod,
    "add": lambda kept: max(0.0, 1 - sum(1 - share for share in kept)),
    "worst": min,
}
_RULE_DESCRIPTIONS = {
    "multiply": "what each leaves multiplies",
    "add": "their losses add",
    "worst": "the worst decides",
}
_POWERS = [step / 100 for step in range(5, 401)]
# Rules whose errors differ by less than this count as tied.
_TIE = 0.002
_NEGLIGIBLE_SCORE = 0.05


@attrs.frozen
class Stacking:
    """Whether stacked shifts multiply, add their losses, or are as bad as the worst of them.

    It needs each member of a stack to have been run alone as well. It also fits a power on the
    product: above 1, the shifts make each other worse.
    """

    name = "stacking"
    automatic = True
    rank = 20

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        fits: dict[str, dict[str, Any]] = {}
        for model, group in by_model(all_conditions).items():
            for measure, score in graded_scores(group).items():
                stacks = [
                    result
                    for c in group
                    if len(c.shifts) > 1 and (result := _stack(c, group, score))
                ]
                if stacks:
                    name = f"{measure} of {model}" if model else measure
                    fits[name] = _fit(stacks) | {
                        "only_counts_untouched": _explained_by_untouched(group)
                    }
        if not fits:
            return None
        rows = [
            [
                name,
                len(fit["stacks"]),
                *fit["error"].values(),
                fit["power"],
                fit["best"] or "undecided",
            ]
            for name, fit in fits.items()
        ]
        titles = ("Measure", "Stacks", *(f"Error: {rule}" for rule in _RULES), "Power", "Best rule")
        findings = []
        for name, fit in fits.items():
            if fit["best"]:
                findings.append(
                    f"On {name}, the best rule is that {_RULE_DESCRIPTIONS[fit['best']]}."
                )
            else:
                findings.append(f"On {name}, no rule stands out.")
        if any(fit["only_counts_untouched"] for fit in fits.values()):
            findings.append(
                "That says little about the model: a stack's score comes from the prompts that "
                "its shifts left unchanged, and those shares multiply."
            )
        return Section(
            title="Stacked shifts",
            data=fits,
            finding=" ".join(findings),
            tables=[
                Table("Rules", list(map(Column, titles)), rows, "Errors are root mean squares.")
            ],
            charts=[_chart(name, fit["stacks"]) for name, fit in fits.items()],
        )


def _explained_by_untouched(conditions: Sequence[Condition]) -> bool:
    """Return whether most stacks with a non-negligible score owe it to their untouched prompts."""
    metric, explained = headline_metric(conditions), []
    for stack in (condition for condition in conditions if len(condition.shifts) > 1):
        base = baseline_of(stack, conditions)
        if base and (stack.pooled(metric).value or 0) > _NEGLIGIBLE_SCORE:
            baseline_score = base.pooled(metric).value or 0
            explained.append(
                only_counts_untouched([stack], baseline_score, metric)
                or _fails_where_tested(stack, metric)
            )
    return sum(explained) > len(explained) / 2


def _fails_where_tested(stack: Condition, metric: str) -> bool:
    """Return whether the stack scores almost nothing on touched and answerable problems."""
    controls = controls_of(stack, metric)
    score = controls.on_touched.value if controls else None
    return score is not None and score < _NEGLIGIBLE_SCORE


def _stack(stack: Condition, conditions: Sequence[Condition], score: Any) -> dict[str, Any] | None:
    baseline = baseline_of(stack, conditions)
    peers = [other for other in conditions if other.key("shift") == stack.key("shift")]
    members = [next((p for p in peers if p.shifts == [shift]), None) for shift in stack.shifts]
    values: list[Any] = [
        score(condition).value if condition else None for condition in (baseline, stack, *members)
    ]
    if None in values or not values[0]:
        return None
    base, measured, *alone = values
    kept = [value / base for value in alone]
    predicted = {rule: base * combine(kept) for rule, combine in _RULES.items()}
    return {"label": stack.label, "baseline": base, "kept": kept, "measured": measured, **predicted}


def _fit(stacks: list[dict[str, Any]]) -> dict[str, Any]:
    def error(predict: Callable[[dict[str, Any]], float]) -> float:
        return math.sqrt(fmean((predict(stack) - stack["measured"]) ** 2 for stack in stacks))

    def error_with_power(power: float) -> float:
        return error(lambda stack: stack["baseline"] * math.prod(stack["kept"]) ** power)

    errors = {rule: error(itemgetter(rule)) for rule in _RULES}
    best, second, _ = sorted(errors, key=errors.__getitem__)
    informative = any(0 < math.prod(stack["kept"]) < 1 for stack in stacks)
    return {
        "stacks": stacks,
        "error": errors,
        "best": best if errors[second] - errors[best] > _TIE else None,
        "power": min(_POWERS, key=error_with_power) if informative else None,
    }


def _chart(measure: str, stacks: list[dict[str, Any]]) -> Chart:
    points = [
        Point(stack[rule], stack["measured"], series=rule) for rule in _RULES for stack in stacks
    ]
    top = max(max(float(point.x), point.y) for point in points)
    diagonal = [Point(end, end, series=rule) for rule in _RULES for end in (0.0, top)]
    title = f"Measured {measure} against each rule's prediction"
    return Chart(title, "line", points, "predicted", "measured", fits=diagonal)
