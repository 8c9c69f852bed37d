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


def failed_axes(
    run: Run, fail_on: Sequence[str], require: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings of gates on axes.

    An axis in either list fails if it breaks. With no verdict, one that is required fails too, and
    one in `fail_on` gets a warning.
    """
    failures, warnings = [], []
    models = run.summary["analyses"].get("profile", {}).get("models", ())
    if not models and (fail_on or require):
        failures.append("no axis was tested, since the traces hold no variants of their questions.")
    for model in models:
        for name in dict.fromkeys([*fail_on, *require]):
            axis = model["axes"].get(name, {"verdict": "not_applicable", "why_undecided": ""})
            if axis["verdict"] == "breaks":
                loss = 100 * axis["effect"]["value"]
                failures.append(f"{model['model']} breaks on {name}: it loses {loss:.0f} points.")
            elif axis["verdict"] != "holds":
                state = f"{name} is {axis['verdict'].replace('_', ' ')} for {model['model']}"
                if name in require:
                    failures.append(f"{state}, and must hold. {axis['why_undecided']}".strip())
                else:
                    warnings.append(f"{state}, so its gate shows nothing. --require would fail.")
    return failures, warnings


def given_up(run: Run) -> list[str]:
    """Fail a probe that gave up on a model, since its later calls brought no answer."""
    models = run.summary["analyses"].get("profile", {}).get("models", ())
    return [
        f"{model['model']} stopped answering. The same command asks those problems again."
        for model in models
        if model["ended"] == "unanswered"
    ]
