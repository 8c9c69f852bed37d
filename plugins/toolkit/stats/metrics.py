"""Choosing the metric that summarises a run, and presenting it."""

from collections.abc import Callable, Sequence

from reasonlab.core import Column, Estimate, Link, Point
from reasonlab.plugins.toolkit.stats.conditions import Condition

MAIN_COLUMNS = {
    "accuracy": Column("Accuracy", percent=True),
    "exact_match": Column("Exact match", percent=True),
    "f1": Column("F1"),
    "edit_distance": Column("Edit distance"),
    "bleu": Column("BLEU"),
}


def headline_metric(found: Sequence[Condition]) -> str:
    """Return "exact_match" if the task has gold chains, else "accuracy".

    The whole chain is preferred, since an answer alone can be right by luck.
    """
    chains = all("edit_distance" in c.metric_names for c in found if c.pooled("accuracy").n)
    return "exact_match" if chains and any(c.pooled("accuracy").n for c in found) else "accuracy"


def graded_scores(found: Sequence[Condition]) -> dict[str, Callable[[Condition], Estimate]]:
    """Return readers of scores from 0 to 1: the headline metric, and any with partial credit."""
    headline = headline_metric(found)

    scores = {metric_column(headline).title.lower(): lambda c: c.pooled(headline)}
    if headline == "exact_match":
        scores["edit similarity"] = lambda c: c.pooled("edit_distance").complement()
    return scores


def metric_column(name: str) -> Column:
    title = name.replace("_", " ").capitalize().replace("bleu", "BLEU")
    return MAIN_COLUMNS.get(name, Column(title, percent=name.endswith("exact_match")))


def point(
    x: float | str, value: Estimate, series: str = "", link: Link | None = None
) -> list[Point]:
    """Return a list with the chart point for an estimate, which is empty if it has no value."""
    if value.value is None:
        return []
    return [Point(x, value.value, value.low, value.high, series, link=link)]
