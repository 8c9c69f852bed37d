"""The profile of one model as plain data, which is what summary.json holds."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import Estimate, Run, wilson
from reasonlab.plugins.analyses.profile import sentences
from reasonlab.plugins.analyses.profile.examples import changed_answers, example_of
from reasonlab.plugins.toolkit.probe import (
    Axis,
    AxisTest,
    DecayTest,
    Evidence,
    FavouredPositionTest,
    PositionTest,
    halving_depth,
)

_NOT_MEASURED = Estimate(None, None, None, 0)
_POINTS_OF_A_FITTED_CURVE = 24
_Z = 1.96


def model_record(
    evidence: Evidence, run: Run, margin: float, other_axes: Sequence[str]
) -> dict[str, Any]:
    design, first = run.spec.get("probe", {}), evidence.conditions[0]
    ended = design.get("ended", {}).get(first.labels["model"])
    axes = evidence.axes | {
        name: Axis(name, []) for name in other_axes if name not in evidence.axes
    }
    selected = design.get("request", {}).get("axis")
    max_tokens = first.axes["model"]["options"].get("max_tokens")
    return {
        "model": evidence.model,
        "horizon": evidence.horizon,
        "horizons": {test.name: test.curve.horizon for test in evidence.decays},
        "families": {test.name: _family(test, evidence, design) for test in evidence.decays},
        "fit": _mean_fit(evidence.decays),
        "max_tokens": max_tokens if isinstance(max_tokens, int) else None,
        "steps": _steps(evidence, run),
        "spent": {
            key: evidence.usage.get(key, 0)
            for key in ("calls", "prompt_tokens", "completion_tokens")
        },
        "unanswered": dict(evidence.unanswered),
        "ended": ended,
        "self_disagreement": evidence.self_disagreement,
        "unchanged": [
            {
                "generator": condition.labels["generator"],
                **attrs.asdict(standing, recurse=False),
                "at_floor": not standing.off_floor(margin),
            }
            for condition, standing in evidence.plain.items()
            if standing.accuracy.n
        ],
        "axes": {
            name: _axis(axis, evidence, ended, left_out=bool(selected) and name not in selected)
            for name, axis in axes.items()
        },
    }


def _family(test: DecayTest, evidence: Evidence, design: Mapping[str, Any]) -> dict[str, Any]:
    curve = test.curve
    arms = (arm for axis in evidence.axes.values() for other in axis.tests for arm in other.counted)
    baselines = [arm.baseline for arm in arms if arm.baseline and arm.traces and not arm.depth]
    tested_at = {test.cell_ids.get(baseline.cells[0].cell_id) for baseline in baselines}
    depths = [level.depth for level in curve.usable]
    return {
        "limit": _limit(test, design) if curve.horizon.value is None else None,
        "tested_at": max(filter(None, tested_at), default=None),
        "cell_ids": list(test.cell_ids),
        "accuracy": [
            {"depth": level.depth, "accuracy": level.accuracy, "cut_off": level.cut_off}
            for level in curve.usable
        ],
        "fit": [[depth, curve.accuracy_at(depth)] for depth in _between(depths)],
    }


def _mean_fit(decays: Sequence[DecayTest]) -> list[list[float]]:
    """Return the mean of the families' fitted curves, as [depth, accuracy]."""
    curves = [test.curve for test in decays if test.curve.usable]
    depths = sorted({level.depth for curve in curves for level in curve.usable})
    return [[depth, fmean(c.accuracy_at(depth) for c in curves)] for depth in _between(depths)]


def _between(depths: Sequence[int]) -> list[float]:
    """Return depths from the first to the last, evenly spaced on a logarithmic scale."""
    if len(depths) < 2:
        return []
    ratio, steps = depths[-1] / depths[0], _POINTS_OF_A_FITTED_CURVE
    return [depths[0] * ratio ** (step / steps) for step in range(steps + 1)]


def _limit(test: DecayTest, design: Mapping[str, Any]) -> str:
    """Return what ended a search that did not reach the horizon."""
    curve = test.curve
    if limit := next((level.limit for level in curve.levels if level.limit), None):
        return limit
    deepest = [depth for key, depth in design.get("deepest", {}).items() if key in test.cell_ids]
    unfinished = deepest and (not curve.usable or curve.usable[-1].depth < deepest[0])
    return "budget" if unfinished else "max_depth"


