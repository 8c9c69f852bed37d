"""Well-known puzzles as a finite data set, to test whether a model recites their answers."""

from collections.abc import Iterator
from functools import cache
from itertools import count

import attrs

from reasonlab.core import Problem, Split, derive_rng
from reasonlab.plugins.puzzles.template import CLASSICS, Form, Instance, read_templates


@cache
def _puzzles() -> tuple[Form, ...]:
    # The first file is also the default of `template`, whose problems must not change.
    return (*read_templates(CLASSICS), *read_templates(CLASSICS.with_name("more_classics.toml")))


@attrs.frozen
class Classics:
    """About a hundred well-known puzzles, each asked once with its usual numbers.

    The shift `numbers` draws new numbers, and `twist` changes one condition. The train split is
    endless, and has the same puzzles with numbers that give other answers.
    """

    name = "classics"
    provides = ("question", "quantities")
    libraries = ("simpleeval",)
    redundant_shifts = ()

    def size(self, split: Split) -> int | None:
        return len(_puzzles()) if split == "test" else None

    def generate(self, seed: int, split: Split) -> Iterator[Problem]:
        # Shuffled, so that a run which stops early has a fair sample of the puzzles.
        forms = derive_rng(self.name, seed, split).sample(_puzzles(), len(_puzzles()))
        originals = [Instance(form, form.original) for form in forms if form.original]
        if split == "test":
            yield from (original.as_problem(original.form.id) for original in originals)
            return
        for lap in count():
            for original in originals:
                id = f"{original.form.id}-{seed}-{lap}"
                if drawn := original.renumbered(derive_rng(self.name, split, id)):
                    yield drawn.as_problem(id)
