"""Machine-dependent model settings, which a run records so that it resumes with the same values."""

from pathlib import Path
from typing import Any

from reasonlab.core.api.messages import Settling
from reasonlab.core.api.options import models_in, shorthand
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.store.directory import SPEC_FILE, read_stored


def resolve_machine_settings(experiment: Experiment, path: Path) -> dict[str, Any]:
    """Return the entries to add to the run's spec: each `Settling` model's choices, by label."""
    distinct = {id(model): model for model in models_in((experiment.cells, experiment.scorers))}
    models = [model for model in distinct.values() if isinstance(model, Settling)]
    if not models:
        return {}
    resumed = (path / SPEC_FILE).is_file()
    stored = read_stored(path, SPEC_FILE).get("settled", {}) if resumed else {}
    choices = {}
    for model in models:
        label = shorthand(model)
        choices[label] = dict(model.settle(stored.get(label, {}) if resumed else None))
    return {"settled": choices}
