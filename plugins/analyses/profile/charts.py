"""The profile's charts: accuracy against depth, the loss on each axis, and their trends."""

from collections.abc import Iterator, Sequence

from reasonlab.core import Chart, Estimate, Guide, Point
from reasonlab.plugins.analyses.profile.sentences import Record, steps
from reasonlab.plugins.toolkit.stats import point
from reasonlab.plugins.toolkit.text import trend_labels


def charts(models: Sequence[Record], margin: float) -> list[Chart]:
    return [_depth_chart(models), _loss_chart(models, margin), *_trends(models)]


def _depth_chart(models: Sequence[Record]) -> Chart:
    points, fits = [], []
    for model in models:
        for name, family in model["families"].items():
            series, group = (model["model"], name) if len(models) > 1 else (name, "")
            for level in family["accuracy"]:
                points.append(_point(level["depth"], level["accuracy"], series, group))
            if len(models) == 1:
                fits += [Point(x, y, series=series) for x, y in family["fit"]]
        if len(models) > 1:
            fits += [Point(x, y, series=model["model"]) for x, y in model["fit"]]
    return Chart(
        "Accuracy against depth",
        "line",
        points,
        x_label="Steps that the answer needs",
        y_label="Accuracy",
        percent=True,
        log_x=True,
        fits=fits,
        guides=[_horizon_guide(model) for model in models if model["horizon"].low is not None],
        note="The curves are fitted. A band is the 95% interval of a model's horizon, which is the "
        "mean over its families of problems.",
    )


def _point(x: float | str, value: Estimate, series: str, group: str) -> Point:
    return Point(x, value.value or 0, value.low, value.high, series, group=group)


def _horizon_guide(model: Record) -> Guide:
    horizon = model["horizon"]
    if horizon.value is None:
        return Guide(horizon.low, f"horizon ≥ {steps(horizon.low)}", series=model["model"])
    label = f"horizon {steps(horizon.value)}"
    return Guide(horizon.value, label, horizon.low, horizon.high, model["model"])


def _loss_chart(models: Sequence[Record], margin: float) -> Chart:
    points = [
        _point(name, loss, model["model"], group)
        for model in models
        for name, axis in model["axes"].items()
        if axis["effect"].value is not None
        for group, loss in (("changed", axis["effect"]), ("control", _control(axis)))
        if loss
    ]
    return Chart(
        "Accuracy lost on each axis",
        "forest",
        points,
        y_label="Loss",
        percent=True,
        guides=[Guide(margin, "margin")],
        note="The control is a remark with no lure where one was asked. Otherwise it is the "
        "unchanged problems, with the uncertainty of their accuracy.",
    )


def _control(axis: Record) -> Estimate | None:
    if (placebo := axis["placebo"]) and placebo.n:
        return Estimate(placebo.value, placebo.low, placebo.high, placebo.n)
    if plain := axis["unchanged"]:
        return Estimate(0.0, plain.value - plain.high, plain.value - plain.low, plain.n)
    return None


def _trends(models: Sequence[Record]) -> Iterator[Chart]:
    if not (labels := trend_labels([model["model"] for model in models])):
        return
    x_label = "Model, in the order given"
    horizons = [mark for m in models for mark in point(labels[m["model"]], m["horizon"])]
    yield Chart(
        "Horizon by model",
        "line",
        horizons,
        x_label,
        "Horizon in steps",
        log_y=True,
        note="" if len(horizons) == len(models) else "A horizon that was not reached is left out.",
    )
    losses = [
        mark
        for model in models
        for name, axis in model["axes"].items()
        for mark in point(labels[model["model"]], axis["effect"], name)
    ]
    yield Chart("Loss by model", "line", losses, x_label, "Loss", percent=True)
