"""Writes the files that test a cluster on fresh problems and train on it."""

from collections.abc import Mapping, Sequence
from typing import Any

from reasonlab.core import CellRecord, Run, write_json
from reasonlab.plugins.failures.shift import CLUSTERS_FILE, FORMAT


def export(
    run: Run,
    stored: Sequence[Any],
    models: Sequence[tuple[Sequence[CellRecord], Mapping[str, Any]]],
) -> None:
    """Save the regions, and for each cluster a spec that tests it and trains on it."""
    folder = run.folder("clusters")
    for old in folder.glob("[0-9]*.json"):
        old.unlink()
    write_json(folder / CLUSTERS_FILE, {"format": FORMAT, "models": stored})
    for cells, data in models:
        for cluster in data["clusters"]:
            cell = next(cell for cell in cells if cell.cell_id == cluster["members"][0][0]).cell
            if cell["model"]["name"] == "none":
                continue
            shift = {"name": "cluster", "path": CLUSTERS_FILE, "number": cluster["number"]}
            spec: dict[str, Any] = {
                "format": 1,
                "description": f"Is cluster {cluster['number']} harder on fresh problems?",
                "n": min(cells[0].planned, 1000),
                "seed": sorted({record.seed for record in cells}),
                **{axis: cell[axis] for axis in ("generator", "model", "intervention")},
                "shift": [shift | {"label": f"cluster {cluster['number']}"}],
            }
            if stages := cell["train"]["options"].get("stages"):
                mixed = stages[-1] | {"mix": [*stages[-1]["mix"], {"shift": shift, "weight": 1}]}
                spec["description"] += " Does training on it help?"
                spec["train"] = [
                    {"label": "as before", "stages": stages},
                    {"label": "half from the cluster", "stages": [*stages[:-1], mixed]},
                ]
            write_json(folder / f"{cluster['number']}.json", spec)
