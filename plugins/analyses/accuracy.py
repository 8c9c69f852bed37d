"""The main table and charts of every run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Point, Run, Section, Table, counted
from reasonlab.plugins.analyses.findings import compare_best_models, model_findings
from reasonlab.plugins.analyses.groups import Group, groups_of
from reasonlab.plugins.toolkit.stats import (
    MAIN_COLUMNS,
    Condition,
    Controls,
    Curve,
    by_model,
    conditions,
    controls_of,
    curves,
    headline_metric,
    label_axes,
    metric_column,
    point,
)
from reasonlab.plugins.toolkit.text import trend_labels

_PERCENT = Column("", percent=True)
_STATUS_TITLES = {
    "truncated": "Truncated",
    "no_answer": "No answer",
    "error": "Failed calls",
    "skipped": "Skipped",
}
_PARTIAL_CREDIT = ("edit_distance", "bleu")
_MAX_HEAT_COLUMNS = 10
_MIN_ANSWERABLE_SHARE = 0.8


@attrs.frozen
class Accuracy:
    """Accuracy and the task's own metrics for each condition, pooled over seeds, with charts."""

    name = "accuracy"
    automatic = True
    rank = 0

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        if not any(c.pooled("accuracy").n or _count(c, "error") for c in all_conditions):
            return None
        metric_names = dict.fromkeys(
            name for condition in all_conditions for name in condition.metric_names
        )
        main_metrics = [name for name in MAIN_COLUMNS if name in metric_names]
        part_metrics = [name for name in metric_names if name.startswith(("reasoning_", "answer_"))]
        headline = headline_metric(all_conditions)
        partial_metrics = [
            name
            for name in main_metrics
            if any(0 < c.pooled(name).n < c.pooled(headline).n for c in all_conditions)
        ]
        main_metrics = [name for name in main_metrics if name not in partial_metrics]
        tables = [_main_table(run, all_conditions, main_metrics, headline)]
        if partial_metrics:
            tables.append(_partial_metrics_table(all_conditions, partial_metrics))
        controls = {
            c: control for c in all_conditions if c.shifts and (control := controls_of(c, headline))
        }
        if controls:
            tables.append(_controls_table(controls, headline))
        if any(name.startswith("reasoning_") for name in part_metrics):
            part_metrics.sort(key=lambda name: (name.startswith("answer_"), "exact" not in name))
            rows = [[c.label, *map(c.pooled, part_metrics)] for c in all_conditions]
            columns = [Column("Condition"), *map(metric_column, part_metrics)]
            tables.append(Table("Reasoning and answer apart", columns, rows))
        headlines = model_findings(all_conditions, headline)
        findings = [*headlines, compare_best_models(all_conditions, headline)]
        data: dict[str, Any] = {"conditions": [_data(c, controls.get(c)) for c in all_conditions]}
        groups = [group for condition in all_conditions for group in groups_of(condition)]
        if len(groups) > len(all_conditions):
            tables[0] = attrs.evolve(tables[0], title="All rows together")
            tables.insert(0, _groups_table(groups))
            findings = headlines = [_groups_finding(groups)]
            data["groups"] = list(map(_group_data, groups))
        return Section(
            title="Accuracy",
            data=data,
            finding="\n".join(filter(None, findings)),
            warnings=[*_truncation_warnings(all_conditions), *_unanswerable_warnings(controls)],
            tables=tables,
            headlines=headlines,
            charts=[
                *_trend(run, all_conditions, headline),
                *_heat_map(run, all_conditions, headline),
                *_charts(all_conditions, main_metrics, headline),
                *_reasoning_and_answer_charts(all_conditions),
                *_control_charts(all_conditions, controls, headline),
            ],
        )


def _count(condition: Condition, status: str) -> int:
    if status == "skipped":
        return sum(cell.skipped for cell in condition.cells)
    return sum(condition.run.scores(cell.cell_id).counts[status] for cell in condition.cells)


