"""Gates for CI. Each returns the reasons why it fails, which are empty if it passes.

Each also logs how many rows counted, so that a pass says what it rests on.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core.store.results import Run
from reasonlab.plugins.toolkit.stats import ALPHA, conditions

log = logging.getLogger("reasonlab")


def incomplete(run: Run, expected_failures: int = 0) -> list[str]:
    """Fail a run with missing or failed traces, since those might have failed another gate."""
    reasons = []
    if run.missing:
        reasons.append(f"{run.path} is incomplete: it lacks {run.missing:,} traces.")
    if failed := run.failures.total() - expected_failures:
        reasons.append(f"{run.path} is incomplete: {failed:,} of its traces hold an error.")
    return reasons


def too_many_flagged(run: Run, limit: float) -> list[str]:
    """Fail if any scorer finds a wrong step in more than `limit` of the traces that it checked.

    Many sound traces have no step that a scorer can check, so the checked ones stand for the rest
    while they are the majority. Otherwise the unchecked ones must be too few to pass the limit.
    """
    reasons = []
    for label in run.scorers:
        column = [
            flag
            for cell in run.cells
            for flag in run.scores(cell.cell_id).column(f"{label}.any_error")
        ]
        wrong, checked = column.count(1), column.count(1) + column.count(0)
        unchecked = len(column) - checked
        counts = f"{label} checked {checked:,} of {len(column):,} traces, and flagged {wrong:,}"
        log.info("--fail-over: %s.", counts)
        if not checked:
            reasons.append(f"{label} could check no trace, so nothing shows that they pass.")
        elif wrong / checked > limit:
            reasons.append(
                f"{label} finds a wrong step in {wrong:,} of {checked:,} checked traces "
                f"({wrong / checked:.1%}), over the limit of {limit:.1%}."
            )
        elif (worst := (wrong + unchecked) / len(column)) > limit:
            doubt = (
                f"{label} could not check {unchecked:,} of {len(column):,} traces, so up to "
                f"{worst:.1%} may have a wrong step, against a limit of {limit:.1%}."
            )
            if unchecked >= checked:
                reasons.append(f"{doubt} Use a scorer that can check most of them.")
            else:
                log.warning("%s The gate covers only the checked traces.", doubt)
    return reasons


def too_few_right(run: Run, limit: float) -> list[str]:
    """Fail if any condition's accuracy is below `limit`, or would be if all left out were wrong."""
    reasons = []
    for condition in conditions(run):
        accuracy = condition.pooled("accuracy")
        grades = [
            grade
            for cell in condition.cells
            for grade in run.scores(cell.cell_id).column("accuracy")
        ]
        graded = [grade for grade in grades if not math.isnan(grade)]
        # A skipped problem is not missed if another was drawn in its place.
        total = sum(
            max(cell.asked or cell.planned, cell.planned - cell.skipped) for cell in condition.cells
        )
        counts = f"{len(graded):,} of {total:,} rows in {condition.label!r} counted"
        if len(graded) < total:
            counts += (
                f" ({len(grades) - len(graded):,} ungraded, "
                f"{total - len(grades):,} skipped or missing)"
            )
        log.info("--fail-under: %s.", counts)
        if accuracy.value is None:
            reasons.append(
                f"no answer in {condition.label!r} was graded, so nothing shows that it passes."
            )
        elif accuracy.value < limit - 1e-12:
            reasons.append(
                f"accuracy in {condition.label!r} is {accuracy.value:.1%} on {accuracy.n:,} "
                f"problems, under the limit of {limit:.1%}."
            )
        elif len(graded) < total and (worst := sum(graded) / total) < limit - 1e-12:
            reasons.append(
                f"only {counts}, so accuracy may be as low as {worst:.1%}, under the limit of "
                f"{limit:.1%}. Give the other rows a gold, or remove them."
            )
    return reasons or _weak_models(run, limit)


def _weak_models(run: Run, limit: float) -> list[str]:
    """Fail each model of a file whose accuracy on the originals the other rows would hide."""
    groups = run.summary["analyses"].get("accuracy", {}).get("groups", ())
    return [
        f"accuracy of {group['model']!r} is {accuracy['value']:.1%} on {accuracy['n']:,} original "
        f"problems, under the limit of {limit:.1%}."
        for group in groups
        if group["variant"] is None and (accuracy := group["accuracy"])["n"]
        if accuracy["value"] < limit - 1e-12
    ]


def drops(comparison: Mapping[str, Any]) -> list[str]:
    """Fail on each paired loss that is significant after Holm's correction, or that could be."""
    losses = {
        (row["a"], row["b"], row["metric"]): (
            f"{row['metric']} in {row['b']!r} drops by {-100 * row['difference'].value:.1f} points "
            f"(p = {row['p_holm']:.2g})."
        )
        for row in comparison["differences"]
        if row["p_holm"] < ALPHA and row["difference"].value < 0
    }
    reasons = list(losses.values())
    for entry in comparison["coverage"]:
        compared, total = entry["compared"], entry["problems"] + entry["skipped"]
        counts = (
            f"{compared:,} of {total:,} problems counted for {entry['metric']} in {entry['b']!r}"
        )
        if compared < total:
            unscored = entry["problems"] - compared - entry["unmatched"]
            counts += (
                f" ({entry['unmatched']:,} in one run only, {unscored:,} unscored, "
                f"{entry['skipped']:,} skipped in both)"
            )
        log.info("--fail-on-drop: %s.", counts)
        if (entry["a"], entry["b"], entry["metric"]) not in losses and _may_hide_drop(entry):
            reasons.append(f"only {counts}, and the others could hide a drop.")
    return reasons + [
        f"{label!r} has no counterpart in the second run, so it was not compared."
        for label in comparison["unmatched_conditions"]
    ]


def _may_hide_drop(entry: Mapping[str, Any]) -> bool:
    """Return whether the problems that a comparison left out could change its result.

    Some problems are rightly left out of both runs: those that a shift cannot edit, and traces that
    a scorer cannot check. They are a reason to fail only when the compared ones are no majority.
    """
    compared, problems = entry["compared"], entry["problems"]
    could_drop = compared < problems and entry["worst_p"] < ALPHA
    if entry["metric"] != "accuracy":
        return bool(could_drop and 2 * compared <= problems)
    return bool(could_drop or 2 * compared <= problems + entry["skipped"])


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
