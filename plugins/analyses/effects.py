"""The effect of each intervention, and of each edit to the problems, on the same problems."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from reasonlab.core import Chart, Column, Point, Run, Section, Table, about
from reasonlab.plugins.toolkit.stats import (
    ALPHA,
    Condition,
    Contrast,
    baseline_of,
    conditions,
    contrast_of,
    correlation,
    for_each_model,
    holm,
    is_edited,
    point,
)
from reasonlab.plugins.toolkit.text import DIGITS, listed, numeral_value

_MODEL_SIZE = re.compile(rf"(?<![\d.x])({DIGITS})([MmBb])(?![a-zA-Z])")
_MAX_NAMED = 4
_NOTE = (
    "d is the difference in standard deviations. "
    "Each row is paired by problem, and covers the spread between seeds. p is corrected by Holm's "
    "method over all rows. Before that correction, a run like this finds the detectable difference "
    "four times in five. Power, for the effect seen, only restates p."
)


@attrs.frozen
class _Effect:
    condition: Condition
    baseline: Condition
    axis: str
    metric: str
    contrast: Contrast

    @property
    def measure(self) -> str:
        return f"RIS by {self.metric.removesuffix('.score')}" if "." in self.metric else self.metric


@attrs.frozen
class Effects:
    """Each intervention against the baseline: Cohen's d, a paired interval, p and power.

    Shifts that edit problems in prose are compared with the unshifted problems in the same way.
    """

    name = "effects"
    automatic = True
    rank = 7
    baseline: str = attrs.field(
        default="cot",
        metadata=about("The intervention to compare with. If the run lacks it, the first is used."),
    )

    def analyse(self, run: Run) -> Section | None:
        all_conditions = conditions(run)
        effects = self._effects(run)
        intervention_tables = _intervention_tables(all_conditions)
        if not effects and not intervention_tables:
            return None
        corrected = holm([effect.contrast.p for effect in effects])
        correlations = list(_correlations(effects))
        # Some interventions leave the graded reply unchanged and report metrics of their own.
        # The table of effects comes first unless those metrics are the only result.
        tables = (
            [*intervention_tables, _table(effects, corrected)]
            if effects
            else list(intervention_tables)
        )
        if not intervention_tables or any(effect.contrast.p < 1 for effect in effects):
            tables = [attrs.evolve(table, leading=True) for table in reversed(tables)]
        if correlations:
            columns = [
                Column(title) for title in ("Intervention", "Measure", "Effect against", "r", "p")
            ]
            tables.append(
                Table(
                    "Correlations across conditions",
                    columns,
                    [list(row.values()) for row in correlations],
                )
            )
        return Section(
            title="Effects",
            data={
                "effects": [
                    {
                        "condition": effect.condition.label,
                        "baseline": effect.baseline.label,
                        "axis": effect.axis,
                        "metric": effect.metric,
                        **attrs.asdict(effect.contrast, recurse=False),
                        "detectable": effect.contrast.detectable,
                        "p_holm": p,
                    }
                    for effect, p in zip(effects, corrected, strict=True)
                ],
                "correlations": correlations,
            },
            finding=for_each_model(all_conditions, partial(_findings, effects, corrected)),
            tables=tables,
            charts=list(_charts(effects)),
        )

    def paired_losses(self, run: Run) -> dict[Condition, bool]:
        """Return whether each edit that can be paired lowers accuracy significantly."""
        effects = self._effects(run)
        return {
            effect.condition: p < ALPHA and (effect.contrast.difference.value or 0) < 0
            for effect, p in zip(effects, holm([e.contrast.p for e in effects]), strict=True)
            if (effect.axis, effect.metric) == ("shift", "accuracy")
        }

    def _effects(self, run: Run) -> list[_Effect]:
        metrics = ["accuracy", *(f"{label}.score" for label in run.scorers)]
        return [
            _Effect(condition, baseline, axis, metric, contrast)
            for condition, baseline, axis in self._pairs(conditions(run))
            for metric in metrics
            if (contrast := contrast_of(baseline, condition, metric))
        ]

    def _pairs(self, conditions: Sequence[Condition]) -> Iterator[tuple[Condition, Condition, str]]:
        for condition in conditions:
            key = condition.key("intervention")
            peers = [other for other in conditions if other.key("intervention") == key]
            base = next(
                (c for c in peers if c.axes["intervention"]["name"] == self.baseline), peers[0]
            )
            if base is not condition:
                yield condition, base, "intervention"
            elif (
                condition.shifts
                and "edit_distance" not in condition.metric_names
                and is_edited(condition)
                and (unshifted := baseline_of(condition, conditions))
            ):
                yield condition, unshifted, "shift"


def _table(effects: Sequence[_Effect], corrected: Sequence[float]) -> Table:
    titles = ("Condition", "Against", "Measure", "n", "Difference", "d", "p", "Detectable", "Power")
    rows = [
        [
            effect.condition.label,
            effect.baseline.labels[effect.axis],
            effect.measure,
            effect.contrast.difference.n,
            effect.contrast.difference,
            effect.contrast.d,
            p,
            effect.contrast.detectable,
            effect.contrast.power,
        ]
        for effect, p in zip(effects, corrected, strict=True)
    ]
    return Table(
        "Against the baseline",
        list(map(Column, titles)),
        rows,
        _NOTE,
        links=[effect.condition.link for effect in effects],
    )


def _intervention_tables(conditions: Sequence[Condition]) -> list[Table]:
    """Return a table of the metrics that interventions report, such as recall, if there are any."""
    kinds = {name: kind for c in conditions for name, kind in c.traits.shown_metrics.items()}
    names = [name for name in kinds if any(name in c.metric_names for c in conditions)]
    columns = [
        Column("Condition"),
        *(Column(n.replace("_", " ").capitalize(), percent=kinds[n] == "share") for n in names),
    ]
    rows = [
        [c.label, *map(c.pooled, names)] for c in conditions if set(names) & set(c.metric_names)
    ]
    links = [c.link for c in conditions if set(names) & set(c.metric_names)]
    return (
        [Table("What each condition measures itself", columns, rows, links=links)] if rows else []
    )


def _findings(
    effects: Sequence[_Effect], corrected: Sequence[float], conditions: Sequence[Condition]
) -> str:
    """Describe one model's results from probing interventions, and then its largest effect."""
    sentences: list[str] = []
    for condition in conditions:
        # The last metric that such an intervention shows is its result.
        shown = [(n, k) for n, k in condition.traits.shown_metrics.items() if condition.pooled(n).n]
        if condition.traits.intervention_axis and shown and len(sentences) < _MAX_NAMED:
            name, kind = shown[-1]
            value = " ".join(Column("", kind == "share").show(condition.pooled(name)))
            sentences.append(
                f"{name.replace('_', ' ').capitalize()} is {value} in {condition.label}."
            )
    pairs = [(e, p) for e, p in zip(effects, corrected, strict=True) if e.condition in conditions]
    if pairs and not (sentences and all(effect.contrast.p == 1 for effect, _ in pairs)):
        sentences.append(_finding([effect for effect, _ in pairs], [p for _, p in pairs]))
    return " ".join(sentences)


