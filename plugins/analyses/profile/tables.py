"""The profile's tables, charts and examples."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from reasonlab.core import Chart, Column, Excerpt, Link, Point, Table
from reasonlab.plugins.analyses.profile import sentences
from reasonlab.plugins.analyses.profile.examples import MAX_CHANGED
from reasonlab.plugins.analyses.profile.sentences import Record

_LEGEND = (
    "Loss: the accuracy lost in the axis's worst test, with an interval of at least 95%. An axis "
    "holds if a loss of {margin:.0%} is ruled out. Before, After: the accuracy on unchanged and on "
    "changed problems. Const: the best constant answer to the unchanged ones. Reach: the share of "
    "problems that the test could use."
)
_CONTROLS = {
    "accuracy": "Before",
    "changed_accuracy": "After",
    "best_constant": "Const",
    "changed": "Reach",
    "cut_off": "Cut off",
}
_CHANGE_KEYS = ("change", "before", "after", "gold")
_WIDTH = 70
_FEW_CHANGES = 40
_MEASURES = [
    Column("Loss", percent=True),
    Column("n"),
    *(Column(title, percent=True) for title in _CONTROLS.values()),
]


def tables(models: Sequence[Record], margin: float, own_questions: bool) -> list[Table]:
    result = [_side_by_side(models)] if len(models) > 1 else []
    result += [_model_table(model, margin, model is models[-1]) for model in models]
    if any(model["families"] for model in models):
        result.append(_horizons_table(models))
    if any(axis["changed"] for model in models for axis in model["axes"].values()):
        result += _changed_tables(models, own_questions)
    return [*result, _tests_table(models)]


def _verdict(record: Record) -> str:
    return str(record["verdict"] or "gives no verdict").replace("_", " ")


def _applies(axis: Record) -> bool:
    return bool(axis["verdict"] != "not_applicable")


def _measures(record: Record) -> list[object]:
    effect = record["effect"]
    return [effect, effect.n or None, *(record["controls"][key] for key in _CONTROLS)]


def _link(name: str, axis: Record) -> Link | None:
    """A break links to the traces behind it, and any other axis to all of its own."""
    tag = f"breaks:{name}" if axis["verdict"] == "breaks" else ""
    return Link(tuple(axis["cell_ids"]), tag=tag) if axis["cell_ids"] else None


def _model_table(model: Record, margin: float, with_legend: bool) -> Table:
    axes = {name: axis for name, axis in model["axes"].items() if _applies(axis)}
    notes = [*sentences.model_notes(model)]
    if untested := [name for name in model["axes"] if name not in axes]:
        notes.insert(0, f"Not tested: {', '.join(untested)}.")
    legend = [_LEGEND.format(margin=margin)] if with_legend else []
    return Table(
        model["model"],
        [Column("Axis"), Column("Verdict"), *_MEASURES],
        [[name, _verdict(axis), *_measures(axis)] for name, axis in axes.items()],
        "\n".join([*notes, *legend]),
        links=[_link(name, axis) for name, axis in axes.items()],
        leading=True,
    )


def _side_by_side(models: Sequence[Record]) -> Table:
    def cell(axis: Record | None) -> str | None:
        if axis is None:
            return None
        # Without its interval, the loss on an undecided axis would mislead.
        decided = axis["verdict"] in ("holds", "breaks")
        return (
            f"{_verdict(axis)}, {100 * axis['effect'].value:.0f} points"
            if decided
            else _verdict(axis)
        )

    names = dict.fromkeys(
        name for model in models for name, axis in model["axes"].items() if _applies(axis)
    )
    rows = [[name, *(cell(model["axes"].get(name)) for model in models)] for name in names]
    if any(model["families"] for model in models):
        rows.insert(0, ["horizon", *(sentences.horizon_text(m["horizon"]) for m in models)])
    columns = [Column("Axis"), *(Column(model["model"]) for model in models)]
    return Table("Side by side", columns, rows)


def _horizons_table(models: Sequence[Record]) -> Table:
    entries = [(model, name) for model in models for name in model["families"]]
    rows = [
        [
            model["model"],
            name,
            sentences.horizon_text(model["horizons"][name]),
            model["horizons"][name].n,
            model["families"][name]["tested_at"],
        ]
        for model, name in entries
    ]
    return Table(
        "Horizons",
        [*map(Column, ("Model", "Family", "Horizon in steps", "n", "Tested at"))],
        rows,
        links=[Link(tuple(model["families"][name]["cell_ids"])) for model, name in entries],
        leading=True,
    )


def _changed_tables(models: Sequence[Record], own_questions: bool) -> list[Table]:
    """List the changed answers. They lead if they are few, or are all that an axis can show."""
    entries = [
        (model, axis, change)
        for model in models
        for axis in model["axes"].values()
        for change in axis["changed"]
    ]
    entries.sort(key=lambda entry: entry[1]["verdict"] == "breaks")
    undecided = [entry for entry in entries if entry[1]["verdict"] == "undecided"]
    few = len(entries) <= _FEW_CHANGES
    if few or len(undecided) in (0, len(entries)):
        leading = own_questions and (few or bool(undecided))
        return [_changed_table("Changed answers", entries, leading)]
    decided = [entry for entry in entries if entry[1]["verdict"] != "undecided"]
    return [
        _changed_table("Changed answers with no verdict", undecided, own_questions),
        _changed_table("Changed answers with a verdict", decided, False),
    ]


def _changed_table(
    title: str, entries: Sequence[tuple[Record, Record, Record]], leading: bool
) -> Table:
    rows = [
        [
            model["model"],
            change["test"],
            change["source_id"],
            *(shorten(change[key] or "-", _WIDTH, placeholder="…") for key in _CHANGE_KEYS),
        ]
        for model, _, change in entries
    ]
    note = "`reasonlab show DIR --only changed` prints them whole."
    if any(len(axis["changed"]) == MAX_CHANGED for _, axis, _ in entries):
        note = f"At most {MAX_CHANGED} of each axis are listed. {note}"
    return Table(
        title,
        [*map(Column, ("Model", "Test", "Id", "Change", "Old answer", "New answer", "Gold"))],
        rows,
        note,
        links=[Link((change["cell_id"],), id=change["id"]) for *_, change in entries],
        leading=leading,
    )


def _tests_table(models: Sequence[Record]) -> Table:
    rows = [
        [model["model"], name, test["name"], _verdict(test), test["cause"], *_measures(test)]
        for model in models
        for name, axis in model["axes"].items()
        for test in axis["tests"]
    ]
    columns = map(Column, ("Model", "Axis", "Test", "Verdict", "Cause"))
    return Table("Every test", [*columns, *_MEASURES], rows)


def charts(models: Sequence[Record]) -> list[Chart]:
    return [_depth_chart(models), _loss_chart(models)]


def _depth_chart(models: Sequence[Record]) -> Chart:
    points, fits = [], []
    for model in models:
        for name, family in model["families"].items():
            series = f"{model['model']}, {name}" if len(models) > 1 else name
            for level in family["accuracy"]:
                accuracy = level["accuracy"]
                points.append(
                    Point(level["depth"], accuracy.value, accuracy.low, accuracy.high, series)
                )
            fits += [Point(depth, accuracy, series=series) for depth, accuracy in family["fit"]]
    return Chart(
        "Accuracy against depth",
        "line",
        points,
        x_label="Steps that the answer needs",
        y_label="Accuracy",
        percent=True,
        log_x=True,
        fits=fits,
    )


def _loss_chart(models: Sequence[Record]) -> Chart:
    points = [
        Point(label, loss.value, loss.low, loss.high, model["model"])
        for model in models
        for name, axis in model["axes"].items()
        for label, loss in ((name, axis["effect"]), (f"{name}: placebo", axis["placebo"]))
        if loss and loss.value is not None
    ]
    return Chart("Accuracy lost on each axis", "forest", points, y_label="Loss", percent=True)


def excerpts(models: Sequence[Record]) -> list[Excerpt]:
    return [excerpt for model in models for excerpt in _excerpts(model, len(models) > 1)]


def _excerpts(model: Record, named: bool) -> Iterator[Excerpt]:
    for name, axis in model["axes"].items():
        if example := axis["example"]:
            subject = f"{model['model']}, {name}" if named else name
            yield Excerpt(
                f"{subject} breaks. {' '.join(sentences.break_sentences(axis))}",
                example["excerpt"],
                (),
                note=example["story"],
                link=Link((example["cell_id"],), id=example["id"]),
            )
