"""Why a model fails: a weak world model, a brittle format, or only a noisy evaluation."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import NormalDist, fmean
from typing import Any

import attrs

from reasonlab.core import (
    Chart,
    Column,
    Estimate,
    Point,
    Run,
    Section,
    ShiftTraits,
    Table,
    about,
    within,
)
from reasonlab.plugins.toolkit.stats import Condition, baseline_of, conditions
from reasonlab.plugins.worlds.metrics import factors_of

WORLD, FORMAT, NOISE = "weak world model", "brittle format", "noisy evaluation"
SOUND, UNDECIDED = "no failure to explain", "undecided"

# By a shift's axis. Any other axis is a cause of its own.
_CAUSES = {"distraction": WORLD, "surface": FORMAT, "order": FORMAT}
_TO_TEST = {WORLD: "--shift depth:depth=1,depth=8", FORMAT: "--shift rename --shift table"}
# Error rates below this are not worth a verdict.
_SLIGHT = 0.05


@attrs.frozen
class _Evidence:
    """A loss of accuracy that speaks for a cause. It counts from `floor` upwards."""

    cause: str
    what: str
    value: float
    error: float
    n: int
    floor: float = 0.0


@attrs.frozen
class Diagnosis:
    """Say whether failures come from a weak world model, a brittle format or a noisy evaluation.

    Losses on the axes depth and distraction, and accuracy near chance, speak for the first. Losses
    on the axes surface and order speak for the second. Unreadable replies speak for the third, as
    do errors that remain once the others are ruled out. Any shift that declares an axis and keeps
    problems answerable counts. If the data do not decide, it says how many more problems would.
    """

    name = "diagnosis"
    rank = -1

    margin: float = attrs.field(
        default=0.15,
        validator=within(0, 0.5, open_low=True),
        metadata=about("A cause is ruled out once its loss of accuracy is shown to be below this."),
    )

    def analyse(self, run: Run) -> Section | None:
        groups: dict[str, list[Condition]] = {}
        for condition in conditions(run):
            trained = (
                f" trained on {condition.labels['train']}" if condition.cells[0].training else ""
            )
            groups.setdefault(condition.labels["model"] + trained, []).append(condition)
        results = [r for name, some in groups.items() if (r := self._diagnose(name, _plain(some)))]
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
        note = "Intervals hold jointly at 95%. Families and seeds are pooled."
        return Section(
            title="Diagnosis",
            data={"margin": self.margin, "models": results},
            finding=" ".join(_finding(result, len(results) > 1) for result in results),
            tables=[
                Table("Evidence", [Column(t, percent=t == "Loss") for t in titles], rows, note)
            ],
            charts=[
                Chart("Accuracy lost to each cause", "forest", marks, y_label="Loss", percent=True)
            ],
        )

    def _diagnose(self, model: str, found: Sequence[Condition]) -> dict[str, Any] | None:
        answers = _answers([c for c in found if _only_deeper(c)])
        if not answers:
            return None
        evidence = [*_unshifted(answers), *_edits(found)]
        z = NormalDist().inv_cdf(1 - 0.025 / len(evidence))
        readings = {one: self._read(one, z) for one in evidence}
        # An unreadable reply costs only as much as a readable one would have earned.
        earned = fmean([right for _, _, read, right in answers if read] or [1])
        shown = [one for one in evidence if readings[one] == "shown"]
        shown.sort(key=lambda one: -one.value * (earned if one.cause == NOISE else 1))
        open_ = [e for e in evidence if readings[e] == "open" and e.cause != NOISE]
        untested = [
            cause
            for cause in _TO_TEST
            if not any(e.cause == cause and not e.floor for e in evidence)
        ]
        errors = _rate(NOISE, "", [not right for _, _, _, right in answers])
        more = None
        if shown:
            verdict, others = shown[0].cause, {e.cause for e in shown} - {shown[0].cause}
            because = f"{shown[0].what.capitalize()}: {shown[0].value:.0%}."
            because += "".join(f" There is also evidence of a {one}." for one in sorted(others))
        elif untested:
            verdict = UNDECIDED
            because = f"Nothing here tests for a {untested[0]}: add {_TO_TEST[untested[0]]}."
        elif open_:
            verdict, scale = UNDECIDED, max(self._scale(one, z) for one in open_)
            more = max(1, math.ceil(found[0].cells[0].planned * (scale - 1)))
            because = f"About {more:,} more problems in each cell would decide, if the losses hold."
        elif errors.value > _SLIGHT:
            verdict = NOISE
            because = f"{errors.value:.0%} of answers are wrong, whatever the depth or the format."
        else:
            verdict, because = (
                SOUND,
                f"{1 - errors.value:.0%} of answers are right, and no shift tells.",
            )
        return {
            "model": model,
            "verdict": verdict,
            "because": because,
            "more_problems": more,
            "evidence": [
                {
                    "what": e.what,
                    "cause": e.cause,
                    "loss": Estimate(
                        e.value, max(-1, e.value - z * e.error), min(1, e.value + z * e.error), e.n
                    ),
                    "reading": readings[e],
                }
                for e in evidence
            ],
        }

    def _read(self, one: _Evidence, z: float) -> str:
        excess = one.value - one.floor
        if excess > max(z * one.error, self.margin / 2):
            return "shown"
        return "ruled out" if excess + z * one.error < self.margin else "open"

    def _scale(self, one: _Evidence, z: float) -> float:
        """How many times the problems would bring an interval clear of 0 or of the margin."""
        excess = one.value - one.floor
        return (z * one.error / max(excess, self.margin - excess)) ** 2


def _finding(result: dict[str, Any], named: bool) -> str:
    subject, verdict = result["model"] if named else "this model", result["verdict"]
    said = {
        UNDECIDED: "The data do not decide why {} fails.",
        SOUND: "There is no failure of {} to explain.",
    }
    sentence = said.get(verdict, f"For {{}}, the evidence points to a {verdict}.")
    return f"{sentence.format(subject)} {result['because']}"


_Answer = tuple[int | None, float, bool, bool]
"""A problem's depth and chance, whether its reply could be read, and whether it was right."""


