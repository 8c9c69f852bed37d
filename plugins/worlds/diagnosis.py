"""Diagnosing why a model fails, from the same evidence that the probe uses."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import (
    Chart,
    Column,
    Estimate,
    Point,
    Run,
    Section,
    Table,
    about,
    wilson,
    within,
)
from reasonlab.plugins.toolkit.probe import DEFAULT_MARGIN, AxisTest, Evidence, gather_evidence

WORLD, FORMAT, NOISE = "weak world model", "brittle format", "noisy evaluation"
MEMORY, RANDOM = "memorisation", "random errors"
SOUND, UNDECIDED = "no failure to explain", "undecided"

# The cause that a failure on each axis points to. Any other axis is reported as its own cause.
_CAUSES = {
    "depth": WORLD,
    "distraction": WORLD,
    "surface": FORMAT,
    "order": FORMAT,
    "recital": MEMORY,
    "counterfactual": MEMORY,
}
_SHIFTS_THAT_TEST = {WORLD: "--shift depth:depth=1,depth=8", FORMAT: "--shift rename --shift table"}
_READINGS = {"breaks": "shown", "holds": "ruled out", "undecided": "open"}
# A lower error rate than this is not reported as a failure.
_MIN_ERROR_RATE = 0.05


@attrs.frozen
class Diagnosis:
    """Say whether failures come from a weak world model, a brittle format, memorisation, random
    errors or a noisy evaluation.

    It uses the same tests as `profile`. A loss of accuracy on the depth or distraction axis points
    to a weak world model, and one on surface or order to a brittle format. A loss on recital, or
    under every edit, points to memorisation. Errors that no shift explains count as random, and
    replies that are truncated or have no answer count as evaluation noise. If the data are
    inconclusive, it estimates how many more problems are needed.
    """

    name = "diagnosis"
    rank = -1

    margin: float = attrs.field(
        default=DEFAULT_MARGIN,
        validator=within(0, 0.5, open_low=True),
        metadata=about("A cause is ruled out once its loss of accuracy is shown to be below this."),
    )

    def analyse(self, run: Run) -> Section | None:
        diagnoses = map(self._diagnose, gather_evidence(run, self.margin))
        results = [result for result in diagnoses if result]
        if not results:
            return None
        titles = ["Model", "Evidence", "Points to", "n", "Loss", "Reading"]
        rows = [
            [result["model"], row["what"], row["cause"], row["loss"].n, row["loss"], row["reading"]]
            for result in results
            for row in result["evidence"]
        ]
        if len(results) == 1:
            titles, rows = titles[1:], [row[1:] for row in rows]
        points = [
            Point(
                row["what"], row["loss"].value, row["loss"].low, row["loss"].high, result["model"]
            )
            for result in results
            for row in result["evidence"]
        ]
        note = "The shifts' intervals hold jointly. Families and seeds are pooled."
        return Section(
            title="Diagnosis",
            data={"margin": self.margin, "models": results},
            finding="\n".join(_finding(result, len(results) > 1) for result in results),
            tables=[
                Table(
                    "Evidence",
                    [Column(title, percent=title == "Loss") for title in titles],
                    rows,
                    note,
                )
            ],
            charts=[
                Chart("Accuracy lost to each cause", "forest", points, y_label="Loss", percent=True)
            ],
        )

    def _diagnose(self, evidence: Evidence) -> dict[str, Any] | None:
        standings = [standing for standing in evidence.plain.values() if standing.accuracy.n]
        if not standings:
            return None
        # A loss at a greater depth points to the world model, whatever the shape of the fall.
        tests = [
            test
            for axis in evidence.axes.values()
            for test in axis.tests
            if test.effect.n and test.arms
        ]
        unreadable = _unreadable(evidence)
        unreadable_rate = unreadable.value or 0
        noisy = unreadable_rate > self.margin / 2 and (unreadable.low or 0) > _MIN_ERROR_RATE / 2
        accuracy = fmean(standing.accuracy.value or 0 for standing in standings)
        broken = sorted(
            (test for test in tests if test.verdict == "breaks"),
            key=lambda test: -(test.effect.value or 0),
        )
        undecided = [test for test in tests if test.verdict == "undecided"]
        untested = [cause for cause in _SHIFTS_THAT_TEST if cause not in map(_cause, tests)]
        # Unreadable replies cost only the accuracy that they would have had if they were readable.
        lost = unreadable_rate * accuracy / max(1e-9, 1 - unreadable_rate)
        more_problems = None
        if _fails_every_edit(tests):
            verdict, explanation = MEMORY, "Every change to a problem loses most of its accuracy."
        elif noisy and (not broken or lost > (broken[0].effect.value or 0)):
            verdict = NOISE
            explanation = f"{unreadable.value:.0%} of replies are cut off or have no answer."
        elif broken:
            first = next((test for test in broken if test.axis == "recital"), broken[0])
            verdict = _cause(first)
            explanation = f"Loss under {first.name}: {first.effect.value:.0%}."
            others = sorted(set(map(_cause, broken)) - {verdict})
            explanation += "".join(
                f" There is also evidence of {_with_article(cause)}." for cause in others
            )
        elif all(standing.surely_at_floor(self.margin) for standing in standings) or (
            sum(standing.accuracy.n for standing in standings) >= 30
            and not any(standing.off_floor(self.margin) for standing in standings)
        ):
            verdict = UNDECIDED
            constant = fmean(standing.constant for standing in standings)
            explanation = (
                f"It gets {accuracy:.0%} right, where a constant answer gets "
                f"{constant:.0%}, so no shift can show a loss. Try easier problems."
            )
        elif not any(standing.off_floor(self.margin) for standing in standings):
            verdict, more_problems = UNDECIDED, 30
            explanation = (
                "There are too few problems to show that it beats a constant answer: "
                f"add {more_problems} to each cell."
            )
        elif untested:
            verdict = UNDECIDED
            explanation = (
                f"Nothing here tests for a {untested[0]}: add {_SHIFTS_THAT_TEST[untested[0]]}."
            )
        elif undecided:
            verdict, more_problems = UNDECIDED, max(map(_more_problems, undecided))
            explanation = (
                f"About {more_problems:,} more problems in each cell would decide, if the losses "
                "stay the same."
            )
        elif 1 - accuracy > _MIN_ERROR_RATE:
            verdict = RANDOM
            explanation = (
                f"{1 - accuracy:.0%} of answers are wrong, whatever the depth or the format."
            )
        else:
            verdict = SOUND
            explanation = f"{accuracy:.0%} of answers are right, and no shift lowers the accuracy."
        if noisy:
            noise_reading = "shown"
        elif (unreadable.high or 0) < self.margin:
            noise_reading = "ruled out"
        else:
            noise_reading = "open"
        return {
            "model": evidence.model,
            "verdict": verdict,
            "because": explanation,
            "more_problems": more_problems,
            "evidence": [
                {
                    "what": "replies cut off or without an answer",
                    "cause": NOISE,
                    "loss": unreadable,
                    "reading": noise_reading,
                },
                *(
                    {
                        "what": f"loss under {test.name}",
                        "cause": _cause(test),
                        "loss": test.effect,
                        "reading": _READINGS[test.verdict],
                    }
                    for test in tests
                ),
            ],
        }


def _cause(test: AxisTest) -> str:
    return _CAUSES.get(test.axis, f"weakness on the axis {test.axis}")


def _unreadable(evidence: Evidence) -> Estimate:
    counts = [
        condition.run.scores(cell.cell_id).counts
        for condition in evidence.plain
        for cell in condition.cells
    ]
    unreadable = sum(count["truncated"] + count["no_answer"] for count in counts)
    return wilson(unreadable, unreadable + sum(count["ok"] for count in counts))


def _fails_every_edit(tests: Sequence[AxisTest]) -> bool:
    """Return whether edits on several axes each lose over half of the accuracy."""
    edits = [test for test in tests if test.axis in ("surface", "order", "distraction")]
    return (
        len({test.axis for test in edits}) > 1
        and len(edits) > 2
        and all(
            test.verdict == "breaks"
            and (test.effect.value or 0)
            > fmean(counted.standing.accuracy.value or 0 for counted in test.counted) / 2
            for test in edits
        )
    )


def _more_problems(test: AxisTest) -> int:
    """Estimate the extra problems per cell for the interval to exclude 0 or the margin."""
    value, low, high, n = attrs.astuple(test.effect)
    scale = ((high - low) / 2 / max(value, test.margin - value)) ** 2
    return max(1, math.ceil(n * (scale - 1) / len(test.counted)))


def _with_article(cause: str) -> str:
    return cause if cause in (MEMORY, RANDOM) else f"a {cause}"


def _finding(result: dict[str, Any], name_model: bool) -> str:
    subject, verdict = result["model"] if name_model else "this model", result["verdict"]
    special_cases = {
        UNDECIDED: f"The data do not decide why {subject} fails.",
        SOUND: f"There is no failure of {subject} to explain.",
    }
    sentence = special_cases.get(
        verdict, f"For {subject}, the evidence points to {_with_article(verdict)}."
    )
    return f"{sentence} {result['because']}"