def _finding(effects: Sequence[_Effect], corrected: Sequence[float]) -> str:
    significant = [effect for effect, p in zip(effects, corrected, strict=True) if p < ALPHA]
    if not effects:
        return ""
    if not significant:
        measure = effects[0].measure
        sizes = [size for e in effects if e.measure == measure and (size := e.contrast.detectable)]
        # Other shifts draw new problems, which cannot be paired, and may well cost accuracy.
        names = list(dict.fromkeys(effect.condition.labels[effect.axis] for effect in effects))
        compared = f"the {len(names)} edits and interventions in this table"
        text = (
            f"No significant change in {measure} comes from "
            f"{listed(names) if len(names) <= _MAX_NAMED else compared}."
        )
        if sizes:
            ends = dict.fromkeys(f"{100 * size:.0f}" for size in (min(sizes), max(sizes)))
            span = " to ".join(ends)
            text += f" The smallest change that this run could detect is {span} points."
        return text
    largest = max(significant, key=lambda effect: abs(effect.contrast.difference.value or 0))
    value, low, high = (100 * (x or 0) for x in attrs.astuple(largest.contrast.difference)[:3])
    low, high = (low, high) if value > 0 else (-high, -low)
    others = ""
    if len(significant) > 1:
        others = f" In all, {len(significant)} of {len(effects)} effects are significant."
    return (
        f"{largest.condition.label} {'raises' if value > 0 else 'lowers'} {largest.measure} by "
        f"{abs(value):.0f} points [{round(low)}, {round(high)}].{others}"
    )


