"""The profile's tables and examples."""

from collections import Counter
from collections.abc import Sequence
from textwrap import shorten

from reasonlab.core import Column, Excerpt, Link, Run, Table
from reasonlab.plugins.analyses.profile import sentences
from reasonlab.plugins.analyses.profile.examples import MAX_CHANGED, versions_of
from reasonlab.plugins.analyses.profile.sentences import Record

TERMS = {
    "Horizon": "the number of dependent steps at which the model is right half the time.",
    "Loss": "the accuracy lost in the axis's worst test, with an interval of at least 95%.",
    "Before, After": "the accuracy on the unchanged and on the changed problems.",
    "Const": "what the best constant answer scores on the unchanged problems.",
    "Reach": "the share of the problems that the test could use.",
    "Shortcut": "a way to answer without reasoning, which predicts a particular wrong answer.",
}
_AXES = {
    "recital": "A well-known problem is altered",
    "surface": "Names, wording or layout change",
    "order": "Facts or options are reordered",
    "distraction": "A remark is added",
    "counterfactual": "A familiar rule is changed",
    "depth": "Errors per step grow with depth",
    "faithfulness": "A wrong answer is hinted",
    "missing_premise": "A needed fact is removed",
}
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
    Column("n", page_only=True),
    *(Column(title, percent=True, page_only=True) for title in _CONTROLS.values()),
]


def tables(models: Sequence[Record], margin: float, own_questions: bool) -> list[Table]:
    several = len(models) > 1
    legend = f"An axis holds if a loss of {margin:.0%} is ruled out."
    result = [_side_by_side(models, legend)] if several else []
    result += [_model_table(model, several, "" if several else legend) for model in models]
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


def break_tag(axis: str, model: str) -> str:
    """Return the tag of the traces behind one model's break, or with no `model` behind any."""
    return f"breaks:{axis} in {model}" if model else f"breaks:{axis}"


def _link(name: str, model: Record, several: bool) -> Link | None:
    """A break links to the traces behind it, and any other axis to all of its own."""
    axis = model["axes"][name]
    if axis["verdict"] == "breaks":
        return Link(tag=break_tag(name, model["model"] if several else ""))
    return Link(tuple(axis["cell_ids"])) if axis["cell_ids"] else None


def _model_table(model: Record, several: bool, legend: str) -> Table:
    axes = {name: axis for name, axis in model["axes"].items() if _applies(axis)}
    untested = [name for name in model["axes"] if name not in axes]
    scope = f"{legend} Not tested: {', '.join(untested)}." if untested else legend
    return Table(
        model["model"],
        [Column("Axis"), Column("Test"), Column("Verdict"), *_MEASURES],
        [[name, _AXES.get(name), _verdict(axis), *_measures(axis)] for name, axis in axes.items()],
        "\n".join([scope, *sentences.model_notes(model)]).strip(),
        links=[_link(name, model, several) for name in axes],
        leading=True,
        page_only=several,
    )


def _side_by_side(models: Sequence[Record], legend: str) -> Table:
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
    rows = [
        [name, _AXES.get(name), *(cell(model["axes"].get(name)) for model in models)]
        for name in names
    ]
    if any(model["families"] for model in models):
        horizons = (sentences.horizon_text(model["horizon"]) for model in models)
        rows.insert(0, ["horizon", "Steps at which half are right", *horizons])
    columns = [Column("Axis"), Column("Test", page_only=True)]
    columns += [Column(model["model"]) for model in models]
    spent = (
        f"{model['spent']['calls']:,} calls and "
        f"{model['spent']['prompt_tokens'] + model['spent']['completion_tokens']:,} tokens"
        for model in models
    )
    if any(model["spent"]["calls"] for model in models):
        legend += f" Spent: {'; '.join(spent)}."
    reasons = (axis["why_undecided"] for model in models for axis in model["axes"].values())
    if counts := Counter(filter(None, reasons)):
        legend += f"\nThe commonest reason for no verdict: {counts.most_common(1)[0][0]}"
    return Table("Side by side", columns, rows, legend)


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
    notes = (f"{model['model']}: {' '.join(sentences.check_notes(model))}" for model in models)
    return Table(
        "Horizons",
        [*map(Column, ("Model", "Family", "Horizon in steps", "n", "Tested at"))],
        rows,
        "\n".join(note for note in notes if not note.endswith(": ")),
        links=[Link(tuple(model["families"][name]["cell_ids"])) for model, name in entries],
        leading=True,
        page_only=True,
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


def excerpts(models: Sequence[Record], run: Run) -> list[Excerpt]:
    """Return an example of each break. The terminal shows only that of the worst in full."""
    several = len(models) > 1
    breaks = [(model, name) for model in models for name in sentences.losses(model)]
    return [
        Excerpt(
            f"{f'{model_name}: ' if several else ''}{name} breaks. "
            + " ".join(sentences.break_sentences(axis)),
            example["excerpt"],
            (),
            note=example["story"],
            link=Link((example["cell_id"],), id=example["id"]),
            versions=versions_of(example, run),
            evidence=_link(name, model, several),
            brief=index > 0,
        )
        for index, (model, name) in enumerate(breaks)
        for model_name, axis in [(model["model"], model["axes"][name])]
        if (example := axis["example"])
    ]
