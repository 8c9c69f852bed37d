"""Converting records to and from JSON values."""

import math
from collections.abc import Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

import attrs

T = TypeVar("T")


def structure(stored: object, record: type[T]) -> T:
    """Build a record from its JSON form. Raise `ValueError`, naming the field, on a mismatch."""
    import cattrs

    try:
        return cattrs.structure(stored, record)
    except cattrs.BaseValidationError as error:
        raise ValueError("; ".join(cattrs.transform_error(error)[:3])) from error


@runtime_checkable
class _Array(Protocol):
    """An array or a scalar of numpy or torch."""

    def tolist(self) -> Any: ...


def as_json(value: Any) -> Any:
    """Return `value` as strict JSON: records become objects, and NaN becomes null."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if attrs.has(type(value)):
        return as_json(attrs.asdict(value, recurse=False))
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [as_json(item) for item in value]
    if isinstance(value, _Array):
        return as_json(value.tolist())
    return value
