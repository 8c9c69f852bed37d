"""What each intervention, and each edit of the problems, does to the same problems."""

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

_SIZE = re.compile(r"(?<![\d.x])(\d+(?:\.\d+)?)([MmBb])(?![a-zA-Z])")
_MOST_NAMED = 4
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

    Shifts that edit problems in prose are set against their unshifted problems in the same way.
    """

    name = "effects"
    automatic = True
    rank = 7
    baseline: str = attrs.field(
        default="cot", metadata=about("The intervention to compare with; failing that, the first.")
    )

    def analyse(self, run: Run) -> Section | None:
        found = conditions(run)
        metrics = ["accuracy", *(f"{label}.score" for label in run.scorers)]
        effects = [
            _Effect(condition, baseline, axis, metric, contrast)
            for condition, baseline, axis in self._pairs(found)
            for metric in metrics
            if (contrast := contrast_of(baseline, condition, metric))
        ]
        own = _own_metrics(found)
        if not effects and not own:
            return None
        corrected = holm([effect.contrast.p for effect in effects])
        correlations = list(_correlations(effects))
        # An intervention that grades the plain reply has its result among its own metrics.
        moved = any(effect.contrast.p < 1 for effect in effects) or not own
        tables = own + [_table(effects, corrected)] * bool(effects)
        tables = [attrs.evolve(one, leading=True) for one in tables[::-1]] if moved else tables
        if correlations:
            columns = [
                Column(title) for title in ("Intervention", "Measure", "Effect against", "r", "p")
            ]
            tables.append(
                Table(
                    "Correlations across conditions",
                    columns,
                    [list(c.values()) for c in correlations],
                )
            )
        return Section(
            title="Effects",
            data={
                "effects": [
                    {
                        "condition": e.condition.label,
                        "baseline": e.baseline.label,
                        "axis": e.axis,
                        "metric": e.metric,
                        **attrs.asdict(e.contrast, recurse=False),
                        "detectable": e.contrast.detectable,
                        "p_holm": p,
                    }
                    for e, p in zip(effects, corrected, strict=True)
                ],
                "correlations": correlations,
            },
            finding=for_each_model(found, partial(_findings, effects, corrected)),
            tables=tables,
            charts=list(_charts(effects)),
        )

    def _pairs(self, found: Sequence[Condition]) -> Iterator[tuple[Condition, Condition, str]]:
        for condition in found:
            key = condition.key("intervention")
            peers = [other for other in found if other.key("intervention") == key]
            base = next(
                (c for c in peers if c.axes["intervention"]["name"] == self.baseline), peers[0]
            )
            if base is not condition:
                yield condition, base, "intervention"
            elif (
                condition.shifts
                and "edit_distance" not in condition.metric_names
                and is_edited(condition)
                and (unshifted := baseline_of(condition, found))
            ):
                yield condition, unshifted, "shift"


def _table(effects: Sequence[_Effect], corrected: Sequence[float]) -> Table:
    titles = ("Condition", "Against", "Measure", "n", "Difference", "d", "p", "Detectable", "Power")
    rows = [
        [
            e.condition.label,
            e.baseline.labels[e.axis],
            e.measure,
            e.contrast.difference.n,
            e.contrast.difference,
            e.contrast.d,
            p,
            e.contrast.detectable,
            e.contrast.power,
        ]
        for e, p in zip(effects, corrected, strict=True)
    ]
    return Table(
        "Against the baseline",
        list(map(Column, titles)),
        rows,
        _NOTE,
        links=[e.condition.link for e in effects],
    )


def _own_metrics(found: Sequence[Condition]) -> list[Table]:
    """What interventions measure of themselves, such as recall or the share of answers repaired."""
    kinds = {name: kind for c in found for name, kind in c.traits.shown_metrics.items()}
    names = [name for name in kinds if any(name in c.metric_names for c in found)]
    columns = [
        Column("Condition"),
        *(Column(n.replace("_", " ").capitalize(), percent=kinds[n] == "share") for n in names),
    ]
    rows = [[c.label, *map(c.pooled, names)] for c in found if set(names) & set(c.metric_names)]
    links = [c.link for c in found if set(names) & set(c.metric_names)]
    return (
        [Table("What each condition measures itself", columns, rows, links=links)] if rows else []
    )


def _findings(
    effects: Sequence[_Effect], corrected: Sequence[float], own: Sequence[Condition]
) -> str:
    """One model's largest effect, after the results of any interventions that probe an axis."""
    said: list[str] = []
    for condition in own:
        # The last metric that such an intervention shows is its result.
        shown = [(n, k) for n, k in condition.traits.shown_metrics.items() if condition.pooled(n).n]
        if condition.traits.intervention_axis and shown and len(said) < _MOST_NAMED:
            name, kind = shown[-1]
            value = " ".join(Column("", kind == "share").show(condition.pooled(name)))
            said.append(f"{name.replace('_', ' ').capitalize()} is {value} in {condition.label}.")
    pairs = [(e, p) for e, p in zip(effects, corrected, strict=True) if e.condition in own]
    if pairs and not (said and all(effect.contrast.p == 1 for effect, _ in pairs)):
        said.append(_finding([effect for effect, _ in pairs], [p for _, p in pairs]))
    return " ".join(said)


