"""The sentences that sum up a run's accuracy. Each figure in them is one of its table's."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean

from reasonlab.core import Column, counted
from reasonlab.plugins.analyses.effects import Effects
from reasonlab.plugins.toolkit.stats import (
    ALPHA,
    Condition,
    baseline_of,
    by_model,
    contrast_of,
    holm,
    metric_column,
)
from reasonlab.plugins.toolkit.text import listed

_PERCENT = Column("", percent=True)
_MAX_NAMED = 4
_NORMAL = NormalDist()


def compare_best_models(conditions: Sequence[Condition], metric: str) -> str:
    """Compare the two best models by their mean score over the conditions that all share."""
    models = by_model(condition for condition in conditions if condition.pooled(metric).n)
    by_key = {model: {c.key("model"): c for c in group} for model, group in models.items()}
    if len(models) < 2:
        return ""
    shared = [key for key in by_key[next(iter(models))] if all(key in k for k in by_key.values())]
    if not shared:
        return ""

    def mean_score(model: str) -> float:
        return fmean(_value(by_key[model][key], metric) for key in shared)

    best, second, *others = sorted(models, key=mean_score, reverse=True)
    contrasts = [contrast_of(by_key[second][key], by_key[best][key], metric) for key in shared]
    if len(known := list(filter(None, contrasts))) < len(shared):
        return ""
    value = mean_score(best) - mean_score(second)
    # Conditions share problems and so are not independent. Their margins of error are averaged.
    differences = [contrast.difference for contrast in known]
    below = fmean((change.value or 0) - (change.low or 0) for change in differences)
    above = fmean((change.high or 0) - (change.value or 0) for change in differences)
    z = _NORMAL.inv_cdf(1 - ALPHA / 2) * value / max(below, 1e-9)
    p = known[0].p if len(shared) == 1 else 2 * _NORMAL.cdf(-z)
    size = (
        f"{100 * value:.1f} points of {metric_column(metric).title.lower()} "
        f"[{100 * (value - below):.1f}, {100 * (value + above):.1f}]"
    )
    if len(shared) > 1:
        size += f", on average over {len(shared)} conditions"
    worse = [
        by_key[best][key].label
        for key, change, p_holm in zip(shared, differences, holm([c.p for c in known]), strict=True)
        if p_holm < ALPHA and (change.value or 0) < 0
    ]
    caveat = f" It is clearly behind in {_some(worse, 'condition')}." if worse else ""
    # The best two were chosen after seeing the scores, so p is Bonferroni-corrected for all pairs.
    if p * len(models) * (len(models) - 1) / 2 < ALPHA:
        standing = "the best, and better" if others else "better"
        return f"{best} is {standing} than {second} by {size}.{caveat}"
    return f"No model is clearly the best: {best} leads {second} by {size}.{caveat}"


def model_findings(conditions: Sequence[Condition], metric: str) -> list[str]:
    """Return a sentence for each model, the one with the lowest score first."""
    groups = sorted(
        by_model(conditions).items(),
        key=lambda entry: min((_value(c, metric) for c in _scored(entry[1], metric)), default=0),
    )
    all_shifts = {condition.labels["shift"] for condition in conditions}
    paired = Effects().paired_losses(conditions[0].run) if len(all_shifts) > 1 else {}
    findings = {model: _finding(group, metric, all_shifts, paired) for model, group in groups}
    if len(findings) > 1 and len(set(findings.values())) == 1:
        findings = {"Each model": findings.popitem()[1]}
    return [f"{model}: {text}" if model else text for model, text in findings.items()]


def _scored(conditions: Sequence[Condition], metric: str) -> list[Condition]:
    return [condition for condition in conditions if condition.pooled(metric).value is not None]


def _value(condition: Condition, metric: str) -> float:
    return condition.pooled(metric).value or 0.0


def _some(names: Sequence[str], noun: str) -> str:
    names = list(dict.fromkeys(names))
    return listed(names) if len(names) <= _MAX_NAMED else counted(len(names), noun)


def _finding(
    conditions: Sequence[Condition],
    metric: str,
    all_shifts: set[str],
    paired: Mapping[Condition, bool],
) -> str:
    scored, name = _scored(conditions, metric), metric_column(metric).title

    def show(*group: Condition) -> str:
        values = [_value(condition, metric) for condition in group]
        low, high = _PERCENT.show(min(values))[0], _PERCENT.show(max(values))[0]
        return low if low == high else f"{low} to {high}"

    if not scored:
        return "No answer was graded: there is no gold, or every call failed."
    if len(scored) == 1:
        text, interval = _PERCENT.show(scored[0].pooled(metric))
        return f"{name} is {text} {interval} on {counted(scored[0].pooled(metric).n, 'problem')}."
    pairs = [(c, base) for c in scored if c.shifts and (base := baseline_of(c, scored))]
    if not pairs:
        worst, *_, best = sorted(scored, key=lambda condition: _value(condition, metric))
        if _value(worst, metric) == _value(best, metric):
            return f"{name} is {show(best)} in all {len(scored)} conditions."
        overlap = (best.pooled(metric).low or 0) <= (worst.pooled(metric).high or 1)
        return (
            f"{name} runs from {show(worst)} ({worst.label}) to {show(best)} ({best.label})"
            f"{', and their intervals overlap' if overlap else ''}."
        )
    shifted = [condition for condition, _ in pairs]
    # A shift that draws other problems has no paired test, so its interval must be apart.
    lower = [
        c
        for c, base in pairs
        if paired.get(c, (c.pooled(metric).high or 0) < (base.pooled(metric).low or 0))
    ]
    opening = f"{name} is {show(*(base for _, base in pairs))} unshifted"
    where = _some([condition.labels["shift"] for condition in lower or shifted], "shift")
    if lower:
        share = f" ({len(lower)} of {len(pairs)} shifted conditions)" if lower != shifted else ""
        return f"{opening}, and clearly falls to {show(*lower)} under {where}{share}."
    untested = all_shifts - {condition.labels["shift"] for condition in conditions}
    caveat = (
        f"; it was not tested under {_some(sorted(untested), 'other shift')}" if untested else ""
    )
    return f"{opening} and {show(*shifted)} under {where}, which is not clearly lower{caveat}."
