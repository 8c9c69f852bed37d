"""A cluster of failures as a benchmark, or as training data."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import Any

import attrs

from reasonlab.core import (
    BaseGenerator,
    Generator,
    InputError,
    Problem,
    Split,
    about,
    adapt,
    derive_seed,
    read_versioned,
    within,
)

FORMAT = 2
CLUSTERS_FILE = "regions.json"
_BATCH = 256
_MAX_EMPTY_BATCHES = 200


def _regions_file(path: Path) -> Path:
    return path / "clusters" / CLUSTERS_FILE if path.is_dir() else path


@attrs.frozen
class Cluster:
    """Keep only the problems that resemble a cluster of failures from an earlier run.

    Synthetic problems are drawn afresh. Use it to test, to `generate` a benchmark, or in a
    training mixture.
    """

    name = "cluster"
    libraries = ("scikit-learn",)
    requires = ("scikit-learn",)

    path: Path = attrs.field(
        converter=_regions_file, metadata=about("A run that had the analysis `clusters`.")
    )
    number: int = attrs.field(default=1, validator=within(1), metadata=about("Which cluster."))

    @cached_property
    def stored(self) -> Mapping[str, Any]:
        if not self.path.exists():
            raise InputError(
                f"{self.path} is missing. Run `reasonlab report DIR --analysis clusters`."
            )
        models = read_versioned(self.path, FORMAT)["models"]
        for model in models:
            if 0 <= self.number - model["first"] < len(model["floors"]):
                return dict(model)
        count = sum(len(model["floors"]) for model in models)
        raise InputError(f"{self.path} has clusters 1 to {count}, and no number {self.number}.")

    def configure(self, generator: Any) -> Generator:
        self.stored  # noqa: B018 - raises if there is no such cluster
        return _ClusterGenerator(generator, self)

    def contains(self, problems: Sequence[Problem]) -> list[bool]:
        import numpy as np

        from reasonlab.plugins.failures.space import Regions, vectors_of

        stored = self.stored
        regions = Regions(np.array(stored["centres"]), np.array(stored["floors"]))
        labels = regions.locate(
            vectors_of([problem.question for problem in problems], stored["space"])
        )
        return list(labels == self.number - stored["first"])


@attrs.frozen
class _ClusterGenerator:
    name = Cluster.name

    source: Any
    cluster: Cluster

    @property
    def provides(self) -> Sequence[str]:
        return tuple(self.source.provides)

    @property
    def vocabulary(self) -> Sequence[str]:
        return adapt(self.source, BaseGenerator).vocabulary

    def size(self, split: Split) -> int | None:
        source = adapt(self.source, BaseGenerator)
        is_data = source.default_n is None and source.size(split) is not None
        return sum(1 for _ in self.generate(0, split)) if is_data else None

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        problems = iter(self.source.generate(derive_seed(seed, self.name) % 10**9, split))
        empty_batches = 0
        while batch := list(islice(problems, _BATCH)):
            kept = list(compress(batch, self.cluster.contains(batch)))
            yield from kept
            empty_batches = 0 if kept else empty_batches + 1
            if empty_batches == _MAX_EMPTY_BATCHES:
                raise InputError(
                    f"Generator {self.source.name!r} gives no problems like cluster "
                    f"{self.cluster.number}. Use the generator of the run that found it."
                )