def _finding(effects: Sequence[_Effect], corrected: Sequence[float]) -> str:
    clear = [effect for effect, p in zip(effects, corrected, strict=True) if p < ALPHA]
    if not effects:
        return ""
    if not clear:
        measure = effects[0].measure
        sizes = [size for e in effects if e.measure == measure and (size := e.contrast.detectable)]
        ends = dict.fromkeys(f"{100 * end(sizes):.0f}" for end in (min, max) if sizes)
        reach = f" The smallest change that this run could detect is {' to '.join(ends)} points."
        return f"Nothing changes {measure} significantly.{reach * bool(sizes)}"
    top = max(clear, key=lambda effect: abs(effect.contrast.difference.value or 0))
    value, low, high = (100 * (x or 0) for x in attrs.astuple(top.contrast.difference)[:3])
    low, high = (low, high) if value > 0 else (-high, -low)
    others = f" In all, {len(clear)} of {len(effects)} effects are significant." * (len(clear) > 1)
    return (
        f"{top.condition.label} {'raises' if value > 0 else 'lowers'} {top.measure} by "
        f"{abs(value):.0f} points [{round(low)}, {round(high)}].{others}"
    )


def model_size(condition: Condition) -> float | None:
    """Billions of weights: from a name such as Llama-3-8B, or else from its training record."""
    size = _SIZE.search(str(condition.axes["model"]["options"].get("model", "")).rsplit("/", 1)[-1])
    if size:
        return float(size[1]) / (1000 if size[2] in "Mm" else 1)
    # A fine-tuned model's record counts only the weights that were trained.
    own = condition.cells[0].training if "model" not in condition.axes["model"]["options"] else []
    return float(own[-1]["parameters"]) / 1e9 if own and "parameters" in own[-1] else None


def _correlations(effects: Sequence[_Effect]) -> Iterator[dict[str, Any]]:
    groups: dict[tuple[str, str], list[_Effect]] = {}
    for effect in effects:
        if effect.axis == "intervention" and effect.contrast.d is not None:
            groups.setdefault((effect.condition.labels["intervention"], effect.measure), []).append(
                effect
            )
    for (intervention, measure), some in groups.items():
        misuse = some[0].metric.removesuffix("score") + "context_misuse"
        against: dict[str, Sequence[float | None]] = {
            "baseline level": [e.contrast.before for e in some],
            "context misuse": [e.condition.pooled(misuse).value for e in some],
            "log model size": [
                (size := model_size(e.condition)) and math.log10(size) for e in some
            ],
        }
        for name, xs in against.items():
            known = [
                (x, e.contrast.d or 0.0) for x, e in zip(xs, some, strict=True) if x is not None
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
        some = [effect for effect in effects if effect.measure == measure]
        marks = [
            mark
            for e in some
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
            for e in some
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
