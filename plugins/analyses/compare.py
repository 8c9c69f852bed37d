"""One run against another, problem by problem."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

import attrs

from reasonlab.core import (
    CellRecord,
    Chart,
    Column,
    InputError,
    Link,
    Run,
    Section,
    Table,
    about,
    counted,
)
from reasonlab.plugins.toolkit.stats import ALPHA, Condition, conditions, holm, paired, point

_AXES = ("model", "train", "intervention", "generator", "shift")
_FLIP_KEYS = ("id", "condition", "became", "a", "b", "gold")


@attrs.frozen
class Compare:
    """Paired differences from another run, and the problems that flipped. See `reasonlab compare`.

    Conditions are matched on as many axes as the two runs share, and problems by their questions.
    """

    name = "compare"
    rank = 4

    against: Path = attrs.field(metadata=about("The run directory to take as the baseline."))

    def analyse(self, run: Run) -> Section:
        other = Run(self.against)
        metrics = [
            "accuracy",
            *(f"{label}.score" for label in run.scorers if label in other.scorers),
        ]
        rows: list[dict[str, Any]] = []
        flips: list[dict[str, Any]] = []
        coverage: list[dict[str, Any]] = []
        baselines = conditions(other)
        pairs = list(_matched(baselines, conditions(run)))
        for before, after in pairs:
            first, second = _problems(before, metrics), _problems(after, metrics)
            shared = [key for key in first if key in second]
            for metric_index, metric in enumerate(metrics):
                both = {
                    key: (a, b)
                    for key in shared
                    if (a := first[key].mean(metric_index)) is not None
                    and (b := second[key].mean(metric_index)) is not None
                }
                coverage += _coverage(before, after, first, second, metric, metric_index)
                if not both:
                    continue
                contrast = paired(*zip(*both.values(), strict=True))
                rows.append(
                    {
                        "a": before.label,
                        "b": after.label,
                        "metric": metric,
                        **attrs.asdict(contrast, recurse=False),
                    }
                )
                if metric == "accuracy":
                    flips += [
                        {
                            "condition": after.label,
                            "id": second[key].id,
                            "became": "right" if b > a else "wrong",
                            "a": first[key].answer,
                            "b": second[key].answer,
                            "gold": second[key].gold,
                            "cell_id": second[key].cell_id,
                        }
                        for key, (a, b) in both.items()
                        if (a > 0.5) != (b > 0.5)
                    ]
        if not rows:
            raise InputError(
                f"{other.path} and {run.path} share no scored problem. Run both with the same "
                "generator, shifts and seeds."
            )
        for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True):
            row["p_holm"] = p
        for entry, p in zip(coverage, holm([entry["worst_p"] for entry in coverage]), strict=True):
            entry["worst_p"] = p
        matched = {before for before, _ in pairs}
        unmatched = [condition.label for condition in baselines if condition not in matched]
        return _section(rows, flips, coverage, unmatched, _names(other.path, run.path))


@attrs.frozen
class _Problem:
    cell_id: str
    id: str
    answer: str | None
    gold: str | None
    repeats: list[list[float]] = attrs.field(factory=list)

    def mean(self, metric_index: int) -> float | None:
        known = [
            values[metric_index] for values in self.repeats if not math.isnan(values[metric_index])
        ]
        return fmean(known) if known else None


def _problems(condition: Condition, metrics: Sequence[str]) -> dict[int, _Problem]:
    problems: dict[int, _Problem] = {}
    for cell in condition.cells:
        columns = map(condition.run.scores(cell.cell_id).column, metrics)
        for trace, *values in zip(condition.run.traces(cell.cell_id), *columns, strict=True):
            problem = _Problem(trace.cell_id, trace.id, trace.answer, trace.gold)
            problems.setdefault(hash(trace.question), problem).repeats.append(values)
    return problems


def _coverage(
    before: Condition,
    after: Condition,
    first: dict[int, _Problem],
    second: dict[int, _Problem],
    metric: str,
    metric_index: int,
) -> Iterator[dict[str, Any]]:
    """Yield how many problems were compared, unless neither run has the metric.

    `worst_p` tests for a drop, supposing that each unknown score was 1 before and is 0 now.
    """
    scores = [
        [side[key].mean(metric_index) if key in side else None for side in (first, second)]
        for key in first | second
    ]
    if all(pair == [None, None] for pair in scores):
        return
    skipped = min(sum(_shortfall(cell) for cell in side.cells) for side in (before, after))
    worst = paired(
        [1 if a is None else a for a, _ in scores], [0 if b is None else b for _, b in scores]
    )
    yield {
        "a": before.label,
        "b": after.label,
        "metric": metric,
        "compared": sum(None not in pair for pair in scores),
        "unmatched": len(first.keys() ^ second.keys()),
        "skipped": skipped,
        "problems": len(scores),
        "worst_p": worst.p if (worst.difference.value or 0) < 0 else 1.0,
    }


def _shortfall(cell: CellRecord) -> int:
    """Return how many skipped problems were not replaced by others."""
    return max(0, (cell.asked or cell.planned) - (cell.planned - cell.skipped))


def _matched(
    first: Sequence[Condition], second: Sequence[Condition]
) -> Iterator[tuple[Condition, Condition]]:
    for count in range(len(_AXES) + 1):
        for ignored_axes in combinations(_AXES, count):
            if pairs := [
                (a, b)
                for a in first
                for b in second
                if a.key(*ignored_axes) == b.key(*ignored_axes)
            ]:
                yield from pairs
                return


def _names(first: Path, second: Path) -> tuple[str, str]:
    """Return the ends of two paths, as much of them as tells them apart."""
    a, b = first.resolve().parts, second.resolve().parts
    count = next((n for n in range(1, len(a) + 1) if a[-n:] != b[-n:]), 1)
    return "/".join(a[-count:]), "/".join(b[-count:])


def _headline(rows: list[dict[str, Any]]) -> str:
    """Return a sentence that gives the most significant difference, in percentage points."""
    row = min(rows, key=itemgetter("p_holm"))
    change = row["difference"]
    interval = "" if change.low is None else f" [{100 * change.low:+.1f}, {100 * change.high:+.1f}]"
    size = f"{100 * change.value:+.1f} points{interval}"
    if row["p_holm"] >= ALPHA:
        return f"No difference is significant: {row['metric']} changes by {size}."
    where = f" in {row['b']}" if len({other["b"] for other in rows}) > 1 else ""
    return (
        f"{row['metric'].capitalize()} {'rises' if change.value > 0 else 'drops'}{where}: {size}."
    )


def _section(
    rows: list[dict[str, Any]],
    flips: list[dict[str, Any]],
    coverage: list[dict[str, Any]],
    unmatched: list[str],
    run_names: tuple[str, str],
) -> Section:
    def name(row: dict[str, Any]) -> str:
        return str(row["b"] if row["a"] == row["b"] else f"{row['a']} → {row['b']}")

    titles = ("Condition", "Measure", "n", "A", "B", "B - A", "p")
    body = [
        [
            name(row),
            row["metric"],
            row["difference"].n,
            row["before"],
            row["after"],
            row["difference"],
            row["p_holm"],
        ]
        for row in rows
    ]
    tables = [
        Table(
            "Paired differences",
            list(map(Column, titles)),
            body,
            "p is corrected by Holm's method.",
        )
    ]
    if flips:
        columns = list(map(Column, ("Problem", "Condition", "Became", "A said", "B said", "Gold")))
        shown = [
            ["(no answer)" if flip[key] is None else str(flip[key])[:60] for key in _FLIP_KEYS]
            for flip in flips
        ]
        links = [Link((flip["cell_id"],), id=flip["id"]) for flip in flips]
        tables.append(Table("Problems that flipped", columns, shown, links=links, leading=True))
    gained = sum(flip["became"] == "right" for flip in flips)
    marks = [mark for row in rows for mark in point(name(row), row["difference"], row["metric"])]
    finding = (
        f"From {run_names[0]} (A) to {run_names[1]} (B): {_headline(rows)} "
        f"{counted(gained, 'problem')} became right, and {len(flips) - gained:,} wrong."
    )
    return Section(
        title="Comparison",
        data={
            "differences": rows,
            "flipped": flips,
            "coverage": coverage,
            "unmatched_conditions": unmatched,
        },
        finding=finding,
        headlines=[finding],
        charts_first=True,
        tags={
            f"became {became}": [(f["cell_id"], f["id"]) for f in flips if f["became"] == became]
            for became in ("right", "wrong")
        },
        warnings=[
            f"Only {entry['compared']:,} of the {entry['problems']:,} problems in {name(entry)!r} "
            "are graded in both runs, and the others are not compared."
            for entry in coverage
            if entry["metric"] == "accuracy" and entry["compared"] < entry["problems"]
        ],
        tables=tables,
        charts=[Chart("Change from A to B", "forest", marks, y_label="B - A", percent=True)],
    )
