"""Turning rows that are in memory into the records of a JSON Lines file.

DataFrames and data sets are recognised by their methods, so their packages are never imported.
"""

import datetime
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any
from uuid import UUID

from reasonlab.core.api.errors import InputError
from reasonlab.core.api.messages import Message
from reasonlab.core.api.options import is_component

EXPECTED = "a list of dicts, a DataFrame or a Hugging Face dataset"
_MISSING_TYPES = ("NAType", "NaTType", "MaskedConstant")
_LARGEST_EXACT_INTEGER = 2**53


def is_table(value: Any) -> bool:
    """Return whether a value is a DataFrame, a data set or an Arrow table."""
    markers = ("columns", "column_names")
    if isinstance(value, Mapping) or is_component(value):
        return False
    return any(hasattr(type(value), name) for name in markers)


def json_lines(rows: Any) -> bytes:
    """Return the rows as the contents of a JSON Lines file."""
    return "".join(f"{json.dumps(record)}\n" for record in records_of(rows)).encode()


def records_of(rows: Any) -> list[dict[str, Any]]:
    """Return the rows as dicts of JSON values, in which a missing value is None."""
    check_container(rows)
    is_arrow = is_table(rows) and not hasattr(rows, "iloc")
    records = [_record(row, number, is_arrow) for number, row in enumerate(_rows_in(rows), 1)]
    if not records:
        raise InputError(f"There are no rows. Give {EXPECTED} with at least one.")
    if is_table(rows):
        _restore_integers(records)
    return records


def check_container(rows: Any) -> None:
    """Raise `InputError` for a dict, or for anything else that cannot hold rows."""
    if isinstance(rows, Mapping):
        if rows and all(map(is_table, rows.values())):
            splits = ", ".join(map(str, rows))
            raise InputError(
                f"The dataset has the splits {splits}. Choose one, as in dataset[{[*rows][-1]!r}]."
            )
        raise InputError(
            f"Expected {EXPECTED}, but got a dict. Put a single row in a list, and turn a dict of "
            "columns into rows with pandas.DataFrame(columns)."
        )
    if isinstance(rows, str | bytes) or not (is_table(rows) or isinstance(rows, Iterable)):
        raise InputError(f"Expected a path, {EXPECTED}, but got {rows!r:.60}.")


def _rows_in(rows: Any) -> Iterable[Any]:
    if not is_table(rows):
        return rows  # type: ignore[no-any-return]
    if hasattr(rows, "iloc"):
        return _pandas_rows(rows)
    if hasattr(rows, "with_format"):
        return _dataset_rows(rows)
    for method in ("to_pylist", "to_dicts"):
        if hasattr(rows, method):
            return getattr(rows, method)()  # type: ignore[no-any-return]
    raise InputError(f"Expected {EXPECTED}, but got a {type(rows).__name__}.")


def _pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """Yield a DataFrame's rows. An index that has a name, such as `id`, counts as a column."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = list(map(str, frame.columns))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The DataFrame has two columns called {repeated[0]!r}. Rename one.")
    # Reading by column keeps each value's own type.
    for cells in zip(*(column.array for _, column in frame.items()), strict=True):
        yield dict(zip(names, cells, strict=True))


def _dataset_rows(dataset: Any) -> Iterator[Any]:
    if getattr(dataset, "format", {}).get("type") == "custom":
        yield from dataset
        return
    features = dataset.features or {}
    narrow = [name for name in features if getattr(features[name], "dtype", "") == "float32"]
    for row in dataset.with_format(None):
        yield row | {name: _as_float32(row[name]) for name in narrow}


def _as_float32(value: Any) -> Any:
    import numpy

    return numpy.float32(value) if isinstance(value, float) else value


def _record(row: Any, number: int, is_arrow: bool) -> dict[str, Any]:
    if isinstance(row, list | tuple) and row and isinstance(row[0], Mapping | Message):
        row = {"messages": row}
    if not isinstance(row, Mapping):
        raise InputError(
            f'Row {number} should be a dict, such as {{"question": ...}}, but is {row!r:.60}. '
            f"Give {EXPECTED}."
        )
    record = {}
    for column, cell in row.items():
        try:
            record[str(column)] = _json_value(cell, is_arrow)
        except TypeError as error:
            raise InputError(f"Row {number}, column {column!r}: {error}.") from None
        except RecursionError:
            raise InputError(f"Row {number}, column {column!r}: nested too deep.") from None
    return record


def _json_value(value: Any, is_arrow: bool) -> Any:
    """Return a cell as JSON. Arrow pads an object with its neighbours' keys, which is undone."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, Enum):
        return _json_value(value.value, is_arrow)
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        members = {str(key): _json_value(member, is_arrow) for key, member in value.items()}
        return {key: item for key, item in members.items() if item is not None or not is_arrow}
    if isinstance(value, list | tuple):
        return [_json_value(item, is_arrow) for item in value]
    if hasattr(value, "tolist"):
        return _array_value(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        # pandas holds a date as its midnight.
        return value.isoformat() if value.tzinfo else value.date().isoformat()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, str | Decimal | Fraction | UUID | datetime.timedelta | os.PathLike):
        return str(value)
    if isinstance(value, Message):
        return value.to_json()
    if hasattr(value, "model_dump"):
        return _json_value(value.model_dump(), is_arrow)
    raise TypeError(
        f"expected text, a number, a list or a dict, but got a {type(value).__name__}. "
        "Convert the column, or drop it"
    )


def _array_value(array: Any) -> Any:
    """Return an array or a scalar of numpy as JSON. pandas holds Arrow's lists as arrays."""
    kind = getattr(getattr(array, "dtype", None), "kind", "")
    if kind in ("f", "M") and array.ndim:
        return [_json_value(item, True) for item in array]
    if kind == "f":
        # The text of a float32 is the number as it was written: 0.1, and not 0.10000000149.
        return _json_value(float(str(array)), True)
    return _json_value((array.astype("datetime64[us]") if kind == "M" else array).tolist(), True)


def _restore_integers(records: list[dict[str, Any]]) -> None:
    """Undo pandas' conversion to floats of a column of integers that has missing values."""
    for column in records[0]:
        filled = [record for record in records if record.get(column) is not None]
        if len(filled) < len(records) and all(_is_whole(record[column]) for record in filled):
            for record in filled:
                record[column] = int(record[column])


def _is_whole(value: Any) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT_INTEGER