def _steps(evidence: Evidence, run: Run) -> dict[str, Any] | None:
    """Return what the generator's own values show about the replies to unchanged problems."""
    label = next((label for label, reads_gold in run.scorers.items() if reads_gold), None)
    scores = [run.scores(cell.cell_id) for condition in evidence.plain for cell in condition.cells]
    graded = [
        (bool(right), flagged)
        for cell in scores
        for right, flagged, status in zip(
            cell.column("accuracy"), cell.column(f"{label}.any_error"), cell.statuses, strict=True
        )
        if status == "ok" and right in (0, 1)
    ]
    checked = [(right, bool(flagged)) for right, flagged in graded if flagged in (0, 1)]
    if not checked:
        return None
    right, wrong = ([flag for grade, flag in checked if grade is kept] for kept in (True, False))
    return {
        "checked": wilson(len(checked), len(graded)),
        "right_for_wrong_reasons": wilson(sum(right), len(right)),
        "error_located": wilson(sum(wrong), len(wrong)),
    }


def _axis(axis: Axis, evidence: Evidence, ended: str | None, left_out: bool) -> dict[str, Any]:
    worst, breaks = axis.worst, axis.verdict == "breaks"
    tests = [_test(test, axis) for test in axis.tests if test.traces]
    speaking = next((test for test in tests if worst and test["name"] == worst.name), {})
    placebo = axis.placebo.interval(_Z, _Z) if axis.placebo and axis.placebo.pairs else None
    record: dict[str, Any] = {
        "verdict": axis.verdict,
        "effect": worst.effect if worst else _NOT_MEASURED,
        "cause": speaking.get("cause"),
        "shortcut": speaking.get("shortcut"),
        "placebo": placebo,
        "unchanged": _unchanged(worst),
        "test": worst.name if worst else None,
        "controls": {"self_disagreement": evidence.self_disagreement.value, **_controls(worst)},
        "cell_ids": list({trace.cell_id: None for test in axis.tests for trace in test.traces}),
        "why_undecided": "",
        "example": example_of(worst) if worst and breaks else None,
        "changed": changed_answers(axis, evidence),
        "tests": tests,
    }
    if axis.verdict == "undecided":
        record["why_undecided"] = sentences.why_undecided(worst, ended)
    if axis.name == "depth":
        record["halves_between"] = halving_depth(axis) if breaks else None
    notes = ["Left out by --axis."] if left_out else sentences.notes(record)
    return record | {"note": " ".join(notes)}


def _test(test: AxisTest, axis: Axis) -> dict[str, Any]:
    deciding = any(test is other for other in axis.deciding)
    use = axis.shortcut_use(test) if deciding else None
    record = {
        "name": test.name,
        "verdict": test.verdict if deciding else None,
        "effect": test.effect,
        "cause": axis.cause(test) if deciding else None,
        "shortcut": attrs.asdict(use, recurse=False) if use else None,
        "controls": _controls(test),
        "metrics": test.shown_metrics,
    }
    if isinstance(test, PositionTest):
        key = "favoured_position" if isinstance(test, FavouredPositionTest) else "worst_position"
        record[key] = test.worst_position
        record["by_position"] = {
            label: wilson(sum(bool(trace.correct) for trace in traces), len(traces))
            for label, traces in test.by_position.items()
        }
    return record


def _controls(test: AxisTest | None) -> dict[str, float | None]:
    """Return the controls of a test. Over several generators, they are weighted by its pairs."""
    tried = [arm for arm in test.arms if arm.standing.accuracy.n] if test else []
    arms = [arm for arm in test.counted if arm.pairs] if test else []
    weighted = [(arm.standing, len(arm.pairs)) for arm in arms] or [
        (arm.standing, 1) for arm in tried[-1:]
    ]
    total = sum(weight for _, weight in weighted)
    accuracy = sum((standing.accuracy.value or 0) * weight for standing, weight in weighted)
    constant = sum(standing.constant * weight for standing, weight in weighted)
    return {
        "accuracy": accuracy / total if total else None,
        "changed_accuracy": _changed_accuracy(test),
        "best_constant": constant / total if total else None,
        "changed": test.usable if test else None,
        "cut_off": _cut_off(test),
    }


def _unchanged(test: AxisTest | None) -> Estimate | None:
    """Return the accuracy on the unchanged problems of a test, if it has any."""
    accuracies = [arm.standing.accuracy for arm in test.counted if arm.pairs] if test else []
    right, count = (sum((a.value or 0) * a.n for a in accuracies), sum(a.n for a in accuracies))
    return wilson(right, count) if count else None


def _changed_accuracy(test: AxisTest | None) -> float | None:
    """Return it only if the loss is the step down to it from the unchanged accuracy."""
    paired = type(test) is AxisTest and test.arms[0].condition.shifts
    return test.changed_accuracy.value if test and paired else None


def _cut_off(test: AxisTest | None) -> float | None:
    """Recorded replies often lack a finish reason, so for them a share of 0 is not known."""
    if test is None:
        return None
    recorded = any(not arm.condition.traits.asks_model for arm in test.arms)
    return None if recorded and not test.cut_off else test.cut_off
