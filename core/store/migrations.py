"""Reading run directories in format 1, which stored less than the current format does.

This is the one place in the core that names components, since that format depended on the names.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from reasonlab.core.api.messages import Completion, Request

_PROSE_FORMATS = ("number", "choice", "word", "text", "open")


@runtime_checkable
class Rekeyed(Protocol):
    """A built-in backend whose `cache_key` has changed since format 1."""

    def format_1_key(self, request: Request) -> Any: ...


def migrate_trace(row: dict[str, Any]) -> dict[str, Any]:
    """A resumed run can hold lines of both formats, so each line is told by its own fields."""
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
    """A curriculum's label, less the swept value that it shows."""
    return " ".join(label.replace(f"{level[0]}={level[1]:g}", "").split()) if level else label


def cluster_tags(summary: Mapping[str, Any]) -> dict[str, dict[str, list[str]]]:
    """The members of failure clusters, which an analysis listed under `models`."""
    tags: dict[str, dict[str, list[str]]] = {}
    for data in summary.get("analyses", {}).values():
        for model in data["models"] if isinstance(data.get("models"), list) else ():
            for cluster in model.get("clusters", ()) if isinstance(model, dict) else ():
                for cell_id, id in cluster["members"]:
                    tags.setdefault(f"cluster:{cluster['number']}", {}).setdefault(
                        cell_id, []
                    ).append(id)
    return tags
