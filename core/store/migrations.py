"""Reading run directories in formats 1 and 2, which stored less than the current one does.

This is the one place in the core that names components, since those formats depended on the names.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from reasonlab.core.api.messages import Completion, Request

_PROSE_FORMATS = ("number", "choice", "word", "text", "open")
FORMAT_2_PROBE_GENERATORS = frozenset({"story", "template", "counterfactual"})
"""The problems of a probe that named none."""


@runtime_checkable
class Rekeyed(Protocol):
    """A built-in backend whose `cache_key` has changed since format 1."""

    def format_1_key(self, request: Request) -> Any: ...


def migrate_trace(row: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a format-1 trace. A resumed run can mix formats, so each row is checked."""
    if "channels" not in row:
        row["channels"] = Completion(row["response"]).channels_of(row["steps"])
        row["prose"] = row["format"] in _PROSE_FORMATS
    return row


def migrate_cell(cell: dict[str, Any]) -> dict[str, Any]:
    if "train_family" not in cell:
        labels = cell["labels"]
        cell["train_family"] = family_of(labels["train"], cell["train_level"])
        cell["trains_on_generator"] = labels["train"] == labels["generator"]
    return cell


def family_of(label: str, level: Any) -> str:
    """Return a curriculum's label without the swept value."""
    if not level:
        return label
    return " ".join(label.replace(f"{level[0]}={level[1]:g}", "").split())


def cluster_tags(summary: Mapping[str, Any]) -> dict[str, dict[str, list[str]]]:
    """Return tags for the failure clusters that a format-1 analysis listed under `models`."""
    tags: dict[str, dict[str, list[str]]] = {}
    for data in summary.get("analyses", {}).values():
        if not isinstance(data.get("models"), list):
            continue
        for model in data["models"]:
            clusters = model.get("clusters", ()) if isinstance(model, dict) else ()
            for cluster in clusters:
                for cell_id, trace_id in cluster["members"]:
                    ids_by_cell = tags.setdefault(f"cluster:{cluster['number']}", {})
                    ids_by_cell.setdefault(cell_id, []).append(trace_id)
    return tags
