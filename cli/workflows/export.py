"""Copying a run's trained models out of the cache, in the form that their backend offers."""

import re
from collections.abc import Iterator
from pathlib import Path

from reasonlab.core.api.errors import InputError, suggest
from reasonlab.core.api.training import Exportable
from reasonlab.core.store.files import check_unused
from reasonlab.core.store.results import CellRecord, Run
from reasonlab.registry.requirements import check_requirements


def export_models(run: Run, out: Path, cell_id: str | None) -> Iterator[Path]:
    """Export one model into `out`, or several into folders under it. Yields each folder."""
    ids = [cell.cell_id for cell in run.cells]
    if cell_id is not None and cell_id not in ids:
        raise InputError(f"{run.path} has no cell {cell_id!r}. {suggest(cell_id, ids[:20])}")
    models: dict[Path, CellRecord] = {}
    for cell in run.cells:
        if cell.training and cell_id in (None, cell.cell_id):
            models.setdefault(Path(cell.training[-1]["checkpoint"]), cell)
    if not models:
        raise InputError(f"No model was trained in {run.path}, so there is none to export.")
    check_unused(out)
    for checkpoint, cell in models.items():
        backend = run.components(cell.cell_id).model
        if not isinstance(backend, Exportable):
            raise InputError(f"Model {backend.name!r} offers no export.")
        check_requirements("backend", backend)
        if not checkpoint.is_dir():
            raise InputError(
                f"{checkpoint} is no longer in the cache. Train it again with "
                f"`reasonlab run {run.path / 'spec.json'}`, and export that run."
            )
        name = re.sub(r"[^\w.]+", "-", f"{cell.label[:80]} {cell.cell_id}").strip("-.")
        target = out / name if len(models) > 1 else out
        backend.export(checkpoint, target)
        yield target
