"""Where a model reasons and where it recites, axis by axis."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import attrs

from reasonlab.core import (
    Chart,
    Column,
    Estimate,
    Excerpt,
    Link,
    Point,
    Run,
    Section,
    Table,
    about,
    within,
)
from reasonlab.plugins.toolkit.probe import (
    DEFAULT_MARGIN,
    Axis,
    AxisTest,
    Evidence,
    Pair,
    gather_evidence,
    halving_depth,
)

_NO_EFFECT = Estimate(None, None, None, 0)
_EXAMPLE_WORDS = 30
_LEGEND = (
    "Loss: accuracy lost to the change. Holds: a loss of {margin:.0%} or more is ruled out. "
    "Right: accuracy on unchanged problems. Const: the best constant answer. Changed: the share of "
    "problems that were changed and stayed answerable."
)


@attrs.frozen
class Profile:
    """Say for each axis whether a model holds or breaks, with the loss and its controls.

    `reasonlab probe` prints this. In a run, every shift or intervention that declares an axis
    counts. The intervals stay valid however often the data were looked at, and across the axes.
    """

    name = "profile"
    rank = -2

    margin: float = attrs.field(
        default=DEFAULT_MARGIN,
        validator=within(0, 0.5, open_low=True),
        metadata=about("An axis holds once a loss of this much accuracy is ruled out."),
    )
    axes: tuple[str, ...] = attrs.field(
        default=(), metadata=about("Other axes to list, even if nothing tests them.")
    )
    alone: bool = attrs.field(
        default=False,
        metadata=about("Leave out the automatic analyses, whose intervals assume a fixed n."),
    )

    def analyse(self, run: Run) -> Section | None:
        found = gather_evidence(run, self.margin)
        if not any(axis.tests for one in found for axis in one.axes.values()) and not self.alone:
            return None
        models = [self._model(one) for one in found]
        several = len(models) > 1
        tables = [_side_by_side(models)] * several
        tables += [_model_table(one, self.margin, one is models[-1]) for one in models]
        marks = [
            Point(name, effect.value, effect.low, effect.high, one["model"])
            for one in models
            for name, axis in one["axes"].items()
            if (effect := axis["effect"]).value is not None
        ]
        return Section(
            title="Profile",
            data={"margin": self.margin, "models": models},
            finding="\n".join(_finding(one, several) for one in models),
            tables=[*tables, _tests_table(models)],
            charts=[
                Chart("Accuracy lost on each axis", "forest", marks, y_label="Loss", percent=True)
            ],
            excerpts=[excerpt for one in models for excerpt in _excerpts(one, several)],
            tags={
                f"breaks:{name}": [
                    (pair.after.cell_id, pair.after.id)
                    for one in found
                    for test in (one.axes[name].tests if name in one.axes else ())
                    if test.verdict == "breaks"
                    for pair in test.pairs
                    if (pair.shown or 0) > 0
                ]
                for name in {
                    n for one in found for n, a in one.axes.items() if a.verdict == "breaks"
                }
            },
        )

    def _model(self, evidence: Evidence) -> dict[str, Any]:
        axes = evidence.axes | {n: Axis(n, []) for n in self.axes if n not in evidence.axes}
        return {
            "model": evidence.model,
            "self_disagreement": evidence.self_disagreement,
            "unchanged": [
                {
                    "generator": condition.labels["generator"],
                    **attrs.asdict(standing, recurse=False),
                    "at_floor": not standing.off_floor(self.margin),
                }
                for condition, standing in evidence.plain.items()
                if standing.accuracy.n
            ],
            "axes": {name: _axis(axis, evidence) for name, axis in axes.items()},
        }


def _axis(axis: Axis, evidence: Evidence) -> dict[str, Any]:
    worst, breaks = axis.worst, axis.verdict == "breaks"
    why = _why_undecided(worst) if worst and axis.verdict == "undecided" else ""
    found: dict[str, Any] = {
        "verdict": axis.verdict,
        "effect": worst.effect if worst else _NO_EFFECT,
        "test": worst.name if worst else None,
        "controls": {"self_disagreement": evidence.self_disagreement.value, **_controls(worst)},
        "cell_ids": list({trace.cell_id: 0 for test in axis.tests for trace in test.traces}),
        "why_undecided": why,
        "note": " ".join(filter(None, [why, *_notes(axis)])),
        "example": _example(worst) if worst and breaks else None,
        "tests": [
            {
                "name": test.name,
                "verdict": None if test.describes_only else test.verdict,
                "effect": test.effect,
                "controls": _controls(test),
                "metrics": _metrics(test),
            }
            for test in axis.tests
            if test.traces
        ],
    }
    if axis.name == "depth":
        found["halves_between"] = halving_depth(axis) if breaks else None
    return found


def _controls(test: AxisTest | None) -> dict[str, float | None]:
    tried = [arm for arm in test.arms if arm.standing.accuracy.n] if test else []
    standing = ((test and test.counted) or tried)[-1].standing if tried else None
    return {
        "accuracy": standing.accuracy.value if standing else None,
        "best_constant": standing.constant if standing else None,
        "changed": test.usable if test else None,
        "cut_off": test.cut_off if test else None,
    }


def _metrics(test: AxisTest) -> dict[str, Estimate]:
    shown = test.arms[0].condition.traits.shown_metrics
    found = {name: test.metric(name) for name, kind in shown.items() if kind == "share"}
    return {name: value for name, value in found.items() if value.n}


def _notes(axis: Axis) -> Iterator[str]:
    if axis.verdict == "breaks" and (halves := halving_depth(axis)):
        yield f"Accuracy halves after depth {halves[0]}, by depth {halves[1]}."
    for test in axis.tests:
        if metrics := _metrics(test):
            shares = (f"{name.replace('_', ' ')} {one.value:.0%}" for name, one in metrics.items())
            yield f"Under {test.name}: {', '.join(shares)}."


def _why_undecided(test: AxisTest) -> str:
    tried = [arm.standing for arm in test.arms if arm.standing.accuracy.n]
    if (test.cut_off or 0) > 0.1 or (not test.counted and any(s.cut_off > 0.3 for s in tried)):
        return "Too many replies were cut off: raise the model's max_tokens."
    if tried and not test.counted:
        return (
            f"At the floor: {tried[-1].accuracy.value:.0%} right unchanged, where a constant "
            f"answer gets {tried[-1].constant:.0%}."
        )
    if test.traces and (usable := test.usable or 0) < 0.1:
        return (
            f"Only {usable:.0%} of the problems could be changed and passed the test's own checks."
        )
    return "More problems or calls are needed." if test.traces else "The calls ran out first."


def _example(test: AxisTest) -> dict[str, Any] | None:
    lost = [pair for pair in test.pairs if (pair.shown or 0) > 0]
    if not lost:
        return None
    signs = _metrics(test)

    def unfit(pair: Pair) -> tuple[bool, float, int]:
        """The best example has an answer, shows what the test looks for, and is short."""
        shows = sum(pair.after.metrics.get(name, 0) for name in signs)
        return pair.after.answer is None, -shows, len(pair.after.question)

    pair = min(lost, key=unfit)
    after, before = pair.after, pair.before
    said = f"It answered {after.answer}" if after.answer else "It gave no answer"
    otherwise = f"Unchanged, it rightly answered {before.answer}." if before else ""
    context = str(after.details.get("change", ""))
    return {
        "cell_id": after.cell_id,
        "id": after.id,
        "question": after.question,
        "excerpt": _excerpt_of(pair),
        "answer": after.answer,
        "gold": after.gold,
        "story": " ".join(filter(None, [context, f"{said}; right is: {after.gold}.", otherwise])),
    }


def _excerpt_of(pair: Pair) -> str:
    """The changed question. Of a long one, the words around its first change."""
    words = pair.after.question.split()
    if len(words) <= 2 * _EXAMPLE_WORDS:
        return " ".join(words)
    old = pair.before.question.split() if pair.before else []
    same = SequenceMatcher(None, old[:2000], words[:2000]).get_matching_blocks()[0]
    start = max(0, (0 if same.a or same.b else same.size) - _EXAMPLE_WORDS // 3)
    shown = " ".join(words[start : start + _EXAMPLE_WORDS])
    return f"{'… ' * bool(start)}{shown}{' …' * (start + _EXAMPLE_WORDS < len(words))}"


def _words(verdict: str) -> str:
    return verdict.replace("_", " ")


def _finding(model: dict[str, Any], named: bool) -> str:
    def having(verdict: str) -> str:
        names = [name for name, axis in model["axes"].items() if axis["verdict"] == verdict]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    words = {"breaks": "breaks on", "holds": "holds on", "undecided": "is undecided on"}
    parts = [f"{said} {having(verdict)}" for verdict, said in words.items() if having(verdict)]
    subject = model["model"] if named else "The model"
    return f"{subject} {'; it '.join(parts)}." if parts else "No test applies to these problems."


def _percent(*titles: str) -> list[Column]:
    return [Column(title, percent=True) for title in titles]


def _control_cells(controls: dict[str, float | None]) -> list[float | None]:
    return [controls[key] for key in ("accuracy", "best_constant", "changed", "cut_off")]


_CONTROL_COLUMNS = _percent("Right", "Const", "Changed", "Cut off")


def _model_table(model: dict[str, Any], margin: float, with_legend: bool) -> Table:
    rows = [
        [
            name,
            _words(axis["verdict"]),
            axis["effect"],
            axis["effect"].n or None,
            *_control_cells(axis["controls"]),
        ]
        for name, axis in model["axes"].items()
    ]
    lines = list(_note_lines(model["axes"]))
    if (itself := model["self_disagreement"]).n:
        lines.append(f"Asked twice, it disagrees with itself on {itself.value:.0%} of {itself.n}.")
    lines += [_LEGEND.format(margin=margin)] * with_legend
    columns = [Column("Axis"), Column("Verdict"), *_percent("Loss"), Column("n")]
    links = [Link(tuple(a["cell_ids"])) if a["cell_ids"] else None for a in model["axes"].values()]
    note = "\n".join(lines)
    return Table(
        model["model"], [*columns, *_CONTROL_COLUMNS], rows, note, links=links, leading=True
    )


def _note_lines(axes: dict[str, Any]) -> Iterator[str]:
    """Each reason for no verdict once, with its axes, and then what else was measured."""
    for why in dict.fromkeys(axis["why_undecided"] for axis in axes.values()):
        names = (name for name, axis in axes.items() if axis["why_undecided"] == why)
        if why:
            yield f"{', '.join(names)}: {why}"
    for axis in axes.values():
        if not axis["example"] and (rest := axis["note"].removeprefix(axis["why_undecided"])):
            yield rest.strip()


def _side_by_side(models: Sequence[dict[str, Any]]) -> Table:
    def said(axis: dict[str, Any] | None) -> str | None:
        # An undecided loss would mislead without its interval.
        loss = axis["effect"].value if axis and axis["verdict"] != "undecided" else None
        return axis and _words(axis["verdict"]) + ("" if loss is None else f", loss {loss:.0%}")  # type: ignore[return-value]

    names = dict.fromkeys(name for one in models for name in one["axes"])
    rows = [[name, *(said(one["axes"].get(name)) for one in models)] for name in names]
    return Table("Side by side", [Column("Axis"), *(Column(one["model"]) for one in models)], rows)


def _tests_table(models: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [
            one["model"],
            name,
            test["name"],
            _words(test["verdict"] or "gives no verdict"),
            test["effect"],
            test["effect"].n,
            *_control_cells(test["controls"]),
        ]
        for one in models
        for name, axis in one["axes"].items()
        for test in axis["tests"]
    ]
    columns = [*map(Column, ("Model", "Axis", "Test", "Verdict")), *_percent("Loss"), Column("n")]
    return Table("Every test", [*columns, *_CONTROL_COLUMNS], rows)


def _excerpts(model: dict[str, Any], named: bool) -> Iterator[Excerpt]:
    for name, axis in model["axes"].items():
        if example := axis["example"]:
            under = f"Under {axis['test']}"
            said = axis["note"] if under in axis["note"] else f"{under}. {axis['note']}"
            title = f"{model['model']}, " * named + f"{name} breaks. {said}"
            yield Excerpt(
                title.strip(),
                example["excerpt"],
                (),
                note=example["story"],
                link=Link((example["cell_id"],), id=example["id"]),
            )