def _data(condition: Condition, controls: Controls | None) -> dict[str, Any]:
    return {
        "label": condition.label,
        "cell_ids": [cell.cell_id for cell in condition.cells],
        "metrics": {name: condition.pooled(name) for name in condition.metric_names},
        "by_seed": {name: condition.by_seed(name) for name in condition.metric_names},
        "controls": controls,
    }


def _group_data(group: Group) -> dict[str, Any]:
    return {
        "condition": group.condition.label,
        "model": group.model_label,
        "variant": group.variant,
        "accuracy": group.pooled("accuracy"),
    }


def _group_label(group: Group, several_conditions: bool) -> str:
    if not several_conditions:
        return group.model_label
    return " · ".join(filter(None, [group.condition.label, group.model]))


def _groups_table(groups: Sequence[Group]) -> Table:
    several = len({group.condition for group in groups}) > 1
    has_variants = any(group.variant for group in groups)
    statuses = [status for status in _STATUS_TITLES if any(g.count(status) for g in groups)]
    columns = [
        Column("Condition" if several else "Model"),
        *([Column("Questions")] if has_variants else []),
        Column("n"),
        metric_column("accuracy"),
        *(Column(_STATUS_TITLES[status]) for status in statuses),
    ]
    rows = [
        [
            _group_label(group, several),
            *([group.variant or "originals"] if has_variants else []),
            accuracy.n,
            accuracy,
            *map(group.count, statuses),
        ]
        for group in groups
        for accuracy in [group.pooled("accuracy")]
    ]
    return Table("Results", columns, rows, f"Brackets hold 95% intervals.{_status_note(statuses)}")


def _groups_finding(groups: Sequence[Group]) -> str:
    """Return the accuracy on the originals, which is never a mean over models or variants."""
    several = len({group.condition for group in groups}) > 1
    has_variants = any(group.variant for group in groups)
    scored = [
        (_group_label(group, several), accuracy)
        for group in groups
        if group.variant is None and (accuracy := group.pooled("accuracy")).n
    ]
    if not scored:
        return "No original question was graded."
    subject = "On the original questions, accuracy" if has_variants else "Accuracy"
    if len(scored) == 1:
        label, accuracy = scored[0]
        text, interval = _PERCENT.show(accuracy)
        owner = f" for {label}" if any(group.model for group in groups) else ""
        return f"{subject} is {text} {interval}{owner}, on {counted(accuracy.n, 'problem')}."
    (worst, low), *_, (best, high) = sorted(scored, key=lambda entry: entry[1].value or 0)
    if low.value == high.value:
        return (
            f"{subject} is {_PERCENT.show(low)[0]} for every {'condition' if several else 'model'}."
        )
    overlap = ", and their intervals overlap" if (high.low or 0) <= (low.high or 0) else ""
    return (
        f"{subject} runs from {_PERCENT.show(low)[0]} ({worst}) to {_PERCENT.show(high)[0]} "
        f"({best}){overlap}."
    )


def _controls_table(controls: Mapping[Condition, Controls], metric: str) -> Table:
    titles = ("Untouched", "Answerable", "Best constant answer", "On touched and answerable")
    columns = [Column("Condition"), metric_column(metric), *(Column(t, True) for t in titles)]
    rows = [
        [c.label, c.pooled(metric), *attrs.astuple(control, recurse=False), control.on_touched.n]
        for c, control in controls.items()
    ]
    note = "Only a problem that the shift changed, and whose gold still follows, tests the shift."
    return Table(
        "Controls", [*columns, Column("Their number")], rows, note, links=[c.link for c in controls]
    )


def _unanswerable_warnings(controls: Mapping[Condition, Controls]) -> Iterator[str]:
    if affected := [
        c for c, control in controls.items() if control.answerable < _MIN_ANSWERABLE_SHARE
    ]:
        worst = min(affected, key=lambda condition: controls[condition].answerable)
        more = counted(len(affected) - 1, "more condition")
        others = f" The same goes for {more}." if len(affected) > 1 else ""
        yield (
            f"In {worst.label!r}, the gold of {1 - controls[worst].answerable:.0%} of the problems "
            f"may no longer follow from the prompt.{others} The "
            "report's table Controls scores the answerable ones alone."
        )


