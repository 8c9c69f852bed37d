"""Settings that a model chooses by the machine, which a run records so that it resumes alike."""

from pathlib import Path
from typing import Any

from reasonlab.core.api.messages import Settling
from reasonlab.core.api.options import models_in, shorthand
from reasonlab.core.engine.experiment import Experiment
from reasonlab.core.store.directory import SPEC_FILE, read_stored


def settle(experiment: Experiment, path: Path) -> dict[str, Any]:
    """What the spec of the run in `path` gains: each such model's choices, by its label."""
    found = models_in((experiment.cells, experiment.scorers))
    models = [one for one in {id(one): one for one in found}.values() if isinstance(one, Settling)]
    if not models:
        return {}
    resumed = (path / SPEC_FILE).is_file()
    stored = read_stored(path, SPEC_FILE).get("settled", {}) if resumed else {}
    choices = {}
    for model in models:
        label = shorthand(model)
        choices[label] = dict(model.settle(stored.get(label, {}) if resumed else None))
    return {"settled": choices}
