"""Variants that a file brings. They share a cell with their originals, and are told apart here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from reasonlab.core import CellRecord, ShiftTraits, Trace, Traits
from reasonlab.plugins.toolkit.stats import Condition

# The generator `file` numbers an id that it has seen before.
_REPEAT_NUMBER = re.compile(r"#\d+$")


@attrs.frozen(eq=False)
class Part(Condition):
    """Some of a condition's traces, which stand for a condition of their own.

    `sources` has the id of each, with that of its original if it is a variant.
    """

    sources: Mapping[str, str | None]

    @property
    def traits(self) -> Traits:
        return self.cells[0].traits or Traits()


def parts_of(condition: Condition, traces: Sequence[Trace]) -> Iterator[Condition]:
    """Split a condition into its originals and each sort of variant, or yield it unchanged.

    Recorded replies are also split by their column `model`.
    """
    if condition.shifts or not any(_variant(trace) for trace in traces):
        yield condition
        return
    by_model: dict[str, list[Trace]] = {}
    for trace in traces:
        named = None if condition.traits.asks_model else trace.factors.get("model")
        by_model.setdefault(condition.labels["model"] if named is None else str(named), []).append(
            trace
        )
    for model, own in by_model.items():
        yield from _split(condition, model, own)


def _split(condition: Condition, model: str, traces: Sequence[Trace]) -> Iterator[Part]:
    ids = {trace.id: trace.id for trace in traces}
    for trace in sorted(traces, key=lambda trace: (len(trace.id), trace.id)):
        ids.setdefault(_REPEAT_NUMBER.sub("", trace.id), trace.id)
    originals: dict[str, str | None] = {}
    variants: dict[tuple[str, str | None], dict[str, str | None]] = {}
    for trace in traces:
        if (variant := _variant(trace)) and variant["of"] in ids:
            sort = variant["shift"], variant["axis"]
            variants.setdefault(sort, {})[trace.id] = ids[variant["of"]]
        else:
            originals[trace.id] = None
    cell = _with_axis(condition.cells[0], "model", model)
    cell = attrs.evolve(cell, planned=len(originals), skipped=0, traits=condition.traits)
    yield _part(condition, cell, originals)
    installed = condition.run.spec.get("variant_shifts", {})
    for (name, axis), sources in variants.items():
        declared = ShiftTraits(**installed.get(name, {}))
        shift = attrs.evolve(declared, axis=axis or declared.axis)
        varied = attrs.evolve(
            _with_axis(cell, "shift", name),
            skipped=max(0, len(originals) - len({*sources.values()})),
            traits=attrs.evolve(condition.traits, shifts=(shift,)),
        )
        yield _part(condition, varied, sources)


def _part(whole: Condition, first: CellRecord, sources: Mapping[str, str | None]) -> Part:
    return Part(whole.run, [first, *whole.cells[1:]], whole.label, sources)


def _with_axis(cell: CellRecord, axis: str, name: str) -> CellRecord:
    if cell.labels[axis] == name:
        return cell
    settings = {**cell.cell, axis: {"name": f"{axis} {name}", "options": {}}}
    return attrs.evolve(cell, cell=settings, labels={**cell.labels, axis: name})


def _variant(trace: Trace) -> Mapping[str, Any] | None:
    variant = trace.factors.get("variant")
    return variant if isinstance(variant, Mapping) and "of" in variant else None
