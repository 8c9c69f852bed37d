"""The base class of the generators that read a benchmark data set."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import ClassVar

import attrs

from reasonlab.core import Access, InputError, Problem, Split, about, derive_rng
from reasonlab.plugins.toolkit.data import Row, read_rows
from reasonlab.plugins.toolkit.hub import accesses_of


@attrs.frozen
class Dataset:
    """A subclass names its `columns` and its `hub` files, and turns a row into a problem."""

    name: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]
    hub: ClassVar[tuple[str, dict[str, str]]]
    """The data set's name on the Hugging Face hub, and each split's file or first shard."""
    libraries = ("huggingface-hub",)

    path: Path | None = attrs.field(
        default=None,
        metadata=about("The test file: JSON Lines, JSON, CSV or Parquet. Default: from the hub."),
    )
    train_path: Path | None = attrs.field(
        default=None, metadata=about("The file that training stages read.")
    )
    shuffle: bool = attrs.field(
        default=False, metadata=about("Take a sample for each seed, not the first n.")
    )

    def problem(self, row: Row, name: str) -> Problem:
        """Return the problem in a row. Its id is `name`, unless the row has an id."""
        raise NotImplementedError

    def accesses(self) -> list[Access]:
        return [] if self.path else accesses_of(self.hub[0])

    def size(self, split: Split) -> int:
        return len(self._problems(split))

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        problems = self._problems(split)
        if self.shuffle or split == "train":
            problems = derive_rng(seed, self.name, split).sample(problems, len(problems))
        return iter(problems)

    @cached_property
    def _problems_by_split(self) -> dict[str, list[Problem]]:
        return {}

    def _problems(self, split: Split) -> list[Problem]:
        if split not in self._problems_by_split:
            problems: dict[str, Problem] = {}
            rows = chain.from_iterable(read_rows(path, self.columns) for path in self._files(split))
            for number, row in enumerate(rows):
                problem = self.problem(row, f"{self.name}-{split}-{number}")
                if problems.setdefault(problem.id, problem) is not problem:
                    raise row.error(f"the id {problem.id!r} is used twice")
            self._problems_by_split[split] = list(problems.values())
        return self._problems_by_split[split]

    def _files(self, split: Split) -> list[Path]:
        if path := self.path if split == "test" else self.train_path:
            return [path]
        if self.path or split not in self.hub[1]:
            raise InputError(
                f"Generator {self.name!r} has only a test file, which must not be trained on. "
                "Add train_path=FILE, or choose a model that needs no training."
            )
        from huggingface_hub import hf_hub_download

        repository, files = self.hub
        try:
            return [
                Path(hf_hub_download(repository, name, repo_type="dataset"))
                for name in _shards(files[split])
            ]
        # The exception types of the hub's client vary with its version and with the cause.
        except Exception as error:
            option = "" if split == "test" else "train_path="
            raise InputError(
                f"Cannot fetch {repository} from the Hugging Face hub ({type(error).__name__}). "
                f"Pass a local file instead: --generator {self.name}:{option}path/to/{split}.jsonl"
            ) from error


def _shards(first: str) -> list[str]:
    """Return all of a split's file names, given the first: train-00000-of-00002.parquet."""
    if not (match := re.search(r"-0{5}-of-(\d{5})", first)):
        return [first]
    return [first.replace(match[0], f"-{index:05}-of-{match[1]}") for index in range(int(match[1]))]