def _control_charts(
    conditions: Sequence[Condition], controls: Mapping[Condition, Controls], metric: str
) -> Iterator[Chart]:
    """Yield a chart for each swept shift, with the controls at each level."""
    charts: dict[str, list[Point]] = {}
    for curve in curves(conditions):
        levels = [(level, controls[c]) for level, c in curve.points if c in controls]
        if curve.axis == "shift" and any(c.untouched or c.answerable < 1 for _, c in levels):
            for level, control in levels:
                charts.setdefault(f"{curve.x_label} {curve.label}".strip(), []).extend(
                    [
                        *point(level, control.on_touched, "score on touched and answerable"),
                        Point(level, control.untouched, series="untouched"),
                        Point(level, control.answerable, series="answerable"),
                        Point(level, control.constant, series="best constant answer"),
                    ]
                )
    for name, points in charts.items():
        yield Chart(f"Controls for {name}", "line", points, name, "share", percent=True)


def _main_table(
    run: Run, conditions: Sequence[Condition], main_metrics: list[str], headline: str
) -> Table:
    axes = label_axes(run)
    statuses = [status for status in _STATUS_TITLES if any(_count(c, status) for c in conditions)]
    columns = [
        *(Column(axis.capitalize()) for axis in axes),
        Column("n"),
        *(
            attrs.evolve(metric_column(name), page_only=name in _PARTIAL_CREDIT)
            for name in main_metrics
        ),
        *(Column(_STATUS_TITLES[status]) for status in statuses),
    ]
    rows = [
        [
            *(condition.labels[axis] for axis in axes),
            condition.pooled(headline).n,
            *map(condition.pooled, main_metrics),
            *(_count(condition, status) for status in statuses),
        ]
        for condition in conditions
    ]
    seeds = len(conditions[0].cells)
    scope = f", over problems and {seeds} seeds" if seeds > 1 else ""
    note = f"Brackets hold 95% intervals{scope}."
    if headline == "exact_match":
        note += " Accuracy is of the answer, and exact match of the whole chain."
    note += _status_note(statuses)
    return Table("Results", columns, rows, note, links=[c.link for c in conditions])


def _partial_metrics_table(conditions: Sequence[Condition], names: Sequence[str]) -> Table:
    """Return the metrics that only some problems have, each beside its own count."""
    rows = [
        [condition.label, metric_column(name).title, value.n, value]
        for condition in conditions
        for name in names
        if (value := condition.pooled(name)).n
    ]
    columns = [Column("Condition"), Column("Measure"), Column("n"), Column("Score")]
    return Table("Measured on only some problems", columns, rows)


def _status_note(statuses: Sequence[str]) -> str:
    note = ""
    if "skipped" in statuses:
        note += " Skipped problems could not be edited safely."
    if {"truncated", "no_answer"} & set(statuses):
        note += " Truncated and unanswered problems count as wrong."
    if "error" in statuses:
        note += " Failed calls are left out."
    return note


def _truncation_warnings(conditions: Sequence[Condition]) -> Iterator[str]:
    truncated = [c for c in conditions if not c.shifts and (c.pooled("truncated").value or 0) > 0.2]
    if truncated and truncated[0].traits.asks_model:
        worst = max(truncated, key=lambda condition: condition.pooled("truncated").value or 0)
        yield (
            f"{worst.pooled('truncated').value:.0%} of the replies in {worst.label!r} hit the "
            "token limit and count as wrong. If the model is not looping, raise its max_tokens."
        )