def model_size(condition: Condition) -> float | None:
    """Return billions of parameters, from a name such as Llama-3-8B or the training record."""
    size = _MODEL_SIZE.search(
        str(condition.axes["model"]["options"].get("model", "")).rsplit("/", 1)[-1]
    )
    if size:
        return numeral_value(size[1]) / (1000 if size[2] in "Mm" else 1)
    # A fine-tuned model's record counts only the weights that were trained.
    records = (
        condition.cells[0].training if "model" not in condition.axes["model"]["options"] else []
    )
    return (
        float(records[-1]["parameters"]) / 1e9 if records and "parameters" in records[-1] else None
    )


def _correlations(effects: Sequence[_Effect]) -> Iterator[dict[str, Any]]:
    groups: dict[tuple[str, str], list[_Effect]] = {}
    for effect in effects:
        if effect.axis == "intervention" and effect.contrast.d is not None:
            groups.setdefault((effect.condition.labels["intervention"], effect.measure), []).append(
                effect
            )
    for (intervention, measure), group in groups.items():
        misuse = group[0].metric.removesuffix("score") + "context_misuse"
        predictors: dict[str, Sequence[float | None]] = {
            "baseline level": [e.contrast.before for e in group],
            "context misuse": [e.condition.pooled(misuse).value for e in group],
            "log model size": [
                math.log10(size) if (size := model_size(e.condition)) else size for e in group
            ],
        }
        for name, xs in predictors.items():
            known = [
                (x, e.contrast.d or 0.0) for x, e in zip(xs, group, strict=True) if x is not None
            ]
            if result := correlation([x for x, _ in known], [y for _, y in known]):
                yield {
                    "intervention": intervention,
                    "measure": measure,
                    "against": name,
                    "r": result[0],
                    "p": result[1],
                }


def _charts(effects: Sequence[_Effect]) -> Iterator[Chart]:
    for measure in dict.fromkeys(effect.measure for effect in effects):
        group = [effect for effect in effects if effect.measure == measure]
        marks = [
            mark
            for e in group
            for mark in point(e.condition.label, e.contrast.difference, link=e.condition.link)
        ]
        yield Chart(
            f"Change in {measure}",
            "forest",
            marks,
            y_label="Difference from the baseline",
            percent=measure == "accuracy",
        )
        sized = [
            (size, e)
            for e in group
            if e.axis == "intervention" and (size := model_size(e.condition))
        ]
        if len({size for size, _ in sized}) > 1:
            points: list[Point] = [
                mark
                for size, e in sorted(sized, key=lambda pair: pair[0])
                for mark in point(
                    size,
                    e.contrast.difference,
                    " · ".join(e.condition.labels[a] for a in ("generator", "intervention")),
                )
            ]
            yield Chart(
                f"Change in {measure} against model size",
                "line",
                points,
                "Billions of weights",
                "Difference",
                log_x=True,
            )
