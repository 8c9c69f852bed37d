"""Whether each trained model learned its task, and whether it was tested on what it had seen."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import (
    CellRecord,
    Chart,
    Column,
    Point,
    Run,
    Section,
    Table,
    about,
    counted,
    varying_axes,
    wilson,
    within,
)

_MAX_NAMED = 3


@attrs.frozen
class Training:
    """Each trained model's loss, accuracy in distribution, and overlap with the test problems."""

    name = "training"
    automatic = True
    rank = 90
    learned: float = attrs.field(
        default=0.99,
        validator=within(0, 1),
        metadata=about("Flag a model whose accuracy in distribution is below this."),
    )

    def analyse(self, run: Run) -> Section | None:
        by_model: dict[str, list[CellRecord]] = {}
        for cell in run.cells:
            if cell.training:
                by_model.setdefault(cell.training[-1]["checkpoint"], []).append(cell)
        if not by_model:
            return None
        model_labels = [
            {**cells[0].labels, "shift": "", "intervention": ""} for cells in by_model.values()
        ]
        axes = varying_axes(model_labels) or ["train"]
        models = [
            self._model(run, cells, " · ".join(labels[axis] for axis in axes))
            for cells, labels in zip(by_model.values(), model_labels, strict=True)
        ]
        columns = [
            *map(Column, ("Model", "Weights", "Steps", "Seconds")),
            Column("In distribution", percent=True),
            Column("Test problems seen", percent=True),
        ]
        keys = ("label", "parameters", "steps", "seconds", "in_distribution", "overlap")
        curves = [
            Point(step, loss, series=model["label"])
            for model, cells in zip(models, by_model.values(), strict=True)
            for step, loss in cells[0].training[-1].get("loss", ())
            if loss > 0
        ]
        learned = sum(model["learned"] is True for model in models)
        target = f"{self.learned:.0%} in distribution"
        if all(model["learned"] is None for model in models):
            finding = f"The run trained {counted(len(models), 'model')}."
        elif len(models) == 1:
            finding = f"The trained model {'reached' if learned else 'did not reach'} {target}."
        else:
            finding = f"{learned} of {len(models)} trained models reached {target}."
        return Section(
            title="Training",
            data={"models": models},
            finding=finding,
            warnings=list(self._warnings(models)),
            tables=[Table("Trained models", columns, [[m[key] for key in keys] for m in models])],
            charts=[Chart("Loss", "line", curves, "step", "loss", log_y=True)] if curves else [],
            brief=True,
        )

    def _model(self, run: Run, cells: Sequence[CellRecord], label: str) -> dict[str, Any]:
        record = cells[0].training[-1]
        in_distribution = [
            run.scores(cell.cell_id).metrics for cell in cells if _in_distribution(cell)
        ]
        tested = [
            metrics.get("exact_match", metrics["accuracy"])
            for metrics in in_distribution
            if metrics["accuracy"].n
        ]
        # Take the best cell: some use a high temperature, or a prompt unlike those of training.
        accuracy = max(tested, key=lambda score: score.value or 0, default=None)
        if accuracy is None and record.get("checked"):
            accuracy = wilson(record["accuracy"] * record["checked"], record["checked"])
        seen = [
            value
            for cell in cells
            for value in run.scores(cell.cell_id).column("seen_in_training")
            if not math.isnan(value)
        ]
        # Where a model is also tested untrained, the result is the change, however small.
        is_tuned = any(
            not other.training and other.cell["model"] == cells[0].cell["model"]
            for other in run.cells
        )
        expects_mastery = not (is_tuned or record.get("weak_by_design") or _is_limited(cells[0]))
        return {
            "label": label,
            "cell_ids": [cell.cell_id for cell in cells],
            **{key: record.get(key) for key in ("checkpoint", "parameters", "steps", "examples")},
            "seconds": round(record["seconds"]),
            "in_distribution": accuracy,
            "learned": None
            if accuracy is None or not expects_mastery
            else (accuracy.value or 0) >= self.learned,
            "overlap": wilson(sum(seen), len(seen)),
        }

    def _warnings(self, models: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        if weak := [model for model in models if model["learned"] is False]:
            yield (
                f"{counted(len(weak), 'model')} did not reach {self.learned:.0%} in distribution, "
                "so the shifted scores say nothing about shift: "
                f"{_list_models(weak, 'in_distribution')}. Train for longer, or use a larger model."
            )
        if leaky := [model for model in models if model["overlap"].value]:
            yield f"Some test problems also occurred in training: {_list_models(leaky, 'overlap')}."


def _list_models(models: Sequence[Mapping[str, Any]], key: str) -> str:
    named = [f"{model['label']} ({model[key].value:.1%})" for model in models[:_MAX_NAMED]]
    return ", ".join(named) + (" and others" if len(models) > _MAX_NAMED else "")


def _is_limited(cell: CellRecord) -> bool:
    """Return whether the last of several stages had a limit on its examples.

    How much such a stage teaches is the experiment's result, so low accuracy is not a fault.
    """
    stages = cell.cell["train"]["options"]["stages"]
    return len(stages) > 1 and any(source["limit"] for source in stages[-1]["mix"])


def _in_distribution(cell: CellRecord) -> bool:
    """Return whether a cell tests exactly the task and the reply format of its last stage."""
    stage = cell.cell["train"]["options"]["stages"][-1]
    (source, *others), shift = stage["mix"], cell.cell["shift"]
    stack = [] if shift["name"] == "none" else shift["options"].get("stack", [shift])
    same = source["generator"] == cell.cell["generator"] and source["shift"]["stack"] == stack
    supervision = "answer" if not cell.reasoning else "trace"
    return bool(same and not others and stage["supervision"] == supervision)
