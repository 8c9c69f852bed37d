"""Rows that are variants of other rows, and the ids that link them."""

import logging
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from reasonlab.core import counted
from reasonlab.plugins.toolkit.data import Row

log = logging.getLogger("reasonlab")

_UNNAMED_SHIFT = "variant"
_REPEAT_NUMBER = re.compile(r"#\d+$")
_WHOLE_FLOAT = re.compile(r"\d+\.0")


def source_id_of(row: Row) -> str | None:
    """Return the id of the row's original, or None if the row is not a variant."""
    if "source_id" not in row.fields:
        return None
    source_id = row.text("source_id")
    own_id = "" if row.get("id") is None else row.text("id")
    # pandas writes the integers of a column that has empty cells as floats.
    if _WHOLE_FLOAT.fullmatch(source_id) and "." not in own_id:
        source_id = source_id.removesuffix(".0")
    return None if source_id in (own_id, _REPEAT_NUMBER.sub("", own_id)) else source_id


def variant_of(row: Row) -> dict[str, Any] | None:
    """Return the factor `variant` of a row that names an original and a shift or an axis."""
    if (source_id := source_id_of(row)) is None:
        return None
    shift, axis = (row.text(name) if name in row.fields else None for name in ("shift", "axis"))
    if not (shift or axis):
        return None
    if axis:
        # People type "Missing premise" for missing_premise.
        axis = re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", axis).lower().rstrip("."))
    return {"of": source_id, "shift": shift or _UNNAMED_SHIFT, "axis": axis}


class RowIndex:
    """Gives each row of a file a unique id, and then checks that variants name rows that exist."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._uses = Counter[str]()
        self._count = 0
        self._ids_by_model: dict[str, set[str]] = defaultdict(set)
        self._sources: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        """The source ids of the variants, by their (shift, axis)."""
        self._unnamed: dict[str, str] = {}
        """For each source id, the location of the first variant that has no shift or axis."""

    def add(self, row: Row, variant: dict[str, Any] | None) -> str:
        """Return the row's id, which is numbered as in ID#2 if it is taken."""
        has_id = row.get("id") is not None
        name = own_id = row.text("id") if has_id else str(self._count)
        self._count += 1
        is_repeat = own_id in self._uses
        if "model" in row.fields:
            ids = self._ids_by_model[str(row.fields["model"])]
            is_repeat = own_id in ids
            ids.add(name := sys.intern(own_id))
        if is_repeat:
            log.warning("%s repeats ids, so later uses are numbered, as in ID#2.", self._path.name)
        while name in self._uses:
            self._uses[own_id] += 1
            name = f"{own_id}#{self._uses[own_id]}"
        self._uses[name] = 1
        if variant:
            self._sources[variant["shift"], variant["axis"]].append(sys.intern(variant["of"]))
        elif has_id and (source_id := source_id_of(row)):
            self._unnamed.setdefault(source_id, row.where)
        return name

    def shifts(self) -> dict[str, str | None]:
        """Return the axis, if stated, of each shift of the variants whose original is present."""
        for source_id, where in self._unnamed.items():
            if source_id in self._uses:
                raise Row({}, where).error(
                    f"this row is a variant of {source_id!r}, but does not say what changed. Add a "
                    "column `shift` with a name for the change, and `axis` with what it tests, "
                    "such as wording. If `source_id` does not name another row, rename that column"
                )
        shifts: dict[str, str | None] = {}
        missing: list[str] = []
        for (shift, axis), source_ids in self._sources.items():
            absent = [source_id for source_id in source_ids if source_id not in self._uses]
            missing += absent
            if len(absent) < len(source_ids):
                shifts[shift] = shifts.get(shift) or axis
                if axis not in (None, shifts[shift]):
                    log.warning(
                        "%s: the shift %r has both the axes %r and %r. Give the rows of each axis "
                        "their own name in the column `shift`.",
                        self._path.name,
                        shift,
                        shifts[shift],
                        axis,
                    )
        if shifts and missing:
            log.warning(
                "%s: %s cannot be compared with an original, because no row has the id in "
                "`source_id`. The first such id is %r.",
                self._path.name,
                counted(len(missing), "variant"),
                missing[0],
            )
        return shifts
