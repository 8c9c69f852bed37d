"""An experiment: a list of cells, and what scores and analyses them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from inspect import cleandoc
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core.api.bases import BaseComponent, adapt
from reasonlab.core.api.cells import Cell
from reasonlab.core.api.options import is_component, walk
from reasonlab.core.api.protocols import Scorer
from reasonlab.core.store.analysis import Analysis
from reasonlab.core.store.files import content_hash


@attrs.frozen(kw_only=True)
class Experiment:
    """Everything a run needs. `spec` is its resolved form, as spec.json holds it.

    `packages` maps a component's class to the name and version of the package it came from.
    """

    cells: tuple[Cell, ...]
    scorers: tuple[Scorer, ...] = ()
    analyses: tuple[Analysis, ...] = ()
    spec: Mapping[str, Any] = attrs.field(factory=dict)
    packages: Mapping[type, tuple[str, str]] = attrs.field(factory=dict)

    @property
    def labelled_scorers(self) -> dict[str, Scorer]:
        return label_by_name(self.scorers)

    @property
    def glossary(self) -> dict[str, Any]:
        """Its components' `terms`, and the first paragraph of each component's docstring."""
        parts: list[tuple[str, Any]] = [("scorer", scorer) for scorer in self.scorers]
        for cell in self.cells:
            parts.append(("generator", cell.generator))
            parts += [("shift", shift) for shift in cell.shifts]
            parts += [("model", cell.model), ("intervention", cell.intervention)]
        terms: dict[str, str] = {}
        about: dict[str, dict[str, str]] = {}
        distinct = {id(part): (kind, part) for kind, part in parts}
        for kind, part in distinct.values():
            # A component may have an unrelated option called `terms`.
            if isinstance(declared := adapt(part, BaseComponent).terms, Mapping):
                terms = {str(term): str(meaning) for term, meaning in declared.items()} | terms
            first_paragraph = cleandoc(type(part).__doc__ or "").split("\n\n")[0]
            if summary := " ".join(first_paragraph.split()):
                about.setdefault(kind, {})[part.name] = summary
        return {"terms": terms, "about": about}

    @property
    def components(self) -> tuple[Any, ...]:
        return self.cells, self.scorers, self.analyses

    @property
    def inputs(self) -> dict[str, str]:
        """The hash of every file that a component reads, by path."""
        parts = walk((self.cells, self.scorers))
        paths = {part for part in parts if isinstance(part, Path) and part.exists()}
        return {str(path): content_hash(path) for path in sorted(paths)}

    def provenance(self, value: Any) -> list[Any]:
        """Return the plugin versions and file hashes behind `value`, for use in a cache key."""
        return [
            content_hash(part) if isinstance(part, Path) else self.packages.get(type(part))
            for part in walk(value)
            if is_component(part) or (isinstance(part, Path) and part.exists())
        ]


def label_by_name(components: Sequence[Any]) -> dict[str, Any]:
    """Label each component by its name, and number those that share one."""
    uses = Counter(component.name for component in components)
    seen: Counter[str] = Counter()
    labelled = {}
    for component in components:
        name = component.name
        seen[name] += 1
        labelled[name if uses[name] == 1 else f"{name}-{seen[name]}"] = component
    return labelled
