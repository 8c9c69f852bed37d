"""Gates for CI. Each returns the reasons why it fails, which are empty if it passes."""

from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core.store.results import Run
from reasonlab.plugins.toolkit.stats import ALPHA, conditions


def incomplete(run: Run, expected_failures: int = 0) -> list[str]:
    """Fail a run with missing or failed traces, since those might have failed another gate."""
    reasons = []
    if run.missing:
        reasons.append(f"{run.path} is incomplete: it lacks {run.missing:,} traces.")
    if failed := run.failures.total() - expected_failures:
        reasons.append(f"{run.path} is incomplete: {failed:,} of its traces hold an error.")
    return reasons


def too_many_flagged(run: Run, limit: float) -> list[str]:
    """Fail if any scorer finds a wrong step in more than `limit` of the traces that it checked."""
    reasons = []
    for label in run.scorers:
        column = [
            flag
            for cell in run.cells
            for flag in run.scores(cell.cell_id).column(f"{label}.any_error")
        ]
        wrong, checked = column.count(1), column.count(1) + column.count(0)
        if not checked:
            reasons.append(f"{label} could check no trace, so nothing shows that they pass.")
        elif wrong / checked > limit:
            reasons.append(
                f"{label} finds a wrong step in {wrong:,} of {checked:,} checked traces "
                f"({wrong / checked:.1%}), over the limit of {limit:.1%}."
            )
    return reasons


def too_few_right(run: Run, limit: float) -> list[str]:
    """Fail if any condition's accuracy, pooled over its seeds, is below `limit`."""
    reasons = []
    for condition in conditions(run):
        accuracy = condition.pooled("accuracy")
        if accuracy.value is None:
            reasons.append(
                f"no answer in {condition.label!r} was graded, so nothing shows that it passes."
            )
        elif accuracy.value < limit - 1e-12:
            reasons.append(
                f"accuracy in {condition.label!r} is {accuracy.value:.1%} on {accuracy.n:,} "
                f"problems, under the limit of {limit:.1%}."
            )
    return reasons


def drops(comparison: Mapping[str, Any]) -> list[str]:
    """Fail on each paired loss that is significant after Holm's correction."""
    return [
        (
            f"{row['metric']} in {row['b']!r} drops by {-100 * row['difference'].value:.1f} points "
            f"(p = {row['p_holm']:.2g})."
        )
        for row in comparison["differences"]
        if row["p_holm"] < ALPHA and row["difference"].value < 0
    ]


def broken_axes(run: Run, axes: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return a failure for each axis that breaks, and a warning for each without a verdict."""
    broken, warnings = [], []
    for model in run.summary["analyses"].get("profile", {}).get("models", ()):
        for name in dict.fromkeys(axes):
            axis = model["axes"][name]
            if axis["verdict"] == "breaks":
                loss = 100 * axis["effect"]["value"]
                broken.append(f"{model['model']} breaks on {name}: it loses {loss:.0f} points.")
            elif axis["verdict"] != "holds":
                verdict = axis["verdict"].replace("_", " ")
                warnings.append(
                    f"{name} is {verdict} for {model['model']}, so its gate shows nothing."
                )
    return broken, warnings


def given_up(run: Run) -> list[str]:
    """Fail a probe that gave up on a model, since its later calls brought no answer."""
    models = run.summary["analyses"].get("profile", {}).get("models", ())
    return [
        f"{model['model']} stopped answering. The same command asks those problems again."
        for model in models
        if model["ended"] == "unanswered"
    ]
