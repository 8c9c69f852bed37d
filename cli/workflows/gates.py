"""Gates for CI. Each gives the reasons for which it fails, and none if it passes."""

from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core.store.results import Run
from reasonlab.plugins.toolkit.stats import ALPHA, conditions


def incomplete(run: Run) -> list[str]:
    """Why a run fails every gate. The traces that it lacks may be the ones that would fail it."""
    failed = run.failures.total()
    return [f"{run.path} is incomplete: it lacks {run.missing:,} traces."] * bool(run.missing) + [
        f"{run.path} is incomplete: {failed:,} of its traces hold an error."
    ] * bool(failed)


def too_many_flagged(run: Run, limit: float) -> list[str]:
    """Why a run fails a gate on its share of traces with a wrong step. Each scorer must pass."""
    found = []
    for label in run.scorers:
        column = [
            v for cell in run.cells for v in run.scores(cell.cell_id).column(f"{label}.any_error")
        ]
        wrong, checked = column.count(1), column.count(1) + column.count(0)
        if not checked:
            found.append(f"{label} could check no trace, so nothing shows that they pass.")
        elif wrong / checked > limit:
            found.append(
                f"{label} finds a wrong step in {wrong:,} of {checked:,} checked traces "
                f"({wrong / checked:.1%}), over the limit of {limit:.1%}."
            )
    return found


def too_few_right(run: Run, limit: float) -> list[str]:
    """Why a run fails a gate on accuracy. Each condition must pass, with its seeds pooled."""
    found = []
    for condition in conditions(run):
        accuracy = condition.pooled("accuracy")
        if accuracy.value is None:
            found.append(
                f"no answer in {condition.label!r} was graded, so nothing shows that it passes."
            )
        elif accuracy.value < limit - 1e-12:
            found.append(
                f"accuracy in {condition.label!r} is {accuracy.value:.1%} on {accuracy.n:,} "
                f"problems, under the limit of {limit:.1%}."
            )
    return found


def drops(comparison: Mapping[str, Any]) -> list[str]:
    """The paired losses in a comparison that are significant after Holm's correction."""
    return [
        (
            f"{row['metric']} in {row['b']!r} drops by {-100 * row['difference'].value:.1f} points "
            f"(p = {row['p_holm']:.2g})."
        )
        for row in comparison["differences"]
        if row["p_holm"] < ALPHA and row["difference"].value < 0
    ]


def broken_axes(run: Run, axes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The gated axes on which a model breaks, and those on which nothing shows that it holds."""
    broken, doubts = [], []
    for model in run.summary["analyses"].get("profile", {}).get("models", ()):
        for name in dict.fromkeys(axes):
            axis = model["axes"][name]
            if axis["verdict"] == "breaks":
                loss = 100 * axis["effect"]["value"]
                broken.append(f"{model['model']} breaks on {name}: it loses {loss:.0f} points.")
            elif axis["verdict"] != "holds":
                verdict = axis["verdict"].replace("_", " ")
                doubts.append(
                    f"{name} is {verdict} for {model['model']}, so its gate shows nothing."
                )
    return broken, doubts
