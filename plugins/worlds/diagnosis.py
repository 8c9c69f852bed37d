"""Why a model fails, read from the same evidence as a probe's verdicts."""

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
from reasonlab.plugins.toolkit.stats import DEFAULT_MARGIN, AxisTest, Evidence, gather_evidence

WORLD, FORMAT, NOISE = "weak world model", "brittle format", "noisy evaluation"
MEMORY, RANDOM = "memorisation", "random errors"
SOUND, UNDECIDED = "no failure to explain", "undecided"

# By a test's axis. Any other axis is a cause of its own.
_CAUSES = {
    "depth": WORLD,
    "distraction": WORLD,
    "surface": FORMAT,
    "order": FORMAT,
    "recital": MEMORY,
    "counterfactual": MEMORY,
}
_TO_TEST = {WORLD: "--shift depth:depth=1,depth=8", FORMAT: "--shift rename --shift table"}
_READINGS = {"breaks": "shown", "holds": "ruled out", "undecided": "open"}
# Error rates below this are not worth a verdict.
_SLIGHT = 0.05


@attrs.frozen
class Diagnosis:
    """Say whether failures come from a weak world model, a brittle format, memorisation, random
    errors or a noisy evaluation.

    It reads the tests that `profile` does. A break on depth or distraction speaks for the first,
    and on surface or order for the second. A break on recital, or under every edit, speaks for the
    third. Errors that no shift explains are random, and unreadable replies are the evaluation's
    noise. If the data do not decide, it says how many more problems would.
    """

    name = "diagnosis"
    rank = -1

    margin: float = attrs.field(
        default=DEFAULT_MARGIN,
        validator=within(0, 0.5, open_low=True),
        metadata=about("A cause is ruled out once its loss of accuracy is shown to be below this."),
    )

    def analyse(self, run: Run) -> Section | None:
        results = [r for one in gather_evidence(run, self.margin) if (r := self._diagnose(one))]
        if not results:
            return None
        rows = [
            [r["model"]] * (len(results) > 1)
            + [e["what"], e["cause"], e["loss"].n, e["loss"], e["reading"]]
            for r in results
            for e in r["evidence"]
        ]
        titles = ["Model"] * (len(results) > 1) + ["Evidence", "Speaks for", "n", "Loss", "Reading"]
        marks = [
            Point(e["what"], e["loss"].value, e["loss"].low, e["loss"].high, r["model"])
            for r in results
            for e in r["evidence"]
        ]
        note = "The shifts' intervals hold jointly. Families and seeds are pooled."
        return Section(
            title="Diagnosis",
            data={"margin": self.margin, "models": results},
            finding="\n".join(_finding(result, len(results) > 1) for result in results),
            tables=[
                Table("Evidence", [Column(t, percent=t == "Loss") for t in titles], rows, note)
            ],
            charts=[
                Chart("Accuracy lost to each cause", "forest", marks, y_label="Loss", percent=True)
            ],
        )

    def _diagnose(self, evidence: Evidence) -> dict[str, Any] | None:
        standings = [one for one in evidence.plain.values() if one.accuracy.n]
        if not standings:
            return None
        tests = [t for axis in evidence.axes.values() for t in axis.tests if t.effect.n]
        unreadable = _unreadable(evidence)
        noisy = (unreadable.value or 0) > self.margin / 2 and (unreadable.low or 0) > _SLIGHT / 2
        accuracy = fmean(one.accuracy.value or 0 for one in standings)
        broken = sorted(
            (test for test in tests if test.verdict == "breaks"),
            key=lambda t: -(t.effect.value or 0),
        )
        open_ = [test for test in tests if test.verdict == "undecided"]
        untested = [cause for cause in _TO_TEST if cause not in map(_cause, tests)]
        # An unreadable reply costs only as much as a readable one would have earned.
        lost = (unreadable.value or 0) * accuracy / max(1e-9, 1 - (unreadable.value or 0))
        more = None
        if _fails_every_edit(tests):
            verdict, because = MEMORY, "Every change to a problem loses most of its accuracy."
        elif noisy and (not broken or lost > (broken[0].effect.value or 0)):
            verdict = NOISE
            because = f"{unreadable.value:.0%} of replies are cut off or have no answer."
        elif broken:
            first = next((test for test in broken if test.axis == "recital"), broken[0])
            verdict, because = _cause(first), f"Loss under {first.name}: {first.effect.value:.0%}."
            others = sorted(set(map(_cause, broken)) - {verdict})
            because += "".join(f" There is also evidence of {_named(one)}." for one in others)
        elif all(one.surely_at_floor(self.margin) for one in standings) or (
            sum(one.accuracy.n for one in standings) >= 30
            and not any(one.off_floor(self.margin) for one in standings)
        ):
            verdict = UNDECIDED
            because = (
                f"It gets {accuracy:.0%} right, where a constant answer gets "
                f"{fmean(one.constant for one in standings):.0%}, so no shift can show a loss. "
                "Try easier problems."
            )
        elif not any(one.off_floor(self.margin) for one in standings):
            verdict, more = UNDECIDED, 30
            because = (
                f"Too few problems show that it beats a constant answer: add {more} to each cell."
            )
        elif untested:
            verdict = UNDECIDED
            because = f"Nothing here tests for a {untested[0]}: add {_TO_TEST[untested[0]]}."
        elif open_:
            verdict, more = UNDECIDED, max(map(_more_problems, open_))
            because = f"About {more:,} more problems in each cell would decide, if the losses hold."
        elif 1 - accuracy > _SLIGHT:
            verdict = RANDOM
            because = f"{1 - accuracy:.0%} of answers are wrong, whatever the depth or the format."
        else:
            verdict, because = SOUND, f"{accuracy:.0%} of answers are right, and no shift tells."
        ruled_out = (unreadable.high or 0) < self.margin
        return {
            "model": evidence.model,
            "verdict": verdict,
            "because": because,
            "more_problems": more,
            "evidence": [
                {
                    "what": "replies cut off or without an answer",
                    "cause": NOISE,
                    "loss": unreadable,
                    "reading": "shown" if noisy else "ruled out" if ruled_out else "open",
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
    counts = [one.run.scores(cell.cell_id).counts for one in evidence.plain for cell in one.cells]
    bad = sum(count["truncated"] + count["no_answer"] for count in counts)
    return wilson(bad, bad + sum(count["ok"] for count in counts))


def _fails_every_edit(tests: Sequence[AxisTest]) -> bool:
    """Whether only the exact problems are known: edits of several sorts each lose over half."""
    edits = [test for test in tests if test.axis in ("surface", "order", "distraction")]
    return (
        len({test.axis for test in edits}) > 1
        and len(edits) > 2
        and all(
            test.verdict == "breaks"
            and (test.effect.value or 0)
            > fmean(a.standing.accuracy.value or 0 for a in test.counted) / 2
            for test in edits
        )
    )


def _more_problems(test: AxisTest) -> int:
    """How many more in each cell would bring its interval clear of 0 or of the margin."""
    value, low, high, n = attrs.astuple(test.effect)
    scale = ((high - low) / 2 / max(value, test.margin - value)) ** 2
    return max(1, math.ceil(n * (scale - 1) / len(test.counted)))


def _named(cause: str) -> str:
    return cause if cause in (MEMORY, RANDOM) else f"a {cause}"


def _finding(result: dict[str, Any], named: bool) -> str:
    subject, verdict = result["model"] if named else "this model", result["verdict"]
    said = {
        UNDECIDED: f"The data do not decide why {subject} fails.",
        SOUND: f"There is no failure of {subject} to explain.",
    }
    sentence = said.get(verdict, f"For {subject}, the evidence points to {_named(verdict)}.")
    return f"{sentence} {result['because']}"