def _charts(
    conditions: Sequence[Condition], main_metrics: list[str], headline: str
) -> Iterator[Chart]:
    families: dict[str, list[Curve]] = {}
    for curve in curves(conditions):
        families.setdefault(curve.x_label, []).append(curve)
    metrics = [headline, *(name for name in main_metrics if name in _PARTIAL_CREDIT)]
    on_curves = {c for family in families.values() for curve in family for _, c in curve.points}
    for name in metrics:
        column = metric_column(name)
        for x_label, family in families.items():
            points = [
                mark
                for curve in family
                for level, condition in curve.points
                for mark in point(level, condition.pooled(name), curve.label)
            ]
            levels = sorted({level for curve in family for level, _ in curve.points if level > 0})
            wide_range = len(levels) > 2 and levels[-1] > 30 * levels[0]
            title = f"{column.title} against {x_label}"
            yield Chart(
                title, "line", points, x_label, column.title, column.percent, log_x=wide_range
            )
        # One bar would only repeat the finding.
        if len(conditions) > 1 and len(on_curves) < len(conditions):
            several_models = len(by_model(conditions)) > 1
            axes = [
                axis
                for axis in label_axes(conditions[0].run)
                if axis != "model" or not several_models
            ]
            bars = [
                mark
                for c in conditions
                for mark in point(
                    " · ".join(c.labels[axis] for axis in axes) or c.label,
                    c.pooled(name),
                    c.labels["model"] if several_models and axes else "",
                    c.link,
                )
            ]
            unscored = len(conditions) - len(bars)
            note = f"Not shown: {counted(unscored, 'condition')} with no score." if unscored else ""
            yield Chart(column.title, "bar", bars, "", column.title, column.percent, note=note)


def _reasoning_and_answer_charts(conditions: Sequence[Condition]) -> Iterator[Chart]:
    """Yield charts of the reasoning's and the answer's exact match along each training sweep."""
    for curve in curves(conditions):
        if curve.axis == "train" and curve.points[0][1].shifts:
            points = [
                mark
                for part in ("reasoning", "answer")
                for level, condition in curve.points
                for mark in point(level, condition.pooled(f"{part}_exact_match"), part)
            ]
            if len({mark.series for mark in points}) > 1:
                title = f"Reasoning and answer against {curve.x_label} {curve.label}".strip()
                yield Chart(title, "line", points, curve.x_label, "Exact match", percent=True)


def _trend(run: Run, conditions: Sequence[Condition], metric: str) -> Iterator[Chart]:
    """Yield the score of several models in the order given, unless a swept option orders them."""
    labels = trend_labels(list(by_model(conditions)))
    if not labels or any(curve.axis == "model" for curve in curves(conditions)):
        return
    axes = [axis for axis in label_axes(run) if axis != "model"]
    points = [
        mark
        for c in conditions
        for series in [" · ".join(c.labels[axis] for axis in axes)]
        for mark in point(labels[c.labels["model"]], c.pooled(metric), series, c.link)
    ]
    title = metric_column(metric).title
    yield Chart(f"{title} by model", "line", points, "Model, in the order given", title, True)


def _heat_map(run: Run, conditions: Sequence[Condition], metric: str) -> Iterator[Chart]:
    axes = [axis for axis in label_axes(run) if axis != "shift"]
    rows: dict[str, list[Condition]] = {}
    for condition in conditions:
        rows.setdefault(" · ".join(condition.labels[axis] for axis in axes), []).append(condition)
    unshifted = sum(len(row) == 1 for row in rows.values())
    rows = {name: row for name, row in rows.items() if len(row) > 1}
    points = [
        mark
        for name, row in rows.items()
        for c in row
        for mark in point(c.labels["shift"], c.pooled(metric), name, c.link)
    ]
    shift_count = len({mark.x for mark in points})
    if len(rows) > 1 and 2 * len(points) > len(rows) * shift_count:
        note = f"Not shown: {counted(unshifted, 'condition')} with no shift." if unshifted else ""
        title = f"{metric_column(metric).title} by shift"
        # Transpose a wide map, since a page has more room for rows than for columns.
        if shift_count > max(len(rows), _MAX_HEAT_COLUMNS):
            points = [attrs.evolve(mark, x=mark.series, series=str(mark.x)) for mark in points]
        yield Chart(title, "heat", points, percent=True, note=note)