def _plain(found: Sequence[Condition]) -> list[Condition]:
    """The conditions that ask plainly, or else those of the commonest intervention."""
    if plain := [condition for condition in found if condition.traits.asks_plainly]:
        return plain
    names = [condition.axes["intervention"]["name"] for condition in found]
    wanted = Counter(names).most_common(1)[0][0]
    return [condition for condition, name in zip(found, names, strict=True) if name == wanted]


def _only_deeper(condition: Condition) -> bool:
    return condition.shift_axes <= {"depth"}


def _answers(found: Sequence[Condition]) -> list[_Answer]:
    """One for each distinct problem."""
    answers = {}
    for condition in found:
        # A column of the user's that is called `depth` differs from row to row.
        factors = {} if condition.traits.shows_factors else factors_of(condition)
        for cell in condition.cells:
            scores = condition.run.scores(cell.cell_id)
            for name, status, right in zip(
                scores.sources, scores.statuses, scores.column("accuracy"), strict=True
            ):
                if right == right:
                    key = (condition.labels["generator"], name)
                    answers[key] = (
                        factors.get("depth"),
                        factors.get("chance", 0),
                        status == "ok",
                        right == 1,
                    )
    return list(answers.values())


def _rate(cause: str, what: str, hits: Sequence[bool], floor: float = 0) -> _Evidence:
    # Agresti and Coull's two of each outcome keep the error above 0 at 0% and 100%.
    smooth = (sum(hits) + 2) / (len(hits) + 4)
    error = math.sqrt(smooth * (1 - smooth) / (len(hits) + 4))
    return _Evidence(cause, what, fmean(hits), error, len(hits), floor)


def _unshifted(answers: Sequence[_Answer]) -> Iterator[_Evidence]:
    yield _rate(NOISE, "replies cut off or without an answer", [not a[2] for a in answers])
    if not (read := [answer for answer in answers if answer[2]]):
        return
    # More than half way from perfect to guessing.
    floor = (1 - fmean(answer[1] for answer in read)) / 2
    yield _rate(WORLD, "readable answers that are wrong", [not a[3] for a in read], floor)
    depths = sorted({answer[0] for answer in read if answer[0] is not None})
    if len(depths) > 1:
        low, high = (
            _rate(WORLD, "", [a[3] for a in read if a[0] == d]) for d in (depths[0], depths[-1])
        )
        what = f"loss from depth {depths[0]} to depth {depths[-1]}"
        yield _Evidence(
            WORLD, what, low.value - high.value, math.hypot(low.error, high.error), low.n + high.n
        )


def _cause(shift: ShiftTraits) -> str | None:
    if shift.axis in (None, "depth") or not shift.keeps_answerable:
        return None
    return _CAUSES.get(shift.axis or "", f"weakness on the axis {shift.axis}")


def _edits(found: Sequence[Condition]) -> Iterator[_Evidence]:
    changes: dict[tuple[str, str], list[float]] = {}
    for condition in found:
        names = [shift["name"] for shift in condition.shifts]
        causes = set(map(_cause, condition.traits.shifts))
        if len(causes) == 1 and (cause := causes.pop()) and (base := baseline_of(condition, found)):
            before, after = (
                c.by_problem(lambda s: s.column("accuracy")) for c in (base, condition)
            )
            lost = [fmean(before[name]) - fmean(after[name]) for name in after if name in before]
            changes.setdefault((cause, "+".join(names)), []).extend(lost)
    for (cause, shift), lost in changes.items():
        if lost:
            # Bonett and Price's one change each way does the same for paired outcomes.
            smooth = [*lost, 1, -1]
            variance = fmean(x * x for x in smooth) - fmean(smooth) ** 2
            yield _Evidence(
                cause,
                f"loss under {shift}",
                fmean(lost),
                math.sqrt(variance / len(smooth)),
                len(lost),
            )
