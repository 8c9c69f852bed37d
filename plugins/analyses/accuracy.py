"""The main table and charts of every run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Point, Run, Section, Table, counted
from reasonlab.plugins.toolkit.stats import (
    ALPHA,
    MAIN_COLUMNS,
    Condition,
    Controls,
    Curve,
    baseline_of,
    by_model,
    conditions,
    contrast_of,
    controls_of,
    curves,
    for_each_model,
    headline_metric,
    label_axes,
    metric_column,
    point,
)

_PERCENT = Column("", percent=True)
_ANSWER_TROUBLE = {"truncated": "Truncated", "no_answer": "No answer", "error": "Failed calls"}
_ANSWER_TROUBLE |= {"skipped": "Skipped"}
_MOST_HEAT_COLUMNS = 10
_MOSTLY_ANSWERABLE = 0.8


@attrs.frozen
class Accuracy:
    """Accuracy and the task's own metrics for each condition, pooled over seeds, with charts."""

    name = "accuracy"
    automatic = True
    rank = 0

    def analyse(self, run: Run) -> Section | None:
        found = conditions(run)
        if not any(c.pooled("accuracy").n or _count(c, "error") for c in found):
            return None
        present = dict.fromkeys(name for condition in found for name in condition.metric_names)
        shown = [name for name in MAIN_COLUMNS if name in present]
        parts = [name for name in present if name.startswith(("reasoning_", "answer_"))]
        headline = headline_metric(found)
        tables = [_main_table(run, found, shown, headline)]
        controls = {c: one for c in found if c.shifts and (one := controls_of(c, headline))}
        if controls:
            tables.append(_controls_table(controls, headline))
        if any(name.startswith("reasoning_") for name in parts):
            parts.sort(key=lambda name: (name.startswith("answer_"), "exact" not in name))
            rows = [[c.label, *map(c.pooled, parts)] for c in found]
            columns = [Column("Condition"), *map(metric_column, parts)]
            tables.append(Table("Reasoning and answer apart", columns, rows))
        return Section(
            title="Accuracy",
            data={"conditions": [_data(condition, controls.get(condition)) for condition in found]},
            finding="\n".join(
                filter(
                    None,
                    [
                        _better(found, headline),
                        for_each_model(found, partial(_finding, metric=headline)),
                    ],
                )
            ),
            warnings=[*_warnings(found), *_unanswerable(controls)],
            tables=tables,
            charts=[
                *_heat_map(run, found, headline),
                *_charts(found, shown, headline),
                *_part_charts(found),
                *_control_charts(found, controls, headline),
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


def _controls_table(controls: Mapping[Condition, Controls], metric: str) -> Table:
    titles = ("Untouched", "Answerable", "Best constant answer", "On touched and answerable")
    columns = [Column("Condition"), metric_column(metric), *(Column(t, True) for t in titles)]
    rows = [
        [c.label, c.pooled(metric), *attrs.astuple(one, recurse=False), one.on_touched.n]
        for c, one in controls.items()
    ]
    note = "Only a problem that the shift changed, and whose gold still follows, tests the shift."
    return Table(
        "Controls", [*columns, Column("Their number")], rows, note, links=[c.link for c in controls]
    )


def _unanswerable(controls: Mapping[Condition, Controls]) -> Iterator[str]:
    if spoiled := [c for c, one in controls.items() if one.answerable < _MOSTLY_ANSWERABLE]:
        worst = min(spoiled, key=lambda condition: controls[condition].answerable)
        others = f" The same goes for {counted(len(spoiled) - 1, 'more condition')}."
        yield (
            f"In {worst.label!r}, the gold of {1 - controls[worst].answerable:.0%} of the problems "
            f"may no longer follow from the prompt.{others * (len(spoiled) > 1)} The "
            "report's table Controls scores the answerable ones alone."
        )


def _control_charts(
    found: Sequence[Condition], controls: Mapping[Condition, Controls], metric: str
) -> Iterator[Chart]:
    """For each swept shift, the controls at each level."""
    charts: dict[str, list[Point]] = {}
    for curve in curves(found):
        levels = [(x, controls[c]) for x, c in curve.points if c in controls]
        if curve.axis == "shift" and any(c.untouched or c.answerable < 1 for _, c in levels):
            for x, one in levels:
                charts.setdefault(f"{curve.x_label} {curve.label}".strip(), []).extend(
                    [
                        *point(x, one.on_touched, "score on touched and answerable"),
                        Point(x, one.untouched, series="untouched"),
                        Point(x, one.answerable, series="answerable"),
                        Point(x, one.constant, series="best constant answer"),
                    ]
                )
    for name, points in charts.items():
        yield Chart(f"Controls for {name}", "line", points, name, "share", percent=True)


def _main_table(run: Run, found: Sequence[Condition], shown: list[str], headline: str) -> Table:
    axes = label_axes(run)
    trouble = [status for status in _ANSWER_TROUBLE if any(_count(c, status) for c in found)]
    columns = [
        *(Column(axis.capitalize()) for axis in axes),
        Column("n"),
        *map(metric_column, shown),
        *(Column(_ANSWER_TROUBLE[status]) for status in trouble),
    ]
    rows = [
        [
            *(condition.labels[axis] for axis in axes),
            condition.pooled(headline).n,
            *map(condition.pooled, shown),
            *(_count(condition, status) for status in trouble),
        ]
        for condition in found
    ]
    seeds = len(found[0].cells)
    note = "Brackets hold 95% intervals" + (
        f", over problems and {seeds} seeds." if seeds > 1 else "."
    )
    if headline == "exact_match":
        note += " Accuracy is of the answer, and the other scores are of the whole chain."
    if "skipped" in trouble:
        note += " Skipped problems could not be edited safely."
    if {"truncated", "no_answer"} & set(trouble):
        note += " Truncated and unanswered problems count as wrong."
    if "error" in trouble:
        note += " Failed calls are left out."
    return Table("Results", columns, rows, note, links=[c.link for c in found])


def _better(found: Sequence[Condition], metric: str) -> str:
    """The two best models, set against each other on the conditions that all of them share."""
    models = by_model(one for one in found if one.pooled(metric).n)
    if len(models) < 2:
        return ""
    shared = set.intersection(*({one.key("model") for one in some} for some in models.values()))
    own = {
        name: [one for one in some if one.key("model") in shared] for name, some in models.items()
    }
    if not shared:
        return ""
    best, second, *others = sorted(
        own, key=lambda m: -sum(c.pooled(metric).value or 0 for c in own[m])
    )
    merged = (
        Condition(found[0].run, [cell for c in own[m] for cell in c.cells], m)
        for m in (second, best)
    )
    if not (contrast := contrast_of(next(merged), next(merged), metric)):
        return ""
    value, low, high = (100 * (x or 0) for x in attrs.astuple(contrast.difference)[:3])
    name = metric_column(metric).title.lower()
    where = f", over {len(shared)} conditions" * (len(shared) > 1)
    size = f"{value:.1f} points of {name} [{low:.1f}, {high:.1f}]{where}"
    # The best of several was chosen by looking, so each pair that could have led counts.
    if contrast.p * len(own) * (len(own) - 1) / 2 < ALPHA:
        return f"{best} is {'the best, and ' * bool(others)}better than {second} by {size}."
    return f"No model is clearly the best: {best} leads {second} by {size}."


def _finding(found: Sequence[Condition], metric: str) -> str:
    scored = [condition for condition in found if condition.pooled(metric).value is not None]
    name = metric_column(metric).title

    def value(condition: Condition) -> float:
        return condition.pooled(metric).value or 0.0

    def show(*some: Condition) -> str:
        low, high = (_PERCENT.show(end(map(value, some)))[0] for end in (min, max))
        return low if low == high else f"{low} to {high}"

    if not scored:
        return "No answer was graded: there is no gold, or every call failed."
    if len(scored) == 1:
        text, interval = _PERCENT.show(scored[0].pooled(metric))
        return f"{name} is {text} {interval} on {counted(scored[0].pooled(metric).n, 'problem')}."
    pairs = [(c, base) for c in scored if c.shifts and (base := baseline_of(c, scored))]
    if not pairs:
        worst, best = min(scored, key=value), max(scored, key=value)
        if value(worst) == value(best):
            return f"{name} is {show(best)} in all {len(scored)} conditions."
        overlap = (best.pooled(metric).low or 0) <= (worst.pooled(metric).high or 1)
        return (
            f"{name} runs from {show(worst)} ({worst.label}) to {show(best)} ({best.label})"
            f"{', and their intervals overlap' if overlap else ''}."
        )
    lower = [
        c for c, base in pairs if (c.pooled(metric).high or 0) < (base.pooled(metric).low or 0)
    ]
    shifted = counted(len(pairs), "shifted condition")
    verdict = {0: "No shift clearly lowers it.", len(pairs): "Every shift clearly lowers it."}
    return (
        f"{name} is {show(*(base for _, base in pairs))} unshifted and "
        f"{show(*(c for c, _ in pairs))} under shift. "
        + verdict.get(len(lower), f"It is clearly lower in {len(lower)} of {shifted}.")
    )


def _warnings(found: Sequence[Condition]) -> Iterator[str]:
    cut = [c for c in found if not c.shifts and (c.pooled("truncated").value or 0) > 0.2]
    if cut and cut[0].traits.asks_model:
        worst = max(cut, key=lambda condition: condition.pooled("truncated").value or 0)
        yield (
            f"{worst.pooled('truncated').value:.0%} of the replies in {worst.label!r} hit the "
            "token limit and count as wrong. If the model is not looping, raise its max_tokens."
        )


def _charts(found: Sequence[Condition], shown: list[str], headline: str) -> Iterator[Chart]:
    families: dict[str, list[Curve]] = {}
    for curve in curves(found):
        families.setdefault(curve.x_label, []).append(curve)
    metrics = [headline, *(name for name in shown if name in ("edit_distance", "bleu"))]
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
            wide = len(levels) > 2 and levels[-1] > 30 * levels[0]
            title = f"{column.title} against {x_label}"
            yield Chart(title, "line", points, x_label, column.title, column.percent, log_x=wide)
        # One bar would only repeat the finding.
        if len(on_curves) < len(found) > 1:
            several = len(by_model(found)) > 1
            axes = [axis for axis in label_axes(found[0].run) if axis != "model" or not several]
            bars = [
                mark
                for c in found
                for mark in point(
                    " · ".join(c.labels[axis] for axis in axes) or c.label,
                    c.pooled(name),
                    c.labels["model"] * (several and bool(axes)),
                    c.link,
                )
            ]
            blank = len(found) - len(bars)
            note = f"Left out, for want of a score: {counted(blank, 'condition')}." * bool(blank)
            yield Chart(column.title, "bar", bars, "", column.title, column.percent, note=note)


def _part_charts(found: Sequence[Condition]) -> Iterator[Chart]:
    """Along a sweep of training, whether the reasoning and the answer are learned together."""
    for curve in curves(found):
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


def _heat_map(run: Run, found: Sequence[Condition], metric: str) -> Iterator[Chart]:
    axes = [axis for axis in label_axes(run) if axis != "shift"]
    rows: dict[str, list[Condition]] = {}
    for condition in found:
        rows.setdefault(" · ".join(condition.labels[axis] for axis in axes), []).append(condition)
    alone = sum(len(row) == 1 for row in rows.values())
    rows = {name: row for name, row in rows.items() if len(row) > 1}
    points = [
        mark
        for name, row in rows.items()
        for c in row
        for mark in point(c.labels["shift"], c.pooled(metric), name, c.link)
    ]
    shifts = len({mark.x for mark in points})
    if len(rows) > 1 and 2 * len(points) > len(rows) * shifts:
        note = f"Left out, since they have no shift: {counted(alone, 'condition')}." * bool(alone)
        title = f"{metric_column(metric).title} by shift"
        # A page has more room downwards than across.
        if shifts > max(len(rows), _MOST_HEAT_COLUMNS):
            points = [attrs.evolve(mark, x=mark.series, series=str(mark.x)) for mark in points]
        yield Chart(title, "heat", points, percent=True, note=note)
