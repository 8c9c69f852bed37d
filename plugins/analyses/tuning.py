"""A model after fine-tuning against the same model before it, on the same problems."""

from collections.abc import Iterator, Sequence
from functools import partial

import attrs

from reasonlab.core import Chart, Column, Run, Section, Table
from reasonlab.plugins.toolkit.stats import (
    ALPHA,
    Condition,
    Contrast,
    conditions,
    contrast_of,
    for_each_model,
    holm,
    point,
)


@attrs.frozen
class _Change:
    after: Condition
    contrast: Contrast
    p_holm: float

    @property
    def test(self) -> str:
        return " · ".join(self.after.labels[axis] for axis in ("generator", "shift"))

    @property
    def trained_on(self) -> bool:
        name = self.after.axes["generator"]["name"]
        return any(name in stage.get("generators", ()) for stage in self.after.cells[0].training)

    @property
    def points(self) -> float:
        return 100 * (self.contrast.difference.value or 0)


@attrs.frozen
class Tuning:
    """The change in accuracy from before fine-tuning to after it, paired by problem.

    It applies when a run tests a model both untrained and trained, as `--train` does.
    """

    name = "tuning"
    automatic = True
    rank = -3

    def analyse(self, run: Run) -> Section | None:
        found = conditions(run)
        if not (pairs := list(_contrasts(found))):
            return None
        corrected = holm([contrast.p for _, contrast in pairs])
        changes = [_Change(*pair, p) for pair, p in zip(pairs, corrected, strict=True)]
        several = len({change.after.key("generator", "shift") for change in changes}) > 1
        names = [change.after.label if several else change.test for change in changes]
        marks = [
            mark
            for name, change in zip(names, changes, strict=True)
            for mark in point(name, change.contrast.difference, link=change.after.link)
        ]
        finding = for_each_model(found, partial(_finding, changes))
        return Section(
            title="Before and after tuning",
            data={
                "changes": [
                    {
                        "condition": change.after.label,
                        "generator": change.after.labels["generator"],
                        "shift": change.after.labels["shift"],
                        "trained_on": change.trained_on,
                        **attrs.asdict(change.contrast, recurse=False),
                        "p_holm": change.p_holm,
                    }
                    for change in changes
                ]
            },
            finding=finding,
            headlines=finding.splitlines(),
            charts_first=True,
            tables=[_table(names, changes)],
            charts=[Chart("Change in accuracy", "forest", marks, y_label="Change", percent=True)],
        )


def _contrasts(found: Sequence[Condition]) -> Iterator[tuple[Condition, Contrast]]:
    untrained = {other.key("train"): other for other in found if not other.cells[0].training}
    for after in found:
        before = untrained.get(after.key("train"), after)
        if before is not after and (contrast := contrast_of(before, after, "accuracy")):
            yield after, contrast


def _table(names: Sequence[str], changes: Sequence[_Change]) -> Table:
    shares = (Column(title, percent=True) for title in ("Before", "After", "Change"))
    return Table(
        "Accuracy",
        [Column("Test"), Column("Trained on"), Column("n"), *shares, Column("p")],
        [
            [
                name,
                "yes" if change.trained_on else "no",
                change.contrast.difference.n,
                change.contrast.before,
                change.contrast.after,
                change.contrast.difference,
                change.p_holm,
            ]
            for name, change in zip(names, changes, strict=True)
        ],
        "p is corrected by Holm's method.",
        links=[change.after.link for change in changes],
    )


def _finding(changes: Sequence[_Change], found: Sequence[Condition]) -> str:
    sentences = []
    for trained_on, verb in ((True, "was"), (False, "was not")):
        own = [c for c in changes if c.after in found and c.trained_on == trained_on]
        if own:
            sentences.append(f"On problems of a kind that it {verb} trained on, {_summary(own)}.")
    return " ".join(sentences)


def _summary(changes: Sequence[_Change]) -> str:
    significant = [change for change in changes if change.p_holm < ALPHA]
    total = f"{len(changes)} test{'s' if len(changes) > 1 else ''}"
    clauses = []
    for verb, sign in (("lowers", -1), ("raises", 1)):
        if moved := [change for change in significant if sign * change.points > 0]:
            largest = max(moved, key=lambda change: abs(change.points))
            clauses.append(
                f"{verb} accuracy in {len(moved)} of {total} (most in {largest.test}, from "
                f"{largest.contrast.before:.0%} to {largest.contrast.after:.0%})"
            )
    if not clauses:
        return f"tuning makes no significant change in {total}"
    return f"tuning {' and '.join(clauses)}"
